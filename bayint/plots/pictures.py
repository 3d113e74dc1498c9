"""What the plots of effects show, as numbers. It needs no matplotlib."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from bayint._support.arrays import Bools, Floats
from bayint._support.intervals import Intervals


class Series(NamedTuple):
    """One stratum's curve, and its rows."""

    name: str
    figures: Intervals  # at each value
    outside: Bools  # where the stratum has no rows to go by
    observed: Floats  # each row's value, its level's position, or its mean quantile
    weights: Floats | None


class CurvePicture(NamedTuple):
    exposures: Sequence[Hashable]
    is_mixture: bool
    levels: Sequence[Hashable]  # none for a number
    reference: Any
    values: Sequence[Any]
    series: Sequence[Series]
    strata: str  # what the series differ in
    scale: str
    is_ratio: bool
    band: str  # as in "95% pointwise"
