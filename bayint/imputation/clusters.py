"""What clusters add to the imputing: their intercepts, and the likeness of their rows' values."""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from bayint._support.arrays import Floats, Ints
from bayint.families.clusters.groups import RowGroups
from bayint.families.clusters.likelihood import Clustered
from bayint.families.likelihood import Likelihood
from bayint.imputation.conditional import choose

# A column belongs to the clusters if it varies in none, where chance alone would make so many
# rows differ from their cluster's first.
_LEAST_EVIDENCE = 10
_OFFERS, _WIDENING = 16, 1.3  # for each intercept, from a normal law so much wider than its own
_LEAST_SD = 1e-3


def shared_values(values: Floats, clusters: RowGroups) -> Floats | None:
    """Each cluster's one value, or NaN if it shows none. None if the column varies within them."""
    observed = ~np.isnan(values)
    codes, seen, shared = clusters.codes[observed], values[observed], np.full(len(clusters), np.nan)
    shared[codes] = seen
    shares = np.unique(seen, return_counts=True)[1] / len(seen)
    evidence = (len(seen) - np.sum(~np.isnan(shared))) * (1 - shares @ shares)
    return shared if evidence >= _LEAST_EVIDENCE and (shared[codes] == seen).all() else None


def first_rows(groups: RowGroups) -> Ints:
    return groups.order[groups.bounds[:-1]]


def cluster_means(values: Floats, clusters: RowGroups) -> Floats:
    """Over the last axis, of rows."""
    return np.asarray(clusters.sums(values.T).T / np.diff(clusters.bounds))


def cluster_effects(
    scores: Floats, features: Floats, clusters: RowGroups, rng: Generator
) -> Floats:
    """For each score and row, a draw of its cluster's intercept in a regression on the features.

    The variances within and between clusters come from the analysis of variance.
    """
    z = np.vstack([np.ones(scores.shape[1]), features])
    residuals = scores - np.linalg.solve(z @ z.T + np.eye(len(z)), z @ scores.T).T @ z
    means, sizes = cluster_means(residuals, clusters), np.diff(clusters.bounds)
    squares = np.sum((residuals - means[:, clusters.codes]) ** 2, axis=1) + residuals.var(axis=1)
    within = (squares / (sizes.sum() - len(sizes) + 1) + _LEAST_SD**2)[:, None]
    between = np.maximum(np.mean(sizes * means**2 - within, axis=1) / sizes.mean(), 0)[:, None]
    shrinkage = between / (between + within / sizes)
    effects = rng.normal(shrinkage * means, np.sqrt(between * (1 - shrinkage)))
    return np.asarray(effects[:, clusters.codes])


class Intercepts:
    """Those of the outcome, as last drawn, on the scale of eta."""

    def __init__(self, likelihood: Clustered) -> None:
        self.likelihood = likelihood  # with them integrated out, at the latest sd
        self._groups, self._sd = likelihood.groups, likelihood.sd

    def likeliest(self, eta: Floats, shape: float) -> Floats:
        """Each row's."""
        return np.asarray(self.likelihood.integrated(eta, shape)[1][self._groups.codes])

    def draw(
        self,
        rows: Likelihood,
        eta: Floats,
        likeliest: Floats,
        noise: tuple[float, float],
        rng: Generator,
    ) -> Floats:
        """Each row's, by resampling from about the likeliest; and then their sd.

        `rows` is the likelihood given the intercepts, and `noise` its shape and dispersion.
        """
        (shape, dispersion), groups, sd = noise, self._groups, self.likelihood.sd
        precisions = groups.sums(rows.at(eta + likeliest, shape)[2]) + sd**-2
        scores = ndtri((np.arange(_OFFERS)[:, None] + rng.random(len(groups))) / _OFFERS)
        offers = cluster_means(likeliest, groups)
        offers = offers + _WIDENING * np.sqrt(dispersion / precisions) * scores
        logs = np.array([groups.sums(rows.at(eta + u[groups.codes], shape)[0]) for u in offers])
        logs = (logs - (offers / sd) ** 2 / 2) / dispersion + scores**2 / 2
        chosen, _ = choose(logs, rng.random(len(groups)))
        self.values, self._shrinkage = (
            offers[chosen, np.arange(len(groups))],
            1 - sd**-2 / precisions,
        )
        variance = self.values @ self.values / rng.chisquare(len(groups) - 1)
        self._sd = max(np.sqrt(variance), _LEAST_SD * np.sqrt(dispersion))
        self.likelihood = self.likelihood.with_sd(self._sd / np.sqrt(dispersion))
        return np.asarray(self.values[groups.codes])

    def yielding(self, clusters: Ints, rises: Floats) -> tuple[Floats, Floats]:
        """How these intercepts change when their rows' mean eta rises; and their log prior then.

        Were they held still, a large cluster's value could hardly move from where it is.
        """
        changes = -self._shrinkage[clusters] * rises
        return changes, -(((self.values[clusters] + changes) / self._sd) ** 2) / 2
