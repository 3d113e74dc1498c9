"""What the plots of effects show, as numbers. It needs no matplotlib."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayint._support.arrays import Bools, Floats
from bayint._support.errors import InputError
from bayint._support.formats import decimals_for, sentence_case, with_interval
from bayint._support.intervals import Intervals
from bayint._support.scales import Scale

_WIDEST = 8  # an interval so many times the typical one may run off the axis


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


class EffectLine(NamedTuple):
    predictor: str
    contrast: str
    by: str = ""  # what the subgroups differ in; empty for the effect in all rows
    subgroup: str = ""
    rows: int | None = None
    figures: tuple[float, float, float] | None = None  # mean, lower and upper, unless refused
    tail_prob: float | None = None  # on the first subgroup's line: whether they differ

    @property
    def labels(self) -> tuple[str, str]:
        """A heading, which neighbouring lines may share, and its own label."""
        return (f"by {self.by}", self.subgroup) if self.by else (self.predictor, self.contrast)


class EffectList(NamedTuple):
    lines: Sequence[EffectLine]
    refusals: Sequence[InputError]
    measure: str
    scale: Scale
    is_ratio: bool
    kind: str  # marginal or conditional
    corrected: bool
    prob: float

    @property
    def compares(self) -> bool:
        return any(line.by for line in self.lines)

    @property
    def in_words(self) -> str:
        text = f"{self.kind} {self.scale.full}" if self.is_ratio else self.scale.full
        return sentence_case(text) + ("" if self.corrected else ", with shrinkage")

    def texts(self) -> list[str]:
        """Each line's figures. Differences have no fewer decimals than most of them need."""
        widths = [each[2] - each[1] for line in self.lines if (each := line.figures)]
        least = 0 if self.is_ratio or not widths else decimals_for(float(np.median(widths)))
        return [
            with_interval(*line.figures, self.is_ratio, least) if line.figures else "not estimable"
            for line in self.lines
        ]

    def axis_ends(self) -> tuple[float, float]:
        """They hold "no effect" and the intervals, but for any that would squeeze the rest."""
        figures = np.array([line.figures for line in self.lines if line.figures] or [(1, 1, 1)])
        _, lower, upper = (np.log(figures) if self.is_ratio else figures).T
        usual = upper - lower <= _WIDEST * np.median(upper - lower)
        low, high = lower[usual].min(initial=0), upper[usual].max(initial=0)
        ends = np.array([low, high]) + np.array([-0.05, 0.05]) * (high - low or 1)
        low, high = np.exp(ends) if self.is_ratio else ends
        return low, high
