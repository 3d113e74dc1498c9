"""What a survey's weight says of a missing value.

The other two factors are fitted with the weights, and so describe the population. But a row was
sampled, and may have a gap, for reasons that its weight holds. Given the weight, a sampled row is
like any other, so the third factor is p(weight | the predictors and the outcome).
"""

import numpy as np
from numpy.random import Generator
from scipy.linalg import cho_solve, cholesky, solve_triangular

from bayint._support.arrays import Floats, Ints
from bayint.data.training import Training
from bayint.imputation.donors import Donors

_SLOPE_VARIANCE = 1.0
_LEAST_VARIANCE = 0.02  # as a share of the log weights', for those that the columns decide


class WeightModel:
    """A linear regression, in the population, of the log weight on every column's main scores."""

    def __init__(self, training: Training, donors: list[Donors], scores: list[Floats]) -> None:
        """`scores` holds each column's, and is kept current by the chain."""
        likelihood, self._scores = training.likelihood, scores
        self._weights, self._counts = likelihood.weights, [each.n_main for each in donors]
        logs = np.log(self._weights)
        self._logs = (logs - logs.mean()) / logs.std()
        # The residual from no model at all also holds any person-time or follow-up.
        residual = likelihood.at(np.zeros(len(logs)), 1.0)[1] / self._weights
        outcome = Donors.of_numbers(np.sort(training.y)).scores_at(training.y)
        self._of_outcome = np.vstack([np.ones(len(logs)), residual / residual.std(), outcome])
        self._variance = 1.0

    def update(self, rng: Generator) -> None:
        mains = (own[:count] for own, count in zip(self._scores, self._counts, strict=True))
        z = np.vstack([*mains, self._of_outcome])
        weighted = z * self._weights / self._variance
        root = cholesky(weighted @ z.T + np.eye(len(z)) / _SLOPE_VARIANCE)
        self._coef = cho_solve((root, False), weighted @ self._logs)
        self._coef += solve_triangular(root, rng.standard_normal(len(z)))
        self._residual = self._logs - self._coef @ z
        variance = self._weights @ self._residual**2 / rng.chisquare(self._weights.sum())
        self._variance = max(variance, _LEAST_VARIANCE)

    def log_density(self, j: int, rows: Ints, scores: Floats) -> Floats:
        """Shape (bins, rows), for the bins of column j, which have these scores."""
        return -(self._residuals(j, rows, scores[:, :, None]) ** 2) / (2 * self._variance)

    def move(self, j: int, rows: Ints, scores: Floats) -> None:
        """Before these rows of column j are given these scores."""
        self._residual[rows] = self._residuals(j, rows, scores)

    def _residuals(self, j: int, rows: Ints, scores: Floats) -> Floats:
        count = self._counts[j]
        coef = self._coef[sum(self._counts[:j]) :][:count]
        without = self._residual[rows] + coef @ self._scores[j][:count, rows]
        return np.asarray(without - np.tensordot(coef, scores[:count], 1))
