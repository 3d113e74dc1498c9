"""Choose among a family's effect measures, and summarise effects in one."""

import numpy as np

from bayint._support.arguments import check_choice
from bayint._support.arrays import Floats
from bayint._support.intervals import Intervals, intervals_of
from bayint._support.scales import Scale
from bayint.families.family import Family
from bayint.families.links import Measure


def read_measure(family: Family, name: str | None) -> Measure:
    """By default, a difference."""
    if name is None:
        return next(iter(family.measures.values()))
    check_choice(f"For a {family.name} outcome, measure", name, family.measures)
    return family.measures[name]


def effect_intervals(measure: Measure, differences: Floats, prob: float) -> Intervals:
    """A ratio's mean is geometric, so that the reverse change gives its reciprocal."""
    intervals = intervals_of(differences, prob)
    return Intervals(*np.exp(intervals)) if measure.is_ratio else intervals


def effect_scale(measure: Measure, family: Family) -> Scale:
    response = family.response_scale
    if measure.is_ratio:
        return Scale(measure.name, f"{measure.name}, for the {response.full}")
    return Scale(response.brief, f"{measure.name}, in {response.full}")
