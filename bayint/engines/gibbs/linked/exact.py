"""Sweeps of linked shrinkage on a family's real likelihood."""

import math

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.exact import (
    REFRESH_EVERY,
    STRETCH,
    Normalizer,
    Position,
    Rows,
    move_shape,
    refresh,
    try_coef,
    try_stretch,
)
from bayint.engines.gibbs.hamiltonian import move_jointly
from bayint.engines.gibbs.linked.moves import (
    LinkedChain,
    Moves,
    Proposal,
    listed,
    propose_scales,
    shift_scales,
)
from bayint.engines.gibbs.regression import copy, dot, draw_coef_alone, move_to, terms_above
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import propose, tune, tuning_rate
from bayint.families.clusters.quadrature import Density
from bayint.models.linked_prior import LinkedPrior, prior_variances

_LARGE = 0.5  # a term is large if the data give it this many times the precision of its prior
_SMALL_TERMS_AT_ONCE = 64
_STRETCHES = 2


@kernel
def exact_sweeps(
    density: Density,
    normalizer: Normalizer,
    rows: Rows,
    position: Position,
    surrogate: Condensed,
    prior: LinkedPrior,
    moves: Moves,
    chain: LinkedChain,
    rng: Generator,
    sweeps: Sweeps,
    out: Floats,
) -> None:
    for sweep in range(sweeps.first, sweeps.stop):
        rate = tuning_rate(sweep, sweeps.warmup)
        if sweep % REFRESH_EVERY == 0:
            refresh(density, rows, position)
        variance = prior_variances(prior, chain.scales, 1.0)
        large = terms_above(rows.gram, variance, _LARGE)
        move_jointly(density, rows, position, variance, large, rate, rng)
        _draw_small_terms(density, rows, position, surrogate, chain, variance, rng)
        _move_scales(density, rows, position, surrogate, prior, moves, chain, variance, rate, rng)
        _stretch(density, rows, position, prior, moves, chain.scales, rate, rng)
        move_shape(density, normalizer, rows, position, rate, rng)
        keep_draw(
            sweeps, sweep, position.coef, chain.scales[: prior.n_tau + 2], position.shape[0], out
        )


@kernel
def _draw_small_terms(
    density: Density,
    rows: Rows,
    position: Position,
    surrogate: Condensed,
    chain: LinkedChain,
    variance: Floats,
    rng: Generator,
) -> None:
    """A run of them on the surrogate is a proposal; in a random direction, it is reversible."""
    state, n_terms = chain.regression, len(variance)
    for first in range(0, n_terms, _SMALL_TERMS_AT_ONCE):
        move_to(surrogate, state, position.coef)
        count, backward = min(_SMALL_TERMS_AT_ONCE, n_terms - first), rng.random() < 0.5
        before = dot(state.residual, state.residual)
        for turn in range(count):
            term = first + (count - 1 - turn if backward else turn)
            if rows.gram[term, term] * variance[term] <= _LARGE:
                draw_coef_alone(surrogate, state, term, variance[term], rng)
        gain = (before - dot(state.residual, state.residual)) / 2
        try_coef(density, rows, position, state.coef, -gain, rng)


@kernel
def _move_scales(
    density: Density,
    rows: Rows,
    position: Position,
    surrogate: Condensed,
    prior: LinkedPrior,
    moves: Moves,
    chain: LinkedChain,
    variance: Floats,
    rate: float,
    rng: Generator,
) -> None:
    proposal = Proposal(chain.scales.copy(), variance.copy(), variance.copy())
    for move in range(len(moves.direction) - 1):
        copy(position.coef, proposal.coef)
        log_ratio = propose_scales(surrogate, prior, moves, move, chain, variance, proposal, rng)
        accepted = log_ratio > -math.inf and try_coef(
            density, rows, position, proposal.coef, log_ratio, rng
        )
        tune(chain.step_sizes, move, accepted, rate)
        if accepted:
            copy(proposal.scales, chain.scales)
            for term in listed(moves.terms, move):
                variance[term] = proposal.variance[term]


@kernel
def _stretch(
    density: Density,
    rows: Rows,
    position: Position,
    prior: LinkedPrior,
    moves: Moves,
    scales: Floats,
    rate: float,
    rng: Generator,
) -> None:
    """Every coefficient, together with every tau and every group's sd."""
    new_scales, last = np.empty(len(scales)), len(moves.direction) - 1
    for _ in range(_STRETCHES):
        step = propose(position.step_sizes[STRETCH], rng)
        log_ratio = shift_scales(prior, moves, last, scales, step, new_scales)
        old, new = prior_variances(prior, scales, 1.0), prior_variances(prior, new_scales, 1.0)
        for term, coef in enumerate(position.coef):  # its prior, and the Jacobian
            r = math.exp(2 * step) * old[term] / new[term]
            log_ratio += (math.log(r) - (r - 1) * coef**2 / old[term]) / 2
        if try_stretch(density, rows, position, step, log_ratio, rate, rng):
            copy(new_scales, scales)
