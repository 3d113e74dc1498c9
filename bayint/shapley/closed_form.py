"""Exact interventional Shapley values of any sum of products of one-predictor factors.

For one term, a coalition S is worth

    v(S) = prod_{j in S} f_j(x_j) * mean_background[ prod_{j not in S} f_j(X_j) ].

A subset of a term's factors is held as a bit mask. Every Shapley or interaction value of the term
is a weighted sum over masks of the first product, the weights taking in the background means.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.compiled import kernel
from bayint._support.parallel import add_up, in_threads
from bayint.terms.terms import Terms

Players = tuple[int, ...]  # one player, or the two of an interaction value
# From the mask of each of a term's players: for one or two of them, a weight for each mask.
Formula = Callable[[Sequence[int]], dict[Players, Floats]]


class Contribution(NamedTuple):
    """The terms behind one output, such as a feature's Shapley value."""

    terms: Ints
    mask_weights: Floats  # (those terms, masks)


@dataclass(frozen=True, eq=False)
class Attribution:
    """Outputs that are linear in the coefficients: W[term, row] @ coef[term], for each."""

    terms: Terms
    x: Floats
    contributions: Sequence[Contribution]

    @property
    def n_rows(self) -> int:
        return int(self.x.shape[1])

    @property
    def terms_of(self) -> list[Ints]:
        return [contribution.terms for contribution in self.contributions]

    def weights(self, rows: slice) -> Iterator[Floats]:
        """W for each output in turn, of shape (its terms, rows)."""
        factor_values = self.terms.factor_values(self.x[:, rows])
        for terms, mask_weights in self.contributions:
            yield _weighted_products(factor_values, self.terms.slots[terms], mask_weights)


def background_means(terms: Terms, x: Floats, row_weights: Floats) -> Floats:
    """Shape (terms, masks): the mean of the product of the factors that are not in the mask.

    This is all that Shapley values need of the background, whatever its size and the groups.
    """

    def of_block(rows: slice) -> Floats:
        return _complement_sums(terms.factor_values(x[:, rows]), terms.slots, row_weights[rows])

    return add_up(in_threads(of_block, terms.blocks(x.shape[1])))


def contributions(
    terms: Terms,
    chosen: Ints,
    means: Floats,
    player_of: Ints,
    formula: Formula,
    outputs: Sequence[Players],
) -> list[Contribution]:
    """What the `chosen` terms give to each output; `player_of` holds each predictor's player."""
    found: dict[Players, list[tuple[int, Floats]]] = defaultdict(list)
    by_masks: dict[tuple[int, ...], dict[Players, Floats]] = {}
    for term, predictors in zip(chosen.tolist(), terms.predictors[chosen], strict=True):
        mask_of: dict[int, int] = defaultdict(int)
        for slot, player in enumerate(player_of[predictors[predictors >= 0]].tolist()):
            mask_of[player] |= 1 << slot
        players, masks = zip(*sorted(mask_of.items()), strict=True)
        if masks not in by_masks:
            by_masks[masks] = formula(masks)
        for among, weights in by_masks[masks].items():
            found[tuple(players[i] for i in among)].append((term, weights))

    def gather(entries: list[tuple[int, Floats]]) -> Contribution:
        its_terms = np.array([term for term, _ in entries], dtype=np.int64)
        padded = np.zeros((len(entries), means.shape[1]))
        for row, (_, weights) in zip(padded, entries, strict=True):
            row[: len(weights)] = weights
        return Contribution(its_terms, padded * means[its_terms])

    return [gather(found[output]) for output in outputs]


def of_each_predictor(terms: Terms, x: Floats, background: Floats) -> tuple[Attribution, Floats]:
    """Whole Shapley values against equally weighted rows, and each term's mean over those."""
    n_predictors, n_rows = background.shape
    means = background_means(terms, background, np.full(n_rows, 1 / n_rows))
    outputs = [(predictor,) for predictor in range(n_predictors)]
    chosen, players = np.arange(1, len(terms)), np.arange(n_predictors)
    found = contributions(terms, chosen, means, players, shapley_formula, outputs)
    return Attribution(terms, x, found), means[:, 0]


def shapley_formula(masks: Sequence[int]) -> dict[Players, Floats]:
    return {(i,): _interaction_index(masks, (i,)) for i in range(len(masks))}


def interaction_formula(masks: Sequence[int]) -> dict[Players, Floats]:
    """Each of a pair gets half of its index, and (i, i) is the rest of i's Shapley value."""
    weights: dict[Players, Floats] = {key * 2: each for key, each in shapley_formula(masks).items()}
    for i, k in combinations(range(len(masks)), 2):
        weights[i, k] = _interaction_index(masks, (i, k)) / 2
        weights[i, i] -= weights[i, k]
        weights[k, k] -= weights[i, k]
    return weights


def _interaction_index(masks: Sequence[int], among: Players) -> Floats:
    """The weight of each v(mask) in the Shapley interaction index (Grabisch and Roubens 1999).

    For one player it is the Shapley value. Players outside the term change nothing.
    """
    members, n_others = subsets(len(masks)), len(masks) - len(among)
    inside = members[:, among].sum(axis=1)
    shares = np.array([1 / ((n_others + 1) * comb(n_others, k)) for k in range(n_others + 1)])
    weights = np.zeros(sum(masks) + 1)
    weights[members @ masks] = (-1) ** (len(among) - inside) * shares[members.sum(axis=1) - inside]
    return weights


def subsets(n_players: int) -> Bools:
    """Shape (2^players, players): the members of each coalition, in the order of their masks."""
    return np.asarray(np.arange(1 << n_players)[:, None] >> np.arange(n_players) & 1, dtype=bool)


@kernel
def _subset_products(factor_values: Floats, slots: Ints, products: Floats) -> int:
    """Fill products[mask] from products[0] times the mask's factors; return the number of masks."""
    n_masks = 1
    for factor in slots:
        if factor >= 0:
            values = factor_values[factor]
            for mask in range(n_masks):
                without, within = products[mask], products[n_masks + mask]
                for row in range(len(values)):
                    within[row] = without[row] * values[row]
            n_masks *= 2
    return n_masks


@kernel
def _complement_sums(factor_values: Floats, slots: Ints, row_weights: Floats) -> Floats:
    sums = np.zeros((len(slots), 1 << slots.shape[1]))
    products = np.empty((sums.shape[1], len(row_weights)))
    for row in range(len(row_weights)):
        products[0, row] = row_weights[row]
    for term in range(len(slots)):
        n_masks = _subset_products(factor_values, slots[term], products)
        for mask in range(n_masks):
            values, total = products[n_masks - 1 - mask], 0.0
            for row in range(len(values)):
                total += values[row]
            sums[term, mask] = total
    return sums


@kernel
def _weighted_products(factor_values: Floats, slots: Ints, mask_weights: Floats) -> Floats:
    result = np.zeros((len(slots), factor_values.shape[1]))
    products = np.empty((mask_weights.shape[1], factor_values.shape[1]))
    products[0] = 1.0
    for term in range(len(slots)):
        total = result[term]
        for mask in range(_subset_products(factor_values, slots[term], products)):
            weight, values = mask_weights[term, mask], products[mask]
            for row in range(len(total)):
                total[row] += weight * values[row]
    return result
