"""A truth whose mean function is a sum of known functions, whatever its predictors."""

import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from bayint._support.arguments import as_tuple, check_between, check_choice
from bayint._support.arrays import Floats, check_size
from bayint._support.errors import InputError, InputTypeError
from bayint._support.scales import Scale
from bayint.data.foreign import as_pandas
from bayint.data.training import Training, read_training
from bayint.families.choosing import FAMILIES
from bayint.families.family import Family
from bayint.shapley.closed_form import shapley_formula
from bayint.studies.designs import Clusters, Population, TwoStageSample
from bayint.studies.truth import Target, Truth

OUTCOME, TIME = "y", "y_time"
_LONGEST_FOLLOW_UP = 2.0


@dataclass(frozen=True)
class KnownFunction(Truth):
    """A subclass draws the predictors. `Simulation` describes the fields."""

    components: Mapping[Any, Callable[..., Any]] = field(repr=False)
    _: KW_ONLY
    name: str = "own"
    sd: float = 1.0
    family: str = "gaussian"
    threshold: float = 0.0
    shape: float = 2.0
    design: Clusters | TwoStageSample | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.components, Mapping):
            raise InputTypeError(
                "components, the first argument, must be a dict of functions such as "
                f"{{'x1': np.sqrt}}, but got a {type(self.components).__name__}."
            )
        check_between("sd", self.sd, 0, math.inf)
        check_choice("family", self.family, FAMILIES)
        check_between("shape", self.shape, 0, math.inf)
        if not isinstance(self.design, Clusters | TwoStageSample | None):
            raise InputTypeError(
                f"design must be a Clusters or a TwoStageSample, but got {self.design!r}."
            )

    def sample(self, n_rows: int, seed: int | Generator | None = None) -> pd.DataFrame:
        """The predictors, and the outcome `y`; for a time to event, also its time `y_time`.

        A design adds its own columns.

        Parameters
        ----------
        n_rows
            The number of rows to simulate.
        seed
            Makes them repeatable.
        """
        rng = np.random.default_rng(seed)
        if self.design is None:
            rows = self._predictors(n_rows, rng)
            return self._with_outcome(rows, self.eta(rows), rng)
        if taken := [name for name in self.design._columns if name in self._names]:
            raise InputError(f"The design needs the name {taken[0]!r}. Rename that predictor.")
        population = Population(self._predictors, self.eta, self._with_outcome)
        return self.design._sample(population, n_rows, rng)

    def _with_outcome(self, rows: pd.DataFrame, eta: Floats, rng: Generator) -> pd.DataFrame:
        rows[OUTCOME] = self._kind.simulate(eta, self.sd, self.shape, rng)
        if self._kind.takes_time:
            event, censoring = rows[OUTCOME], rng.uniform(0, _LONGEST_FOLLOW_UP, len(rows))
            rows[OUTCOME], rows[TIME] = event <= censoring, np.minimum(event, censoring)
        return rows

    def eta(self, rows: pd.DataFrame) -> Floats:
        """The true mean, log-odds, log mean or log hazard ratio."""
        origin, slope = self._kind.simulated_eta(self.sd, self.threshold)
        total = np.full(len(rows), -float(origin))
        for names, function in self.components.items():
            total += function(*(rows[name].to_numpy() for name in as_tuple(names)))
        return np.asarray(total * slope)

    def shapley(self, rows: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
        """The true values, from every coalition of each component's own predictors."""
        rows, background, remedy = as_pandas(rows), as_pandas(background), "Use fewer test rows."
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
        rows = self._predictors(n_test, rng)
        noise = tuple(name for name in self._names if name not in self._used)
        scale = self._kind.link_units(OUTCOME)
        values = self.shapley(rows, rows).to_numpy()
        keys = [set(as_tuple(key)) for key in self.components]
        pairs = combinations(self._names, 2)
        additive = tuple(pair for pair in pairs if not any(key >= set(pair) for key in keys))
        return Target(rows, values, self.eta(rows), noise, Scale(scale, scale), additive)

    def training(self, n_train: int, target: Target, rng: Generator) -> Training:
        rows, time = self.sample(n_train, rng), TIME if self._kind.takes_time else None
        options = {
            "family": self.family,
            "time": time,
            **(self.design.options if self.design else {}),
        }
        return read_training(rows, OUTCOME, predictors=self._names, **options)

    @abstractmethod
    def _predictors(self, n_rows: int, rng: Generator) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def _names(self) -> list[Hashable]: ...

    @property
    def _used(self) -> list[Hashable]:
        return [name for names in self.components for name in as_tuple(names)]

    @property
    def _kind(self) -> type[Family]:
        return FAMILIES[self.family]
