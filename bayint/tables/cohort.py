"""The description of a cohort that opens a paper: "Table 1"."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayint._support.arrays import Bools, Floats
from bayint._support.formats import bracketed, decimals_for
from bayint.data.columns import Categorical, Column, Numeric
from bayint.data.strata import read_strata
from bayint.data.training import Training
from bayint.effects.cohort import stratum_names
from bayint.effects.distribution import Distribution
from bayint.posterior.posterior import Posterior
from bayint.tables.printed import PrintedTable

_NONE = "\N{EN DASH}"


class Variable(NamedTuple):
    column: Column
    role: str
    values: Floats  # encoded


def outcome_variables(training: Training) -> list[Variable]:
    """The outcome, and the columns that say how long it was watched for."""
    family, follow_up = training.family, training.follow_up
    values = training.y if follow_up is None else follow_up.cause.astype(float)
    found = [Variable(family.outcome, f"outcome, {family.title}", values)]
    times = [(family.person_time, "person-time", training.person_time)]
    if (timing := family.timing) and follow_up is not None:
        times += [(timing.time, "end of follow-up", follow_up.time)]
        times += [(timing.entry, "start of follow-up", follow_up.entry)]
    for name, role, time in times:
        if name is not None and time is not None:
            found.append(Variable(Numeric.of(name, time), role, time))
    if timing and follow_up is not None:
        levels = np.array(timing.levels, dtype=float)[follow_up.stratum].T
        pairs = zip(timing.strata, levels, strict=True)
        found += [Variable(column, "baseline strata", own) for column, own in pairs]
    return found


def observed_variables(trainings: Sequence[Training]) -> list[Variable]:
    """The predictors, then the outcome's columns. A value that was imputed is NaN."""

    def of(training: Training) -> list[Variable]:
        x = (
            training.x
            if training.imputed is None
            else np.where(training.imputed, np.nan, training.x)
        )
        pairs = zip(training.columns, x, strict=True)
        return [Variable(c, "predictor", own) for c, own in pairs] + outcome_variables(training)

    found = {}
    for first, *others in zip(*map(of, trainings), strict=True):
        agree = np.all([other.values == first.values for other in others], axis=0)
        found[first.column.name] = first._replace(values=np.where(agree, first.values, np.nan))
    return list(found.values())


def cohort_table(posteriors: Sequence[Posterior], by: Any) -> PrintedTable:
    trainings = [each.own_rows("They are what this table describes") for each in posteriors]
    variables, weights = observed_variables(trainings), trainings[0].weights
    labels, (codes,) = read_strata(by, [_as_frame(variables, trainings[0].rows.index)], ())
    names = ", ".join(map(str, labels.columns))
    groups = {"All": np.ones(len(codes), dtype=bool)}
    for at, name in enumerate(stratum_names(labels) if names else ()):
        groups[f"{names}: {name}"] = codes == at
    clusters, masks = trainings[0].clusters, list(groups.values())
    lines = [["Participants" if clusters is None else "Rows", "n"]]
    lines[0] += [f"{inside.sum():,}" for inside in masks]
    if clusters is not None:
        lines += [["Clusters", "n", *(f"{len(np.unique(clusters[each])):,}" for each in masks)]]
    for variable in variables:
        if variable.column.name not in labels.columns:
            described = _lines(variable, masks, weights)
            lines += [[str(variable.column.name), *line] for line in described]
    caption = "A category's figures are n (%)."
    if any(np.isnan(variable.values).any() for variable in variables):
        caption += " They describe the observed values, and none that was imputed."
    if weights is not None:
        caption += " Counts are of participants; all else is weighted, to describe the population."
    return PrintedTable.of(lines, list(groups), caption)


def _as_frame(variables: Sequence[Variable], index: "pd.Index[Any]") -> pd.DataFrame:
    def decoded(column: Column, values: Floats) -> Any:
        if not isinstance(column, Categorical):
            return values
        levels = pd.Index(column.levels, tupleize_cols=False)
        return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), levels)

    frame = pd.DataFrame(dict(enumerate(decoded(v.column, v.values) for v in variables)), index)
    return frame.set_axis(pd.Index([v.column.name for v in variables], tupleize_cols=False), axis=1)


def _lines(
    variable: Variable, groups: Sequence[Bools], weights: Floats | None
) -> Iterator[list[str]]:
    """The first group is everyone."""
    column, _, values = variable
    known = ~np.isnan(values)
    spreads = [Distribution(values, weights).subset(inside & known) for inside in groups]
    if isinstance(column, Numeric) and known.any():
        yield _of_numbers(spreads)
    for at, level in enumerate(column.levels if isinstance(column, Categorical) else ()):
        yield [str(level), *(_count(each.values == at, each.weights) for each in spreads)]
    if not known.all():
        yield ["missing, n", *(f"{np.sum(inside & ~known):,}" for inside in groups)]


def _of_numbers(spreads: Sequence[Distribution]) -> list[str]:
    is_skewed, decimals = spreads[0].is_skewed, decimals_for(spreads[0].spread / 3)

    def cell(spread: Distribution) -> str:
        if len(spread.values) < 2:
            return _NONE
        figures = spread.quantiles([0.5, 0.25, 0.75]) if is_skewed else (spread.mean, spread.sd)
        return bracketed(figures, decimals)

    return ["median (Q1, Q3)" if is_skewed else "mean (SD)", *map(cell, spreads)]


def _count(has_level: Bools, weights: Floats | None) -> str:
    if not len(has_level):
        return _NONE
    return f"{has_level.sum():,} ({100 * np.average(has_level, weights=weights):.1f})"
