"""Linked shrinkage with thousands of terms, a block of terms at a time.

One Cholesky factor of all terms is then too costly, and a sweep is as slow as their columns can be
read. A block holds the terms that share a predictor's tau. Given the others, they are a small
regression of their own, on which many moves cost less than one reading of their columns.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.linked.groups import Groups, draw_groups
from bayint.engines.gibbs.linked.moves import LinkedChain, Lists, Moves, move_scales
from bayint.engines.gibbs.linked.noise import draw_noise
from bayint.engines.gibbs.linked.sampler import LinkedGibbs, draw_coefs
from bayint.engines.gibbs.regression import (
    Regression,
    add_scaled,
    column_of,
    dot,
    set_coef,
)
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import tuning_rate
from bayint.models.linked_prior import (
    MAIN,
    UNPENALIZED,
    LinkedPrior,
    prior_variances,
)

LEAST_TERMS = 2000
_ROUNDS = 4


class Blocks(NamedTuple):
    """One for each tau; then one of all but the shrunk interactions, for collinear predictors."""

    start: Ints  # (blocks + 1,): a block's terms lie from its start to the next
    terms: Ints
    grams: Floats  # for each block in turn, its Gram matrix, flattened
    roots: Floats  # likewise, a square R with R R' = that
    inverses: Floats  # as `terms`: 1 over the squared length of each column of R, or 0


def gains_from_blocks(prior: LinkedPrior) -> bool:
    """Not if most terms share a predictor, as those of a category with many levels do."""
    shrunk = prior.kind != UNPENALIZED
    sizes = np.bincount(np.append(prior.first[shrunk], prior.second[shrunk]), minlength=1)
    return len(shrunk) >= LEAST_TERMS and bool(4 * sizes.max() < len(shrunk))


class LinkedInBlocks(LinkedGibbs):
    def __init__(self, prior: LinkedPrior, likelihood: Condensed, draws_sigma: bool) -> None:
        single = likelihood._replace(columns=likelihood.columns.astype(np.float32))  # half to read
        super().__init__(prior, single, draws_sigma)
        (its_start, its_terms), n_tau = self.moves.terms, prior.n_tau
        terms = np.append(
            its_terms[: its_start[n_tau]], np.flatnonzero(np.isin(prior.kind, (UNPENALIZED, MAIN)))
        )
        start, grams, roots, inverses = np.append(its_start[: n_tau + 1], len(terms)), [], [], []
        for block in np.split(terms, start[1:-1]):
            gram = likelihood.gram[np.ix_(block, block)]
            squares, directions = np.linalg.eigh(gram)
            grams.append(gram.ravel())
            kept = squares > 1e-13 * squares[-1]
            roots.append((directions * np.sqrt(np.where(kept, squares, 0))).ravel())
            inverses.append(1 / np.where(kept, squares, np.inf))
        self._blocks = Blocks(start, terms, *map(np.concatenate, (grams, roots, inverses)))

    def advance(self, state: LinkedChain, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        _advance(
            self.likelihood,
            self.prior,
            self.moves,
            self.groups,
            self._blocks,
            self.draws_sigma,
            state,
            rng,
            sweeps,
            out,
        )


@kernel
def _advance(
    likelihood: Condensed,
    prior: LinkedPrior,
    moves: Moves,
    groups: Groups,
    blocks: Blocks,
    draws_sigma: bool,
    chain: LinkedChain,
    rng: Generator,
    sweeps: Sweeps,
    out: Floats,
) -> None:
    state = chain.regression
    first, stop = prior.n_tau, moves.n_linked - prior.n_tau  # the moves of other scales
    for sweep in range(sweeps.first, sweeps.stop):
        rate, used = tuning_rate(sweep, sweeps.warmup), 0
        for block in range(len(blocks.start) - 1):
            _update_block(likelihood, prior, moves, blocks, block, used, chain, rate, rng)
            used += (blocks.start[block + 1] - blocks.start[block]) ** 2
        draw_groups(likelihood, prior, groups, chain, rng)
        variance = prior_variances(prior, chain.scales, state.sigma[0])
        move_scales(likelihood, prior, moves, first, stop, chain, variance, rate, rng)
        if draws_sigma:
            draw_noise(likelihood, prior, state, variance, rng)
        keep_draw(sweeps, sweep, state.coef, chain.scales[: prior.n_tau + 2], state.sigma[0], out)


@kernel
def _update_block(
    likelihood: Condensed,
    prior: LinkedPrior,
    moves: Moves,
    blocks: Blocks,
    block: int,
    used: int,
    chain: LinkedChain,
    rate: float,
    rng: Generator,
) -> None:
    """The pseudo-observations R' have the same cross products with their residual as the rows.

    `used` is where the block's matrices start.
    """
    state, first = chain.regression, blocks.start[block]
    terms = blocks.terms[first : blocks.start[block + 1]]
    size = len(terms)
    gram = blocks.grams[used : used + size * size].reshape(size, size)
    root = blocks.roots[used : used + size * size].reshape(size, size)
    own = Regression(np.empty(size), np.zeros(size), state.sigma)
    for at, term in enumerate(terms):
        add_scaled(own.residual, dot(column_of(likelihood, term), state.residual), root[at])
        own.coef[at] = state.coef[term]
    for row in range(size):
        own.residual[row] *= blocks.inverses[first + row]

    small = Condensed(
        root, np.empty(0), np.full(size, size), gram, size
    )  # no update reads a target
    its_prior = LinkedPrior(
        _picked(prior.kind, terms), _picked(prior.first, terms), _picked(prior.second, terms),
        _picked(prior.group, terms), _picked(prior.relative_variance, terms),
        prior.n_tau, prior.additive, prior.interaction_scale, prior.group_taus, prior.group_link,
        prior.main_floor, prior.group_floor, prior.tau_median, prior.sigma_power,
        prior.tail_precision,
    )  # fmt: skip
    has_tau, bounds = block < prior.n_tau, np.zeros(block + 2, np.int64)
    bounds[-1] = size  # so that this tau's move changes all the block's terms
    its_moves = Moves(
        moves.direction, moves.scales, Lists(bounds, np.arange(size)), moves.groups, 0
    )
    its_chain = LinkedChain(own, chain.scales, chain.step_sizes)
    variance = prior_variances(its_prior, chain.scales, state.sigma[0])
    for turn in range(_ROUNDS if has_tau else 1):
        draw_coefs(small, its_prior, own, variance, turn, rng)
        move_scales(
            small, its_prior, its_moves, block, block + has_tau, its_chain, variance, rate, rng
        )
    for at, term in enumerate(terms):
        set_coef(likelihood, state, term, own.coef[at])


@kernel
def _picked(values: NDArray[Any], positions: Ints) -> NDArray[Any]:
    """values[positions], which would take longer to compile."""
    picked = np.empty(len(positions), values.dtype)
    for at, position in enumerate(positions):
        picked[at] = values[position]
    return picked
