"""A time to event's absolute risks, by times that are checked against the follow-up."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import as_tuple
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, InputTypeError, Name, Remedy
from bayint._support.scales import Scale
from bayint.data.columns import Categorical
from bayint.data.follow_up import strata_of
from bayint.families.family import Family
from bayint.families.survival.incidence import Incidence
from bayint.posterior.posterior import Posterior

_WITHOUT_ROWS = (
    " A fit that was saved without its rows leaves out the outermost few of their times."
)


class Risks:
    """One imputation's cumulative incidence by `times`, for the rows of `frame`.

    `frame` is what the user passed as `argument`; None is the training rows. Only their strata are
    read from it, so that the same rows can be given any predictors. `since` is as in `Incidence`.

    Attributes
    ----------
    strata
        Each row's stratum of the baseline.
    incidence
        The array-level function, from each of `posterior.causes`' eta.
    """

    def __init__(
        self,
        posterior: Posterior,
        argument: str,
        frame: pd.DataFrame | None,
        times: Floats,
        since: float | None = None,
    ) -> None:
        self.posterior, self.strata = posterior, row_strata(posterior, argument, frame)
        check_follow_up(posterior, self.strata, times, since)
        baselines = [cause.baseline for cause in posterior.causes if cause.baseline]
        self.incidence = Incidence(baselines, times, since)


def read_times(family: Family, argument: str, given: Any) -> Floats:
    """One time or several, as a user gave them."""
    if family.timing is None:
        raise InputError(
            Name(argument),
            f" is for a time to event, but this outcome is {family.title}. ",
            Remedy("Leave it out, or fit with {time}."),
        )
    times = as_tuple(given)
    numbers = all(isinstance(t, int | float | np.integer | np.floating) for t in times)
    if not (times and numbers) or any(isinstance(t, bool) or not np.isfinite(t) for t in times):
        raise InputTypeError(
            Name(argument),
            f" must hold times in the units of {family.timing.time!r}, but got {given!r}.",
        )
    return np.array(times, dtype=np.float64)


def read_time(family: Family, argument: str, given: Any) -> float:
    times = read_times(family, argument, given)
    if len(times) > 1:
        raise InputError(Name(argument), f" takes one time here, but got {len(times)}.")
    return float(times[0])


def read_period(family: Family, at: Any, since: Any, scale: str) -> tuple[Floats, float | None]:
    """The times by which risks are wanted, and any time from which they count."""
    start = None if since is None else read_time(family, "since", since)
    if at is None:
        raise time_needed(family)
    times = read_times(family, "at", at)
    if scale != "response":
        raise InputError(
            "Log hazard ratios hold at all times. ",
            Remedy("For a risk, pass {scale}; or leave {at} out.", scale="response"),
        )
    return times, start


def time_needed(family: Family) -> InputError:
    assert family.timing is not None
    return InputError(
        f"A risk of {family.outcome.name!r} is by some time. ",
        Remedy("Pass {at}, in the units of "),
        f"{family.timing.time!r}; ",
        Remedy("or {scale} for log hazard ratios.", scale="link"),
    )


def risk_scale(family: Family, times: Floats, since: float | None = None) -> Scale:
    assert family.timing is not None
    (brief, full), name = family.response_scale, family.timing.time
    by = f" by {name} = {times[0]:g}" if len(times) == 1 else f" by each time in {name}"
    return Scale(brief, full + by + ("" if since is None else f", if event-free at {since:g}"))


def strata_column(family: Family) -> tuple[Categorical, ...]:
    """One column whose levels are the baseline's strata, if there are several."""
    timing = family.timing
    if timing is None or len(timing.levels) == 1:
        return ()
    varying = [column for column in timing.strata if isinstance(column, Categorical)]
    if len(varying) == 1:
        return (Categorical(varying[0].name, varying[0].levels, ()),)
    labels = tuple(map(timing.stratum_label, range(len(timing.levels))))
    return (Categorical(" × ".join(str(column.name) for column in varying), labels, ()),)


def row_strata(posterior: Posterior, argument: str, frame: pd.DataFrame | None) -> Ints:
    assert posterior.family.timing is not None
    if frame is not None:
        return strata_of(argument, frame, posterior.family.timing)
    follow_up = posterior.own_rows(f"Pass {argument}=, a DataFrame").follow_up
    assert follow_up is not None
    return follow_up.stratum


def follow_up_range(posterior: Posterior, strata: Sequence[int]) -> tuple[float, float]:
    """The times between which all these strata were followed.

    Without its rows, a fit knows only the blurred ends, which leave out the outermost few.
    """
    assert posterior.baseline is not None
    knots, starts, ends = posterior.baseline.knots, [], []
    follow_up = posterior.training.follow_up if posterior.training else None
    for stratum in strata:
        start, end = knots[stratum][0], knots[stratum][-1]
        if follow_up is not None:
            own = follow_up.subset(follow_up.stratum == stratum)
            start, end = own.entry.min(initial=start), own.time.max(initial=-np.inf)
        starts.append(start)
        ends.append(end)
    return float(max(starts)), float(min(ends))


def check_follow_up(posterior: Posterior, strata: Ints, times: Floats, since: float | None) -> None:
    timing, asked = posterior.family.timing, {"at": times}
    assert timing is not None
    if since is not None:
        asked["since"] = np.array([since])
        if times.min() < since:
            raise InputError(Remedy("{at} is before {since}.", at=float(times.min()), since=since))
    for stratum in np.unique(strata).tolist():
        start, end = follow_up_range(posterior, [stratum])
        for argument, values in asked.items():
            if (outside := values[(values < start) | (values > end)]).size:
                label = timing.stratum_label(stratum)
                raise InputError(
                    Name(argument),
                    f" has the time {outside[0]:g}, which is outside the follow-up"
                    + (f" where {label}" if label else "")
                    + f". The data say nothing of risks there: give a time from {start:.10g} to "
                    f"{end:.10g}, in the units of {timing.time!r}.",
                    "" if posterior.training else _WITHOUT_ROWS,
                )
