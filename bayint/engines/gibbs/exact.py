"""Metropolis decisions on a family's real likelihood, for any model.

They serve where the surrogate's draws would get too uneven weights: few events, separation, or many
large terms. `density` and `normalizer` are the family's kernels.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.gibbs.regression import copy
from bayint.engines.gibbs.steps import accepts, propose, tune
from bayint.engines.records import Problem
from bayint.families.clusters.quadrature import Density, Quadrature, integrate
from bayint.families.likelihood import log_shape_prior

Normalizer = Callable[[Floats, float], float]
HAMILTONIAN, STRETCH, SHAPE = range(3)  # the positions of their step sizes
REFRESH_EVERY = 32  # sweeps; a stretch multiplies the rounding error in eta and in residuals
_FUSED_SLOTS = 3


class Rows(NamedTuple):
    """The training rows. A term is multiplied out when it is needed, so none is held."""

    factors: NDArray[Any]  # (factors + 1, rows), in single precision; the last is 1, for padding
    slots: Ints  # (terms, three or more), as in `Terms`
    y: Floats  # as `density` takes it
    offset: Floats
    has_shape: bool
    statistics: Floats  # for the family's normalizer
    weights: Floats  # empty unless they multiply what `density` writes
    clusters: Quadrature
    gram: Floats  # (terms, terms): the surrogate's curvature

    @classmethod
    def of(cls, problem: Problem, gram: Floats) -> "Rows":
        terms, likelihood, n_rows = problem.terms, problem.likelihood, problem.x.shape[1]
        factors = np.ones((len(terms.factors) + 1, n_rows), np.float32)
        for rows in terms.blocks(n_rows):
            factors[:-1, rows] = terms.factor_values(problem.x[:, rows])
        padding = max(0, _FUSED_SLOTS - terms.slots.shape[1])
        slots = np.pad(terms.slots, ((0, 0), (0, padding)), constant_values=-1)
        y, offset = likelihood.kernel_input, likelihood.outcome.offset
        shape = likelihood.has_shape, likelihood.statistics
        design = likelihood.kernel_weights, likelihood.quadrature
        return cls(factors, slots, y, offset, *shape, *design, gram)


class Position(NamedTuple):
    """Where a chain stands on the real likelihood."""

    coef: Floats  # of the terms as they are, whatever variables the model's sampler uses
    eta: Floats  # (rows,), with the offset
    log_likelihood: Floats  # (1,)
    shape: Floats  # (1,)
    step_sizes: Floats
    trial_eta: Floats  # (rows,): room for a proposal's
    trial: Floats  # (3, rows): and for what `density` writes

    @classmethod
    def at(cls, coef: Floats, shape: float, n_rows: int) -> "Position":
        """It is complete after `refresh`."""
        step_sizes = np.array([0.5, 1 / math.sqrt(n_rows), 2 / math.sqrt(n_rows)])
        eta, trial_eta, trial = np.empty(n_rows), np.empty(n_rows), np.empty((3, n_rows))
        return cls(coef.copy(), eta, np.empty(1), np.full(1, shape), step_sizes, trial_eta, trial)


# The first arguments of a model's exact sweeps. Inside a tuple, kernels would defeat numba's cache.
RealLikelihood = tuple[Density, Normalizer, Rows, Position]


@kernel
def three_factors(rows: Rows, term: int) -> tuple[Floats, Floats, Floats]:
    """Their product is the term."""
    slots, factors = rows.slots[term], rows.factors
    third = factors[slots[2]]
    for slot in slots[_FUSED_SLOTS:]:
        if slot >= 0:
            third, other = third.copy(), factors[slot]
            for i in range(len(third)):
                third[i] *= other[i]
    return factors[slots[0]], factors[slots[1]], third


@large_kernel
def add_term(rows: Rows, term: int, amount: float, eta: Floats) -> None:
    first, second, third = three_factors(rows, term)
    for i in range(len(eta)):
        eta[i] += amount * (first[i] * second[i] * third[i])


@large_kernel
def evaluate_trial(density: Density, rows: Rows, position: Position, shape: float) -> float:
    """The log-likelihood at `trial_eta`."""
    eta, out = position.trial_eta, position.trial
    if len(rows.clusters.codes):
        integrate(density, rows.y, eta, shape, rows.clusters, np.bool_(True), out)
    else:
        density(rows.y, eta, shape, out)
    for i, weight in enumerate(rows.weights):
        out[0, i], out[1, i] = weight * out[0, i], weight * out[1, i]
    total, log_density = 0.0, position.trial[0]
    for i in range(len(log_density)):
        total += log_density[i]
    return total


@large_kernel
def refresh(density: Density, rows: Rows, position: Position) -> None:
    """eta and the log-likelihood, from the coefficients."""
    copy(rows.offset, position.trial_eta)
    for term, coef in enumerate(position.coef):
        add_term(rows, term, coef, position.trial_eta)
    copy(position.trial_eta, position.eta)
    position.log_likelihood[0] = evaluate_trial(density, rows, position, position.shape[0])


@large_kernel
def decide(
    position: Position, coef: Floats, log_likelihood: float, log_ratio: float, rng: Generator
) -> bool:
    """Whether to move to `coef`, whose eta is `trial_eta`. `log_ratio` lacks the likelihood."""
    accepted = accepts(log_ratio + log_likelihood - position.log_likelihood[0], rng)
    if accepted:
        copy(coef, position.coef)
        copy(position.trial_eta, position.eta)
        position.log_likelihood[0] = log_likelihood
    return accepted


@large_kernel
def try_coef(
    density: Density, rows: Rows, position: Position, coef: Floats, log_ratio: float, rng: Generator
) -> bool:
    """Propose `coef`, at the cost of those that differ. `log_ratio` lacks the likelihood.

    After a reversible run of moves on the surrogate it is minus what those gained there (Liu 2001,
    Monte Carlo Strategies in Scientific Computing).
    """
    copy(position.eta, position.trial_eta)
    for term in range(len(coef)):
        if coef[term] != position.coef[term]:
            add_term(rows, term, coef[term] - position.coef[term], position.trial_eta)
    proposed = evaluate_trial(density, rows, position, position.shape[0])
    return decide(position, coef, proposed, log_ratio, rng)


@large_kernel
def try_stretch(
    density: Density,
    rows: Rows,
    position: Position,
    step: float,
    log_ratio: float,
    rate: float,
    rng: Generator,
) -> bool:
    """Propose to multiply every coefficient by exp(step), to which separation leaves room.

    `log_ratio` is what that does to the log prior, with the Jacobian.
    """
    stretch, coef = math.exp(step), position.coef.copy()
    for term in range(len(coef)):
        coef[term] *= stretch
    for i in range(len(rows.offset)):
        position.trial_eta[i] = rows.offset[i] + stretch * (position.eta[i] - rows.offset[i])
    proposed = evaluate_trial(density, rows, position, position.shape[0])
    accepted = decide(position, coef, proposed, log_ratio, rng)
    tune(position.step_sizes, STRETCH, accepted, rate)
    return accepted


@large_kernel
def move_shape(
    density: Density,
    normalizer: Normalizer,
    rows: Rows,
    position: Position,
    rate: float,
    rng: Generator,
) -> None:
    """Two random-walk steps in the log of the family's shape, if it has one."""
    for _ in range(2 * rows.has_shape):
        old = position.shape[0]
        new = old * math.exp(propose(position.step_sizes[SHAPE], rng))
        log_ratio = normalizer(rows.statistics, new) + log_shape_prior(new)
        log_ratio -= normalizer(rows.statistics, old) + log_shape_prior(old)
        copy(position.eta, position.trial_eta)
        proposed = evaluate_trial(density, rows, position, new)
        accepted = decide(position, position.coef, proposed, log_ratio, rng)
        tune(position.step_sizes, SHAPE, accepted, rate)
        if accepted:
            position.shape[0] = new
