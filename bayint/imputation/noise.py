"""The noise of a measured outcome, as it really is: unequal, skewed or long-tailed.

A fit needs only its variance. Imputing needs its density: were it wrongly taken as normal, each
large residual would be explained away by an extreme imputed value.
"""

import numpy as np
from numpy.random import Generator
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.ndimage import gaussian_filter1d

from bayint._support.arrays import Floats, Ints
from bayint.imputation.conditional import t_penalty

# The squared scales of the t priors on the log spread: its intercept, eta, its square, and a score.
_OF_INTERCEPT_AND_ETA, _OF_SCORE = (100.0, 0.05, 0.005), 0.002
_MOST_SCORES = 8  # a category with more levels does not change the spread
_LARGEST_RATIO = 6.0  # of an absolute residual to its expected size, in fitting the spread
_EDGES = np.linspace(-6, 6, 481)  # of asinh(residual / spread)
_POINTS, _WIDTH = (_EDGES[1:] + _EDGES[:-1]) / 2, _EDGES[1] - _EDGES[0]


class Noise:
    """The log spread is linear in eta, its square, and the predictors' scores."""

    def __init__(self, scores: list[Floats], weights: Floats) -> None:
        """`scores` holds each column's, of shape (its scores, rows). The chain keeps it current."""
        self._scores, self._weights = scores, weights
        self._counts = [len(each) * (len(each) <= _MOST_SCORES) for each in scores]
        self._scale = np.append(_OF_INTERCEPT_AND_ETA, np.full(sum(self._counts), _OF_SCORE))
        self._mode = np.zeros(len(self._scale))

    def update(self, eta: Floats, residual: Floats, rng: Generator, steps: int) -> None:
        """Draw the spread by a gamma regression of absolute residuals; smooth what it leaves."""
        self._centre, self._sd = eta.mean(), max(eta.std(), residual.std() / 10)
        size, self._unit = np.abs(residual), np.abs(residual).mean()
        z = np.vstack([np.ones(len(eta)), *self._of_eta(eta), self._features(slice(None))])
        weighted = z * self._weights
        gram = weighted @ z.T
        for _ in range(steps):
            ratio = np.minimum(size / self._unit * np.exp(-self._mode @ z), _LARGEST_RATIO)
            penalty, variance = t_penalty(self._mode, self._scale), max(ratio.var(), 0.1)
            root = cholesky(gram / variance + np.diag(penalty))
            gradient = weighted @ (ratio - 1) / variance - penalty * self._mode
            self._mode += cho_solve((root, False), gradient)
        self._coef = self._mode + solve_triangular(root, rng.standard_normal(len(gram)))
        standardized = np.arcsinh(residual / self._unit * np.exp(-self._mode @ z))
        self._log_densities = _smoothed(standardized, self._weights)

    def log_density(
        self, residual: Floats, eta: Floats, rows: Ints, j: int, scores: Floats
    ) -> Floats:
        """For each bin of column j, which has these scores. The other arrays are (bins, rows)."""
        (intercept, slope, bend), of_scores = self._coef[:3], self._coef[3:].copy()
        own = slice(sum(self._counts[:j]), sum(self._counts[: j + 1]))
        of_bins, of_scores[own] = of_scores[own] @ scores[: self._counts[j]], 0
        line, square = self._of_eta(eta)
        log_spread = intercept + slope * line + bend * square + of_bins[:, None]
        log_spread += of_scores @ self._features(rows)
        standardized = np.arcsinh(residual / self._unit * np.exp(-log_spread))
        cells = ((standardized - _EDGES[0]) / _WIDTH).astype(np.intp)
        return np.asarray(self._log_densities.take(cells, mode="clip") - log_spread)

    def _of_eta(self, eta: Floats) -> tuple[Floats, Floats]:
        line = np.arcsinh((eta - self._centre) / self._sd)
        return line, line**2 - 0.6  # about its mean

    def _features(self, rows: Ints | slice) -> Floats:
        return np.vstack([own[:n, rows] for own, n in zip(self._scores, self._counts, strict=True)])


def _smoothed(values: Floats, weights: Floats) -> Floats:
    """The log density of sinh(values), at the points: a kernel estimate that keeps their variance.

    On this scale the kernel is wider in the tails. One more row is spread over the whole range.
    """
    mean, shrinkage = np.average(values, weights=weights), 0.9 * max(weights.sum(), 1) ** -0.2
    sd = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    pulled_in = mean + (values - mean) * np.sqrt(1 - shrinkage**2)
    counts = np.histogram(pulled_in, len(_POINTS), (_EDGES[0], _EDGES[-1]), weights=weights)[0]
    smooth = gaussian_filter1d(counts, max(shrinkage * sd / _WIDTH, 1))
    return np.asarray(np.log((smooth + _WIDTH / np.pi / np.cosh(_POINTS)) / np.cosh(_POINTS)))
