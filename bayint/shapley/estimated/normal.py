"""The Gaussian and Gaussian copula approaches (Aas, Jullum and Løland 2021)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from bayint._support.arrays import Bools, Floats
from bayint.shapley.estimated.coalitions import REPLICATES
from bayint.shapley.estimated.completions import (
    UNCHANGED,
    Completions,
    Conditional,
    Margins,
    SampleBudget,
    Sets,
)

_MARGIN_POINTS = 16_385
_JITTER = 1e-10


class Moments(NamedTuple):
    """The moments of some rows. A constant column has sd 0, and is correlated with nothing."""

    mean: Floats  # (columns, 1)
    sd: Floats  # likewise
    correlation: Floats

    @classmethod
    def of(cls, x: Floats, weights: Floats) -> "Moments":
        """The weights add up to 1. If they are equal, variances have the usual divisor n - 1."""
        varies = np.ptp(x, axis=1, keepdims=True) > 0
        mean = np.where(varies, (x @ weights)[:, None], x[:, :1])
        unbiased = weights / max(1 - float(weights @ weights), _JITTER)
        sd = np.sqrt((x - mean) ** 2 @ unbiased)[:, None]
        z = cls(mean, sd, np.empty(0)).scores(x)
        correlation = (z * unbiased) @ z.T
        np.fill_diagonal(correlation, 1 + _JITTER)
        return cls(mean, sd, correlation)

    def scores(self, x: Floats) -> Floats:
        return (x - self.mean) / np.where(self.sd > 0, self.sd, np.inf)


class Normal:
    """X_u | x_k ~ N(m_u + C_uk C_kk^-1 (x_k - m_k), C_uu - C_uk C_kk^-1 C_ku)."""

    borrows = False

    def __init__(self, background: Floats, weights: Floats) -> None:
        self.moments, self._margins = Moments.of(background, weights), UNCHANGED
        self._centre, self._spread = self.moments.mean, self.moments.sd  # of what is sampled

    def _normalised(self, x: Floats) -> Floats:
        return x

    def regression(self, known: Bools) -> tuple[Floats, Floats]:
        """On the standard scale: every column's slopes on the known ones, and what is left."""
        correlation = self.moments.correlation
        slopes: Any = np.linalg.solve(correlation[np.ix_(known, known)], correlation[known]).T
        return slopes, correlation - slopes @ correlation[known]

    def means(self, x: Floats, known: Bools, slopes: Floats) -> Floats:
        scores = slopes @ self.moments.scores(self._normalised(x))[known]
        return self._centre + self._spread * scores

    def given(self, known: Bools, budget: SampleBudget, rng: Generator) -> Conditional:
        n_samples = budget.samples
        slopes, residual = self.regression(known)
        # Each sample comes with its mirror image, which makes the mean of a linear model exact.
        half = rng.standard_normal((int(np.sum(~known)), REPLICATES, n_samples // (2 * REPLICATES)))
        noise = np.zeros((len(known), n_samples))
        root = np.linalg.cholesky(residual[np.ix_(~known, ~known)])
        noise[~known] = root @ np.dstack([half, -half]).reshape(-1, n_samples)
        noise *= self._spread
        weights = np.full(n_samples, 1 / n_samples)
        sets = Sets(np.array([0, n_samples]), np.arange(n_samples), weights, np.ones(1))

        def complete(x: Floats) -> Iterator[Completions]:
            set_of, means = np.zeros(x.shape[1], dtype=np.int64), self.means(x, known, slopes)
            yield Completions(known, x, set_of, sets, noise, means, self._margins)

        return complete


class Copula(Normal):
    """The same on normal scores, from rank / (n + 1); back by interpolated empirical quantiles."""

    def __init__(self, background: Floats, weights: Floats) -> None:
        order, n_rows = np.argsort(background, axis=1), background.shape[1]
        self._ordered = np.take_along_axis(background, order, axis=1)
        # How many rows lie before each place in that order, a row counting by its weight.
        self._before = np.pad(np.cumsum(n_rows * weights[order], axis=1), ((0, 0), (1, 0)))
        self.moments = Moments.of(ndtri((self._ranks(background) + 0.5) / (n_rows + 1)), weights)
        # The scores of a tied column are narrower than a standard normal, which its margin needs.
        self._centre, self._spread = np.zeros((1, 1)), np.ones((1, 1))
        reach = 1 + float(ndtri(1 - 0.01 / n_rows))
        ranks = ndtr(np.linspace(-reach, reach, _MARGIN_POINTS)) * (n_rows - 1)
        own_ranks = (self._before[:, :-1] + self._before[:, 1:] - 1) / 2
        quantiles = [np.interp(ranks, *each) for each in zip(own_ranks, self._ordered, strict=True)]
        self._margins = Margins(np.array(quantiles), reach)

    def _normalised(self, x: Floats) -> Floats:
        """By each value's mid-rank among the background and itself."""
        return np.asarray(ndtri((self._ranks(x) + 1) / (self._ordered.shape[1] + 2)))

    def _ranks(self, x: Floats) -> Floats:
        """The background rows below each value, ties counting half."""
        return np.array(
            [
                (before[ordered.searchsorted(own)] + before[ordered.searchsorted(own, "right")]) / 2
                for ordered, before, own in zip(self._ordered, self._before, x, strict=True)
            ]
        )
