"""How a known truth's rows are sampled, if not independently: in clusters, or by a survey."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtri

from bayint._support.arguments import as_tuple, check_between, check_count, check_known
from bayint._support.arrays import Floats
from bayint._support.errors import InputError
from bayint.data.kinds import as_floats, holds_numbers
from bayint.data.survey import Survey

_PSUS_IN_STRATUM, _ROWS_PER_SAMPLED = 12, 3  # of the population
_SIZE_SHAPE = 2.0  # of the gamma distribution of the clusters' sizes


class Population(NamedTuple):
    """What a design needs of a truth."""

    predictors: Callable[[int, Generator], pd.DataFrame]
    eta: Callable[[pd.DataFrame], Floats]
    with_outcome: Callable[[pd.DataFrame, Floats, Generator], pd.DataFrame]  # from that eta


@dataclass(frozen=True)
class Clusters:
    """Rows in clusters of unequal size, numbered in the column "cluster". Fits are told of them.

    Parameters
    ----------
    count
        The number of clusters.
    sd
        Of their normal intercepts, on the link scale. The truth is that within a typical cluster.
    slopes
        For numeric predictors whose slopes vary between clusters: by name, the sd of the slope per
        sd of the predictor.
    between
        The predictors that are constant within a cluster.

    Examples
    --------
    >>> design = bayint.studies.Clusters(30, sd=1, slopes={"x1": 0.5}, between=["x3"])
    >>> data = bayint.studies.two_way(design=design).sample(600, seed=1)
    """

    count: int
    _: KW_ONLY
    sd: float = 0.5
    slopes: Mapping[Hashable, float] = field(default_factory=dict)
    between: Iterable[Hashable] = ()

    def __post_init__(self) -> None:
        check_count("count", self.count, 1)
        for name, sd in {
            "sd": self.sd,
            **{f"slopes[{k!r}]": v for k, v in self.slopes.items()},
        }.items():
            if sd != 0:
                check_between(name, sd, 0, math.inf)
        object.__setattr__(self, "between", as_tuple(self.between))

    @property
    def options(self) -> dict[str, Any]:
        """Those that tell `bayint.fit` of the design."""
        return {"cluster": "cluster"}

    @property
    def _columns(self) -> list[Hashable]:
        return ["cluster"]

    def _sample(self, population: Population, n_rows: int, rng: Generator) -> pd.DataFrame:
        if n_rows <= self.count:
            raise InputError(f"{self.count:,} clusters need more rows than {n_rows:,}. Add rows.")
        shares = rng.dirichlet(np.full(self.count, _SIZE_SHAPE))
        sizes = 1 + rng.multinomial(n_rows - self.count, shares)
        cluster, rows = np.repeat(np.arange(self.count), sizes), population.predictors(n_rows, rng)
        numbers = [name for name, values in rows.items() if holds_numbers(values)]
        check_known("between", self.between, rows.columns, "the predictors")
        check_known("slopes", self.slopes, numbers, "the numeric predictors")
        for name in self.between:
            rows[name] = rows[name].array.take((np.cumsum(sizes) - sizes)[cluster])
        eta = population.eta(rows) + rng.normal(0, self.sd, self.count)[cluster]
        for name, sd in self.slopes.items():
            values = as_floats(rows[name])
            eta += rng.normal(0, sd, self.count)[cluster] * (values - values.mean()) / values.std()
        return population.with_outcome(rows, eta, rng).assign(cluster=cluster)


@dataclass(frozen=True, kw_only=True)
class TwoStageSample:
    """A stratified sample of PSUs, and of rows in those, with a "stratum", "psu" and "weight".

    Strata differ in their risk and in how densely they are sampled. Fits are told of the design,
    and the truth is that of the population.

    Parameters
    ----------
    n_strata, n_psus
        The number of strata, and of PSUs that are drawn in each.
    correlation
        About that of the outcomes within a PSU, given the predictors.
    informativeness
        How strongly a row's chance of being sampled depends on its outcome, given the predictors;
        0 for not at all.

    Examples
    --------
    >>> data = bayint.studies.two_way(design=bayint.studies.TwoStageSample()).sample(2000, seed=1)
    """

    n_strata: int = 30
    n_psus: int = 2
    correlation: float = 0.05
    informativeness: float = 1.0

    def __post_init__(self) -> None:
        check_count("n_strata", self.n_strata, 1)
        check_count("n_psus", self.n_psus, 2)
        if self.correlation != 0:
            check_between("correlation", self.correlation, 0, 1)
        check_between("informativeness", self.informativeness, -10, 10)

    @property
    def options(self) -> dict[str, Any]:
        """Those that tell `bayint.fit` of the design."""
        return {"survey": Survey("weight", "stratum", "psu")}

    @property
    def _columns(self) -> list[Hashable]:
        return ["weight", "stratum", "psu"]

    def _sample(self, population: Population, n_rows: int, rng: Generator) -> pd.DataFrame:
        """About so many rows. Independent ones are sorted into PSUs, so the truth stays."""
        size = math.ceil(_ROWS_PER_SAMPLED * n_rows / (self.n_strata * self.n_psus))
        rows = population.predictors(self.n_strata * _PSUS_IN_STRATUM * size, rng)
        eta = population.eta(rows)
        rows = population.with_outcome(rows, eta, rng)
        # The last column is the outcome, or the time to it.
        risk, outcome = (_normal_scores(each, rng) for each in (eta, as_floats(rows.iloc[:, -1])))
        residual = _normal_scores(outcome - np.mean(outcome * risk) * risk, rng)
        strata = np.argsort(risk + 2 * rng.normal(size=len(eta))).reshape(self.n_strata, -1)
        place = math.sqrt(self.correlation) * residual
        place += math.sqrt(1 - self.correlation) * rng.normal(size=len(eta))
        psus = np.take_along_axis(strata, np.argsort(place[strata]), 1).reshape(
            self.n_strata, -1, size
        )
        drawn = rng.integers(_PSUS_IN_STRATUM, size=(self.n_strata, self.n_psus, 1))
        members = np.take_along_axis(psus, drawn, 1)
        # The tie between outcome and sampling is closest at high risk, so that it biases slopes.
        leaning = np.tanh(self.informativeness * residual * (1 + risk) / 2)[members]
        density = np.linspace(0.6, 1.4, self.n_strata)[:, None, None]
        chance = density * (1 + 0.7 * leaning) / _ROWS_PER_SAMPLED
        taken = rng.random(members.shape) < chance
        stratum, psu, _ = np.nonzero(taken)
        sample = rows.iloc[members[taken]].reset_index(drop=True)
        return sample.assign(weight=1 / chance[taken], stratum=stratum, psu=psu)


def _normal_scores(values: Floats, rng: Generator) -> Floats:
    """Ties are broken at random."""
    ranks = np.argsort(np.lexsort((rng.random(len(values)), values)))
    return np.asarray(ndtri((ranks + 0.5) / len(values)))
