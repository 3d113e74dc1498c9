"""What goes into either engine, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpstrf

from bayint._support.arrays import Floats, Ints
from bayint.engines.diagnostics import Diagnostics

UNPENALIZED_VARIANCE = 100.0
SIGMA_PRIOR_SHAPE, SIGMA_PRIOR_SCALE = 1.0, 0.001  # sigma^2 ~ InverseGamma(shape, scale)


class Likelihood(NamedTuple):
    """A regression of `target` on `columns`, which for a Gaussian outcome may be condensed."""

    binomial: bool
    columns: NDArray[Any]  # (terms, rows held), in single or double precision
    target: Floats  # (rows held,)
    extent: Ints  # (terms,): each column is zero from this row on
    gram: Floats  # columns @ columns.T if condensed, or else empty
    n_rows: int  # in the data

    @classmethod
    def of_rows(cls, binomial: bool, columns: Floats, target: Floats) -> "Likelihood":
        extent = np.full(len(columns), len(target), dtype=np.int64)
        return cls(binomial, columns, target, extent, np.empty((0, 0)), len(target))

    @classmethod
    def condensed(cls, cross_products: Floats, n_rows: int) -> "Likelihood":
        """At most terms + 1 made-up rows with the cross products [X y]'[X y] of the real ones.

        Every residual sum of squares is then the data's, so sampling costs the same for any
        number of rows. Pivoting copes with collinear terms and with more terms than rows.
        """
        upper, pivots, rank, _ = dpstrf(cross_products)
        position = np.argsort(pivots).astype(np.int64)
        root = np.ascontiguousarray(np.triu(upper[:rank]).T[position])
        extent = np.minimum(position[:-1] + 1, rank)
        return cls(False, root[:-1], root[-1], extent, cross_products[:-1, :-1].copy(), n_rows)

    def in_single_precision(self) -> "Likelihood":
        """A sweep over rules is as fast as their columns can be read."""
        columns = self.columns.astype(np.float32)
        rounded = columns.astype(np.float64)
        return self._replace(columns=columns, gram=rounded @ rounded.T)


@dataclass(frozen=True, eq=False)
class Draws:
    """Posterior draws. Every array starts with the axes (chains, draws)."""

    coef: Floats  # a last axis of terms
    scales: dict[str, Floats]  # sigma and the prior's scales, by their names in Stan
    sample_stats: dict[str, Floats]  # by their names in ArviZ


@dataclass(frozen=True)
class Settings:
    chains: int
    draws: int
    warmup: int | None
    seed: np.random.SeedSequence
    progress: bool


Diagnose = Callable[[Draws], Diagnostics]


class Engine(Protocol):
    """Samples until `diagnose` is satisfied, or its own cap on effort is reached."""

    def __call__(self, settings: Settings, diagnose: Diagnose) -> tuple[Draws, Diagnostics]: ...
