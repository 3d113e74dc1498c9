"""Leave-one-out accuracy, pooled over imputations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayint._support.arrays import Floats
from bayint.checks.influence import influential_rows
from bayint.checks.left_out import LeftOut
from bayint.families.survival.estimates import concordance

_UNRELIABLE_SHARE = 0.05  # of the rows; fewer hardly move the sum, beside its standard error


@dataclass(frozen=True, eq=False)
class Accuracy:
    pointwise: Floats  # each row's log predictive density, when it is left out
    parameters: float  # their effective number
    n_unreliable: int  # rows for which the approximation fails
    is_reliable: bool
    measures: dict[str, float]  # by their names in a printout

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
        )

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        return standard_error(self.pointwise)

    @property
    def figures(self) -> dict[str, float]:
        figures = {"elpd": self.elpd, "se": self.se, "parameters": self.parameters}
        return figures | {"unreliable_rows": self.n_unreliable}


def standard_error(pointwise: Floats) -> float:
    """Of the sum."""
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
        return {"concordance": concordance(follow_up, _tied(left_out))}
    error = float(np.mean(left_out.residual**2))
    return {"rmse": np.sqrt(error), "r2": 1 - error / left_out.training.y.var()}


def _tied(left_out: LeftOut) -> Floats:
    """The predictions, made equal for equal predictors. Else their own outcomes would rank them."""
    key = np.zeros(len(left_out.prediction))
    for weight, values in enumerate(left_out.training.x, 2):
        key += np.sin(weight) * values / (np.ptp(values) or 1)
    alike = np.unique(key, return_inverse=True)[1]
    return np.asarray(np.bincount(alike, left_out.prediction) / np.bincount(alike))[alike]
