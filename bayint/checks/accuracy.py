"""Leave-one-out accuracy, pooled over imputations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayint._support.arrays import Floats
from bayint.checks.influence import influential_rows
from bayint.checks.left_out import LeftOut

_UNRELIABLE_SHARE = 0.05  # of the rows; fewer hardly move the sum, beside its standard error


@dataclass(frozen=True, eq=False)
class Accuracy:
    pointwise: Floats  # each row's log predictive density, when it is left out
    parameters: float  # their effective number
    n_unreliable: int  # rows for which the approximation fails
    is_reliable: bool
    measures: dict[str, float]  # by their names in a printout

    @classmethod
    def of(cls, copies: Sequence[LeftOut]) -> "Accuracy":
        """Each figure is the mean over the imputations."""
        each = [_measures(copy) for copy in copies]
        return cls(
            np.mean([copy.elpd for copy in copies], axis=0),
            float(np.mean([copy.influence @ copy.influence for copy in copies])),
            int(np.ceil(np.mean([copy.unreliable.sum() for copy in copies]))),
            all(map(_is_reliable, copies)),
            {name: float(np.mean([one[name] for one in each])) for name in each[0]},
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
    error = float(np.mean(left_out.residual**2))
    return {"rmse": np.sqrt(error), "r2": 1 - error / left_out.training.y.var()}
