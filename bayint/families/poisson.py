"""A count whose variance is its mean."""

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint._support.elementary import exp
from bayint.families.family import Parameters
from bayint.families.log_linear import Counts


@kernel
def _density(y: Floats, eta: Floats, shape: float, out: Floats) -> None:
    for i in range(len(y)):
        mean = exp(eta[i])
        out[0, i], out[1, i], out[2, i] = y[i] * eta[i] - mean, y[i] - mean, mean


class Poisson(Counts):
    name, title, regression = "poisson", "Poisson", "Poisson"
    density = staticmethod(_density)

    @property
    def assumptions(self) -> str:
        return (
            f"{super().assumptions} In the likelihood, the variance of a count equalled its mean."
        )

    def row_weights(self, eta: Floats, shape: float) -> Floats:
        return np.exp(eta)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        return np.asarray(y[:, None] * eta - np.exp(eta) - gammaln(y + 1)[:, None])

    @classmethod
    def simulate(cls, eta: Floats, sd: float, shape: float, rng: Generator) -> Ints:
        return rng.poisson(cls._simulated_mean(eta))
