"""The training table: checked once, at the door."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import as_tuple, check_choice, check_known, listing
from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.errors import InputError, Message, Name
from bayint.data.coding import encode, encode_column, encode_with_gaps, read_rows
from bayint.data.columns import Categorical, Column, Constant, Numeric, in_population
from bayint.data.follow_up import (
    TimeColumns,
    check_vary_within_strata,
    read_follow_up,
    read_time_to_event,
)
from bayint.data.frames import check_frame, choose_predictors, gaps_of, select_columns
from bayint.data.grouped import (
    UnitColumns,
    check_enough,
    check_outcome_varies,
    read_units,
    unit_cautions,
)
from bayint.data.kinds import check_not_identifier, read_column
from bayint.data.missing import MISSING, read_auxiliary, usable_rows
from bayint.data.outcome import read_outcome, read_person_time
from bayint.data.survey import Survey
from bayint.data.units import Grouping, Units
from bayint.families.choosing import FAMILIES
from bayint.families.family import Family
from bayint.families.follow_up import FollowUp
from bayint.families.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that a model is fitted to."""

    columns: tuple[Column, ...]
    family: Family
    rows: pd.DataFrame  # the predictors as given
    x: Floats  # (predictors, rows), encoded; NaN at any gaps that are yet to be imputed
    y: Floats  # (rows,), in the outcome's units, or 0 and 1
    n_dropped: int
    person_time: Floats | None = None  # (rows,)
    thinly_imputed: tuple[int, ...] = ()  # predictors in which a few rows tell the copies apart
    follow_up: FollowUp | None = None  # of a time to event
    imputed: Bools | None = None  # (predictors, rows): where bayint filled gaps
    units: Units | None = None  # clusters, or a survey's PSUs

    @property
    def weights(self) -> Floats | None:
        """A survey's."""
        return self.units.weights if self.units else None

    @property
    def unit_codes(self) -> Ints | None:
        return self.units.codes if self.units else None

    @property
    def clusters(self) -> Ints | None:
        """Each row's, if they have random intercepts."""
        return self.unit_codes if self.weights is None else None

    @property
    def likelihood(self) -> Likelihood:
        """With a survey's weights, but without clusters' intercepts."""
        outcome = self.family.as_sampled(self.y, self.person_time)
        return self.family.likelihood(outcome, self.follow_up).weighted(self.weights)

    def counted(self, predictor: int) -> tuple[Floats, Floats | None]:
        """Its values, and any weights, for a summary that must not rest on a few people.

        A cluster may be one person. So a predictor that never varies within one counts once there,
        with the weight of its rows.
        """
        values, clusters = self.x[predictor], self.clusters
        if clusters is not None:
            of_clusters = np.empty(clusters.max() + 1)
            of_clusters[clusters] = values
            if np.array_equal(of_clusters[clusters], values):
                return of_clusters, np.bincount(clusters).astype(np.float64)
        return values, self.weights

    def in_population(self) -> "Training":
        """With the predictors coded as they are `counted`."""
        columns = (in_population(column, *self.counted(j)) for j, column in enumerate(self.columns))
        return replace(self, columns=tuple(columns))

    def competing(self) -> list["Training"]:
        """The same rows, with each competing cause as the event."""
        return [
            replace(self, family=family, y=follow_up.y, follow_up=follow_up)
            for family, follow_up in self.family.competing(self.follow_up)
        ]

    def subset(self, positions: Ints) -> "Training":
        """Some of the rows, coded as they would be alone. Each column keeps its kind."""
        rows, y = self.rows.iloc[positions], self.y[positions]
        follow_up = None if self.follow_up is None else self.follow_up.subset(positions)
        if follow_up is None:
            outcome = narrowed(self.family.outcome, y)
        else:
            outcome = follow_up.counted(self.family.outcome)
        if isinstance(outcome, Constant):
            raise InputError(f"The outcome {outcome.name!r} is constant in these rows. Use more.")
        columns = tuple(map(narrowed, self.columns, self.x[:, positions]))
        family = replace(self.family, outcome=outcome)
        time = None if self.person_time is None else self.person_time[positions]
        x, units = encode(rows, columns), self.units and self.units.subset(positions)
        if units:
            check_enough(units)
        return Training(
            columns, family, rows, x, y, 0, time, (), follow_up, None, units
        ).in_population()

    def cautions(self) -> Iterator[Message]:
        """What a user should know about columns that can nevertheless be fitted."""
        if constant := [column.name for column in self.columns if isinstance(column, Constant)]:
            yield f"Constant in the rows used, and so given no effect: {listing(constant)}."
        yield from self.family.cautions(self.columns, self.x, self.y)
        if self.units:
            yield from unit_cautions(self.units.grouping)


