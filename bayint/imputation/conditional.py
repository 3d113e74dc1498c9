"""The distribution of one column given the others, without the outcome.

It is one model for numbers and categories (Rathouz and Gao 2009, Biostatistics 10, 205-218). With
s_g the scores of the column's bin g, and z those of a row's other columns,

    log P(bin g | z) = a_g + s_g' B z + a constant.

Every a_g is free, so the column keeps its own shape; B moves its centre, spread and spikes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import cho_solve, cholesky, solve_triangular

from bayint._support.arrays import Floats, Ints
from bayint.imputation.donors import Donors

_MOST_FEATURES, _MOST_SCORES = 60, 8
_MOST_CROSSED = 5  # the features, of those most related, whose products are features too
# Each parameter has a t prior, so that a close relative of the column is hardly shrunk. These are
# the squared scales: of a_g about the observed shares, and of B by how many of its two scores bend.
_DEGREES_OF_FREEDOM, _SHARE_VARIANCE = 3, 0.5
_SLOPE_VARIANCES = np.array([0.05, 0.005, 0.001])
_INTERCEPT_VARIANCE = 25.0
_MOST_STEPS, _MOST_HALVINGS = 30, 30


class Features(NamedTuple):
    """What the other columns say of each row."""

    values: Floats  # (features, rows)
    is_main: Floats  # (features,), as in `Donors`

    @classmethod
    def beside(
        cls, predictor: int, donors: Sequence[Donors], scores: Sequence[Floats]
    ) -> "Features":
        """From each column's scores, of shape (its scores, rows)."""
        others = [j for j in range(len(donors)) if j != predictor]
        values = np.vstack([scores[predictor][:0], *(scores[j] for j in others)])
        return cls(values, np.concatenate([[], *(donors[j].is_main for j in others)]))


