"""exp and log(1 + x) for kernels, to a relative error of about 1e-12.

The C library's take one number at a time. These are plain arithmetic, so a loop over rows
vectorises, and a likelihood costs a tenth as much.
"""

import math

import numpy as np

from bayint._support.compiled import kernel

_LOG_2 = math.log(2)
_LARGEST_EXPONENT = 700.0  # exp of it is still finite
_RECIPROCALS = tuple(1 / k for k in range(10, 0, -1))
_ODD_RECIPROCALS = tuple(1 / k for k in range(21, 0, -2))


@kernel
def exp(x: float) -> float:
    """A power of 2, set in the bits of the exponent, times the series of what is left."""
    x = min(max(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    power = np.floor(x / _LOG_2 + 0.5)
    rest, series = x - power * _LOG_2, 1.0
    for reciprocal in _RECIPROCALS:
        series = 1 + series * rest * reciprocal
    return float(series * np.int64((np.int64(power) + 1023) << 52).view(np.float64))


@kernel
def log1p(x: float) -> float:
    """For x from 0 to 1: the series of 2 artanh(x / (2 + x))."""
    ratio, series = x / (2 + x), 0.0
    for reciprocal in _ODD_RECIPROCALS:
        series = reciprocal + series * ratio * ratio
    return 2 * ratio * series


@kernel
def softplus_and_logistic(x: float) -> tuple[float, float, float]:
    """log(1 + e^x), and its first two derivatives: p = 1 / (1 + e^-x), and p (1 - p)."""
    small = exp(-abs(x))
    larger = 1 / (1 + small)  # of p and 1 - p
    return max(x, 0.0) + log1p(small), larger if x > 0 else small * larger, small * larger * larger
