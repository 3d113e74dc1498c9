"""What a fit keeps of its imputing. None of it is a participant's value."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from bayint._support.arrays import Floats
from bayint._support.errors import Message, Remedy

# The chain must be worth so many independent tables. Its R-hat is too noisy at this length to ask
# for more than that its two halves overlap.
LEAST_ESS, MOST_R_HAT = 6.0, 1.3
LEAST_IMPUTATIONS, MOST_IMPUTATIONS, _MONTE_CARLO_ERROR = 20, 50, 0.1


def imputations_needed(missing_information: Floats) -> int:
    """A mean's Monte Carlo error, in posterior sds, is sqrt(missing information / imputations)."""
    needed = math.ceil(missing_information.max() / _MONTE_CARLO_ERROR**2)
    return min(max(needed, LEAST_IMPUTATIONS), MOST_IMPUTATIONS)


class Imputation(NamedTuple):
    """One of a fit's imputations. All but `number` is the same in each."""

    number: int  # from 0
    total: int
    seed: int  # for new rows
    n_missing: tuple[int, ...]  # for each predictor
    missing_information: tuple[float, ...]  # the fraction, in each predictor's Shapley values
    n_incomplete: int = 0  # rows
    auxiliary: tuple[Hashable, ...] = ()
    r_hat: float = 1.0  # of the chain of completed tables
    ess: float = float("inf")

    @classmethod
    def of_complete_rows(cls, n_predictors: int, seed: int) -> "Imputation":
        """Of a fit that had nothing to impute, but may be given new rows that have."""
        return cls(0, 1, seed, (0,) * n_predictors, (0.0,) * n_predictors)

    @property
    def converged(self) -> bool:
        return self.r_hat <= MOST_R_HAT and self.ess >= LEAST_ESS

    @property
    def findings(self) -> str:
        return f"R-hat at most {self.r_hat:.2f}; ESS at least {self.ess:.0f}"

    def for_record(self, predictors: Sequence[Hashable]) -> dict[str, object]:
        return {
            "imputations": self.total,
            "missing": dict(zip(map(str, predictors), self.n_missing, strict=True)),
            "converged": self.converged,
        }

    @property
    def warning(self) -> Message:
        return (
            f"The imputing has not converged ({self.findings}), so intervals may be too narrow. "
            "The observed values say too little about the missing ones. ",
            Remedy(
                "Leave the emptiest columns out with {exclude}, or name columns that predict them "
                "in {auxiliary}."
            ),
        )
