"""Metropolis moves of the linked prior's scales, which carry the coefficients along."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.gibbs.regression import Regression, add_scaled, copy
from bayint.engines.gibbs.steps import accepts, propose, tune
from bayint.engines.records import Likelihood
from bayint.models.linked_prior import (
    LOWEST_SHARED_SCALE,
    UNPENALIZED,
    LinkedPrior,
    prior_variance,
    prior_variances,
)


class Moves(NamedTuple):
    """Directions in which the log scales are moved."""

    direction: Floats  # (moves, scales)
    start: Ints  # (moves + 1,): terms[start[m] : start[m + 1]] change variance under move m
    terms: Ints
    stretch: Floats  # (scales,): the direction that multiplies every penalised prior sd
    unpenalized: Ints


class Chain(NamedTuple):
    regression: Regression
    scales: Floats
    sigma: Floats  # (1,)
    step_sizes: Floats  # one for each direction, then for stretching and shifting eta


def plan_moves(prior: LinkedPrior) -> Moves:
    """Each free scale alone; all taus against the shared scales; each tau again.

    The second leaves curves and interactions as they are: it follows the ridge in their prior.
    The taus get two turns because they mix most slowly.
    """
    single = np.eye(prior.n_tau + 2)
    taus, shared = single[: prior.n_tau], single[list(prior.free_shared_scales().values())]
    direction = np.vstack([taus, shared, taus.sum(axis=0) - 2 * shared.sum(axis=0), taus])
    before = prior_variances(prior, np.ones(len(single)), 1.0)
    changed = [np.flatnonzero(prior_variances(prior, 2.0**row, 1.0) != before) for row in direction]
    start, unpenalized = (
        np.cumsum([0, *map(len, changed)]),
        np.flatnonzero(prior.kind == UNPENALIZED),
    )
    return Moves(direction, start, np.concatenate(changed), taus.sum(axis=0), unpenalized)


@large_kernel
def move_scales(
    likelihood: Likelihood,
    prior: LinkedPrior,
    moves: Moves,
    chain: Chain,
    variance: Floats,
    information: Floats,
    rate: float,
    backward: bool,
    rng: Generator,
) -> None:
    """A Metropolis step in each direction, which carries the coefficients along.

    A coefficient is multiplied by the change in its conditional sd, (information + 1 /
    variance)^-1/2. One that the data pin down stays put and one that they do not follows its
    scale, so that neither holds the scale back. With r = (1 + information * variance) before over
    after, its prior and the Jacobian add log(r) / 2 - (r - 1) coef^2 / (2 variance) to the log
    of the acceptance ratio.
    """
    coef, residual, weight = (
        chain.regression.coef,
        chain.regression.residual,
        chain.regression.weight,
    )
    new_scales, shift = np.empty(len(chain.scales)), np.empty(len(residual))
    new_coef, new_variance = np.empty(len(coef)), np.empty(len(coef))
    for turn in range(len(moves.direction)):
        move = len(moves.direction) - 1 - turn if backward else turn
        terms = moves.terms[moves.start[move] : moves.start[move + 1]]
        step = propose(chain.step_sizes[move], rng)
        log_ratio = shift_scales(prior, chain.scales, moves.direction[move], step, new_scales)
        if log_ratio > -math.inf:
            shift[:] = 0.0
            for term in terms:
                old = variance[term]
                new = new_variance[term] = prior_variance(prior, term, new_scales, chain.sigma[0])
                r = (1 + information[term] * old) / (1 + information[term] * new)
                log_ratio += (math.log(r) - (r - 1) * coef[term] ** 2 / old) / 2
                new_coef[term] = coef[term] * math.sqrt(r * new / old)
                column = likelihood.columns[term, : likelihood.extent[term]]
                add_scaled(shift, new_coef[term] - coef[term], column)
            for i in range(len(shift)):
                log_ratio += weight[i] * shift[i] * (residual[i] - shift[i] / 2)

        accepted = accepts(log_ratio, rng)
        tune(chain.step_sizes, move, accepted, rate)
        if accepted:
            add_scaled(residual, -1.0, shift)
            copy(new_scales, chain.scales)
            for term in terms:
                coef[term], variance[term] = new_coef[term], new_variance[term]


@kernel
def shift_scales(
    prior: LinkedPrior, scales: Floats, direction: Floats, step: float, new_scales: Floats
) -> float:
    """Write the moved scales, and return the change in the log prior density of their logs."""
    change = 0.0
    for scale in range(len(scales)):
        old = new_scales[scale] = scales[scale]
        if direction[scale] != 0:
            new = new_scales[scale] = old * math.exp(step * direction[scale])
            change += step * direction[scale]
            if scale < prior.n_tau:
                change += math.log((1 + old * old) / (1 + new * new))
            elif not LOWEST_SHARED_SCALE < new < 1:
                return -math.inf
    return change
