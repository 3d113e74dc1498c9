"""Read a time to event: when each row enters and leaves, why it leaves, and its stratum."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayint._support.arguments import listing
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, Remedy, Wording
from bayint.data.coding import encode, encode_column, read_rows
from bayint.data.columns import Categorical, Column
from bayint.data.kinds import are_dates, as_floats, holds_numbers, level_counts, read_column
from bayint.families.family import Family
from bayint.families.follow_up import FollowUp, Timing
from bayint.families.survival.family import Survival
from bayint.privacy import FEW_ROWS

_MOST_CAUSES = 12  # each has a fit of its own


class TimeColumns(NamedTuple):
    """The arguments of `bayint.fit` that describe a time to event."""

    time: Hashable | None
    entry: Hashable | None
    censored: Hashable | None
    baseline_strata: tuple[Hashable, ...]

    @property
    def named(self) -> dict[str, list[Hashable]]:
        """The columns, by argument."""
        single = {"time": self.time, "entry": self.entry}
        found = {argument: [name] for argument, name in single.items() if name is not None}
        return found | {"baseline_strata": list(self.baseline_strata)}

    def check(self, family: str | None, person_time: Hashable | None, predictors: Any) -> None:
        """Refuse arguments that do not go together."""
        if self.time is None:
            if family == Survival.name or self != (None, None, None, ()):
                raise InputError(
                    Remedy("A time to event needs {time}, the column in which follow-up ends. "),
                    Remedy("{entry}, {censored} and {baseline_strata} are for that only."),
                )
        elif family not in (None, Survival.name):
            raise InputError(
                Remedy("{time} is for a time to event, but the family is ", time=self.time),
                f"{family}. ",
                Remedy("Leave {family} out; or, for rates of a count, use {person_time}."),
            )
        elif person_time is not None:
            raise InputError(
                Remedy("{person_time} is for counts, and {time} for a time to event. Give one.")
            )
        elif self.time in (self.entry, *self.baseline_strata, *predictors):
            raise InputError(
                Remedy("{time} is part of the outcome, so it cannot also be in ", time=self.time),
                Remedy("{entry}, {baseline_strata} or {predictors}."),
            )
        elif both := [name for name in self.baseline_strata if name in predictors]:
            raise InputError(
                f"{listing(both)} cannot have a hazard ratio beside a baseline hazard for each "
                "level. ",
                Remedy("Leave it out of {predictors} or of {baseline_strata}."),
            )


def read_time_to_event(
    rows: pd.DataFrame, outcome: Hashable, event: Hashable | None, given: TimeColumns
) -> tuple[Family, FollowUp]:
    """From complete rows."""
    time = _read_times("time", rows[given.time])
    entry = np.zeros(len(rows)) if given.entry is None else _read_times("entry", rows[given.entry])
    if (late := entry > time).any():
        first = int(np.argmax(late))
        raise InputError(
            f"The entry {given.entry!r} is after the time {given.time!r} in {late.sum():,} rows "
            f"(such as {entry[first]:g} and {time[first]:g}). Both must be on one scale: with the "
            "age at entry, the time is the age at exit, and not the length of follow-up."
        )
    if not (time > entry).any():
        raise InputError(f"No row has any follow-up in {given.time!r}. Check that column.")
    timing, stratum = _read_strata(rows, given)
    column = _read_status(outcome, rows[outcome], given.censored)
    x = encode_column(rows[outcome], column)
    family, cause = Survival.read_causes(column, x, event, given.censored, timing)
    return family, FollowUp(entry, time, cause, stratum)


def read_follow_up(rows: pd.DataFrame, timing: Timing, cause: Ints) -> FollowUp:
    """Of the complete rows of an earlier fit."""
    time = _read_times("time", rows[timing.time])
    entry = 0 * time if timing.entry is None else _read_times("entry", rows[timing.entry])
    return FollowUp(entry, time, cause, strata_of("data", rows, timing))


def check_vary_within_strata(columns: Sequence[Column], x: Floats, stratum: Ints) -> None:
    """The baseline would take up all of such a predictor's effect, and leave only its prior."""
    _, firsts, which = np.unique(stratum, return_index=True, return_inverse=True)
    fixed = [
        column.name
        for column, values in zip(columns, x, strict=True)
        if np.ptp(values[firsts]) > 0 and np.array_equal(values, values[firsts][which])
    ]
    if fixed:
        raise InputError(
            f"{listing(fixed)} never varies within a stratum of the baseline, and so can have no "
            "hazard ratio. ",
            Remedy("Leave it out with {exclude}, or change {baseline_strata}.", exclude=fixed),
        )


