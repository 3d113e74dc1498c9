"""A family's likelihood for the training rows, as pilot fits and engines use it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize_scalar

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.compiled import kernel
from bayint.families.clusters.quadrature import NO_CLUSTERS, Quadrature
from bayint.families.family import Family, SampledOutcome

if TYPE_CHECKING:
    from bayint.families.survival.baseline import Baseline

# The compiled types of `Family.density` and `Family.normalizer`.
DENSITY = "void(f8[::1], f8[::1], f8, f8[:, ::1])"
NORMALIZER = "f8(f8[::1], f8)"
_LOG_SHAPE_BOUNDS = -12.0, 30.0
_FAR = 30.0  # an eta at which a row's log density has either levelled off or is falling

# From some rows to two arrays of shape (terms, rows): their scores, and roots whose products with
# themselves add up to about the curvature. Both have their meaning in sums over whole clusters.
Influence = Callable[[Ints], tuple[Floats, Floats]]


class TermValues(Protocol):
    """What a likelihood needs of `Terms`."""

    def evaluate(self, x: Floats) -> Floats: ...

    def blocks(self, n_rows: int) -> list[slice]: ...

    def __len__(self) -> int: ...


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

    # True if it is no sum over rows. `at` then gives only the diagonal part of the curvature.
    couples_rows: ClassVar[bool] = False

    @property
    def kernel_input(self) -> Floats:
        """The first argument of `Family.density`. pandas may have made it read-only."""
        return np.require(self.outcome.y, requirements=["C", "W"])

    @property
    def kernel_weights(self) -> Floats:
        """What multiplies each row of its output; empty for none."""
        return np.empty(0) if self.outcome.weights is None else self.outcome.weights

    @property
    def quadrature(self) -> Quadrature:
        """What integrates the clusters' intercepts out of it."""
        return NO_CLUSTERS

    @property
    def tolerates_rounding(self) -> bool:
        """Whether single precision leaves enough of the curvature, once a coupling is off."""
        return True

    @property
    def baseline_strata(self) -> Ints | None:
        """Each row's, if a baseline hazard is profiled out."""
        return None

    @property
    def stan_data(self) -> dict[str, Any]:
        """What the family's Stan fragment needs beside the rows."""
        weights = {"n_weights": len(self.kernel_weights), "weight": self.kernel_weights}
        return weights | {"n_clusters": 0, "cluster": [], "cluster_sd": 1, "intercept_sd": []}

    @property
    def weights(self) -> Floats:
        """A survey's, or ones."""
        weights = self.outcome.weights
        return np.ones(len(self.outcome.y)) if weights is None else weights

    @property
    def n_rows(self) -> int:
        """With weights, the number of equal ones that they are worth."""
        return round(float(self.weights.sum()))

    @property
    def effective_rows(self) -> float:
        """See `Family.effective_rows`."""
        return self.family.effective_rows(self.outcome.y) * self.n_rows / len(self.outcome.y)

    def weighted(self, weights: Floats | None) -> Self:
        return replace(self, outcome=replace(self.outcome, weights=weights))

    def subset(self, rows: Ints | Bools) -> Self:
        """That of some rows alone."""
        outcome = self.outcome
        weights = None if outcome.weights is None else outcome.weights[rows]
        y, offset = outcome.y[rows], outcome.offset[rows]
        return replace(self, outcome=replace(outcome, y=y, offset=offset, weights=weights))

    def with_offset(self, extra: Floats) -> Self:
        """With `extra` added to every eta."""
        return replace(self, outcome=replace(self.outcome, offset=self.outcome.offset + extra))

    def given_intercepts(self, eta: Floats, shape: float) -> "Likelihood":
        """With any clusters' intercepts fixed at their likeliest values."""
        return self

    @property
    def has_shape(self) -> bool:
        return "shape" in self.family.parameters

    @cached_property
    def statistics(self) -> Floats:
        return self.family.statistics(self.outcome.y, self.weights)

    def at(self, eta: Floats, shape: float) -> Floats:
        """Shape (3, rows): each row's log density, slope and curvature."""
        out = np.empty((3, len(eta)))
        self.family.density(self.kernel_input, eta + self.outcome.offset, shape, out)
        return self._weigh(out)

    def expected_curvature(self, eta: Floats, shape: float) -> Floats:
        """Each row's. The curvature is linear in y, so this is its value at the mean of y."""
        out, eta = np.empty((3, len(eta))), eta + self.outcome.offset
        self.family.density(self.family.link.mean(eta), eta, shape, out)
        return self._weigh(out[2])

    def _weigh(self, values: Floats) -> Floats:
        return values * self.kernel_weights if len(self.kernel_weights) else values

    def score_variances(self, curvature: Floats) -> Floats:
        """Those of the rows' slopes; with weights, on average."""
        return curvature

    def information_shares(self, x: Floats, curvature: Floats) -> Floats:
        """How much of what the rows say of a term the clusters leave; as `shares_between`."""
        return np.ones((len(x) + 1, len(x) + 1))

    def influence(
        self, terms: TermValues, x: Floats, eta: Floats, slope: Floats, weight: Floats
    ) -> Influence:
        """`slope` and `weight` are the rows' slopes and curvatures at eta."""

        def of_rows(rows: Ints) -> tuple[Floats, Floats]:
            values = terms.evaluate(x[:, rows])
            return values * slope[rows], values * np.sqrt(weight[rows])

        return of_rows

    def expected_on_link(self, eta: Floats) -> Floats:
        """The link of each row's expected outcome, in the data's units and over its person-time."""
        outcome = self.outcome
        origin = outcome.centre if self.family.link.is_identity else 0.0  # else it is in the offset
        return origin + outcome.unit * (eta + outcome.offset)

    def curved(
        self, eta: Floats, shape: float, columns: Floats, weight: Floats | None = None
    ) -> Floats:
        """Minus the second derivative in eta, times `columns` of shape (rows, columns).

        `weight` replaces its diagonal part, the curvature from `at`.
        """
        weight = self.at(eta, shape)[2] if weight is None else weight
        return np.asarray(weight[:, None] * columns)

    def row_weights(self, eta: Floats, shape: float) -> Floats:
        return self._weigh(self.family.row_weights(eta + self.outcome.offset, shape))

    def bounding_rows(self, side: int) -> Bools:
        """Those that keep their eta from going to this side (-1 or 1) without end."""
        return np.asarray(side * self.at(np.full(len(self.outcome.y), side * _FAR), 1.0)[1] < 0)

    def coupling(self, terms: TermValues, x: Floats, eta: Floats, weight: Floats) -> Floats:
        """If it `couples_rows`: what the rest of the curvature adds to [X eta]'W[X eta]."""
        raise NotImplementedError

    def given_baseline(self) -> "Likelihood | None":
        """If only a baseline couples the rows: theirs given that, with log curvatures as eta."""
        return None

    def of_draws(self, terms: TermValues, x: Floats, coef: Floats, shapes: Floats) -> Floats:
        """If it `couples_rows`: its log for each row of `coef`, up to a constant."""
        raise NotImplementedError

    def baseline_levels(self, weight: Floats) -> tuple[Ints, Floats]:
        """If it has a baseline: which level moves each stratum's, and the information on each."""
        raise NotImplementedError

    def completed(
        self, terms: TermValues, x: Floats, coef: Floats, rng: Generator
    ) -> tuple[Floats, "Baseline | None"]:
        """`coef`, of shape (draws, terms), with draws of any baseline that was integrated out."""
        return coef, None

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
