"""Axes that are not linear: for ratios, and for values with a long tail."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator, NullLocator

from bayint._support.arrays import Floats
from bayint._support.formats import figure
from bayint.plots.ticks import MOST_TICKS, log_ticks

Direction = Literal["x", "y"]


def for_ratios(ax: Axes, direction: Direction) -> None:
    """Logarithmic, and labelled as a journal would: 0.5, 1, 2."""
    _set(ax, direction, "log")


def for_long_tail(ax: Axes, direction: Direction, values: Floats, least_share: float = 0.3) -> str:
    """Compress the tails if the middle 90% of the values would take under that share of the axis.

    It gives a note for the label.
    """
    values = values[np.isfinite(values)]
    if len(values) < 10:
        return ""
    ends = np.quantile(values, [0, 0.05, 0.5, 0.95, 1])
    least, low, middle, high, most = ends.tolist()
    if low == high or _middle_share(ends) >= least_share:
        return ""
    if least > 0 and _middle_share(np.log(ends)) >= least_share:
        _set(ax, direction, "log")
        return "log scale"
    # Straight among the middle values, and then so strong a log that the tails take little room.
    width = (high - low) / 2
    strength = max(1.0, float(np.arcsinh(max(most - middle, middle - least) / width)) / 2)

    def forward(x: Any) -> Any:
        return np.arcsinh(strength * np.arcsinh((x - middle) / width))

    def inverse(u: Any) -> Any:
        return middle + width * np.sinh(np.clip(np.sinh(np.clip(u, -20, 20)) / strength, -300, 300))

    _set(ax, direction, "function", functions=(forward, inverse))
    return "tails compressed"


def for_long_tails(ax: Axes, direction: Direction, sets: Sequence[Floats]) -> str:
    """For sets of results on one axis, whose sizes are distorted only if they cannot be read."""
    sets = [values for values in sets if len(values)]
    widest = max(sets, key=lambda values: np.ptp(np.quantile(values, [0.05, 0.95])))
    ends = min(map(np.min, sets)), max(map(np.max, sets))
    return for_long_tail(ax, direction, np.append(widest, ends), least_share=0.1)


def _middle_share(ends: Floats) -> float:
    return float((ends[3] - ends[1]) / (ends[4] - ends[0]))


def _set(ax: Axes, direction: Direction, scale: str, **options: Any) -> None:
    getattr(ax, f"set_{direction}scale")(scale, **options)
    axis = getattr(ax, f"{direction}axis")
    axis.set_major_locator(_LogTicks() if scale == "log" else _SpreadTicks())
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: figure(value, digits=8)))


class _LogTicks(Locator):
    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        return log_ticks(low, high) if 0 < low < high else []

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        if not 0 < min(v0, v1) <= max(v0, v1) < np.inf:
            return 0.5, 2.0
        return (v0, v1) if v0 != v1 else (v0 / 2, v0 * 2)


class _SpreadTicks(Locator):
    """The roundest number in each of some evenly spaced stretches of the axis."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        transform = axis.get_transform()
        first, last = transform.transform(np.sort(axis.get_view_interval()))
        places = np.linspace(first, last, 2 * MOST_TICKS)
        stretches = list(pairwise(transform.inverted().transform(places)))[::2]
        return np.array([_roundest(low, high) for low, high in stretches])


def _roundest(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    top = int(np.ceil(np.log10(max(abs(low), abs(high)))))
    steps = (k * 10.0**power for power in range(top, top - 17, -1) for k in (1, 0.5))
    found = (float(np.ceil(low / step) * step) for step in steps)
    return next((each for each in found if each <= high), low)
