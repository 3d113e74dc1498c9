"""Many effects in one measure: those of several predictors, or of one in several subgroups."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayint._support.arguments import check_count, is_several
from bayint._support.formats import figure
from bayint._support.intervals import Intervals
from bayint.data.columns import Categorical, Column, Constant, Numeric
from bayint.effects import exposures
from bayint.effects.cohort import stratum_names
from bayint.effects.distribution import Distribution
from bayint.effects.overlap import NoOverlapError
from bayint.effects.single import AverageEffects
from bayint.effects.summaries import Summary
from bayint.plots.pictures import EffectLine

_MOST_VALUES_AS_LEVELS = 5  # a number with more is split at its median, to make subgroups


class Comparison(NamedTuple):
    name: str
    predictor: Any
    change: Any
    labels: list[str]  # of its contrasts


Estimator = Callable[[Any, Any, Any], AverageEffects]  # from a predictor, a change and `by`


def read_comparisons(
    columns: Sequence[Column], spread: Sequence[Distribution], predictors: Any
) -> list[Comparison]:
    """From None for all, one name, a list of names and mixtures, or a dict of their changes."""
    if predictors is None:
        predictors = [column.name for column in columns if not isinstance(column, Constant)]
    elif not exposures.is_mixture(columns, predictors):
        predictors = [predictors]
    changes = predictors if isinstance(predictors, Mapping) else None
    found = [
        comparison(columns, spread, name, changes[name] if changes else None) for name in predictors
    ]
    check_count("The number of predictors", len(found), 1)
    return found


def comparison(
    columns: Sequence[Column], spread: Sequence[Distribution], predictor: Any, change: Any
) -> Comparison:
    if exposures.is_mixture(columns, predictor):
        moved = exposures.read_mixture(columns, spread, predictor, "change", change)
        first, *later = moved[0].values
        name = f"Mixture of {len(moved)}"
        return Comparison(name, predictor, change, [f"{each} vs {first}" for each in later])
    position, column = exposures.find("predictors", columns, predictor)
    if change is None and not isinstance(column, Categorical):
        change = spread[position].usual_change()
    exposure = exposures.read_change(columns, predictor, change)
    if exposure.settings[0].shifts:
        return Comparison(str(predictor), predictor, change, [f"per {figure(change, 8)}"])
    first, *later = exposure.values
    if isinstance(column, Numeric):
        first, *later = (figure(setting.value, 8) for setting in exposure.settings)
    return Comparison(str(predictor), predictor, change, [f"{each} vs {first}" for each in later])


def read_subgroups(
    columns: Sequence[Column], spread: Sequence[Distribution], subgroups: Any
) -> list[Any]:
    """Each as `by=` takes it."""
    numbers = {
        column.name: own
        for column, own in zip(columns, spread, strict=True)
        if isinstance(column, Numeric)
    }

    def read(by: Any) -> Any:
        own = None if is_several(by) else numbers.get(by)
        if own is None or len(np.unique(own.values)) <= _MOST_VALUES_AS_LEVELS:
            return by
        return Split(by, own.round_quantiles([0.5]), own.values.max())

    given = [] if subgroups is None else subgroups if isinstance(subgroups, list) else [subgroups]
    return list(map(read, given))


class Split(NamedTuple):
    """Strata of a number, as a function of the rows."""

    name: Hashable
    cuts: Sequence[float]
    highest: float  # a value at a cut goes below it, unless that would leave none above

    def __call__(self, rows: pd.DataFrame) -> Any:
        closed, words = max(self.cuts) < self.highest, [figure(cut, 8) for cut in self.cuts]
        below, above = ("≤", ">") if closed else ("<", "≥")
        between = [f"{low} to {high}" for low, high in pairwise(words)]
        labels = [f"{below} {words[0]}", *between, f"{above} {words[-1]}"]
        return pd.cut(rows[self.name], [-np.inf, *self.cuts, np.inf], closed, labels)


def effect_lines(
    estimate: Estimator, comparisons: Sequence[Comparison], subgroups: Sequence[Any], prob: float
) -> tuple[list[EffectLine], list[NoOverlapError]]:
    """The lines, and why any have no figures."""
    summary, lines, refusals = Summary(prob), list[EffectLine](), []
    for name, predictor, change, labels in comparisons:
        blanks, own = [EffectLine(name, label) for label in labels], list[EffectLine]()
        for by in [None, *subgroups]:
            try:
                own += _of_strata(estimate(predictor, change, by), summary, blanks)
            except NoOverlapError as refusal:
                refusals.append(refusal)
                if by is None:
                    own = blanks
                    break
                own += [blank._replace(by=_name_of(by)) for blank in blanks]
        lines += [line for label in dict.fromkeys(labels) for line in own if line.contrast == label]
    return lines, refusals


def _name_of(by: Any) -> str:
    is_name = isinstance(by, Hashable) and not callable(by)
    return str(by if is_name else getattr(by, "name", None) or "subgroups")


def _of_strata(
    effects: AverageEffects, summary: Summary, blanks: Sequence[EffectLine]
) -> Iterator[EffectLine]:
    """`blanks` has a line for each contrast."""
    table, strata = effects.table(summary), effects.strata.labels
    by, names = ", ".join(map(str, strata.columns)), stratum_names(strata)
    tail_probs = effects.tail_probs().tolist() if len(names) > 1 else [None] * len(blanks)
    figures = table[["rows", *Intervals._fields]].itertuples(index=False)
    places = np.ndindex(len(names), len(blanks))
    for (stratum, at), (rows, mean, lower, upper) in zip(places, figures, strict=True):
        found = rows, (mean, lower, upper), None if stratum else tail_probs[at]
        yield EffectLine(blanks[at].predictor, blanks[at].contrast, by, names[stratum], *found)
