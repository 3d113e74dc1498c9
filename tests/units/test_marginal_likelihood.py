"""Weighted and clustered likelihoods, against repeated rows, grids and finite differences."""

import numpy as np
import pytest
from grouped_rows import clustered
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import norm

from bayint.data.training import read_training
from bayint.families.choosing import FAMILIES
from bayint.families.clusters.likelihood import Clustered
from bayint.models.pilot import information_at
from bayint.terms.factors import Standardized
from bayint.terms.terms import Terms

WITHIN, BETWEEN = Standardized(0, 0.0, 1.0), Standardized(1, -0.5, 1.0)
TERMS = Terms.of([(), (WITHIN,), (BETWEEN,), (WITHIN, BETWEEN)])
COEF, SHAPE, SD = np.array([-0.2, 0.4, 0.3, 0.1]), 1.7, 0.9
GRID = np.linspace(-7, 7, 561)


def training_of(family, n_clusters=12, size=6, **more):
    table, options = clustered(family, n_clusters, size)
    table = table.sort_values("centre") if size > 16 else table  # which takes a quicker path
    table["region"], table["side"] = table["centre"] % 2, table.index % 2
    options |= {"predictors": ["within", "between"], "cluster": "centre"}
    return read_training(table, "y", **options, **more)


def integrated(training, nodes=21):
    likelihood = Clustered.of(training.likelihood, training.clusters, SD)
    likelihood = likelihood.tuned(TERMS.combine(COEF, training.x), SHAPE)
    object.__setattr__(likelihood, "rule", likelihood.rule.with_nodes(nodes))
    return likelihood


def on_grid(log_densities, codes):
    """From each row's, of shape (GRID, rows)."""
    sums = np.array([np.bincount(codes, each) for each in log_densities])
    return logsumexp(sums + norm.logpdf(GRID, 0, SD)[:, None], 0, GRID[1] - GRID[0]).sum()


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"survival"}))
def test_the_intercepts_are_integrated_out(family):
    training = training_of(family)
    likelihood = integrated(training)
    coef = COEF + 0.3 * np.random.default_rng(0).normal(size=(3, 4))
    etas = TERMS.combine(coef, training.x)
    expected = [
        on_grid([training.likelihood.at(eta + u, SHAPE)[0] for u in GRID], training.clusters)
        for eta in etas
    ]
    assert_allclose([likelihood.at(eta, SHAPE)[0].sum() for eta in etas], expected, atol=1e-4)
    of_draws = likelihood.of_draws(TERMS, training.x, coef, np.full(3, SHAPE))
    assert_allclose(of_draws, expected, atol=0.15)  # by a cheaper rule, within twice its error


def test_a_frailty_is_integrated_out_at_the_best_baseline():
    """With every event at one of three times, the baseline is three numbers."""
    table, _ = clustered("survival", 8, 4)
    table["time"] = np.arange(len(table)) + 1.0
    table["y"] = table.index.isin([2, 9, 17])
    training = read_training(table, "y", time="time", cluster="centre")
    likelihood, y = integrated(training), training.y
    at_risk = table["time"].to_numpy()[:, None] >= table["time"][y > 0].to_numpy()

    def profile(eta):
        def log_likelihood(logs):
            cumulative = at_risk @ np.exp(logs)
            rows = y * (eta + GRID[:, None]) - cumulative * np.exp(eta + GRID[:, None])
            return on_grid(rows, training.clusters) + logs.sum()

        return -minimize(lambda logs: -log_likelihood(logs), np.full(3, -3.0)).fun

    first, second = TERMS.combine(np.array([COEF, -COEF]), training.x)
    found = likelihood.at(first, 1.0)[0].sum() - likelihood.at(second, 1.0)[0].sum()
    assert_allclose(found, profile(first) - profile(second), atol=1e-4)


@pytest.mark.parametrize(
    ("family", "more"),
    [(family, {}) for family in FAMILIES]
    + [("survival", {"baseline_strata": name}) for name in ("region", "side")],
)
def test_slopes_curvature_and_influence_are_the_derivatives(family, more):
    training = training_of(family, 16, 40, **more)
    likelihood, x, step = integrated(training), training.x, 0.01
    eta, moves = TERMS.combine(COEF, x), step * TERMS.evaluate(x)
    _, slope, weight = likelihood.at(eta, SHAPE)
    above, below = (np.array([likelihood.at(eta + s * m, SHAPE) for m in moves]) for s in (1, -1))
    score = TERMS.evaluate(x) @ slope
    assert_allclose((above - below)[:, 0].sum(axis=1) / (2 * step), score, atol=0.02)

    # The intercept of a time to event has only its anchor.
    own = slice(family == "survival", None)
    expected = ((below - above)[:, 1] @ TERMS.evaluate(x).T / (2 * step))[own, own]
    information = information_at(TERMS, x, likelihood, eta, SHAPE)
    if family == "survival":
        information -= np.outer(information[0], information[0]) / information[0, 0]
    sizes = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert_allclose(information[own, own] / sizes, expected / sizes, atol=0.02)

    scores, roots = likelihood.influence(TERMS, x, eta, slope, weight)(np.arange(len(eta)))
    assert_allclose(scores.sum(axis=1), score, atol=1e-3)
    assert_allclose((roots @ roots.T)[own, own] / sizes, expected / sizes, atol=0.15)


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"survival"}))
def test_a_weight_counts_as_so_many_copies(family):
    training = training_of(family)
    weights = 1 + np.arange(len(training.y)) % 3
    copies, eta = np.repeat(np.arange(len(weights)), weights), TERMS.combine(COEF, training.x)
    weighted, repeated = (
        training.likelihood.weighted(1.0 * weights),
        training.likelihood.subset(copies),
    )
    assert_allclose(weighted.at(eta, SHAPE).sum(1), repeated.at(eta[copies], SHAPE).sum(1))
    assert_allclose(weighted.best_shape(eta), repeated.best_shape(eta[copies]), rtol=1e-3)
