"""The Gibbs sampler for linked shrinkage. docs/samplers.md derives its moves."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint.arrays import Floats, Ints
from bayint.compiled import kernel
from bayint.samplers.gibbs import Schedule, keep_draw
from bayint.samplers.linked_prior import (
    LOWEST_SHARED_SCALE,
    UNPENALIZED,
    LinkedPrior,
    prior_variance,
    prior_variances,
)
from bayint.samplers.logistic import log_likelihood, try_affine
from bayint.samplers.records import Draws, Likelihood
from bayint.samplers.regression import (
    Regression,
    add_scaled,
    draw_all_coefs,
    draw_each_coef,
    draw_sigma,
    draw_weights,
)
from bayint.samplers.steps import accepts, propose, tune, tuning_rate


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


class LinkedGibbs:
    warmup = 250
    ess_margin = 1.0

    def __init__(self, likelihood: Likelihood, prior: LinkedPrior) -> None:
        self.likelihood, self.prior = likelihood, prior
        self.moves = _plan_moves(prior)
        n_terms = len(prior.kind)
        self.record_size = n_terms + prior.n_tau + 3
        self.sweep_cells = likelihood.columns.size + 500 * n_terms
        # Drawing all coefficients jointly costs about this many of the other sweeps.
        self.joint_every = 1 + n_terms // 30

    def start(self, rng: Generator) -> Chain:
        tau = np.exp(rng.uniform(-2, 1, self.prior.n_tau))
        scales = self.prior.scales_at(tau, rng.uniform(0.05, 0.95))
        step_sizes = np.ones(len(self.moves.direction) + 2)
        return Chain(Regression.at_zero(self.likelihood), scales, np.ones(1), step_sizes)

    def advance(
        self, state: Chain, rng: Generator, sweeps: range, schedule: Schedule, out: Floats
    ) -> None:
        _advance(
            self.likelihood, self.prior, self.moves, self.joint_every,
            state, rng, sweeps.start, sweeps.stop, schedule, out,
        )  # fmt: skip

    def unpack(self, records: Floats) -> Draws:
        coef, scales, sigma = np.split(records, [len(self.prior.kind), -1], axis=2)
        named = {name: scales[..., at] for name, at in self.prior.free_shared_scales().items()}
        named["tau"] = scales[..., : self.prior.n_tau]
        if not self.likelihood.binomial:
            named["sigma"] = sigma[..., 0]
        return Draws(coef, named, {})


def _plan_moves(prior: LinkedPrior) -> Moves:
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


@kernel
def _advance(
    likelihood: Likelihood,
    prior: LinkedPrior,
    moves: Moves,
    joint_every: int,
    chain: Chain,
    rng: Generator,
    first_sweep: int,
    last_sweep: int,
    schedule: Schedule,
    out: Floats,
) -> None:
    state, information = chain.regression, np.empty(len(prior.kind))
    for sweep in range(first_sweep, last_sweep):
        if likelihood.binomial:
            draw_weights(likelihood, state, rng)
        variance = prior_variances(prior, chain.scales, chain.sigma[0])
        jointly = sweep % joint_every == 0
        if not (jointly and draw_all_coefs(likelihood, state, variance, information, rng)):
            draw_each_coef(likelihood, state, variance, information, rng)
        rate = tuning_rate(sweep, schedule.warmup)
        _move_scales(likelihood, prior, moves, chain, variance, information, rate, rng)
        if likelihood.binomial:
            _move_eta(likelihood, prior, moves, chain, rate, rng)
        else:
            _draw_noise(likelihood, prior, chain, variance, rng)
        keep_draw(schedule, sweep, state.coef, chain.scales, chain.sigma[0], out)


@kernel
def _draw_noise(
    likelihood: Likelihood, prior: LinkedPrior, chain: Chain, variance: Floats, rng: Generator
) -> None:
    """sigma given the residuals and the penalised coefficients, whose variances it multiplies."""
    state = chain.regression
    sum_of_squares, count = 0.0, likelihood.n_rows
    for residual in state.residual:
        sum_of_squares += residual * residual
    for term in range(len(variance)):
        if prior.kind[term] != UNPENALIZED:
            sum_of_squares += (chain.sigma[0] * state.coef[term]) ** 2 / variance[term]
            count += 1
    chain.sigma[0] = draw_sigma(sum_of_squares, count, rng)
    state.weight[:] = 1 / chain.sigma[0] ** 2


@kernel
def _move_eta(
    likelihood: Likelihood,
    prior: LinkedPrior,
    moves: Moves,
    chain: Chain,
    rate: float,
    rng: Generator,
) -> None:
    """Stretch eta together with every tau, then shift it."""
    state, new_scales = chain.regression, np.empty(len(chain.scales))
    current = np.full(1, log_likelihood(likelihood, state, 1.0, 0.0))
    for move in (-2, -1):
        step = propose(chain.step_sizes[move], rng)
        log_stretch, shift = (step, 0.0) if move == -2 else (0.0, step)
        log_ratio = _shift_scales(prior, chain.scales, moves.stretch, log_stretch, new_scales)
        accepted = try_affine(
            likelihood,
            state,
            moves.unpenalized,
            math.exp(log_stretch),
            shift,
            log_ratio,
            current,
            rng,
        )
        tune(chain.step_sizes, move, accepted, rate)
        if accepted:
            for scale in range(len(new_scales)):
                chain.scales[scale] = new_scales[scale]


@kernel
def _move_scales(
    likelihood: Likelihood,
    prior: LinkedPrior,
    moves: Moves,
    chain: Chain,
    variance: Floats,
    information: Floats,
    rate: float,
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
    for move in range(len(moves.direction)):
        terms = moves.terms[moves.start[move] : moves.start[move + 1]]
        step = propose(chain.step_sizes[move], rng)
        log_ratio = _shift_scales(prior, chain.scales, moves.direction[move], step, new_scales)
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
            for scale in range(len(new_scales)):
                chain.scales[scale] = new_scales[scale]
            for term in terms:
                coef[term], variance[term] = new_coef[term], new_variance[term]


@kernel
def _shift_scales(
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
