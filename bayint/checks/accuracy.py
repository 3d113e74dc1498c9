"""Leave-one-out accuracy, pooled over imputations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayint._support.arrays import Floats
from bayint.checks.influence import influential_rows
from bayint.checks.left_out import LeftOut
from bayint.data.units import Units
from bayint.families.survival.estimates import concordance

_UNRELIABLE_SHARE = 0.05  # of the rows; fewer hardly move the sum, beside its standard error


@dataclass(frozen=True, eq=False)
class Accuracy:
    pointwise: Floats  # each row's log predictive density, when it is left out
    parameters: float  # their effective number
    n_unreliable: int  # rows for which the approximation fails
    is_reliable: bool
    measures: dict[str, float]  # by their names in a printout
    units: Units | None  # if those are what is left out

    @classmethod
    def of(cls, copies: Sequence[Sequence[LeftOut]]) -> "Accuracy":
        """From each imputation's causes. Each figure is the mean over the imputations."""
        every = [cause for causes in copies for cause in causes]
        unreliable = [np.any([each.unreliable for each in causes], axis=0) for causes in copies]
        measures = [_measures(causes[0]) for causes in copies]
        return cls(
            np.sum([each.elpd for each in every], axis=0) / len(copies),
            float(sum(each.influence @ each.influence for each in every) / len(copies)),
            int(np.ceil(np.sum(unreliable) / len(copies))),
            all(map(_is_reliable, every)),
            {name: float(np.mean([each[name] for each in measures])) for name in measures[0]},
            every[0].training.units,
        )

    @property
    def elpd(self) -> float:
        return self.total(self.pointwise)[0]

    @property
    def se(self) -> float:
        return self.total(self.pointwise)[1]

    def total(self, values: Floats) -> tuple[float, float]:
        """Over the rows, with its standard error. A survey's weights count with a mean of 1."""
        weights = np.ones(len(values))
        if self.units and self.units.weights is not None:
            weights = self.units.weights / self.units.weights.mean()
        centred = weights * (values - np.average(values, weights=weights))
        return float(np.sum(weights * values)), standard_error(centred, self.units)

    @property
    def figures(self) -> dict[str, float]:
        figures = {"elpd": self.elpd, "se": self.se, "parameters": self.parameters}
        return figures | {"unreliable_rows": self.n_unreliable}


def standard_error(pointwise: Floats, units: Units | None) -> float:
    """Of the sum."""
    if units:
        return float(units.standard_errors(pointwise[:, None])[0])
    return float(np.sqrt(len(pointwise) * pointwise.var(ddof=1)))


def _is_reliable(left_out: LeftOut) -> bool:
    """The approximation may fail for a few rows, but not for one that could dominate the sum."""
    unreliable = left_out.unreliable
    if not unreliable.any():
        return True
    return (
        unreliable.mean() <= _UNRELIABLE_SHARE and not unreliable[influential_rows(left_out)].any()
    )


def _measures(left_out: LeftOut) -> dict[str, float]:
    if (follow_up := left_out.training.follow_up) is not None:
        return {"concordance": concordance(follow_up, _tied(left_out), left_out.weights)}
    error = float(np.average(left_out.residual**2, weights=left_out.weights))
    variance = np.cov(left_out.training.y, aweights=left_out.weights, ddof=0)
    return {"rmse": np.sqrt(error), "r2": 1 - error / float(variance)}


def _tied(left_out: LeftOut) -> Floats:
    """The predictions, made equal for equal predictors. Else their own outcomes would rank them."""
    key = np.zeros(len(left_out.prediction))
    for weight, values in enumerate(left_out.training.x, 2):
        key += np.sin(weight) * values / (np.ptp(values) or 1)
    alike = np.unique(key, return_inverse=True)[1]
    return np.asarray(np.bincount(alike, left_out.prediction) / np.bincount(alike))[alike]
