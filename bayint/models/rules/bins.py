"""Predictors as bin numbers, which is what trees are grown on.

Bins merge near-identical cuts, make trees independent of units, and survive scikit-learn's cast
to float32. A set of a predictor's bins is held as a bit mask.
"""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

import numpy as np
from numpy.typing import NDArray

from bayint._support.arrays import Floats, Ints
from bayint.data.columns import Categorical, Constant
from bayint.models.rules.conditions import Between, Condition
from bayint.privacy import FEW_ROWS
from bayint.terms.design import Table
from bayint.terms.factors import ByLevel

N_BINS = 20


@dataclass(frozen=True, eq=False)
class Bins:
    """The predictors that vary, in the order in which trees see them."""

    predictors: list[int]
    tops: list[Floats | None]  # the upper edge of each bin; None for a category
    sizes: list[int]
    codes: NDArray[np.uint16]  # (those predictors, rows)

    @classmethod
    def of(cls, table: Table) -> "Bins":
        columns, x = table.columns, table.x
        predictors = [j for j, column in enumerate(columns) if not isinstance(column, Constant)]
        tops = [
            None if isinstance(columns[j], Categorical) else bin_tops(table.counted(j)[0])
            for j in predictors
        ]
        codes = np.array(
            [
                x[j] if top is None else top.searchsorted(x[j])
                for j, top in zip(predictors, tops, strict=True)
            ],
            dtype=np.uint16,
        )
        return cls(predictors, tops, (codes.max(axis=1) + 1).tolist(), codes)

    def categories(self) -> list[tuple[int, int]]:
        """The position and number of levels of each."""
        return [(at, size) for at, size in enumerate(self.sizes) if self.tops[at] is None]

    def condition(self, feature: int, mask: int) -> Condition:
        predictor, tops = self.predictors[feature], self.tops[feature]
        inside = [mask >> code & 1 for code in range(self.sizes[feature])]
        if tops is None:
            return ByLevel(predictor, tuple(map(float, inside)))
        edges = [-math.inf, *tops.tolist()]
        return Between(predictor, edges[inside.index(1)], edges[mask.bit_length()])


def bin_tops(values: Floats) -> Floats:
    """About equal bins, by mid-rank, so that a much-tied value gets a bin to itself.

    None is small, or its cuts would tell the values in it.
    """
    distinct, counts = np.unique(values, return_counts=True)
    bins = (np.cumsum(counts) - counts / 2) * N_BINS // len(values)
    ends = np.flatnonzero((np.diff(bins) > 0) | (len(distinct) <= N_BINS))
    n_below = np.cumsum(counts)
    kept: list[int] = []
    for end in sorted(ends, key=lambda end: -counts[end : end + 2].max()):  # ties first
        if np.abs(n_below[end] - [0, len(values), *n_below[kept]]).min() >= FEW_ROWS:
            kept.append(int(end))
    tops = [_short_cut(distinct[k], distinct[k + 1], counts[k] >= FEW_ROWS) for k in sorted(kept)]
    return np.array([*tops, np.inf])


def _short_cut(below: float, above: float, is_common: bool) -> float:
    """A number with few digits from `below` to `above`, so that a rule is exactly as printed.

    It keeps close to `below` only if that is a common value, and not a few rows' own.
    """
    roundings = (
        Context(digits, ROUND_CEILING).create_decimal(str(below)) for digits in range(1, 18)
    )
    room = (above - below) / (10 if is_common else 1)
    return next(cut for cut in map(float, roundings) if cut - below < room)


@dataclass(frozen=True, eq=False)
class Ordering:
    """Bins put in order for a tree, which splits a category only along an order of its levels."""

    bins: Bins
    orders: dict[int, Ints]  # for each category

    @classmethod
    def by_mean(cls, bins: Bins, sample: Ints, y: Floats, rng: np.random.Generator) -> "Ordering":
        """By the mean outcome in one tree's sample."""
        orders = {}
        for feature, size in bins.categories():
            codes = bins.codes[feature, sample]
            counts, totals = np.bincount(codes, minlength=size), np.bincount(codes, y, size)
            means = np.where(counts > 0, totals / np.maximum(counts, 1), y.mean())
            orders[feature] = np.lexsort((rng.random(size), means))
        return cls(bins, orders)

    @classmethod
    def by_interaction(cls, bins: Bins, linear: Floats, residual: Floats) -> "Ordering":
        """By the residuals' slope in the direction in which it differs most between levels.

        For trees that must share one order: over all rows, every level's mean residual is 0.
        """
        orders = {}
        for feature, size in bins.categories():
            codes = bins.codes[feature]
            root = np.sqrt(np.bincount(codes))
            scores = np.array([np.bincount(codes, term * residual, size) for term in linear]) / root
            leading = np.linalg.svd(scores, full_matrices=False)[2][0]
            orders[feature] = np.argsort(leading / root)
        return cls(bins, orders)

    def inputs(self, rows: Ints) -> NDArray[np.float32]:
        """Shape (rows, features)."""
        codes = self.bins.codes[:, rows]
        for feature, order in self.orders.items():
            codes[feature] = np.argsort(order)[codes[feature]]
        return codes.T.astype(np.float32)

    def sides(self, feature: int, threshold: float) -> tuple[int, int]:
        """The masks of the bins with inputs up to the threshold, and of the rest."""
        size = self.bins.sizes[feature]
        order = self.orders[feature].tolist() if feature in self.orders else range(size)
        left = sum(1 << code for code in order[: math.floor(threshold) + 1])
        return left, left ^ ((1 << size) - 1)
