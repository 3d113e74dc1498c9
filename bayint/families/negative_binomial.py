"""A count with variance mean + mean^2 / shape."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, expit, log_expit

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint._support.elementary import softplus_and_logistic
from bayint.families.family import Parameters
from bayint.families.log_linear import SHAPE_PRIOR, Counts

_LARGE_SHAPE = 1000.0  # from here Stirling's series is more exact than a difference of lgammas


@kernel
def _density(y: Floats, eta: Floats, shape: float, out: Floats) -> None:
    log_shape = math.log(shape)
    for i in range(len(y)):
        softplus, share, slope = softplus_and_logistic(eta[i] - log_shape)
        size = y[i] + shape
        out[0, i] = y[i] * eta[i] - size * softplus
        out[1, i], out[2, i] = y[i] - size * share, size * slope


@kernel
def _normalizer(statistics: Floats, shape: float) -> float:
    """The sum of log(Gamma(y + shape) / (Gamma(shape) shape^y))."""
    total, n_distinct = 0.0, len(statistics) // 2
    for k in range(n_distinct):
        y, n_rows = statistics[k], statistics[n_distinct + k]
        if shape < _LARGE_SHAPE:
            term = math.lgamma(y + shape) - math.lgamma(shape) - y * math.log(shape)
        else:
            term = (y + shape - 0.5) * math.log1p(y / shape) - y - y / (12 * shape * (y + shape))
        total += n_rows * term
    return total


class NegativeBinomial(Counts):
    name, title, regression = "negative_binomial", "negative binomial", "negative binomial"
    parameters: ClassVar[Mapping[str, str]] = {"shape": "Shape (median)"}
    density, normalizer = staticmethod(_density), staticmethod(_normalizer)

    @property
    def assumptions(self) -> str:
        return f"{super().assumptions} The variance was mean + mean²/shape, and {SHAPE_PRIOR}."

    def typical(self, draws: Floats) -> float:
        """The shape has no posterior mean, since its prior allows for no overdispersion at all."""
        return float(np.median(draws))

    def statistics(self, y: Floats, weights: Floats) -> Floats:
        """The distinct counts, then the number of rows with each."""
        counts, which = np.unique(y, return_inverse=True)
        return np.append(counts, np.bincount(which, weights))

    def variance(self, mean: Floats, parameters: Mapping[str, float]) -> Floats:
        return mean + mean**2 / parameters["shape"]

    def row_weights(self, eta: Floats, shape: float) -> Floats:
        return np.asarray(shape * expit(eta - math.log(shape)))

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        shape, count = parameters["shape"], y[:, None]
        odds = eta - np.log(shape)
        choices = -betaln(shape, count + 1) - np.log(shape + count)
        return np.asarray(choices + count * log_expit(odds) + shape * log_expit(-odds))

    @classmethod
    def simulate(cls, eta: Floats, sd: float, shape: float, rng: Generator) -> Ints:
        return rng.poisson(rng.gamma(shape, cls._simulated_mean(eta) / shape))
