"""What the report leaves out, by the rule in `bayint.privacy`."""

from collections.abc import Hashable, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from bayint._support.arrays import Bools, Floats, Ints
from bayint.data.columns import Categorical, Numeric, numbers_of_levels
from bayint.data.training import Training
from bayint.posterior.posterior import Posterior
from bayint.privacy import FEW_ROWS, DominanceCheck, Itself, outlying
from bayint.terms.design import Design
from bayint.terms.terms import Terms


def outcome_is_dominated(posteriors: Sequence[Posterior]) -> bool:
    """Every result would then describe the few with the outlying outcome, person-time or weight."""

    def is_dominated(training: Training) -> bool:
        # Those two count by their size, not their spread: zeros bring the median to 0.
        sizes = [each for each in (training.person_time, training.weights) if each is not None]
        padded = [np.append(each, np.zeros(len(each) + 1)) for each in sizes]
        return any(outlying(values).any() for values in (training.y, *padded))

    return any(is_dominated(each.own_rows("The report needs them")) for each in posteriors)


def once_in_each(clusters: Ints | None, *values: Floats) -> Ints:
    """The rows that count. A cluster may be one person, whose visits repeat the same values."""
    if clusters is None:
        return np.arange(len(values[0]))
    return np.flatnonzero(~pd.DataFrame(np.transpose([clusters, *values])).duplicated())


def common_levels(column: Categorical, values: Floats, clusters: Ints | None) -> Bools:
    """Those that enough rows have, in enough clusters."""
    counted = values[once_in_each(clusters, values)].astype(np.intp)
    return np.bincount(counted, minlength=len(column.levels)) >= FEW_ROWS


def stand_apart(values: Floats, clusters: Ints | None) -> Bools:
    """The rows with outlying values."""
    counted = values[once_in_each(clusters, values)]
    return np.isin(values, counted[outlying(counted)]) | outlying(values)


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
        self._trainings = [each.own_rows("The report needs them") for each in posteriors]
        self._names = [column.name for column in columns]
        dominated = [j for j in range(len(columns)) if self._is_dominated(j)]
        self.withheld = [self._names[j] for j in dominated]
        numbers = [j for j in dominated if isinstance(columns[j], Numeric)]
        self.rows = [_centred(each, numbers) for each in self._trainings] if numbers else None

    def levels(self, name: Hashable) -> tuple[Hashable, ...]:
        """Those that may be named; none for a number."""
        at = self._names.index(name)
        if not isinstance(column := self._trainings[0].columns[at], Categorical):
            return ()
        common = [common_levels(column, each.x[at], each.clusters) for each in self._trainings]
        return tuple(compress(column.levels, np.all(common, axis=0)))

    def hides_pair(self, first: Hashable, second: Hashable) -> bool:
        pair = [self._names.index(name) for name in (first, second)]

        def is_dominated(training: Training) -> bool:
            x = training.x[:, once_in_each(training.clusters, *training.x[pair])]
            check = DominanceCheck(x, numbers_of_levels(training.columns))
            return check.is_dominated(list(map(Itself, pair)))

        is_withheld = first in self.withheld or second in self.withheld
        return is_withheld or any(map(is_dominated, self._trainings))

    def hidden_terms(self) -> set[str]:
        hidden: set[str] = set()
        for posterior, training in zip(self._posteriors, self._trainings, strict=True):
            x = training.x[:, once_in_each(training.clusters, *training.x)]
            check, design = DominanceCheck(x, numbers_of_levels(training.columns)), posterior.design
            hidden.update(compress(design.table.labels, _hidden_rows(design, check)))
        return hidden

    def _is_dominated(self, predictor: int) -> bool:
        if isinstance(self._trainings[0].columns[predictor], Categorical):
            return len(self.levels(self._names[predictor])) < 2
        return any(stand_apart(each.x[predictor], each.clusters).any() for each in self._trainings)


def _centred(training: Training, predictors: Sequence[int]) -> pd.DataFrame:
    frame, x = training.rows.copy(), training.x
    for j in predictors:
        apart = stand_apart(x[j], training.clusters)
        frame.isetitem(j, np.where(apart, x[j, ~apart].mean(), x[j]))
    if training.units and (survey := training.units.grouping.survey):
        frame[survey.weights] = training.weights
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
