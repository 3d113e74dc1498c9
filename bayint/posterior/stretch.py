"""Stretch draws about their mean, so that the noise's part of their covariance is a sandwich.

With V the posterior covariance and H the likelihood's curvature, that part is V H V, and the rest
is the prior's. In a basis where V = I, the draws are multiplied by the symmetric root of I + J - H,
where J is the variance of the scores. See docs/methods/robust.md.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, orth, solve_triangular

from bayint._support.arrays import Bools, Floats

PRIOR_OVER_POSTERIOR = 6.0  # a shrunk term's prior variance, over the mean square of its draws
_VAGUE = 1e4  # the same for an unshrunk term
_MOST_DIRECTIONS, _DIRECTIONS_PER_TERM, _SPARE_DIRECTIONS = 500, 2, 30


class Stretch:
    """It acts only in the directions that the data inform, which are few even if terms are many."""

    def __init__(self, coef: Floats, shrunk: Bools) -> None:
        self._coef, self._shrunk, flat = coef, shrunk, coef.reshape(-1, len(shrunk))
        self._mean = flat.mean(axis=0)
        self._distances = flat - self._mean
        squares = self._mean**2 + np.mean(self._distances**2, axis=0)
        self._prior = np.maximum(squares * np.where(shrunk, PRIOR_OVER_POSTERIOR, _VAGUE), 1e-300)

    def directions(self, times_curvature: Callable[[Floats], Floats]) -> Floats:
        """D, of shape (directions, terms). Its rows are orthonormal under the prior's precision."""
        prior, distances = self._prior, self._distances
        informed = np.where(self._shrunk, self._mean**2 / prior * PRIOR_OVER_POSTERIOR, 1)
        count = int(
            min(_DIRECTIONS_PER_TERM * informed.sum() + _SPARE_DIRECTIONS, _MOST_DIRECTIONS)
        )
        if 2 * count >= len(prior):
            return np.diag(np.sqrt(prior))
        # H pulls any draws into the span of its leading eigenvectors.
        some = distances[np.linspace(0, len(distances) - 1, min(count, len(distances))).astype(int)]
        return np.asarray(orth((times_curvature(some) * np.sqrt(prior)).T, 1e-9).T * np.sqrt(prior))

    def applied(self, directions: Floats, curved: Floats, scores: Floats) -> Floats:
        """The stretched coefficients, from D, D H and D J D'."""
        curvature = curved @ directions.T
        root = cholesky(curvature + np.diag(1 + 1e-10 * np.diag(curvature)), lower=True)
        half = solve_triangular(root, scores - curvature, lower=True)
        changes, axes = np.linalg.eigh(solve_triangular(root, half.T, lower=True))
        axes = solve_triangular(root.T, axes).T
        # Each axis is read off the draws by the posterior's precision, so that the others stay put.
        reading, writing = axes @ (curved + directions / self._prior), axes @ directions
        writing *= np.sqrt(np.maximum(1 + changes, 0))[:, None] - 1
        moves = self._distances @ reading.T @ writing
        return np.asarray(self._coef + moves.reshape(self._coef.shape))
