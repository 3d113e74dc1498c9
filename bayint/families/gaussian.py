"""A numeric outcome with normal noise."""

from collections.abc import Hashable, Mapping
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint._support.intervals import Intervals, intervals_of
from bayint._support.scales import Scale
from bayint.data.columns import Numeric
from bayint.families.family import Family, Parameters, SampledOutcome, even_shares
from bayint.families.links import IDENTITY, Measure

SIGMA_PRIOR_SHAPE, SIGMA_PRIOR_SCALE = 1.0, 0.001  # sigma^2 ~ InverseGamma(shape, scale)


@kernel
def _density(y: Floats, eta: Floats, shape: float, out: Floats) -> None:
    """For sigma = 1."""
    for i in range(len(y)):
        residual = y[i] - eta[i]
        out[0, i], out[1, i], out[2, i] = -residual * residual / 2, residual, 1.0


class Gaussian(Family):
    outcome: Numeric

    name, title, regression = "gaussian", "Gaussian", "linear"
    link, quadratic = IDENTITY, True
    likelihood_kind = "a density"
    parameters: ClassVar[Mapping[str, str]] = {"sigma": "Residual sd"}
    density = staticmethod(_density)

    @property
    def response_scale(self) -> Scale:
        return Scale(self.link_units(self.outcome.name), f"units of {self.outcome.name}")

    @property
    def link_scale(self) -> Scale:
        return self.response_scale

    @property
    def measures(self) -> Mapping[str, Measure]:
        return {"mean_difference": Measure("mean difference", None, None, is_ratio=False)}

    def as_sampled(self, y: Floats, person_time: Floats | None) -> SampledOutcome:
        mean, sd = self.outcome.mean, self.outcome.sd
        return SampledOutcome((y - mean) / sd, np.zeros(len(y)), centre=mean, unit=sd)

    def variance(self, mean: Floats, parameters: Mapping[str, float]) -> Floats:
        return np.full_like(mean, parameters["sigma"] ** 2)

    def latent_variance(self, parameters: Parameters) -> Floats | float:
        return parameters["sigma"] ** 2

    def row_weights(self, eta: Floats, shape: float) -> Floats:
        return np.ones_like(eta)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        sigma = parameters["sigma"]
        z = (y[:, None] - eta) / sigma
        return np.asarray(-0.5 * z**2 - np.log(sigma * np.sqrt(2 * np.pi)))

    def observation_intervals(self, mean: Floats, parameters: Parameters, prob: float) -> Intervals:
        noise = parameters["sigma"] * ndtri(even_shares(mean.shape[1]))
        return intervals_of(mean + noise, prob)._replace(mean=mean.mean(axis=1))

    @classmethod
    def link_units(cls, outcome: Hashable) -> str:
        return f"{outcome} units"

    @classmethod
    def simulated_eta(cls, sd: float, threshold: float) -> tuple[float, float]:
        return 0.0, 1.0

    @classmethod
    def simulate(cls, eta: Floats, sd: float, shape: float, rng: Generator) -> Floats:
        return rng.normal(eta, sd)
