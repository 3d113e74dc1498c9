"""The factors that a number offers, on columns of every shape."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayint.data.columns import Numeric
from bayint.models.bases import Basis
from bayint.models.steps import find_steps

SHAPES = {
    "normal": lambda rng, n: rng.normal(50, 10, n),
    "uniform": lambda rng, n: rng.random(n),
    "long tail": lambda rng, n: rng.lognormal(0, 1, n),
    "whole numbers": lambda rng, n: rng.integers(18, 80, n),
    "counts": lambda rng, n: rng.poisson(2, n),
    "three values": lambda rng, n: rng.permutation(np.resize([0, 0, 1, 1, 1, 3], n)),
    "top-coded": lambda rng, n: np.minimum(rng.uniform(20, 100, n), 80),
    "97% zeros": lambda rng, n: rng.gamma(4, size=n) * (np.arange(n) % 33 == 0),
    "999": lambda rng, n: np.append(rng.normal(25, 4, n - 1), 999),
    "5% coded": lambda rng, n: np.where(np.arange(n) % 20, rng.normal(25, 4, n), -99),
}


def column(shape, n_rows, seed=0):
    return SHAPES[shape](np.random.default_rng(seed), n_rows).astype(float)


def basis_of(values):
    return Basis.of(0, Numeric.of("x", values), values)


def prior_covariance(values):
    """Of the curve, at some of the rows. It does not depend on the curves' signs."""
    basis = basis_of(values)
    curves = basis.evaluate(basis.curves, values[:200])
    return (curves.T * basis.variances) @ curves


@pytest.mark.parametrize("n_rows", [1000, 30_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_leading_factors_are_nearly_orthonormal_on_the_rows(shape, n_rows):
    """They are exactly so on the bins, whose rows differ a little."""
    values = column(shape, n_rows)
    basis = basis_of(values)
    assert basis.curves
    assert np.all(np.diff(basis.variances) <= 0)
    factors = [*basis.straight, *basis.curves[: 1 if len(basis.points) < 10 else 2]]
    on_rows = np.vstack([np.ones(n_rows), basis.evaluate(factors, values)])
    products = on_rows @ on_rows.T / n_rows
    assert_allclose(products[0], np.eye(len(products))[0], atol=0.03)
    assert_allclose(products[2:], np.eye(len(products))[2:], atol=0.3)
    on_bins = basis.at_points(basis.curves)
    assert_allclose((on_bins * basis.counts) @ on_bins.T / n_rows, np.eye(len(on_bins)), atol=1e-5)


@given(st.sampled_from(list(SHAPES)), st.integers(3, 70), st.integers(0, 10**6))
def test_a_tiny_table_gets_no_more_factors_than_it_can_tell_apart(shape, n_rows, seed):
    values = column(shape, n_rows, seed)
    if np.ptp(values) > 0:
        basis = basis_of(values)
        found = basis.evaluate([*basis.straight, *basis.curves, *basis.excess], values)
        assert np.diag(prior_covariance(values)).max() < 100
        assert np.linalg.matrix_rank(np.vstack([np.ones(n_rows), found])) == 1 + len(found)
        assert np.array_equal(np.bincount(basis.cuts.searchsorted(values)), basis.counts)


@pytest.mark.parametrize("n_rows", [83, 1000])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-12), (0, 1e12), (1e6, 365.25), (100, -1)])
def test_the_prior_does_not_depend_on_units_or_direction(shape, n_rows, origin, unit):
    values = column(shape, n_rows)
    assert_allclose(prior_covariance(origin + unit * values), prior_covariance(values), atol=1e-6)


@pytest.mark.parametrize("shape", ["999", "5% coded"])
def test_far_values_do_not_set_the_scale(shape):
    values = column(shape, 1000)
    basis, far = basis_of(values), np.abs(values - 25) > 50
    assert basis.straight[0].sd == pytest.approx(values[~far].std(ddof=1))
    (excess,) = basis.excess
    assert np.array_equal(excess(values) > 0, far)


def test_a_few_curves_express_the_log_of_a_long_tail():
    values = column("long tail", 5000)
    basis = basis_of(values)
    x = np.vstack([np.ones(5000), basis.evaluate([*basis.straight, *basis.curves[:4]], values)]).T
    assert np.std(np.log(values) - x @ np.linalg.lstsq(x, np.log(values))[0]) < 0.05


def steps_found(values, truth, seed):
    basis, y = basis_of(values), truth + np.random.default_rng(seed).normal(size=len(values))
    score = np.bincount(basis.cuts.searchsorted(values), y)
    return find_steps(basis, values, np.ones(len(values)), basis.counts.astype(float), score)


@pytest.mark.parametrize("shape", ["normal", "long tail", "whole numbers"])
@pytest.mark.parametrize("shares", [[0.3], [0.2, 0.7]], ids=str)
def test_steps_are_found_beside_a_curve(shape, shares):
    values = column(shape, 5000)
    truth = np.log(values) + 1.5 * np.sum(values[:, None] > np.quantile(values, shares), axis=1)
    steps = steps_found(values, truth, seed=1)
    assert all(min(abs(1 - step.share - share) for step in steps) < 0.02 for share in shares)
    assert len(steps) <= len(shares) + 1  # one may stand in for the sharp end of the log
    assert [step.share for step in steps] == [np.mean(values > step.cut) for step in steps]


def test_smooth_effects_seldom_get_a_step():
    values = column("uniform", 5000)
    truths = 0 * values, 3 * values, 8 * (values - 0.3) ** 2, np.sin(6 * values)
    found = [bool(steps_found(values, truth, seed)) for seed, truth in enumerate(truths * 10)]
    assert np.mean(found) <= 0.15