def strata_of(argument: str, frame: pd.DataFrame, timing: Timing) -> Ints:
    """The stratum of each new row."""
    if len(timing.levels) == 1:
        return np.zeros(len(frame), np.int64)
    varying = [at for at, column in enumerate(timing.strata) if isinstance(column, Categorical)]
    rows, x, _ = read_rows(argument, frame, [timing.strata[at] for at in varying])
    found, which = np.unique(x.astype(np.int64), axis=1, return_inverse=True)
    known = np.array(timing.levels)[:, varying].tolist()
    positions = {tuple(levels): stratum for stratum, levels in enumerate(known)}
    strata = np.array([positions.get(tuple(levels), -1) for levels in found.T.tolist()])[which]
    if (strata < 0).any():
        raise InputError(
            f"{argument} has rows in a stratum that the fit never saw, and so has no baseline "
            f"hazard for: {rows[strata < 0].iloc[0].to_dict()}. Remove those rows."
        )
    return np.asarray(strata)


def _read_times(argument: str, values: "pd.Series[Any]") -> Floats:
    subject = f"The {argument} {values.name!r}"
    if not holds_numbers(values):
        examples = listing(values.iloc[:2].astype(str))
        if infer_dtype(values).startswith("timedelta"):
            remedy = "Divide it by its unit, as in (exit - start) / pd.Timedelta(days=365.25)."
        elif are_dates(values.iloc[:100].tolist()):
            raise InputError(
                f"{subject} holds dates ({examples}), but must be a duration. Give the time since "
                "the start of follow-up, or since birth",
                Wording(", as in (exit - start).dt.days / 365.25.", "."),
            )
        else:
            remedy = "Convert it."
        raise InputError(
            f"{subject} must be numbers, such as years since the start of follow-up, but has type "
            f"{values.dtype} ({examples}). ",
            Wording(remedy, "Store it as numbers in the file."),
        )
    times = as_floats(values) + 0.0
    if (negative := times < 0).any():
        raise InputError(
            f"{subject} must be 0 or more, but is negative in {negative.sum():,} rows "
            f"({listing(np.unique(times[negative]), 4)}). Correct those rows, or remove them."
        )
    return times


def _read_status(
    name: Hashable, values: "pd.Series[Any]", censored: Hashable | None
) -> Categorical:
    """Its levels are those that occur, and `censored` if a pandas category declares it."""
    counts = level_counts(name, values)
    if len(counts) > _MOST_CAUSES + 1:
        raise InputError(
            f"The outcome {name!r} must say how follow-up ended, but has {len(counts):,} values "
            f"({listing(counts.index, 4)}). ",
            Remedy("If those are times, name the column in {time}. "),
            f"If they are causes, merge them into at most {_MOST_CAUSES}.",
        )
    read_column(name, values, declared=holds_numbers(values))  # refuses labels that could mislead
    found = dict(zip(counts.index.tolist(), counts.tolist(), strict=True))
    if censored is not None and censored in getattr(values.dtype, "categories", ()):
        found.setdefault(censored, 0)
    return Categorical(name, tuple(found), tuple(found.values()))


def _read_strata(rows: pd.DataFrame, given: TimeColumns) -> tuple[Timing, Ints]:
    names = dict.fromkeys(given.baseline_strata)
    columns = tuple(read_column(name, rows[name], declared=True) for name in names)
    if not columns:
        return Timing(given.time, given.entry), np.zeros(len(rows), np.int64)
    x = encode(rows, columns).astype(np.int64)
    levels, stratum, counts = np.unique(x, axis=1, return_inverse=True, return_counts=True)
    timing = Timing(given.time, given.entry, columns, tuple(map(tuple, levels.T.tolist())))
    if (small := counts < FEW_ROWS).any() and len(counts) > 1:
        raise InputError(
            f"{small.sum():,} of the {len(counts):,} strata have under {FEW_ROWS} rows, too few "
            f"for a baseline hazard (such as {timing.stratum_label(int(np.argmax(small)))}). ",
            Remedy("Merge levels, or name fewer columns in {baseline_strata}."),
        )
    return timing, stratum.ravel()
