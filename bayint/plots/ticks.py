"""Round numbers for an axis. It needs no matplotlib, so the report shares it."""

import math

import numpy as np

from bayint._support.arrays import Floats

MOST_TICKS = 7
_MULTIPLES = (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)
_LONG_TAIL = 0.25  # a median under this share of the way along the axis calls for a log


def linear_ticks(low: float, high: float) -> Floats:
    """Up to six."""
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(k * power for k in (1, 2, 5, 10) if (high - low) / (k * power) < 6 or k == 10)
    return np.asarray(np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step)


def log_ticks(low: float, high: float) -> Floats:
    """As a journal has them: 0.5, 1, 2; also where the axis spans far less than a power of ten."""
    if high / low < 3:
        return linear_ticks(low, high)
    powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    for multiples in _MULTIPLES:
        ticks = np.outer(10**powers, multiples).ravel()
        if len(ticks := ticks[(ticks >= low) & (ticks <= high)]) <= MOST_TICKS:
            return ticks
    stride = -(-len(ticks) // MOST_TICKS)
    return np.asarray(ticks[np.round(np.log10(ticks)) % stride == 0])


def calls_for_log(low: float, median: float, high: float) -> bool:
    """Whether most of an exposure's values would be squeezed into the start of a linear axis."""
    return 0 < low < median < low + _LONG_TAIL * (high - low) and high > 10 * low
