"""How the values of one predictor are spread over the rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayint._support.arrays import Floats
from bayint.data.imputations import Frames
from bayint.posterior.posterior import Posterior, read_each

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

    def round_unit(self) -> float:
        """A change that is neither tiny nor rare: 1, 2 or 5 times a power of ten, under one sd."""
        quartiles = self.quantiles([0.25, 0.75])
        sd = float(np.sqrt(np.cov(self.values, aweights=self.weights, ddof=0)))
        spread = min(sd, float(np.ptp(quartiles)) / _SD_IN_QUARTILE_RANGES or sd) or 1.0
        exponent = int(np.floor(np.log10(spread)))
        unit = max(
            float(f"{k}e{exponent}") for k in (1, 2, 5) if k == 1 or k * 10.0**exponent <= spread
        )
        return max(unit, 1.0) if (self.values == np.round(self.values)).all() else unit


def distributions(posteriors: Sequence[Posterior], data: Frames | None) -> list[Distribution]:
    """Of each predictor, over the rows of all imputations."""
    x = np.hstack([rows.x for rows in read_each(posteriors, "data", data)])
    return [Distribution(values, None) for values in x]
