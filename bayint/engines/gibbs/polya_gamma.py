"""Exact draws from PG(1, z), which make a logistic likelihood Gaussian in eta.

Polson, Scott and Windle (2013), JASA 108, 1339-1349. PG(1, z) is J / 4, where J has density
proportional to exp(-c^2 x / 2) * sum_n (-1)^n a_n(x), with c = |z| / 2. The first term of the
series is the envelope. Any rejection here starts again from the choice between the envelope's two
pieces, so that choice needs no normal distribution function and is stable for every z.
"""

import math

from numpy.random import Generator

from bayint._support.compiled import kernel

_SPLIT = 0.64  # the series has one form below this and another above
_LEVY_MASS = 2 * math.erfc(1 / math.sqrt(2 * _SPLIT))  # of a_0 below the split
_LEVY_LIMIT = math.log(2 / _LEVY_MASS)  # the c past which the inverse Gaussian wastes less
_SURELY_ACCEPTED = 0.994  # 1 - a_1 / a_0 is above this everywhere


@kernel
def polya_gamma(z: float, rng: Generator) -> float:
    c = abs(z) / 2
    if not c < math.inf:
        return math.nan
    rate = math.pi**2 / 8 + c * c / 2
    if c < _LEVY_LIMIT:
        odds_of_right = math.pi / (2 * rate) * math.exp(-rate * _SPLIT) / _LEVY_MASS
    else:
        odds_of_right = math.pi / (4 * rate) * math.exp(c - rate * _SPLIT)

    while True:
        if rng.random() * (1 + odds_of_right) < odds_of_right:
            x = _SPLIT + rng.standard_exponential() / rate
        elif c < _LEVY_LIMIT:
            # 1 / N^2 for a normal N in its tail, then tilted by exp(-c^2 x / 2).
            excess = rng.standard_exponential()
            while excess * excess * _SPLIT > 2 * rng.standard_exponential():
                excess = rng.standard_exponential()
            x = _SPLIT / (1 + _SPLIT * excess) ** 2
            if rng.standard_exponential() < c * c * x / 2:
                continue
        else:
            # Inverse Gaussian with mean 1 / c and shape 1 (Michael, Schucany and Haas 1976).
            half = rng.standard_normal() ** 2 / (2 * c)
            ratio = 1 + half + math.sqrt(half * (2 + half))
            x = (ratio if rng.random() * (1 + ratio) < 1 else 1 / ratio) / c
            if x > _SPLIT:
                continue
        uniform = rng.random()
        if uniform < _SURELY_ACCEPTED or _under_series(x, uniform):
            return x / 4


@kernel
def _under_series(x: float, uniform: float) -> bool:
    """Whether uniform < sum_n (-1)^n a_n(x) / a_0(x), whose partial sums bracket the limit."""
    decay = 2 / x if x <= _SPLIT else math.pi**2 * x / 2
    total = 1.0
    n = 1
    while True:
        total -= (2 * n + 1) * math.exp(-n * (n + 1) * decay)
        if uniform <= total:
            return True
        total += (2 * n + 3) * math.exp(-(n + 1) * (n + 2) * decay)
        if uniform > total:
            return False
        n += 2
