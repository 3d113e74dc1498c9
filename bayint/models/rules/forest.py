"""Grow the trees that rules are taken from."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.learners import seeded_copy
from bayint._support.parallel import add_up, in_threads
from bayint.models.rules.bins import Bins, Ordering
from bayint.models.rules.growing import Binned, Limits, Tree
from bayint.models.rules.trees import Split, trees_of

Grown = tuple[Split | None, Ordering]

_SMOOTHER_TREES = 100
_MOST_ROWS = 100_000  # for a shallow tree, whose smallest leaf then has 2,500


class Bootstrap(NamedTuple):
    """Samples whole clusters or PSUs, and their rows in proportion to any weights."""

    n_rows: int
    units: Ints | None = None  # (rows,)
    weights: Floats | None = None

    def sample(self, size: int, rng: Generator) -> tuple[Ints, Ints]:
        """About so many rows, and those of the units not drawn. In order, as a tree reads them."""
        if self.units is None:
            sample = np.sort(rng.integers(self.n_rows, size=size))
            return sample, np.flatnonzero(np.bincount(sample, minlength=self.n_rows) == 0)
        n_units = self.units.max() + 1
        copies = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)[self.units]
        chances = np.asarray(copies * (1 if self.weights is None else self.weights), np.float64)
        return _in_proportion(chances, size, rng), np.flatnonzero(copies == 0)

    def of_population(self, rng: Generator) -> Ints:
        """Every row once, or as often as its weight says."""
        if self.weights is None:
            return np.arange(self.n_rows)
        return _in_proportion(self.weights, self.n_rows, rng)


def _in_proportion(chances: Floats, size: int, rng: Generator) -> Ints:
    ends = np.cumsum(chances)
    points: Floats = (np.arange(size) + rng.random()) * (ends[-1] / size)
    return ends[:-1].searchsorted(points, "right")


def parametric_forest(
    bins: Bins, residual: Floats, bootstrap: Bootstrap, n_trees: int, depth: int, rng: Generator
) -> Iterator[Grown]:
    """Shallow trees, each on a fresh outcome: an ordinary forest's prediction plus noise.

    Trees on the same outcome would all find the same noise (Spadaccini, Fokkema and van de Wiel,
    arXiv 2505.00571).
    """
    n_rows = len(residual)
    smooth = _out_of_bag(bins, residual, bootstrap, rng)
    noise_sd = np.std(residual - smooth)

    def grow(its_rng: Generator) -> Grown:
        sample, _ = bootstrap.sample(min(n_rows, _MOST_ROWS), its_rng)
        y = its_rng.normal(smooth[sample], noise_sd)
        leaf = max(10, round(0.025 * len(sample)))
        tree, ordering = _grow(bins, sample, y, leaf, depth, its_rng)
        return tree.splits(), ordering

    return in_threads(grow, rng.spawn(n_trees))


def users_forest(
    learner: Any,
    bins: Bins,
    linear: Floats,
    residual: Floats,
    rows: Ints,
    depth: int,
    rng: Generator,
) -> Iterator[Grown]:
    """The trees of a copy of the learner, fitted to the residuals of these rows."""
    copy = seeded_copy(learner, int(rng.integers(2**31)))
    ordering = Ordering.by_interaction(bins, linear, residual)
    copy.set_params(**_nothing_missing(copy))
    copy.fit(ordering.inputs(rows), residual[rows])
    return ((tree, ordering) for tree in trees_of(copy, depth))


def _nothing_missing(learner: Any) -> dict[str, Any]:
    """Settings that stop XGBoost and LightGBM from taking a bin's number for a missing value."""
    neutral = {"missing": np.nan, "zero_as_missing": False}
    own_names = {name: name.rpartition("__")[2] for name in learner.get_params()}
    return {name: neutral[own] for name, own in own_names.items() if own in neutral}


def _out_of_bag(bins: Bins, residual: Floats, bootstrap: Bootstrap, rng: Generator) -> Floats:
    """Each row's mean prediction by those trees of an ordinary forest that did not see it."""
    n_rows = len(residual)

    def predict_unseen(its_rng: Generator) -> Floats:
        sample, unseen = bootstrap.sample(n_rows, its_rng)
        # Leaves grow with the rows, so that the time does no faster.
        leaf = max(5, n_rows // 200)
        tree, _ = _grow(bins, sample, residual[sample], leaf, n_rows, its_rng)
        totals = np.zeros((2, n_rows))
        totals[0, unseen] = tree.predict(unseen)
        totals[1, unseen] = 1
        return totals

    total, count = add_up(in_threads(predict_unseen, rng.spawn(_SMOOTHER_TREES)))
    return np.asarray(total / np.maximum(count, 1))


def _grow(
    bins: Bins, sample: Ints, y: Floats, least_leaf: int, depth: int, rng: Generator
) -> tuple[Tree, Ordering]:
    ordering, n_features = Ordering.by_mean(bins, sample, y, rng), len(bins.sizes)
    ranks = np.tile(np.arange(max(bins.sizes)), (n_features, 1))
    for feature, order in ordering.orders.items():
        ranks[feature, : len(order)] = np.argsort(order)
    limits = Limits(max(1, round(n_features / 3)), least_leaf, int(depth))
    return Tree.grown(Binned(bins.codes, ranks), sample, y, limits, rng), ordering