class Conditional:
    """Its parameters are one vector: a, and then B row by row."""

    def __init__(
        self, donors: Donors, values: Floats, features: Features, weights: Floats | None
    ) -> None:
        """Chooses the features and scores, by these rows. Call `refit` before any use."""
        self._donors, self._log_counts, bins = donors, np.log(donors.counts), donors.bins_of(values)
        self._weights = np.ones(len(bins)) if weights is None else weights  # a survey's
        n_bins, n_rows = len(donors.counts), len(bins)
        kept = slice(donors.n_main + 1)  # no cube
        scores, is_main = donors.scores[kept], donors.is_main[kept]
        centred = features.values - features.values.mean(axis=1, keepdims=True)
        sums = np.array([np.bincount(bins, each, n_bins) for each in centred]).reshape(-1, n_bins)
        related = scores @ sums.T / n_rows
        self._chosen = np.argsort(-np.sum(related**2, axis=0))[:_MOST_FEATURES]
        crossed = self._chosen[features.is_main[self._chosen] > 0][:_MOST_CROSSED]
        self._pairs = crossed[np.array(np.triu_indices(len(crossed), 1))]
        if len(scores) > _MOST_SCORES:  # the contrasts between levels that the features tell best
            scores = np.linalg.svd(related[:, self._chosen])[0].T[:_MOST_SCORES] @ scores
        self._scores = scores
        bends = np.append(1 - features.is_main[self._chosen], np.ones(self._pairs.shape[1]))
        n_bends = np.add.outer(1 - is_main[: len(scores)], bends)
        slopes = _SLOPE_VARIANCES[n_bends.astype(np.intp)]
        slopes = np.column_stack([np.full(len(scores), _INTERCEPT_VARIANCE), slopes])
        self._scale = np.append(np.full(n_bins, _SHARE_VARIANCE), slopes)
        self.mode, self._root = np.zeros(len(self._scale)), np.diag(self._scale**-0.5)

    def refit(self, values: Floats, features: Floats, tolerance: float) -> None:
        """Newton's steps, until one would gain under `tolerance` in log density per parameter."""
        z, bins, rows = self._design(features), self._donors.bins_of(values), np.arange(len(values))

        def log_density(parameters: Floats) -> tuple[float, Floats]:
            logs = self._log_probabilities(parameters, z)
            prior = np.log1p(parameters**2 / (_DEGREES_OF_FREEDOM * self._scale)).sum()
            return float(
                logs[bins, rows] @ self._weights - (_DEGREES_OF_FREEDOM + 1) / 2 * prior
            ), logs

        height, logs = log_density(self.mode)
        for _ in range(_MOST_STEPS):
            penalty = t_penalty(self.mode, self._scale)
            gradient, information = self._derivatives(np.exp(logs), bins, z)
            gradient -= penalty * self.mode
            self._root = cholesky(information + np.diag(penalty))
            step = cho_solve((self._root, False), gradient)
            is_last = step @ gradient < 2 * tolerance * len(step)
            for _ in range(_MOST_HALVINGS):
                reached, logs = log_density(self.mode + step)
                if reached >= height:
                    break
                step /= 2
            self.mode, height = self.mode + step, reached
            if is_last:
                break

    def draw(self, rng: Generator) -> Floats:
        """Parameters from the normal approximation to their posterior."""
        noise = solve_triangular(self._root, rng.standard_normal(len(self.mode)))
        return np.asarray(self.mode + noise)

    def log_probabilities(self, parameters: Floats, features: Floats) -> Floats:
        """Shape (bins, rows)."""
        return self._log_probabilities(parameters, self._design(features))

    def _design(self, features: Floats) -> Floats:
        products = features[self._pairs[0]] * features[self._pairs[1]]
        return np.vstack([np.ones(features.shape[1]), features[self._chosen], products])

    def _log_probabilities(self, parameters: Floats, z: Floats) -> Floats:
        shares, slopes = np.split(parameters, [len(self._log_counts)])
        logs = self._scores.T @ (slopes.reshape(-1, len(z)) @ z)
        logs += (shares + self._log_counts)[:, None]
        logs -= logs.max(axis=0)
        logs -= np.log(np.exp(logs).sum(axis=0))
        return np.asarray(logs)

    def _derivatives(self, chances: Floats, bins: Ints, z: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's gradient, and the upper triangle of minus its second derivative."""
        scores, n_bins, weights = self._scores, len(chances), self._weights
        expected, totals = scores @ chances, chances @ weights
        gradient = np.append(
            np.bincount(bins, weights, n_bins) - totals,
            ((scores[:, bins] - expected) * weights) @ z.T,
        )
        weighted = chances * weights
        by_bin = weighted @ z.T
        information = np.zeros((len(gradient), len(gradient)))
        information[:n_bins, :n_bins] = np.diag(totals) - weighted @ chances.T
        spans = [slice(n_bins + r * len(z), n_bins + (r + 1) * len(z)) for r in range(len(scores))]
        for r, span in enumerate(spans):
            information[:n_bins, span] = (
                scores[r, :, None] * by_bin - weighted @ (expected[r] * z).T
            )
            covariances = (scores[r] * scores[r:]) @ chances - expected[r] * expected[r:]
            for other, covariance in zip(spans[r:], covariances, strict=True):
                information[span, other] = (covariance * weights * z) @ z.T
        return gradient, information


def t_penalty(parameters: Floats, squared_scale: Floats) -> Floats:
    """The precision of the normal prior that pulls as hard, at these values, as the t prior."""
    return (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM * squared_scale + parameters**2)


def choose(log_weights: Floats, uniforms: Floats) -> tuple[Ints, Floats]:
    """For each row, the bin at that quantile of its weights, and how far through it that is."""
    weights, rows = np.exp(log_weights - log_weights.max(axis=0)), np.arange(len(uniforms))
    ends = np.cumsum(weights, axis=0)
    points = uniforms * ends[-1]
    bins = np.argmax(ends > points, axis=0)
    through = 1 - (ends[bins, rows] - points) / weights[bins, rows]
    return bins, np.clip(through, 0, 1 - 1e-9)
