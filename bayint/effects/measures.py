"""Choose among a family's effect measures, and summarise effects in one."""

from typing import Any

import numpy as np

from bayint._support.arguments import check_choice, listing
from bayint._support.arrays import Floats
from bayint._support.errors import InputError, Remedy
from bayint._support.intervals import Intervals, intervals_of
from bayint._support.scales import Scale
from bayint.effects.by_time import Period
from bayint.families.family import Family
from bayint.families.links import Measure
from bayint.posterior.risks import read_time, risk_scale


def read_measure(
    family: Family, name: str | None, at: Any, since: Any
) -> tuple[Measure, Period | None]:
    """By default, the family's first that goes with `at`, or with its absence."""
    period = None
    if at is not None:
        start = None if since is None else read_time(family, "since", since)
        period = Period(np.array([read_time(family, "at", at)]), start)
        if start == period.times[0]:
            raise InputError(Remedy("{at} must be later than {since}.", at=at, since=since))
    fitting = [key for key, each in family.measures.items() if bool(each.by_time) == bool(period)]
    check_choice(f"For a {family.name} outcome, measure", name or fitting[0], family.measures)
    if name not in (None, *fitting) and period:
        raise InputError(
            Remedy("{measure} holds at all times. Leave {at} out, or choose from ", measure=name),
            f"{listing(fitting)}.",
        )
    if name not in (None, *fitting) or (since is not None and not period):
        given = Remedy("{measure}", measure=name) if since is None else Remedy("{since}")
        raise InputError(given, Remedy(" needs {at}, the time by which events are counted."))
    return family.measures[name or fitting[0]], period


def usual_measure(family: Family) -> str:
    """The one that a regression's coefficients give, as it is a difference in eta."""
    return next(key for key, m in family.measures.items() if not (m.from_eta or m.by_time))


def as_in_regression(
    family: Family, name: str | None, at: Any, conditional: bool | None
) -> tuple[str | None, bool]:
    """A measure, and whether it is conditional. Unless one is asked for, it is the usual one."""
    is_usual = name is None and at is None
    return (
        usual_measure(family) if is_usual else name,
        is_usual if conditional is None else conditional,
    )


def effect_intervals(measure: Measure, differences: Floats, prob: float) -> Intervals:
    """A ratio's mean is geometric, so that the reverse change gives its reciprocal."""
    intervals = intervals_of(differences, prob)
    return Intervals(*np.exp(intervals)) if measure.is_ratio else intervals


def effect_scale(measure: Measure, family: Family, period: Period | None) -> Scale:
    response = family.response_scale if period is None else risk_scale(family, *period)
    if measure.only_conditional:
        return Scale(measure.name, family.link_scale.full.removeprefix("log "))
    if period and family.timing and family.ratio_beside(measure) is None:
        start = "" if period.since is None else f" from {period.since:g}"
        units = f"{family.timing.time} units"
        response = Scale(units, f"{units} of {measure.mean_name}{start} up to {period.times[0]:g}")
    if measure.is_ratio:
        return Scale(measure.name, f"{measure.name}, for the {response.full}")
    return Scale(response.brief, f"{measure.name}, in {response.full}")
