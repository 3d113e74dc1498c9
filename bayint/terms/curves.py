"""Curvature: natural cubic spline factors, orthogonal to a predictor's linear factor."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from bayint._support.arrays import Floats
from bayint.privacy import blurred, outlying
from bayint.terms.factors import Factor, Standardized

KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)
MIN_DISTINCT_VALUES = 10
_NEGLIGIBLE = 1e-7  # in standard deviations of the predictor


@dataclass(frozen=True)
class Curve(Factor):
    """A weighted sum of the natural spline basis of a standardised predictor."""

    predictor: int
    standardized: Standardized
    knots: tuple[float, ...]
    weights: tuple[float, ...]

    def __call__(self, values: Floats) -> Floats:
        basis = _natural_basis(self.standardized(values), np.array(self.knots))
        return np.asarray(self.weights @ basis[: len(self.weights)])


def curve_factors(standardized: Standardized, values: Floats) -> list[Curve]:
    """Up to two curves of variance 1, uncorrelated with each other and with the predictor.

    Outlying rows take no part, because the knots and weights are saved.
    """
    z = np.sort(standardized(values[~outlying(values)]))
    distinct = z[np.diff(z, prepend=-np.inf) > 0]
    if len(distinct) < MIN_DISTINCT_VALUES:
        return []
    knots = blurred(np.quantile(z, KNOT_QUANTILES), z, 0.0, 1.0)
    if np.diff(knots).min() < _NEGLIGIBLE:  # ties: count each value once to move the knots apart
        knots = blurred(np.quantile(distinct, KNOT_QUANTILES), z, 0.0, 1.0)
    if np.diff(knots).min() <= 0:
        return []

    triangle = np.linalg.qr(_natural_basis(z, knots).T / np.sqrt(len(z) - 1), mode="r")
    triangle *= np.copysign(1, np.diag(triangle))[:, None]
    adds_nothing = np.diag(triangle) < _NEGLIGIBLE * np.linalg.norm(triangle, axis=0)
    rank = int(np.argmax(adds_nothing)) if adds_nothing.any() else len(triangle)
    weights = solve_triangular(triangle[:rank, :rank], np.eye(rank))
    return [
        Curve(standardized.predictor, standardized, tuple(knots.tolist()), tuple(column.tolist()))
        for column in weights.T[2:]
    ]


def _natural_basis(z: Floats, knots: Floats) -> Floats:
    """Shape (4, rows): 1, z and two cubic splines that are straight outside the outer knots."""
    inside = np.minimum(z, knots[-1])
    past = np.maximum(inside - knots[:-1, None], 0)
    # Continuing along the tangent avoids subtracting huge cubes at outliers.
    cubes = past * past * (past + 3 * (z - inside)) / (knots[-1] - knots[:-1, None])
    return np.vstack([np.ones_like(z), z, cubes[:-1] - cubes[-1]])
