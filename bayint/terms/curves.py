"""Factors that bend: splines, steps, and what sets far values apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.linalg import solve

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint.terms.factors import Factor, Standardized


@dataclass(frozen=True)
class Fenced(Standardized):
    """(x - mean) / sd, with values beyond a fence taken as on it."""

    lower: float
    upper: float

    def __call__(self, values: Floats) -> Floats:
        return super().__call__(np.clip(values, self.lower, self.upper))


@dataclass(frozen=True)
class Excess(Factor):
    """How far a value lies beyond a fence, or 0. `unit` is negative for a lower fence."""

    predictor: int
    fence: float
    unit: float

    def __call__(self, values: Floats) -> Floats:
        return np.maximum((values - self.fence) / self.unit, 0)


@dataclass(frozen=True)
class Step(Factor):
    """Whether a value is above the cut, standardised; `share` of the training rows are."""

    predictor: int
    cut: float
    share: float

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(((values > self.cut) - self.share) / np.sqrt(self.share - self.share**2))


@dataclass(frozen=True)
class Coordinate:
    """u = asinh((z - centre) / width) for a standardised z: first straight, then a log."""

    centre: float
    width: float

    def __call__(self, z: Floats) -> Floats:
        return np.arcsinh((z - self.centre) / self.width)


STRAIGHT = Coordinate(0.0, 2.0**60)  # so wide that it only divides z


@dataclass(frozen=True)
class Spline(Factor):
    """slope * z, plus the natural cubic spline in u that has these heights at the knots."""

    predictor: int
    straight: Standardized  # gives z
    coordinate: Coordinate
    knots: tuple[float, ...]
    heights: tuple[float, ...]
    slope: float

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(self.evaluate_all([self], values)[0])

    @classmethod
    def evaluate_all(cls, factors: Sequence[Self], values: Floats) -> Floats:
        """Splines of one predictor differ only in their heights and slopes."""
        first, slopes = factors[0], np.array([factor.slope for factor in factors])
        cubics = _cubics(first.knots, tuple(factor.heights for factor in factors))
        z = first.straight(values)
        return _evaluate(np.array(first.knots), cubics, slopes, first.coordinate(z), z)


@lru_cache(maxsize=1024)
def _cubics(knots: tuple[float, ...], heights: tuple[tuple[float, ...], ...]) -> Floats:
    """Shape (splines, knots + 1, 4): the powers of the distance from the knot before each piece.

    The first and the last piece are straight, and are measured from the outer knots.
    """
    gaps, at_knots = np.diff(knots), np.array(heights)
    secants, bends = np.diff(at_knots) / gaps, np.zeros_like(at_knots)  # second derivatives
    inner = np.diag(2 * (gaps[:-1] + gaps[1:])) + np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)
    bends[:, 1:-1] = solve(inner, 6 * np.diff(secants).T, assume_a="pos").T
    left, right = bends[:, :-1], bends[:, 1:]
    slopes = secants - gaps * (2 * left + right) / 6
    cubics = np.zeros((len(heights), len(knots) + 1, 4))
    cubics[:, 1:-1] = np.dstack([at_knots[:, :-1], slopes, left / 2, (right - left) / (6 * gaps)])
    cubics[:, 0, :2] = cubics[:, 1, :2]
    cubics[:, -1, 0] = at_knots[:, -1]
    cubics[:, -1, 1] = secants[:, -1] + gaps[-1] * left[:, -1] / 6
    return cubics


@kernel
def _evaluate(knots: Floats, cubics: Floats, slopes: Floats, u: Floats, z: Floats) -> Floats:
    pieces, distances = np.zeros(len(u), np.uint64), np.empty(len(u))
    for knot in knots:
        for row in range(len(u)):
            pieces[row] += np.uint64(u[row] > knot)
    for row in range(len(u)):
        distances[row] = u[row] - knots[max(int(pieces[row]) - 1, 0)]
    values = np.empty((len(cubics), len(u)))
    for spline in range(len(cubics)):
        powers, slope, out = cubics[spline], slopes[spline], values[spline]
        for row in range(len(u)):
            piece, t = pieces[row], distances[row]
            cubic = powers[piece, 1] + t * (powers[piece, 2] + t * powers[piece, 3])
            out[row] = slope * z[row] + powers[piece, 0] + t * cubic
    return values
