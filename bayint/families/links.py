"""Links between the mean outcome and the linear predictor eta, and measures of effect."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from bayint._support.arrays import Floats

Transform = Callable[[Floats], Floats]


class Link(NamedTuple):
    mean: Transform  # from eta
    eta: Transform  # from the mean
    slope: Transform  # of the mean in eta, from the mean
    is_identity: bool = False


def _logistic_slope(mean: Floats) -> Floats:
    return mean * (1 - mean)


IDENTITY = Link(np.asarray, np.asarray, np.ones_like, is_identity=True)
LOGIT = Link(expit, logit, _logistic_slope)
LOG = Link(np.exp, np.log, np.asarray)


class Measure(NamedTuple):
    """An effect is a difference on some scale; for a ratio that scale is logarithmic."""

    name: str
    from_eta: Transform | None  # to that scale, from eta; None leaves values as they are
    from_mean: Transform | None  # and from the mean outcome
    is_ratio: bool
    # The rest is for a time to event.
    only_conditional: bool = False  # no average of the outcome goes with it
    by_time: Any = None  # like `Incidence`: gives the outcome by a time, in place of the mean
    mean_name: str = ""  # of that outcome
    link: Link | None = None  # on whose scale its mean is about normal
