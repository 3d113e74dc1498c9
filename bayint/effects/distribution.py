"""How the values of one predictor are spread over the rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayint._support.arrays import Bools, Floats
from bayint._support.formats import decimals_for, round_unit
from bayint.data.imputations import Frames
from bayint.posterior.posterior import Posterior, read_each, row_weights
from bayint.privacy import FEW_ROWS, blurred

_CAPPED = 0.03  # the share of rows at the highest value that shows it to be a ceiling
_SKEWED = 1.5  # a skewness past which the mean and sd mislead
_SD_IN_QUARTILE_RANGES = 1.349  # of a normal distribution


class Distribution(NamedTuple):
    values: Floats  # encoded, in the order of the rows
    weights: Floats | None

    def quantiles(self, shares: Any) -> Floats:
        """With weights, each is one of the values, as in R's survey package."""
        method: Any = "linear" if self.weights is None else "inverted_cdf"
        return np.asarray(np.quantile(self.values, shares, method=method, weights=self.weights))

    def mid_ranks(self) -> Floats:
        """For each row, the share of the rows below it, with half of those that tie."""
        _, position = np.unique(self.values, return_inverse=True)
        totals = np.bincount(position, self.weights)
        return np.asarray((np.cumsum(totals) - totals / 2)[position] / totals.sum())

    def subset(self, rows: Bools) -> "Distribution":
        return Distribution(self.values[rows], None if self.weights is None else self.weights[rows])

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights))

    @property
    def sd(self) -> float:
        squares = np.average((self.values - self.mean) ** 2, weights=self.weights)
        return float(np.sqrt(squares * len(self.values) / max(len(self.values) - 1, 1)))

    @property
    def spread(self) -> float:
        """The sd, or what the quartiles make of it if a long tail raises it."""
        between = float(np.ptp(self.quantiles([0.25, 0.75])))
        return min(self.sd, between / _SD_IN_QUARTILE_RANGES or self.sd) or 1.0

    @property
    def is_skewed(self) -> bool:
        third_moment = np.average((self.values - self.mean) ** 3, weights=self.weights)
        return bool(abs(third_moment) > _SKEWED * self.sd**3)

    def round_quantiles(self, shares: Sequence[float]) -> list[float]:
        """Fit to print: with few digits, and no single row's value."""
        spread, ordered = self.spread, np.sort(self.values)
        points = blurred(self.quantiles(shares), ordered, 0.0, 10.0 ** -decimals_for(spread, 1))
        rounded = np.round(points, decimals_for(spread))
        inside = (ordered[0] <= rounded) & (rounded <= ordered[-1])
        return list(map(float, np.where(inside, rounded, points)))

    def usual_change(self) -> float | tuple[float, float]:
        """An amount to add; or the quartiles, along a long tail or under a ceiling such as 80+."""
        first, third = self.round_quantiles([0.25, 0.75])
        at_top = np.sum(self.values == self.values.max())
        is_capped = at_top >= max(FEW_ROWS, _CAPPED * len(self.values))
        use_quartiles = first < third and (self.is_skewed or is_capped)
        return (first, third) if use_quartiles else self.round_unit()

    def round_unit(self) -> float:
        """A change that is neither tiny nor rare: 1, 2 or 5 times a power of ten, under one sd."""
        unit = round_unit(self.spread)
        return max(unit, 1.0) if (self.values == np.round(self.values)).all() else unit


def distributions(posteriors: Sequence[Posterior], data: Frames | None) -> list[Distribution]:
    """Of each predictor, over the rows of all imputations, with any survey's weights."""
    x = np.hstack([rows.x for rows in read_each(posteriors, "data", data)])
    weights = row_weights(posteriors, data)
    weights = None if weights is None else np.tile(weights, len(posteriors))
    return [Distribution(values, weights) for values in x]