def read_training(
    data: pd.DataFrame,
    outcome: Hashable,
    *,
    predictors: Any = None,
    exclude: Any = (),
    family: str | None = None,
    event: Hashable | None = None,
    person_time: Hashable | None = None,
    time: Hashable | None = None,
    entry: Hashable | None = None,
    censored: Hashable | None = None,
    baseline_strata: Any = (),
    cluster: Hashable | None = None,
    survey: Survey | None = None,
    categorical: Any = (),
    missing: str = "error",
    auxiliary: Any = (),
) -> Training:
    """See `bayint.fit` for the arguments. Auxiliary columns come last, as if predictors."""
    check_choice("family", family, (None, *FAMILIES))
    check_choice("missing", missing, MISSING)
    check_frame("data", data)
    times, timing = TimeColumns(time, entry, censored, as_tuple(baseline_strata)), []
    predictors = None if predictors is None else as_tuple(predictors)
    times.check(family, person_time, predictors or ())
    grouped = UnitColumns(cluster, survey)
    grouped.check(predictors or ())
    rates = {} if person_time is None else {"person_time": [person_time]}
    for argument, named in (rates | times.named | grouped.named).items():
        check_known(argument, named, data.columns, "the columns of data")
        if outcome in named:
            raise InputError(Name(argument), f" is the outcome, {outcome!r}. Name another column.")
        timing += named
    helpers = read_auxiliary(auxiliary, missing, data, [outcome, *timing, *(predictors or ())])
    if predictors is None:
        exclude = (*as_tuple(exclude), *timing, *helpers)
    names = [*choose_predictors(data, outcome, predictors, exclude), *helpers]
    declared = as_tuple(categorical)
    check_known("categorical", declared, data.columns, "the columns of data")
    whole, data = data, grouped.inside(data)
    used = select_columns("data", data, list(dict.fromkeys([*names, outcome, *timing])))
    if predictors is None:
        for name in names:
            check_not_identifier(name, used[name])

    used = usable_rows(used, missing, [name for name in names if name not in timing])
    units = grouped.read(whole, used, len(whole) - len(data))
    if time is None:
        its_family, y = read_outcome(outcome, used[outcome], family, event, person_time)
        follow_up = None
    else:
        its_family, follow_up = read_time_to_event(used, outcome, event, times)
        y = follow_up.y
    columns = tuple(read_column(n, used[n][~gaps_of(used[n])], n in declared) for n in names)
    if all(isinstance(column, Constant) for column in columns[: len(names) - len(helpers)]):
        raise InputError("Every predictor is constant in the rows used. Add one that varies.")
    x = encode_with_gaps(used, columns)
    if follow_up is not None:
        check_vary_within_strata(columns, x, follow_up.stratum)
    if units:
        check_outcome_varies(units, y, follow_up)
    return Training(
        columns=columns,
        family=its_family,
        rows=used.iloc[:, : len(names)],
        x=x,
        y=y,
        n_dropped=len(data) - len(used),
        person_time=read_person_time(used[person_time]) if rates else None,
        follow_up=follow_up,
        units=units,
    ).in_population()


def outcome_columns(family: Family) -> list[Hashable]:
    """The outcome, and the columns that say how long it was watched for."""
    names = [family.outcome.name, family.person_time]
    if timing := family.timing:
        names += [timing.time, timing.entry, *(column.name for column in timing.strata)]
    return [name for name in names if name is not None]


def read_again(
    data: pd.DataFrame,
    columns: tuple[Column, ...],
    family: Family,
    n_dropped: int,
    grouping: Grouping | None,
) -> Training | None:
    """The table of an earlier fit, coded as it was; None if its outcome shows it to be another."""
    given, x, _ = read_rows("data", data, columns)
    outcome, timing, follow_up = family.outcome, family.timing, None
    needed = dict.fromkeys(outcome_columns(family) + (grouping.columns if grouping else []))
    used = usable_rows(select_columns("data", data, list(needed)), "drop")
    y = encode_column(used[outcome.name], outcome)
    if len(y) < len(data) or not outcome.describes(y):
        return None
    if timing:
        follow_up = read_follow_up(used, timing, y.astype(np.int64))
        y = follow_up.y
    time = None if family.person_time is None else read_person_time(used[family.person_time])
    units = read_units(used, grouping) if grouping else None
    if units and (units.grouping, units.stratum.max() + 1) != (grouping, len(units.grouping.sizes)):
        return None
    return Training(columns, family, given, x, y, n_dropped, time, (), follow_up, units=units)


def narrowed(column: Column, values: Floats) -> Column:
    """The column, as described by some of its encoded values."""
    if isinstance(column, Constant) or np.ptp(values) == 0:
        return Constant(column.name)
    if isinstance(column, Numeric):
        return Numeric.of(column.name, values)
    present, counts = np.unique(values.astype(int), return_counts=True)
    return Categorical(
        column.name, tuple(column.levels[i] for i in present), tuple(counts.tolist())
    )
