"""Gradual conditions: each cut becomes a logistic ramp on the predictor's quantile scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from bayint._support.arrays import Floats
from bayint.models.rules.conditions import Between
from bayint.privacy import FEW_ROWS, are_common, blurred, centre_and_scale, roundest
from bayint.terms.factors import Factor

RAMP_WIDTH = 1 / 6  # the logistic's scale, as a share of the rows
# Few knots: the noise in a finer empirical distribution would put wiggles in every ramp.
_KNOT_QUANTILES = (0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0)


@dataclass(frozen=True)
class QuantileScale:
    """A smooth, increasing map from a predictor's values to the share of rows below them."""

    knots: tuple[float, ...]
    shares: tuple[float, ...]

    @classmethod
    def of(cls, ordered: Floats) -> "QuantileScale":
        """The knots are saved, so none is the value of a few rows."""
        centre, spread = centre_and_scale(ordered)
        knots = blurred(np.quantile(ordered, _KNOT_QUANTILES), ordered, centre, spread)
        mid_ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / 2
        mid_ranks, distinct = np.unique(mid_ranks, return_index=True)
        if len(distinct) < 2:  # all but a few rows have one value
            return cls((centre, centre + spread), (0.5, 1.0))
        return cls(tuple(knots[distinct].tolist()), tuple((mid_ranks / len(ordered)).tolist()))

    def __call__(self, values: Floats) -> Floats:
        """Monotone cubics between the knots (Fritsch and Butland 1984), and straight outside.

        Were it flat outside, the linear terms that offset a ramp would run away beyond the data.
        """
        knots, shares = np.array(self.knots), np.array(self.shares)
        gaps = np.diff(knots)
        secants = np.diff(shares) / gaps
        slopes = 2 / (1 / np.append(secants[0], secants) + 1 / np.append(secants, secants[-1]))
        inside = np.clip(values, knots[0], knots[-1])
        piece = knots[1:-1].searchsorted(inside)
        t, secant = (inside - knots[piece]) / gaps[piece], secants[piece]
        bend = (1 - t) * ((1 - t) * (slopes[piece] - secant) - t * (slopes[piece + 1] - secant))
        within = shares[piece] + t * gaps[piece] * (secant + bend)
        return np.asarray(within + (values - inside) * secant)


@dataclass(frozen=True)
class Ramp(Factor):
    """Rises through 1/2 at `lower` on the quantile scale, and falls through 1/2 at `upper`."""

    predictor: int
    scale: QuantileScale
    lower: float
    upper: float
    width: float = RAMP_WIDTH

    @classmethod
    def across(cls, sharp: Between, scale: QuantileScale, ordered: Floats) -> "Ramp":
        """Centred between the sorted training values that the sharp condition separates."""
        inside = np.flatnonzero(sharp(ordered))
        lower = _edge(sharp.lower, int(inside[0]), scale, ordered)
        upper = _edge(sharp.upper, int(inside[-1]) + 1, scale, ordered)
        return cls(sharp.predictor, scale, lower, upper)

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(self.evaluate_all([self], values)[0])

    @classmethod
    def evaluate_all(cls, factors: Sequence[Self], values: Floats) -> Floats:
        """Ramps on one predictor share its scale and, mostly, their edges."""
        edges = [
            [
                (sign * edge / ramp.width, sign / ramp.width)
                for sign, edge in ((1, ramp.lower), (-1, ramp.upper))
            ]
            for ramp in factors
        ]
        distinct, which = np.unique(np.reshape(edges, (-1, 2)), axis=0, return_inverse=True)
        sides = expit(distinct[:, 1:] * factors[0].scale(values) - distinct[:, :1])
        return np.asarray(sides[which[::2]] * sides[which[1::2]])


def _edge(cut: float, n_below: int, scale: QuantileScale, ordered: Floats) -> float:
    """A cut's place on the scale: about midway between its neighbours, without revealing them."""
    if n_below in (0, len(ordered)):
        return np.inf if n_below else -np.inf
    if min(n_below, len(ordered) - n_below) < FEW_ROWS:
        return float(scale(np.array([cut]))[0])
    neighbours = ordered[n_below - 1 : n_below + 1]
    low, middle, high = scale(neighbours[0] + np.diff(neighbours) * [0.25, 0.5, 0.75]).tolist()
    return middle if are_common(neighbours, ordered) else roundest(low, high)
