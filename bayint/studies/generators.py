"""Simulated data with a known mean function."""

import math
from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtr

from bayint._support.arguments import check_between, check_count, check_known
from bayint.studies.known_function import KnownFunction


@dataclass(frozen=True)
class Simulation(KnownFunction):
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
        "negative_binomial" and "gamma", the log of the mean is (f(x) - threshold) / sd. For
        "survival" that is the log hazard ratio, and censoring is uniform from time 0 to 2.
    shape
        Of a negative binomial or gamma outcome. The smaller it is, the larger the variance.
        For a time to event, the baseline's cumulative hazard is time to this power.
    design
        `Clusters` or `TwoStageSample`. By default the rows are independent.
    n_predictors, correlation
        The predictors are equally correlated, through a Gaussian copula.

    Examples
    --------
    >>> components = {"x1": lambda x: x**2, ("x2", "x3"): lambda a, b: a * b}
    >>> data = bayint.studies.Simulation(components, sd=0.5).sample(1000, seed=1)
    """

    _: KW_ONLY
    n_predictors: int = 10
    correlation: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("n_predictors", self.n_predictors, 1)
        if self.correlation != 0:
            check_between("correlation", self.correlation, 0, 1)
        among = f"the n_predictors={self.n_predictors} predictors"
        check_known("The mean function", self._used, self._names, among)

    def _predictors(self, n_rows: int, rng: Generator) -> pd.DataFrame:
        own, shared = rng.normal(size=(n_rows, self.n_predictors)), rng.normal(size=(n_rows, 1))
        normal = math.sqrt(1 - self.correlation) * own + math.sqrt(self.correlation) * shared
        return pd.DataFrame(ndtr(normal), columns=self._names)

    @property
    def _names(self) -> list[Hashable]:
        return [f"x{j + 1}" for j in range(self.n_predictors)]


def friedman(sd: float = 10.0, **options: Any) -> Simulation:
    """Friedman's test function, which has a curve and a curved interaction.

        10 sin(pi x1 x2) + 20 (x3 - 1/2)^2 + 10 x4 + 5 x5

    Parameters
    ----------
    sd
        The standard deviation of the noise.
    **options
        Those of `Simulation`, such as `family` or `n_predictors`.

    Examples
    --------
    >>> data = bayint.studies.friedman(sd=2).sample(1000, seed=1)
    """
    components: dict[Any, Callable[..., Any]] = {
        ("x1", "x2"): lambda a, b: 10 * np.sin(np.pi * a * b),
        "x3": lambda x: 20 * (x - 0.5) ** 2,
        "x4": lambda x: 10 * x,
        "x5": lambda x: 5 * x,
    }
    return replace(Simulation(components, name="friedman", sd=sd, threshold=14.0), **options)


def two_way(sd: float = 3.0, **options: Any) -> Simulation:
    """A truth of straight lines and two products.

        4 x1 - 3 x2 + 2 x3 + 12 (x1 - 1/2)(x2 - 1/2) - 8 (x3 - 1/2)(x4 - 1/2)

    Parameters
    ----------
    sd
        The standard deviation of the noise.
    **options
        Those of `Simulation`, such as `family` or `n_predictors`.

    Examples
    --------
    >>> data = bayint.studies.two_way(family="binomial").sample(1000, seed=1)
    """
    components: dict[Any, Callable[..., Any]] = {
        ("x1", "x2"): lambda a, b: 4 * a - 3 * b + 12 * (a - 0.5) * (b - 0.5),
        ("x3", "x4"): lambda a, b: 2 * a - 8 * (a - 0.5) * (b - 0.5),
    }
    return replace(Simulation(components, name="two_way", sd=sd, threshold=1.5), **options)


def steps(sd: float = 2.0, **options: Any) -> Simulation:
    """A truth of steps, where a bracket is 1 if it holds and otherwise 0.

        8 [x1 > 0.4][x2 > 0.55] + 5 [x3 > 0.7] - 4 [x4 > 0.25]

    Parameters
    ----------
    sd
        The standard deviation of the noise.
    **options
        Those of `Simulation`, such as `family` or `n_predictors`.

    Examples
    --------
    >>> data = bayint.studies.steps().sample(1000, seed=1)
    """
    components: dict[Any, Callable[..., Any]] = {
        ("x1", "x2"): lambda a, b: 8.0 * (a > 0.4) * (b > 0.55),
        "x3": lambda x: 5.0 * (x > 0.7),
        "x4": lambda x: -4.0 * (x > 0.25),
    }
    return replace(Simulation(components, name="steps", sd=sd, threshold=1.0), **options)


def null(sd: float = 1.0, **options: Any) -> Simulation:
    """A truth in which no predictor has any effect.

    Parameters
    ----------
    sd
        The standard deviation of the noise.
    **options
        Those of `Simulation`, such as `family` or `n_predictors`.

    Examples
    --------
    >>> data = bayint.studies.null(n_predictors=4).sample(1000, seed=1)
    """
    return Simulation({}, name="null", sd=sd, **options)
