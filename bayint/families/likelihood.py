"""A family's likelihood for the training rows, as pilot fits and engines use it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint.families.family import Family, SampledOutcome

# The compiled types of `Family.density` and `Family.normalizer`.
DENSITY = "void(f8[::1], f8[::1], f8, f8[:, ::1])"
NORMALIZER = "f8(f8[::1], f8)"
_LOG_SHAPE_BOUNDS = -12.0, 30.0


@kernel
def log_shape_prior(shape: float) -> float:
    """The density of log shape, when the dispersion 1 / sqrt(shape) is Exponential(1).

    That leaves room for no overdispersion at all (Simpson et al. 2017, Statistical Science 32).
    """
    return -math.log(shape) / 2 - 1 / math.sqrt(shape)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Its methods take eta on the standardised scale, without the offset."""

    family: Family
    outcome: SampledOutcome

    @property
    def has_shape(self) -> bool:
        return "shape" in self.family.parameters

    @cached_property
    def statistics(self) -> Floats:
        return self.family.statistics(self.outcome.y)

    def at(self, eta: Floats, shape: float) -> Floats:
        """Shape (3, rows): each row's log density, slope and curvature."""
        out = np.empty((3, len(eta)))
        self.family.density(self.outcome.y, eta + self.outcome.offset, shape, out)
        return out

    def expected_curvature(self, eta: Floats, shape: float) -> Floats:
        """Each row's. The curvature is linear in y, so this is its value at the mean of y."""
        out, eta = np.empty((3, len(eta))), eta + self.outcome.offset
        self.family.density(self.family.link.mean(eta), eta, shape, out)
        return np.asarray(out[2])

    def expected_on_link(self, eta: Floats) -> Floats:
        """The link of each row's expected outcome, in the data's units and over its person-time."""
        outcome = self.outcome
        origin = outcome.centre if self.family.link.is_identity else 0.0  # else it is in the offset
        return origin + outcome.unit * (eta + outcome.offset)

    def of_shape(self, shape: float) -> float:
        """The part of the log posterior density of log shape that does not involve eta."""
        return float(self.family.normalizer(self.statistics, shape) + log_shape_prior(shape))

    def shape_posterior(self, eta: Floats, log_shape: float) -> float:
        """The log density of log shape given eta, up to a constant."""
        shape = math.exp(log_shape)
        return float(self.at(eta, shape)[0].sum()) + self.of_shape(shape)

    def best_shape(self, eta: Floats) -> float:
        """The mode of `shape_posterior`; 1 for a family without a shape."""
        if not self.has_shape:
            return 1.0
        best = minimize_scalar(
            lambda log_shape: -self.shape_posterior(eta, log_shape),
            bounds=_LOG_SHAPE_BOUNDS,
            options={"xatol": 1e-3},
        )
        return math.exp(best.x)
