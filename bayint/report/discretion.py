"""What the report leaves out, by the rule in `bayint.privacy`."""

from collections.abc import Hashable, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from bayint._support.arrays import Bools, Floats
from bayint.data.coding import Rows
from bayint.data.columns import Categorical, Column, Numeric, numbers_of_levels
from bayint.data.training import Training
from bayint.posterior.posterior import Posterior
from bayint.privacy import FEW_ROWS, DominanceCheck, Itself, outlying
from bayint.terms.design import Design
from bayint.terms.terms import Terms


def outcome_is_dominated(posteriors: Sequence[Posterior]) -> bool:
    """Every result would then describe the few rows with the outlying outcome or person-time."""

    def is_dominated(training: Training) -> bool:
        # Person-time weighs on a rate by its size, not its spread: zeros bring the median to 0.
        time = training.person_time
        sizes = [] if time is None else [np.append(time, np.zeros(len(time) + 1))]
        return any(outlying(values).any() for values in (training.y, *sizes))

    return any(is_dominated(each.own_rows("The report needs them")) for each in posteriors)


class Discretion:
    """A dominated column's figures would be those of a few rows, as would a pair's or a term's.

    Attributes
    ----------
    withheld
        The dominated predictors.
    rows
        Each imputation with outliers set to their column's centre; None if there are none. Through
        interactions, an outlier would stand out in the figures of other predictors too.
    """

    def __init__(self, posteriors: Sequence[Posterior]) -> None:
        self._posteriors, columns = posteriors, posteriors[0].columns
        self._names = [column.name for column in columns]
        copies = [posterior.read("data", None) for posterior in posteriors]
        self._checks = [DominanceCheck(rows.x, numbers_of_levels(columns)) for rows in copies]
        pairs = list(zip(posteriors, copies, strict=True))
        dominated = [
            j
            for j in range(len(columns))
            if any(_is_dominated(each.columns[j], rows.x[j]) for each, rows in pairs)
        ]
        self.withheld = [self._names[j] for j in dominated]
        numbers = [j for j in dominated if isinstance(columns[j], Numeric)]
        self.rows = [_with_outliers_centred(rows, numbers) for rows in copies] if numbers else None

    def hides_pair(self, first: Hashable, second: Hashable) -> bool:
        pair = [Itself(self._names.index(name)) for name in (first, second)]
        is_withheld = first in self.withheld or second in self.withheld
        return is_withheld or any(check.is_dominated(pair) for check in self._checks)

    def hidden_terms(self) -> set[str]:
        return {
            label
            for posterior, check in zip(self._posteriors, self._checks, strict=True)
            for label in compress(
                posterior.design.table.labels, _hidden_rows(posterior.design, check)
            )
        }


def _with_outliers_centred(rows: Rows, predictors: Sequence[int]) -> pd.DataFrame:
    frame, x = rows.given.copy(), rows.x
    for j in predictors:
        apart = outlying(x[j])
        frame.isetitem(j, np.where(apart, x[j, ~apart].mean(), x[j]))
    return frame


def _hidden_rows(design: Design, check: DominanceCheck) -> Bools:
    """A slope or contrast is judged by its own term, and a bend by all of its terms too."""
    bends, terms = design.table.bends, design.terms
    is_bend = np.isin(np.arange(len(design.table.labels)), [bend.row for bend in bends])
    own = Terms(terms.factors, terms.slots[design.table.own_terms])
    hidden = own.involving_all(check.of(compress(own, ~is_bend)))
    for bend in bends:
        hidden[bend.row] |= any(check.of(Terms(terms.factors, terms.slots[bend.terms])))
    return hidden


def _is_dominated(column: Column, values: Floats) -> bool:
    if isinstance(column, Categorical):  # rare levels can be pooled with one of two others
        return sum(count >= FEW_ROWS for count in column.counts) < 2
    return bool(outlying(values).any())
