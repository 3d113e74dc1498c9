"""Linked shrinkage with thousands of terms and a Gaussian outcome, a block of terms at a time.

One Cholesky factor of all terms is then too costly, and a sweep is as slow as their columns can be
read. A block holds the terms that share a predictor's tau. Given the others, they are a small
regression of their own, on which many moves cost less than one reading of their columns.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint.engines.gibbs.linked.moves import Chain, Moves, move_scales
from bayint.engines.gibbs.linked.sampler import LinkedGibbs, draw_noise, update_given_weights
from bayint.engines.gibbs.regression import Regression, add_scaled, dot
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import FORWARD, tuning_rate
from bayint.engines.records import Likelihood
from bayint.models.linked_prior import INTERACTION, UNPENALIZED, LinkedPrior, prior_variances

LEAST_TERMS = 2000
_ROUNDS = 4


class Blocks(NamedTuple):
    """One for each tau; then one of all but the shrunk interactions, for collinear predictors."""

    start: Ints  # (blocks + 1,): a block's terms lie from its start to the next
    terms: Ints
    roots: Floats  # for each block in turn, a flat square R with R R' = its Gram matrix
    inverses: Floats  # as `terms`: 1 over the squared length of each column of R, or 0


def gains_from_blocks(prior: LinkedPrior) -> bool:
    """Not if most terms share a predictor, as those of a category with many levels do."""
    shrunk = prior.kind != UNPENALIZED
    sizes = np.bincount(np.append(prior.first[shrunk], prior.second[shrunk]), minlength=1)
    return len(shrunk) >= LEAST_TERMS and bool(4 * sizes.max() < len(shrunk))


class LinkedInBlocks(LinkedGibbs):
    def __init__(self, likelihood: Likelihood, prior: LinkedPrior) -> None:
        super().__init__(likelihood, prior)
        moves, n_tau = self.moves, prior.n_tau
        terms = np.append(
            moves.terms[: moves.start[n_tau]], np.flatnonzero(prior.kind != INTERACTION)
        )
        start, roots, inverses = np.append(moves.start[: n_tau + 1], len(terms)), [], []
        for block in np.split(terms, start[1:-1]):
            squares, directions = np.linalg.eigh(likelihood.gram[np.ix_(block, block)])
            kept = squares > 1e-13 * squares[-1]
            roots.append((directions * np.sqrt(np.where(kept, squares, 0))).ravel())
            inverses.append(1 / np.where(kept, squares, np.inf))
        self._blocks = Blocks(start, terms, np.concatenate(roots), np.concatenate(inverses))

    def advance(self, state: Chain, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        _advance(self.likelihood, self.prior, self.moves, self._blocks, state, rng, sweeps, out)


@kernel
def _advance(
    likelihood: Likelihood,
    prior: LinkedPrior,
    moves: Moves,
    blocks: Blocks,
    chain: Chain,
    rng: Generator,
    sweeps: Sweeps,
    out: Floats,
) -> None:
    state, information = chain.regression, np.empty(len(prior.kind))
    first, past = prior.n_tau, len(moves.direction) - prior.n_tau  # the moves of shared scales
    shared = Moves(
        moves.direction[first:past],
        moves.start[first:],
        moves.terms,
        moves.stretch,
        moves.unpenalized,
    )
    on_shared = Chain(state, chain.scales, chain.sigma, chain.step_sizes[first:])
    for sweep in range(sweeps.first, sweeps.stop):
        rate, used = tuning_rate(sweep, sweeps.warmup), 0
        for block in range(len(blocks.start) - 1):
            size = blocks.start[block + 1] - blocks.start[block]
            root = blocks.roots[used : used + size * size].reshape(size, size)
            _update_block(likelihood, prior, moves, blocks, block, root, chain, rate, rng)
            used += size * size
        variance = prior_variances(prior, chain.scales, chain.sigma[0])
        for term in range(len(information)):
            information[term] = state.weight[0] * likelihood.gram[term, term]
        move_scales(likelihood, prior, shared, on_shared, variance, information, rate, FORWARD, rng)
        draw_noise(likelihood, prior, chain, variance, rng)
        keep_draw(sweeps, sweep, state.coef, chain.scales, chain.sigma[0], out)


@kernel
def _update_block(
    likelihood: Likelihood,
    prior: LinkedPrior,
    moves: Moves,
    blocks: Blocks,
    block: int,
    root: Floats,
    chain: Chain,
    rate: float,
    rng: Generator,
) -> None:
    """The made-up rows R' have the same cross products with their residual as the real ones."""
    state, size, first = chain.regression, len(root), blocks.start[block]
    terms = blocks.terms[first : first + size]
    own = Regression(np.empty(size), np.zeros(size), np.zeros(size), np.full(size, state.weight[0]))
    kind, left, right = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    for at, term in enumerate(terms):
        score = dot(likelihood.columns[term, : likelihood.extent[term]], state.residual)
        add_scaled(own.residual, score, root[at])
        add_scaled(own.response, state.coef[term], root[at])
        own.coef[at], kind[at] = state.coef[term], prior.kind[term]
        left[at], right[at] = prior.first[term], prior.second[term]
    for row in range(size):
        own.residual[row] *= blocks.inverses[first + row]
        own.response[row] += own.residual[row]

    small = Likelihood(False, root, own.response, np.full(size, size), np.empty((0, 0)), size)
    its_prior = LinkedPrior(kind, left, right, prior.n_tau, prior.additive, prior.interaction_scale)
    has_tau = block < prior.n_tau
    bounds = np.arange(0, 2 * size, size)
    its_move = Moves(
        moves.direction[block : block + has_tau],
        bounds,
        np.arange(size),
        moves.stretch,
        moves.unpenalized,
    )
    its_chain = Chain(own, chain.scales, chain.sigma, chain.step_sizes[block:])
    for turn in range(_ROUNDS if has_tau else 1):
        update_given_weights(small, its_prior, its_move, its_chain, turn == 0, rate, rng)
    for at, term in enumerate(terms):
        column = likelihood.columns[term, : likelihood.extent[term]]
        add_scaled(state.residual, state.coef[term] - own.coef[at], column)
        state.coef[term] = own.coef[at]
