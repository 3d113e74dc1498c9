"""Axes that are not linear: for ratios, and for values with a long tail."""

from itertools import pairwise
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from bayint._support.arrays import Floats
from bayint._support.formats import figure

Direction = Literal["x", "y"]
_LEAST_SHARE = 0.3  # of an axis, that the middle 90% of the values should take
_MOST_TICKS = 7
_MULTIPLES = (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)


def for_ratios(ax: Axes, direction: Direction) -> None:
    """Logarithmic, and labelled as a journal would: 0.5, 1, 2."""
    _set(ax, direction, "log")


def for_long_tail(ax: Axes, direction: Direction, values: Floats) -> str:
    """Compress the tails if they would squeeze most values together. Gives a note for the label."""
    values = values[np.isfinite(values)]
    if len(values) < 10:
        return ""
    ends = np.quantile(values, [0, 0.05, 0.5, 0.95, 1])
    least, low, middle, high, most = ends.tolist()
    if low == high or _middle_share(ends) >= _LEAST_SHARE:
        return ""
    if least > 0 and _middle_share(np.log(ends)) >= _LEAST_SHARE:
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


def _middle_share(ends: Floats) -> float:
    return float((ends[3] - ends[1]) / (ends[4] - ends[0]))


def _set(ax: Axes, direction: Direction, scale: str, **options: Any) -> None:
    getattr(ax, f"set_{direction}scale")(scale, **options)
    axis = getattr(ax, f"{direction}axis")
    axis.set_major_locator(_LogTicks() if scale == "log" else _SpreadTicks())
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: figure(value, digits=8)))


class _LogTicks(Locator):
    """Round numbers, also where the axis spans far less than a power of ten."""

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        if low <= 0 or high / low < 3:
            return [t for t in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high) if t > 0]
        powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        for multiples in _MULTIPLES:
            ticks = np.outer(10**powers, multiples).ravel()
            if len(ticks := ticks[(ticks >= low) & (ticks <= high)]) <= _MOST_TICKS:
                return ticks
        stride = -(-len(ticks) // _MOST_TICKS)
        return ticks[np.round(np.log10(ticks)) % stride == 0]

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
        places = np.linspace(first, last, 2 * _MOST_TICKS)
        stretches = list(pairwise(transform.inverted().transform(places)))[::2]
        return np.array([_roundest(low, high) for low, high in stretches])


def _roundest(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    top = int(np.ceil(np.log10(max(abs(low), abs(high)))))
    steps = (k * 10.0**power for power in range(top, top - 17, -1) for k in (1, 0.5))
    found = (float(np.ceil(low / step) * step) for step in steps)
    return next((each for each in found if each <= high), low)
