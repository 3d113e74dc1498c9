"""The shape of a continuous outcome's noise, for intervals that hold a new observation."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import ndtri

from bayint._support.arrays import Floats, Ints
from bayint.families.likelihood import Likelihood
from bayint.posterior.residuals import Residuals
from bayint.privacy import FEW_ROWS

_SPACING = 0.4  # between knots, in normal scores
_HALF_TRUST = 50  # with so many rows, their own shape and the normal one count equally


class ResidualShape(NamedTuple):
    """Quantiles of the errors in predicting rows that were left out, on the link scale.

    An error is divided by the sd that is expected of it, from the noise and from the fit.
    """

    scores: Floats  # normal scores
    quantiles: Floats  # at those
    variance: float  # of the noise, where the variance function's ratio is 1
    least: float  # of the outcome: 0, if no row's is negative

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        rows: Ints,
        residuals: Residuals,
        ratio: Floats,
        eta_variance: Floats,
    ) -> "ResidualShape":
        """From some of the likelihood's rows. `eta_variance` is that of the robust draws."""
        outcome, leverage = likelihood.outcome, residuals.leverage
        left_out = (
            residuals.eta - leverage / (1 - leverage) * residuals.score / residuals.information
        )
        errors = likelihood.family.link.eta(outcome.y[rows]) - outcome.offset[rows] - left_out
        variance = float(np.mean(1 / residuals.information))
        expected = variance * ratio + eta_variance / (1 - leverage)
        is_negative = likelihood.family.link.is_identity and (
            likelihood.expected_on_link(outcome.y).min() < -1e-9 * outcome.unit
        )
        quantiles = _quantiles(errors / np.sqrt(expected))
        return cls(*quantiles, variance * outcome.unit**2, -np.inf if is_negative else 0.0)

    def error(self, share: float, ratio: Floats, eta_variance: Floats, between: float) -> Floats:
        """Each row's quantile. Beyond the outer knots, the last piece goes on straight.

        `between` is the part of `eta_variance` that a new cluster adds, which is normal.
        """
        quantile = make_interp_spline(self.scores, self.quantiles, k=1)(ndtri(share))
        own = self.variance * ratio + np.maximum(eta_variance - between, 0)
        squares = quantile * abs(quantile) * own + ndtri(share) * abs(ndtri(share)) * between
        return np.asarray(np.copysign(np.sqrt(np.abs(squares)), squares))


def _quantiles(errors: Floats) -> tuple[Floats, Floats]:
    """Each is the mean of five neighbouring rows, never the outermost four, as they are saved."""
    n_rows, ordered = len(errors), np.sort(errors)
    if n_rows < 4 * FEW_ROWS:
        return np.array([-1.0, 1.0]), np.array([-1.0, 1.0])
    all_scores = ndtri((np.arange(n_rows) + 0.625) / (n_rows + 0.25))
    first = FEW_ROWS - 1 + FEW_ROWS // 2
    grid = np.linspace(-1, 1, 2 + int(-2 * all_scores[first] / _SPACING)) * -all_scores[first]
    ranks = np.unique(np.clip(all_scores.searchsorted(grid - 1e-9), first, n_rows - 1 - first))
    windows = ranks[:, None] + np.arange(FEW_ROWS) - FEW_ROWS // 2
    scores, trust = all_scores[windows].mean(axis=1), 1 / (1 + (_HALF_TRUST / n_rows) ** 2)
    return scores, trust * ordered[windows].mean(axis=1) + (1 - trust) * scores
