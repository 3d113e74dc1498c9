"""Metropolis moves of the linked prior's scales, which carry the coefficients along."""

import math
from collections.abc import Sequence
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
    median_sd,
    median_sds,
    prior_variance,
    prior_variances,
)


class Lists(NamedTuple):
    """A list for each move: that of move m is items[start[m] : start[m + 1]]."""

    start: Ints
    items: Ints

    @classmethod
    def of(cls, lists: Sequence[Ints]) -> "Lists":
        return cls(np.cumsum([0, *map(len, lists)]), np.concatenate(lists))


class Moves(NamedTuple):
    """Directions in which the log scales are moved, and what each changes."""

    direction: Floats  # (moves, scales)
    scales: Lists
    terms: Lists  # whose prior variance changes
    groups: Lists  # whose sd, or its median, changes
    n_linked: int  # the moves before those of single groups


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
    """Each tau; each shared scale; all taus against those; each tau again; each group's sd.

    The third leaves curves and interactions as they are: it follows the ridge in their prior. A
    shared scale moves alone, and then with its groups' sds, since either may hold it back. The
    taus get two turns because they mix most slowly.

    Only the exact route moves a group's sd so. It also has a last move, of every tau and group.
    """
    single, ones = np.eye(prior.n_scales), np.ones(prior.n_scales)
    taus, groups = single[: prior.n_tau], single[prior.n_tau + 2 :]
    shared = single[list(prior.free_shared_scales().values())]
    variances, medians = prior_variances(prior, ones, 1.0), median_sds(prior, ones)
    carried = [row + (median_sds(prior, 2.0**row) != medians) @ groups / 2 for row in shared]
    ridge, stretch = (
        taus.sum(axis=0) - 2 * shared.sum(axis=0),
        taus.sum(axis=0) + groups.sum(axis=0),
    )
    with_groups = [row for row in carried if row.sum() > 1]
    direction = np.vstack([taus, shared, *with_groups, ridge, taus, groups, stretch])
    terms = [prior_variances(prior, 2.0**row, 1.0) != variances for row in direction]
    touched = [
        (median_sds(prior, 2.0**row) != medians) | (row[prior.n_tau + 2 :] != 0)
        for row in direction
    ]
    scales, changed, touched_groups = (
        Lists.of([np.flatnonzero(row) for row in rows]) for rows in (direction, terms, touched)
    )
    return Moves(
        direction, scales, changed, touched_groups, n_linked=len(direction) - len(groups) - 1
    )


@large_kernel
def move_scales(
    likelihood: Condensed,
    prior: LinkedPrior,
    moves: Moves,
    first: int,
    stop: int,
    chain: LinkedChain,
    variance: Floats,
    rate: float,
    rng: Generator,
) -> None:
    """A Metropolis step for each of these moves, judged on the Gaussian likelihood."""
    state = chain.regression
    proposal, shift = (
        Proposal(chain.scales.copy(), variance.copy(), variance.copy()),
        state.residual.copy(),
    )
    for move in range(first, stop):
        terms = listed(moves.terms, move)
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
def listed(lists: Lists, move: int) -> Ints:
    return lists.items[lists.start[move] : lists.start[move + 1]]


@kernel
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
    log_ratio = shift_scales(prior, moves, move, chain.scales, step, proposal.scales)
    if log_ratio > -math.inf:
        for term in listed(moves.terms, move):
            old, new = variance[term], prior_variance(prior, term, proposal.scales, state.sigma[0])
            information = noise_precision(state) * likelihood.gram[term, term]
            r = (1 + information * old) / (1 + information * new)
            log_ratio += (math.log(r) - (r - 1) * proposal.coef[term] ** 2 / old) / 2
            proposal.variance[term] = new
            proposal.coef[term] *= math.sqrt(r * new / old)
    return log_ratio


@kernel
def shift_scales(
    prior: LinkedPrior, moves: Moves, move: int, scales: Floats, step: float, new_scales: Floats
) -> float:
    """Write the moved scales, and return the change in the log prior density of their logs."""
    change = 0.0
    copy(scales, new_scales)
    for scale in listed(moves.scales, move):
        old, shift = scales[scale], step * moves.direction[move, scale]
        new = new_scales[scale] = old * math.exp(shift)
        if not prior.n_tau <= scale < prior.n_tau + 2:
            change += prior.tail_precision * (old * old - new * new) / 2
        if scale < prior.n_tau:
            median = prior.tau_median
            change += math.log(half_cauchy(new / median) / half_cauchy(old / median))
        elif scale < prior.n_tau + 2:
            change += shift if LOWEST_SHARED_SCALE < new < 1 else -math.inf
    for group in listed(moves.groups, move):
        at = prior.n_tau + 2 + group
        old = scales[at] / median_sd(prior, group, scales)
        new = new_scales[at] / median_sd(prior, group, new_scales)
        change += math.log(half_cauchy(new) / half_cauchy(old))
    return change


@kernel
def half_cauchy(x: float) -> float:
    """The density of log x, up to a constant."""
    return x / (1 + x * x)
