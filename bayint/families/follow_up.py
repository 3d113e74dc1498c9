"""When rows were at risk of an event: the columns that say so, and their values."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.errors import InputError
from bayint.data.columns import Categorical, Column, Constant


@dataclass(frozen=True)
class Timing:
    """The columns of a time to event, beside the outcome."""

    time: Hashable
    entry: Hashable | None = None
    strata: tuple[Column, ...] = ()  # those whose levels have baseline hazards of their own
    # For each stratum, the position of its level in each of those columns.
    levels: tuple[tuple[int, ...], ...] = ((),)

    def stratum_label(self, stratum: int) -> str:
        """As in "sex = male, centre = 3"; empty if there is only one."""
        pairs = zip(self.strata, self.levels[stratum], strict=True)
        return ", ".join(
            f"{column.name} = {column.levels[level]}"
            for column, level in pairs
            if isinstance(column, Categorical)
        )


class FollowUp(NamedTuple):
    """A row is at risk after its entry, up to and including its time. Each has shape (rows,)."""

    entry: Floats
    time: Floats
    cause: Ints  # the position among the outcome's levels: 0 if censored, 1 for the event
    stratum: Ints

    @property
    def y(self) -> Floats:
        return np.asarray(self.cause == 1, dtype=np.float64)

    def counted(self, outcome: Column) -> Categorical | Constant:
        """The outcome with these rows' counts. Without events, it is as good as constant."""
        assert isinstance(outcome, Categorical)
        counts = tuple(np.bincount(self.cause, minlength=len(outcome.levels)).tolist())
        return (
            Categorical(outcome.name, outcome.levels, counts)
            if counts[1]
            else Constant(outcome.name)
        )

    def subset(self, rows: Ints | Bools) -> "FollowUp":
        return FollowUp(self.entry[rows], self.time[rows], self.cause[rows], self.stratum[rows])

    def check_informs(self, time: float, where: str) -> None:
        """Refuse a time by which these rows, which `where` names, say nothing of the risk."""
        first, last = self.time[self.cause == 1].min(initial=np.inf), self.time.max()
        if not first <= time <= last:
            raise InputError(
                f"The first event{where} is at {first:g}, and follow-up there ends at {last:g}, so "
                f"the data say too little of {time:g}. Give a time between those, or merge strata."
            )

    def rows_by_stratum(self, n_strata: int) -> list[Ints]:
        ends = np.cumsum(np.bincount(self.stratum, minlength=n_strata))
        return np.split(np.argsort(self.stratum, kind="stable"), ends[:-1])
