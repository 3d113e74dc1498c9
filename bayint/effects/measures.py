"""Effect measures. Each is a difference on some scale; for a ratio that scale is logarithmic."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from bayint._support.arguments import check_choice
from bayint._support.arrays import Floats
from bayint._support.intervals import Intervals, intervals_of
from bayint.families.family import Family, Scale

Transform = Callable[[Floats], Floats] | None  # None leaves the values as they are


class Measure(NamedTuple):
    name: str
    from_eta: Transform  # to the scale of the difference, from the linear predictor
    from_mean: Transform  # and from the mean outcome
    is_ratio: bool

    def intervals(self, differences: Floats, prob: float) -> Intervals:
        """A ratio's mean is geometric, so that the reverse change gives its reciprocal."""
        intervals = intervals_of(differences, prob)
        return Intervals(*np.exp(intervals)) if self.is_ratio else intervals

    def scale(self, family: Family) -> Scale:
        response = family.response_scale
        if self.is_ratio:
            return Scale(self.name, f"{self.name}, for the {response.full}")
        return Scale(response.brief, f"{self.name}, in {response.full}")


RISK_RATIO = Measure("risk ratio", log_expit, np.log, True)
_MEASURES = {
    "gaussian": {"mean_difference": Measure("mean difference", None, None, False)},
    "binomial": {
        "risk_difference": Measure("risk difference", expit, None, False),
        "risk_ratio": RISK_RATIO,
        "odds_ratio": Measure("odds ratio", None, logit, True),
    },
}


def read_measure(family: Family, name: str | None) -> Measure:
    """By default, a difference."""
    measures = _MEASURES[family.name]
    if name is None:
        return next(iter(measures.values()))
    check_choice(f"For a {family.name} outcome, measure", name, measures)
    return measures[name]
