"""A positive amount, such as a cost or a length of stay, with variance mean^2 / shape."""

import math
from collections.abc import Hashable, Mapping
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import gammaincinv, gammaln, polygamma

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint._support.elementary import exp
from bayint._support.errors import Remedy
from bayint._support.intervals import Intervals, intervals_of
from bayint.families.family import Parameters, even_shares
from bayint.families.log_linear import SHAPE_PRIOR, LogLinear


@kernel
def _density(y: Floats, eta: Floats, shape: float, out: Floats) -> None:
    for i in range(len(y)):
        ratio = y[i] * exp(-eta[i])  # of the outcome to its mean
        out[0, i] = -shape * (eta[i] + ratio)
        out[1, i], out[2, i] = shape * (ratio - 1), shape * ratio


@kernel
def _normalizer(statistics: Floats, shape: float) -> float:
    n_rows, sum_of_logs = statistics[0], statistics[1]
    return float(n_rows * (shape * math.log(shape) - math.lgamma(shape)) + shape * sum_of_logs)


class Gamma(LogLinear):
    name, title, regression = "gamma", "gamma", "gamma"
    likelihood_kind = "a density"
    parameters: ClassVar[Mapping[str, str]] = {"shape": "Shape"}
    density, normalizer = staticmethod(_density), staticmethod(_normalizer)

    @classmethod
    def check_values(cls, name: Hashable, y: Floats) -> None:
        remedy = (
            Remedy("For counts, pass {family}; ", family="negative_binomial"),
            Remedy("otherwise {family}.", family="gaussian"),
        )
        cls._refuse(name, y, y <= 0, "above 0", remedy)

    @property
    def assumptions(self) -> str:
        return f"{super().assumptions} The variance was mean²/shape, and {SHAPE_PRIOR}."

    def statistics(self, y: Floats, weights: Floats) -> Floats:
        return np.array([weights.sum(), weights @ np.log(y)])

    def variance(self, mean: Floats, parameters: Mapping[str, float]) -> Floats:
        return mean**2 / parameters["shape"]

    def latent_variance(self, parameters: Parameters) -> Floats | float:
        return np.asarray(polygamma(1, parameters["shape"]))

    def row_weights(self, eta: Floats, shape: float) -> Floats:
        return np.full_like(eta, shape)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        shape, log_y = parameters["shape"], np.log(y)[:, None]
        log_scaled = log_y - eta + np.log(shape)
        return np.asarray(shape * log_scaled - np.exp(log_scaled) - gammaln(shape) - log_y)

    def observation_intervals(self, mean: Floats, parameters: Parameters, prob: float) -> Intervals:
        shape = parameters["shape"]
        noise = gammaincinv(shape, even_shares(len(shape))) / shape
        return intervals_of(mean * noise, prob)._replace(mean=mean.mean(axis=1))

    @classmethod
    def simulate(cls, eta: Floats, sd: float, shape: float, rng: Generator) -> Floats:
        return rng.gamma(shape, cls._simulated_mean(eta) / shape)
