"""Predictors as bin numbers, which is what trees are grown on.

Bins merge near-identical cuts, make trees independent of units, and survive scikit-learn's cast
to float32. A set of a predictor's bins is held as a bit mask.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayint.arrays import Floats, Ints
from bayint.data.columns import Categorical, Column, Constant
from bayint.models.factors import ByLevel
from bayint.models.rules.conditions import Between, Condition

N_BINS = 20


@dataclass(frozen=True, eq=False)
class Bins:
    """The predictors that vary, in the order in which trees see them."""

    predictors: list[int]
    tops: list[Floats | None]  # the largest value in each bin; None for a category
    sizes: list[int]
    codes: Ints  # (those predictors, rows)

    @classmethod
    def of(cls, columns: Sequence[Column], x: Floats) -> "Bins":
        predictors = [j for j, column in enumerate(columns) if not isinstance(column, Constant)]
        tops = [None if isinstance(columns[j], Categorical) else bin_tops(x[j]) for j in predictors]
        codes = np.array(
            [
                x[j] if top is None else top.searchsorted(x[j])
                for j, top in zip(predictors, tops, strict=True)
            ],
            dtype=np.int64,
        )
        return cls(predictors, tops, (codes.max(axis=1) + 1).tolist(), codes)

    def condition(self, feature: int, mask: int) -> Condition:
        predictor, tops = self.predictors[feature], self.tops[feature]
        inside = [mask >> code & 1 for code in range(self.sizes[feature])]
        if tops is None:
            return ByLevel(predictor, tuple(map(float, inside)))
        edges = [-math.inf, *tops[:-1].tolist(), math.inf]
        return Between(predictor, edges[inside.index(1)], edges[mask.bit_length()])


def bin_tops(values: Floats) -> Floats:
    """About equal bins, by mid-rank, so that a much-tied value gets a bin to itself."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= N_BINS:
        return distinct
    bins = (np.cumsum(counts) - counts / 2) * N_BINS // len(values)
    return np.asarray(distinct[np.diff(bins, append=np.inf) > 0])


class Ordering:
    """Bins put in order for one tree: a category's levels by their mean outcome in its sample."""

    def __init__(self, bins: Bins, sample: Ints, y: Floats, rng: np.random.Generator) -> None:
        self._bins = bins
        self._orders: dict[int, Ints] = {}
        for feature, size in enumerate(bins.sizes):
            if bins.tops[feature] is None:
                codes = bins.codes[feature, sample]
                counts, totals = np.bincount(codes, minlength=size), np.bincount(codes, y, size)
                means = np.where(counts > 0, totals / np.maximum(counts, 1), y.mean())
                self._orders[feature] = np.lexsort((rng.random(size), means))

    def inputs(self, rows: Ints) -> NDArray[np.float32]:
        """Shape (rows, features)."""
        codes = self._bins.codes[:, rows]
        for feature, order in self._orders.items():
            codes[feature] = np.argsort(order)[codes[feature]]
        return codes.T.astype(np.float32)

    def sides(self, feature: int, threshold: float) -> tuple[int, int]:
        """The masks of the bins with inputs up to the threshold, and of the rest."""
        size = self._bins.sizes[feature]
        order = self._orders[feature].tolist() if feature in self._orders else range(size)
        left = sum(1 << code for code in order[: math.floor(threshold) + 1])
        return left, left ^ ((1 << size) - 1)
