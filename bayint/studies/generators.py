"""Simulated data with a known mean function."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtr

from bayint._support.arguments import (
    as_tuple,
    check_between,
    check_choice,
    check_count,
    check_known,
)
from bayint._support.arrays import Floats, check_size
from bayint._support.scales import Scale
from bayint.data.training import Training, read_training
from bayint.families.choosing import FAMILIES
from bayint.families.family import Family
from bayint.shapley.closed_form import shapley_formula
from bayint.studies.truth import Target, Truth


@dataclass(frozen=True)
class Simulation(Truth):
    """y = f(x) + noise, for predictors x1, x2, ... that are uniform on (0, 1).

    Parameters
    ----------
    components
        f is their sum: vectorised functions, each under the name or names of its predictors.
    name
        For printouts.
    sd
        The standard deviation of the noise, which so sets the strength of the signal.
    family, threshold
        For "binomial", the noise is logistic and y is whether f(x) + noise exceeds `threshold`.
        The log-odds are then (f(x) - threshold) pi / (sd sqrt(3)). For "poisson",
        "negative_binomial" and "gamma", the log of the mean is (f(x) - threshold) / sd.
    shape
        Of a negative binomial or gamma outcome. The smaller it is, the larger the variance.
    n_predictors, correlation
        The predictors are equally correlated, through a Gaussian copula.

    Examples
    --------
    >>> truth = Simulation({"x1": np.sqrt, ("x2", "x3"): lambda a, b: a * b}, sd=0.5)
    """

    components: Mapping[Any, Callable[..., Any]] = field(repr=False)
    _: KW_ONLY
    name: str = "own"
    sd: float = 1.0
    family: str = "gaussian"
    threshold: float = 0.0
    shape: float = 2.0
    n_predictors: int = 10
    correlation: float = 0.3

    def __post_init__(self) -> None:
        check_between("sd", self.sd, 0, math.inf)
        check_choice("family", self.family, FAMILIES)
        check_between("shape", self.shape, 0, math.inf)
        check_count("n_predictors", self.n_predictors, 1)
        if self.correlation != 0:
            check_between("correlation", self.correlation, 0, 1)
        among = f"the n_predictors={self.n_predictors} predictors"
        check_known("The mean function", self._used, self._names, among)

    def sample(self, n_rows: int, seed: int | Generator | None = None) -> pd.DataFrame:
        """The predictors, and the outcome `y`."""
        rng = np.random.default_rng(seed)
        own, shared = rng.normal(size=(n_rows, self.n_predictors)), rng.normal(size=(n_rows, 1))
        normal = math.sqrt(1 - self.correlation) * own + math.sqrt(self.correlation) * shared
        rows = pd.DataFrame(ndtr(normal), columns=self._names)
        return rows.assign(y=self._kind.simulate(self.eta(rows), self.sd, self.shape, rng))

    def eta(self, rows: pd.DataFrame) -> Floats:
        """The true mean, log-odds or log mean."""
        origin, slope = self._kind.simulated_eta(self.sd, self.threshold)
        total = np.full(len(rows), -float(origin))
        for names, function in self.components.items():
            total += function(*(rows[name].to_numpy() for name in as_tuple(names)))
        return np.asarray(total * slope)

    def shapley(self, rows: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
        """The true values, from every coalition of each component's own predictors."""
        remedy = "Use fewer test rows."
        check_size("The true Shapley values", remedy, rows=len(rows), background=len(background))
        _, slope = self._kind.simulated_eta(self.sd, self.threshold)
        values = pd.DataFrame(0.0, rows.index, self._names)
        for key, function in self.components.items():
            names = as_tuple(key)
            sides = [(background[n].to_numpy()[None], rows[n].to_numpy()[:, None]) for n in names]
            worth = np.empty((2 ** len(names), len(rows)))
            for mask in range(len(worth)):
                mixed = np.broadcast_arrays(*(side[mask >> i & 1] for i, side in enumerate(sides)))
                worth[mask] = np.mean(function(*mixed), axis=1)
            for (i,), weights in shapley_formula([1 << i for i in range(len(names))]).items():
                values[names[i]] += slope * weights @ worth
        return values

    def target(self, n_test: int, n_train: int, rng: Generator) -> Target:
        rows = self.sample(n_test, rng).drop(columns="y")
        noise = tuple(name for name in self._names if name not in self._used)
        scale = self._kind.link_units("y")
        values = self.shapley(rows, rows).to_numpy()
        return Target(rows, values, self.eta(rows), noise, Scale(scale, scale))

    def training(self, n_train: int, target: Target, rng: Generator) -> Training:
        return read_training(
            self.sample(n_train, rng), "y", predictors=self._names, family=self.family
        )

    @property
    def _names(self) -> list[str]:
        return [f"x{j + 1}" for j in range(self.n_predictors)]

    @property
    def _used(self) -> list[str]:
        return [name for names in self.components for name in as_tuple(names)]

    @property
    def _kind(self) -> type[Family]:
        return FAMILIES[self.family]


def friedman(sd: float = 10.0, **options: Any) -> Simulation:
    """10 sin(pi x1 x2) + 20 (x3 - 1/2)^2 + 10 x4 + 5 x5. Options are those of `Simulation`."""
    components: dict[Any, Callable[..., Any]] = {
        ("x1", "x2"): lambda a, b: 10 * np.sin(np.pi * a * b),
        "x3": lambda x: 20 * (x - 0.5) ** 2,
        "x4": lambda x: 10 * x,
        "x5": lambda x: 5 * x,
    }
    return replace(Simulation(components, name="friedman", sd=sd, threshold=14.0), **options)


def two_way(sd: float = 3.0, **options: Any) -> Simulation:
    """4 x1 - 3 x2 + 2 x3 + 12 (x1 - 1/2)(x2 - 1/2) - 8 (x3 - 1/2)(x4 - 1/2)."""
    components: dict[Any, Callable[..., Any]] = {
        ("x1", "x2"): lambda a, b: 4 * a - 3 * b + 12 * (a - 0.5) * (b - 0.5),
        ("x3", "x4"): lambda a, b: 2 * a - 8 * (a - 0.5) * (b - 0.5),
    }
    return replace(Simulation(components, name="two_way", sd=sd, threshold=1.5), **options)


def steps(sd: float = 2.0, **options: Any) -> Simulation:
    """8 [x1 > 0.4][x2 > 0.55] + 5 [x3 > 0.7] - 4 [x4 > 0.25]."""
    components: dict[Any, Callable[..., Any]] = {
        ("x1", "x2"): lambda a, b: 8.0 * (a > 0.4) * (b > 0.55),
        "x3": lambda x: 5.0 * (x > 0.7),
        "x4": lambda x: -4.0 * (x > 0.25),
    }
    return replace(Simulation(components, name="steps", sd=sd, threshold=1.0), **options)


def null(sd: float = 1.0, **options: Any) -> Simulation:
    """No predictor has any effect."""
    return Simulation({}, name="null", sd=sd, **options)
