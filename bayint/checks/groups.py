"""Rows in groups of about equal size, and the test of whether residuals differ between them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from bayint._support.arrays import Floats, Ints
from bayint.data.columns import Categorical, Column

LEVEL = 0.01  # each check's chance of a false alarm, after its search is allowed for
_ROWS_PER_GROUP, _LEAST_GROUPS, _MOST_GROUPS = 40, 3, 10


class Groups(NamedTuple):
    """None is empty."""

    codes: NDArray[np.unsignedinteger]  # (rows,)
    counts: Ints  # (groups,)

    @classmethod
    def of_number(cls, values: Floats, effective_rows: float) -> "Groups":
        """In rising order. Equal values share a group."""
        count = int(np.clip(effective_rows // _ROWS_PER_GROUP, _LEAST_GROUPS, _MOST_GROUPS))
        ordered = np.sort(values)
        cuts = ordered[np.arange(1, count) * len(values) // count]
        # If most rows have the least value, the others still need a group.
        above_least = ordered[min(ordered.searchsorted(ordered[0], "right"), len(values) - 1)]
        codes = np.zeros(len(values), dtype=np.uint8)
        for cut in np.unique(np.maximum(cuts, above_least)):
            codes += values >= cut if cut > ordered[0] else False
        return cls(codes, np.bincount(codes))

    @classmethod
    def of_column(cls, column: Column, values: Floats, effective_rows: float) -> "Groups":
        if not isinstance(column, Categorical):
            return cls.of_number(values, effective_rows)
        codes = values.astype(np.min_scalar_type(len(column.levels)))
        return cls(codes, np.bincount(codes))

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values).astype(np.float64)

    def means(self, values: Floats) -> Floats:
        return self.sums(values) / np.maximum(self.counts, 1)


class Misfit(NamedTuple):
    """The outcome of a test."""

    p_value: float
    size: float  # the root mean square of what was missed, on the link scale
    predictors: tuple[int, ...] = ()


class Scores:
    """Residuals of mean 0 under the model, whose variances may differ from what it says.

    Parameters
    ----------
    values
        A score for each row.
    information
        The variance of each by the model, up to a common factor.
    """

    def __init__(self, values: Floats, information: Floats) -> None:
        self.values, self.information, self.squares = values, information, values**2
        self.cubes = self.squares * values
        self.dispersion = float(self.squares.sum() / max(information.sum(), np.finfo(float).tiny))

    def standard_errors(self, squares: Floats, information: Floats) -> Floats:
        """Of sums of scores: the larger of what the rows show and what the model says.

        The first allows for unequal noise. The second holds where rare events happen to be absent.
        """
        variance = np.maximum(squares, self.dispersion * information)
        return np.asarray(np.sqrt(np.maximum(variance, np.finfo(float).tiny)))

    def errors(self, groups: Groups) -> Floats:
        """The same, of each group's sum."""
        return self.standard_errors(groups.sums(self.squares), groups.sums(self.information))

    def z(self, total: Floats, squares: Floats, cubes: Floats, information: Floats) -> Floats:
        """Sums in standard errors, without the sign, and less where skewness would inflate that.

        The correction is that of Hall (1992), Journal of the Royal Statistical Society B 54.
        """
        error = self.standard_errors(squares, information)
        t, skewness = total / error, cubes / error / error**2
        corrected = t + skewness * (2 * t**2 + 1) / 6 + skewness**2 * t**3 / 27
        return np.asarray(np.minimum(np.abs(t), np.abs(corrected)))

    def between(self, groups: Groups) -> Misfit:
        """A chi-square test that every group's scores have mean 0."""
        total, information = groups.sums(self.values), groups.sums(self.information)
        z = self.z(total, groups.sums(self.squares), groups.sums(self.cubes), information)
        shifts = total / np.maximum(information, np.finfo(float).tiny)
        size = np.sqrt(shifts @ total / max(information.sum(), np.finfo(float).tiny))
        return Misfit(float(chdtrc(len(z), z @ z)), float(size))


def among(misfits: list[Misfit], n_tests: int) -> list[Misfit]:
    """The clearest first, with Bonferroni's correction for the search."""
    ranked = sorted(misfits, key=lambda each: (each.p_value, -each.size))
    return [each._replace(p_value=min(1.0, n_tests * each.p_value)) for each in ranked]
