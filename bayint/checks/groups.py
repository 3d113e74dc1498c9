"""Rows in groups of about equal size, and the test of whether residuals differ between them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr, stdtr

from bayint._support.arrays import Floats, Ints
from bayint.data.columns import Categorical, Column
from bayint.data.units import Units

LEVEL = 0.01  # each check's chance of a false alarm, after its search is allowed for
_ROWS_PER_GROUP, _LEAST_GROUPS, _MOST_GROUPS = 40, 3, 10


class Groups(NamedTuple):
    """None is empty."""

    codes: NDArray[np.unsignedinteger]  # (rows,)
    counts: Ints  # (groups,)
    weights: Floats | None = None  # a survey's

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
        weighted = values if self.weights is None else self.weights * values
        return self.sums(weighted) / np.maximum(self.sizes, np.finfo(float).tiny)

    @property
    def sizes(self) -> Floats:
        return self.counts.astype(np.float64) if self.weights is None else self.sums(self.weights)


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

    def p_value(self, contrast: Floats) -> float:
        """Two-sided, of the scores' sum with these multipliers."""
        squares = contrast**2
        sums = squares @ self.squares, (squares * contrast) @ self.cubes, squares @ self.information
        return float(2 * ndtr(-self.z(contrast @ self.values, *sums)))


class ScoresOfUnits(Scores):
    """Those of rows in clusters or PSUs. A survey's weights are in the values and information."""

    def __init__(self, values: Floats, information: Floats, units: Units) -> None:
        super().__init__(values, information)
        self._units = units

    def errors(self, groups: Groups) -> Floats:
        by_unit = self._units.deviations(self._totals(groups, self.values))
        return np.asarray(np.maximum(super().errors(groups), np.linalg.norm(by_unit, axis=0)))

    def between(self, groups: Groups) -> Misfit:
        """The largest t of a group against the rest: the units are too few for a joint test."""
        totals, information = (
            self._totals(groups, each) for each in (self.values, self.information)
        )
        shares = information.sum(axis=0) / max(information.sum(), np.finfo(float).tiny)
        contrasts = totals - np.outer(totals.sum(axis=1), shares)
        of_rows = super().errors(groups)
        errors = np.linalg.norm(self._units.deviations(contrasts), axis=0)
        cubes, squares = groups.sums(self.cubes), np.maximum(errors, of_rows) ** 2
        t = self.z(contrasts.sum(axis=0), squares, cubes, 0 * squares).max()
        return super().between(groups)._replace(p_value=min(1.0, len(shares) * self._tails(t)))

    def p_value(self, contrast: Floats) -> float:
        (error,) = self._units.standard_errors((contrast * self.values)[:, None])
        t = abs(contrast @ self.values) / (error + np.finfo(float).tiny)
        return max(super().p_value(contrast), self._tails(t))

    def _totals(self, groups: Groups, values: Floats) -> Floats:
        """Shape (the units' groups, these groups)."""
        units, count = self._units.groups, len(groups.counts)
        cells = np.bincount(units.codes * count + groups.codes, values, len(units) * count)
        return cells.astype(np.float64).reshape(-1, count)

    def _tails(self, t: float) -> float:
        return float(2 * stdtr(self._units.grouping.degrees_of_freedom, -t))


def among(misfits: list[Misfit], n_tests: int) -> list[Misfit]:
    """The clearest first, with Bonferroni's correction for the search."""
    ranked = sorted(misfits, key=lambda each: (each.p_value, -each.size))
    return [each._replace(p_value=min(1.0, n_tests * each.p_value)) for each in ranked]
