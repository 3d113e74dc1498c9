"""What goes into either engine, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats
from bayint.engines.diagnostics import Diagnostics
from bayint.families.family import SampledOutcome
from bayint.families.likelihood import Likelihood
from bayint.models.model import Plan
from bayint.terms.terms import Terms


class Problem(NamedTuple):
    """A posterior to sample."""

    plan: Plan
    x: Floats  # (predictors, rows)
    likelihood: Likelihood

    @property
    def terms(self) -> Terms:
        return self.plan.design.terms


@dataclass(frozen=True, eq=False)
class Draws:
    """Posterior draws. Every array starts with the axes (chains, draws)."""

    coef: Floats  # a last axis of terms
    scales: dict[str, Floats]  # the family's parameters and the prior's, by their names in Stan
    sample_stats: dict[str, Floats]  # by their names in ArviZ

    def in_data_units(self, outcome: SampledOutcome) -> "Draws":
        """The first term must be the intercept."""
        coef = self.coef * outcome.unit
        coef[..., 0] += outcome.centre
        units = {"sigma": outcome.unit, "cluster_sd": outcome.unit}
        scales = {name: values * units.get(name, 1.0) for name, values in self.scales.items()}
        return replace(self, coef=np.ascontiguousarray(coef), scales=scales)


def shape_and_dispersion(draws: Draws) -> tuple[float, float]:
    """The family's typical shape, and sigma^2. Each is 1 for a family without it."""
    shape, sigma = draws.scales.get("shape", 1.0), draws.scales.get("sigma", 1.0)
    return float(np.median(shape)), float(np.mean(np.square(sigma)))


@dataclass(frozen=True)
class Settings:
    chains: int
    draws: int
    warmup: int | None
    seed: np.random.SeedSequence
    progress: bool


Diagnose = Callable[[Draws], Diagnostics]
# Samples until `Diagnose` is satisfied, or its own cap on effort is reached.
Engine = Callable[[Problem, Settings, Diagnose], tuple[Draws, Diagnostics]]
