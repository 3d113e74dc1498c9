"""One column's gaps, and their distribution given the other predictors, as the chain goes on."""

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint.families.clusters.groups import RowGroups, renumbered
from bayint.imputation.clusters import cluster_effects, cluster_means, first_rows
from bayint.imputation.conditional import Conditional, Features
from bayint.imputation.donors import Donors

_REFIT_SHARE, _MOST_STALE = 0.4, 30
_MOST_EFFECTS = 8  # of a category's levels, the first so many get an intercept for each cluster


def refit_interval(share_missing: float) -> int:
    """In iterations. The fewer the gaps, the less their values move a model's estimates."""
    return int(np.clip(_REFIT_SHARE / share_missing, 1, _MOST_STALE))


class Gaps:
    """Each gap is one row's."""

    whole_clusters: Ints | None = None

    def __init__(
        self,
        j: int,
        rows: Ints,
        donors: list[Donors],
        clusters: RowGroups | None,
        weights: Floats | None,
    ) -> None:
        self.j, self.rows, self._donors = j, rows, donors
        self._clusters, self._weights = clusters, weights
        self.of_rows = RowGroups(np.arange(len(rows)))  # the gap that each of `rows` has
        self._conditional: Conditional | None = None
        self._n_draws = 0

    def log_probabilities(self, x: Floats, scores: list[Floats], rng: Generator) -> Floats:
        """Shape (bins, gaps), under a fresh draw of the parameters."""
        values, features, positions = self._cases(x, scores, rng)
        donors, is_first = self._donors[self.j], self._conditional is None
        if self._conditional is None:
            self._conditional = Conditional(donors, values, features, self._weights)
        if self._n_draws % refit_interval(len(positions) / len(values)) == 0:
            self._conditional.refit(values, features.values, tolerance=0.3 if is_first else 1.0)
        self._n_draws += 1
        parameters = self._conditional.draw(rng)
        return self._conditional.log_probabilities(parameters, features.values[:, positions])

    def totals(self, values: Floats) -> Floats:
        """From a last axis of `rows` to one of gaps."""
        return values

    def _cases(
        self, x: Floats, scores: list[Floats], rng: Generator
    ) -> tuple[Floats, Features, Ints]:
        """The values and features to fit to, and where the gaps are among them."""
        features = Features.beside(self.j, self._donors, scores)
        if self._clusters is not None:
            own = scores[self.j][: min(self._donors[self.j].n_main, _MOST_EFFECTS)]
            effects = cluster_effects(own, features.values, self._clusters, rng)
            is_main = np.append(features.is_main, np.ones(len(effects)))
            features = Features(np.vstack([features.values, effects]), is_main)
        return x[self.j], features, self.rows


class ClusterGaps(Gaps):
    """Each gap is a whole cluster's, in a column such as a hospital's size."""

    def __init__(self, j: int, rows: Ints, donors: list[Donors], clusters: RowGroups) -> None:
        super().__init__(j, rows, donors, clusters, None)
        self.whole_clusters, codes = renumbered(clusters.codes[rows])
        self.of_rows = RowGroups(codes)

    def totals(self, values: Floats) -> Floats:
        return self.of_rows.sums(values.T).T

    def _cases(
        self, x: Floats, scores: list[Floats], rng: Generator
    ) -> tuple[Floats, Features, Ints]:
        assert self._clusters is not None
        assert self.whole_clusters is not None
        values, is_main = Features.beside(self.j, self._donors, scores)
        features = Features(cluster_means(values, self._clusters), is_main)
        return x[self.j, first_rows(self._clusters)], features, self.whole_clusters
