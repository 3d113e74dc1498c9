"""The clusters' intercepts, which a fit does not keep: drawn when needed, or averaged over."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtri

from bayint._support.arguments import listing
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, Remedy
from bayint.data.frames import select_columns
from bayint.engines.records import shape_and_dispersion
from bayint.families.clusters.likelihood import Clustered
from bayint.families.family import even_shares
from bayint.posterior.posterior import Posterior

CLUSTER_CHOICES = "typical", "known"
_LEAST_NODES, _NODES_PER_SD, _MOST_NODES = 3, 6, 31
_TURN = 7919  # a prime: each cluster starts this much further along the same normal scores


def new_intercepts(posterior: Posterior) -> Floats:
    """Shape (draws,): that of a cluster that the fit has not seen."""
    sd = posterior.cluster_sd
    return np.asarray(sd * ndtri(even_shares(len(sd)))[::-1])


class KnownIntercepts:
    """Of the clusters of some rows, given their training rows and each draw of the coefficients."""

    def __init__(self, posterior: Posterior, argument: str, frame: pd.DataFrame | None) -> None:
        name = posterior.grouping.cluster if posterior.grouping else None
        if name is None:
            raise InputError(
                Remedy("{cluster} is for a fit with clusters. Leave it out.", cluster="known")
            )
        training = posterior.own_rows(
            Remedy("A cluster's own intercept needs them. Pass {cluster}", cluster="typical")
        )
        likelihood, terms, self._coef = posterior.likelihood, posterior.design.terms, posterior.coef
        assert isinstance(likelihood, Clustered)
        assert training.units is not None
        self._codes, outcome = training.units.codes, likelihood.outcome
        if frame is not None:
            self._codes = _positions(argument, frame, name, training.units.labels)
        mean = self._coef.mean(axis=1)
        eta = (terms.combine(mean, training.x) - outcome.centre) / outcome.unit
        _, slope, weight = likelihood.at(eta, shape_and_dispersion(posterior.draws)[0])
        self._falls = likelihood.falls(
            likelihood.groups.term_sums(terms, training.x, weight), weight
        )
        self._at_zero = outcome.unit * likelihood.mean_intercepts(slope) + self._falls @ mean
        self._sds = np.sqrt(1 - likelihood.shrinkage) * np.median(posterior.cluster_sd)
        self._scores = ndtri(even_shares(self._coef.shape[1]))

    def of(self, rows: slice) -> Floats:
        """Shape (rows, draws)."""
        codes, n_draws = self._codes[rows], len(self._scores)
        noise = self._scores[(np.arange(n_draws) + _TURN * codes[:, None]) % n_draws]
        given_coef = self._at_zero[codes, None] - self._falls[codes] @ self._coef
        return np.asarray(given_coef + self._sds[codes, None] * noise)


def _positions(argument: str, frame: pd.DataFrame, name: Hashable, labels: Sequence[Any]) -> Ints:
    values = select_columns(argument, frame, [name]).iloc[:, 0]
    codes = pd.Index(labels, tupleize_cols=False).get_indexer(pd.Index(values))
    if (codes < 0).any():
        raise InputError(
            f"{argument} has clusters in {name!r} that the fit never saw: "
            f"{listing(values[codes < 0].unique(), 4)}. Remove those rows, ",
            Remedy("or pass {cluster}.", cluster="typical"),
        )
    return np.asarray(codes, dtype=np.int64)


def over_clusters(sds: Sequence[Floats]) -> Iterator[tuple[float, list[Floats]]]:
    """Weights, and each cause's intercept, for a mean over the population of clusters.

    The causes' intercepts are independent. That of the event gets Gauss-Hermite nodes. The others
    matter less, and get two points each, which have the right variance.
    """
    first, *others = sds
    if not np.any(sds):
        yield 1.0, list(sds)
        return
    count = min(_LEAST_NODES + round(_NODES_PER_SD * float(np.median(first))), _MOST_NODES)
    nodes, weights = hermegauss(count)
    axes = np.sqrt(len(others)) * np.eye(len(others))
    points = np.vstack([axes, -axes]) if others else np.zeros((1, 0))
    for (node, weight), point in product(zip(nodes, weights, strict=True), points):
        intercepts = [node * first, *map(np.multiply, point, others)]
        yield float(weight / weights.sum() / len(points)), intercepts
