"""Mehler's formula for the means of curved products under the Gaussian approach."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import assert_within_error

from bayint.data.columns import Numeric
from bayint.models.bases import Basis
from bayint.shapley.estimated.normal import Normal
from bayint.shapley.estimated.term_worth import _normal_moments
from bayint.terms.terms import Terms


@pytest.mark.parametrize("correlation", [-0.5, 0.7, 0.97])
@pytest.mark.parametrize("skewed", [False, True], ids=["normal", "skewed"])
def test_the_means_of_curved_products_match_sampling(correlation, skewed):
    rng = np.random.default_rng(0)
    root = np.array([[1, 0, 0], [correlation, np.sqrt(1 - correlation**2), 0], [0.3, 0, 1]])
    x = root @ rng.normal(size=(3, 2000))
    x[:2] = np.exp(0.7 * x[:2]) if skewed else x[:2]
    left, right = (Basis.of(j, Numeric.of("x", x[j]), x[j]) for j in range(2))
    ours, theirs = ([*basis.straight, *basis.curves[:4]] for basis in (left, right))
    terms = Terms.of([*((a,) for a in ours), *((a, b) for a in ours for b in theirs)])
    task = SimpleNamespace(known=np.array([False, False, True]), x=x[:, :1])
    ((found, _),) = _normal_moments(task, Normal(x, np.full(2000, 1 / 2000)), terms)

    covariance = np.cov(x)
    slopes = covariance[:2, 2] / covariance[2, 2]
    mean = x[:2].mean(axis=1) + slopes * (x[2, 0] - x[2].mean())
    left_over = covariance[:2, :2] - np.outer(slopes, covariance[2, :2])
    values = terms.evaluate(np.ascontiguousarray(rng.multivariate_normal(mean, left_over, 10**5).T))
    assert_within_error(found[:, 0] - values.mean(axis=1), values.std(axis=1) / np.sqrt(10**5))
