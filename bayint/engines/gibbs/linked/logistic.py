"""The Gibbs sampler for linked shrinkage with a binomial outcome."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint.engines.gibbs.linked.moves import Chain, Moves, move_scales, shift_scales
from bayint.engines.gibbs.linked.sampler import LinkedGibbs, update_given_weights
from bayint.engines.gibbs.logistic import log_likelihood, try_affine
from bayint.engines.gibbs.regression import (
    Regression,
    copy,
    dot,
    draw_all_coefs,
    draw_each_coef,
    draw_weights,
    move_to,
)
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import propose, tune, tuning_rate
from bayint.engines.gibbs.surrogate import (
    Gauge,
    OnSurrogate,
    Pace,
    State,
    add_moments,
    try_proposal,
)
from bayint.engines.records import Likelihood
from bayint.models.linked_prior import LinkedPrior, prior_variances

_MOST_TURNS = 4


class Effort(NamedTuple):
    turns: int  # of moves on the surrogate, each way, in one proposal
    joint_every: int


class LinkedLogistic(OnSurrogate):
    refits, most_attempts = (0.1, 0.25, 0.6), 6

    def __init__(self, likelihood: Likelihood, prior: LinkedPrior) -> None:
        self._base = base = LinkedGibbs(likelihood, prior)
        super().__init__(likelihood, base)
        n_terms, n_rows = likelihood.columns.shape
        # A proposal's turns then cost about as much as its one pass over the rows.
        turns = n_rows * (n_terms + 40) // (n_terms * (4 * n_terms + 1500))
        self._effort = Effort(int(np.clip(turns, 1, _MOST_TURNS)), base.joint_every)

    def start(self, rng: Generator) -> State:
        return self._state_of(self._base.start(rng))

    def _run(self, state: State, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        _advance(
            self.likelihood, state.surrogate, self._base.prior, self._base.moves, self._effort,
            state.pace, state.chain, state.proposer, state.gauge, rng, sweeps, out,
        )  # fmt: skip

    def _propose_from(self, state: State, surrogate: Likelihood) -> None:
        scales, steps = state.chain.scales.copy(), state.proposer.step_sizes.copy()
        state.surrogate = surrogate
        state.proposer = Chain(Regression.at_zero(surrogate), scales, np.ones(1), steps)


@kernel
def _advance(
    likelihood: Likelihood,
    surrogate: Likelihood,
    prior: LinkedPrior,
    moves: Moves,
    effort: Effort,
    pace: Pace,
    chain: Chain,
    proposer: Chain,
    gauge: Gauge,
    rng: Generator,
    sweeps: Sweeps,
    out: Floats,
) -> None:
    state = chain.regression
    for sweep in range(sweeps.first, sweeps.stop):
        rate = tuning_rate(sweep, sweeps.warmup)
        if sweep % pace.weights_every == 0:
            jointly = sweep // pace.weights_every % effort.joint_every == 0
            draw_weights(likelihood, state, rng)
            update_given_weights(likelihood, prior, moves, chain, jointly, rate, rng)
            _move_eta(likelihood, prior, moves, chain, rate, rng)
        for _ in range(pace.attempts):
            move_to(surrogate, proposer.regression, state.coef)
            copy(chain.scales, proposer.scales)
            gain = _wander(surrogate, prior, moves, effort, proposer, rate, rng)
            if try_proposal(likelihood, state, proposer.regression.coef, gain, gauge, rng):
                copy(proposer.scales, chain.scales)
        if rate > 0:
            add_moments(state, gauge)
        keep_draw(sweeps, sweep, state.coef, chain.scales, 1.0, out)


@kernel
def _wander(
    surrogate: Likelihood,
    prior: LinkedPrior,
    moves: Moves,
    effort: Effort,
    chain: Chain,
    rate: float,
    rng: Generator,
) -> float:
    """Move on the surrogate, and return the gain in its log-likelihood.

    The whole must be reversible. So each step runs in a random direction, and their order reads
    the same from both ends: scales, coefficients, ..., scales, with any joint draw in the middle.
    """
    state, variance = chain.regression, prior_variances(prior, chain.scales, 1.0)
    information = np.empty(len(variance))
    for term in range(len(information)):
        information[term] = surrogate.gram[term, term]
    before, middle = dot(state.residual, state.residual), 2 * effort.turns - 1
    for step in range(2 * middle + 1):
        backward = rng.random() < 0.5
        jointly = step == middle and rng.random() * effort.joint_every < 2 * effort.turns
        if step % 2 == 0:
            move_scales(surrogate, prior, moves, chain, variance, information, rate, backward, rng)
        elif not (jointly and draw_all_coefs(surrogate, state, variance, information, rng)):
            draw_each_coef(surrogate, state, variance, information, backward, rng)
    return (before - dot(state.residual, state.residual)) / 2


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
        log_ratio = shift_scales(prior, chain.scales, moves.stretch, log_stretch, new_scales)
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
            copy(new_scales, chain.scales)
