"""What the report leaves out, by the rule in `bayint.privacy`."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from bayint._support.arrays import Bools, Floats
from bayint.data.columns import Categorical, Column, Numeric, numbers_of_levels
from bayint.data.training import Training
from bayint.posterior.posterior import Posterior
from bayint.privacy import FEW_ROWS, DominanceCheck, outlying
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
    """A dominated column's figures would be those of a few rows, as would a hidden term's."""

    def __init__(self, posteriors: Sequence[Posterior]) -> None:
        self.dominated: set[int] = set()
        self.hidden_terms: set[str] = set()
        self._posteriors = posteriors
        for posterior in posteriors:
            columns, x, design = posterior.columns, posterior.read("data", None).x, posterior.design
            self.dominated.update(compress(range(len(x)), map(_is_dominated, columns, x)))
            check = DominanceCheck(x, numbers_of_levels(columns))
            self.hidden_terms.update(compress(design.table.labels, _hidden_rows(design, check)))

    def rows_to_explain(self) -> list[pd.DataFrame] | None:
        """Each imputation with outliers set to their column's centre; None if there are none.

        Through interactions, an outlier would stand out in the figures of other predictors too.
        """
        columns = self._posteriors[0].columns
        numbers = [j for j in self.dominated if isinstance(columns[j], Numeric)]
        if not numbers:
            return None
        frames = []
        for posterior in self._posteriors:
            given, x, _ = posterior.read("data", None)
            frames.append(given.copy())
            for j in numbers:
                apart = outlying(x[j])
                frames[-1].isetitem(j, np.where(apart, x[j, ~apart].mean(), x[j]))
        return frames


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
