"""Metropolis moves of the linked prior's scales, which carry the coefficients along."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.regression import (
    Regression,
    add_scaled,
    column_of,
    copy,
    dot,
    noise_precision,
)
from bayint.engines.gibbs.steps import accepts, propose, tune
from bayint.models.linked_prior import (
    LOWEST_SHARED_SCALE,
    LinkedPrior,
    prior_variance,
    prior_variances,
)


class Moves(NamedTuple):
    """Directions in which the log scales are moved."""

    direction: Floats  # (moves, scales)
    start: Ints  # (moves + 1,): terms[start[m] : start[m + 1]] change variance under move m
    terms: Ints


class LinkedChain(NamedTuple):
    regression: Regression
    scales: Floats
    step_sizes: Floats  # one for each direction


class Proposal(NamedTuple):
    """Room for a move's outcome. Only the terms that it changes are written."""

    scales: Floats
    coef: Floats
    variance: Floats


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
    return Moves(direction, np.cumsum([0, *map(len, changed)]), np.concatenate(changed))


@large_kernel
def move_scales(
    likelihood: Condensed,
    prior: LinkedPrior,
    moves: Moves,
    chain: LinkedChain,
    variance: Floats,
    rate: float,
    rng: Generator,
) -> None:
    """A Metropolis step in each direction, judged on the Gaussian likelihood."""
    state = chain.regression
    proposal, shift = (
        Proposal(chain.scales.copy(), variance.copy(), variance.copy()),
        state.residual.copy(),
    )
    for move in range(len(moves.direction)):
        terms = terms_of(moves, move)
        for term in terms:
            proposal.coef[term] = state.coef[term]
        log_ratio = propose_scales(likelihood, prior, moves, move, chain, variance, proposal, rng)
        if log_ratio > -math.inf:
            shift[:] = 0.0
            for term in terms:
                change = proposal.coef[term] - state.coef[term]
                add_scaled(shift, change, column_of(likelihood, term))
            gain = dot(shift, state.residual) - dot(shift, shift) / 2
            log_ratio += noise_precision(state) * gain
        accepted = accepts(log_ratio, rng)
        tune(chain.step_sizes, move, accepted, rate)
        if accepted:
            add_scaled(state.residual, -1.0, shift)
            copy(proposal.scales, chain.scales)
            for term in terms:
                state.coef[term], variance[term] = proposal.coef[term], proposal.variance[term]


@kernel
def terms_of(moves: Moves, move: int) -> Ints:
    return moves.terms[moves.start[move] : moves.start[move + 1]]


@large_kernel
def propose_scales(
    likelihood: Condensed,
    prior: LinkedPrior,
    moves: Moves,
    move: int,
    chain: LinkedChain,
    variance: Floats,
    proposal: Proposal,
    rng: Generator,
) -> float:
    """A step that carries the coefficients along. Returns its log ratio, but for the likelihood.

    A coefficient is multiplied by the change in its conditional sd, (information + 1 /
    variance)^-1/2. One that the data pin down stays put and one that they do not follows its
    scale, so that neither holds the scale back. With r = (1 + information * variance) before over
    after, its prior and the Jacobian add log(r) / 2 - (r - 1) coef^2 / (2 variance).

    `proposal.coef` must hold the current coefficients.
    """
    state, step = chain.regression, propose(chain.step_sizes[move], rng)
    log_ratio = shift_scales(prior, chain.scales, moves.direction[move], step, proposal.scales)
    if log_ratio > -math.inf:
        for term in terms_of(moves, move):
            old, new = variance[term], prior_variance(prior, term, proposal.scales, state.sigma[0])
            information = noise_precision(state) * likelihood.gram[term, term]
            r = (1 + information * old) / (1 + information * new)
            log_ratio += (math.log(r) - (r - 1) * proposal.coef[term] ** 2 / old) / 2
            proposal.variance[term] = new
            proposal.coef[term] *= math.sqrt(r * new / old)
    return log_ratio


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
