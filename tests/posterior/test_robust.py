"""Robust draws against the sandwich formula and statsmodels; intervals for new observations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import (
    FALSE_ALARM,
    as_sampled,
    assert_within_error,
    cohort,
    fit,
    inside,
    mean_and_error,
    quick_fit,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bayint
from bayint.posterior import robust, stretch
from bayint.terms.factors import Standardized
from bayint.terms.terms import INTERCEPT, Terms

UNSHRUNK = bayint.LinkedShrinkage(curvature=False, interactions="none", unpenalized=["a", "b"])


def uneven(n_rows, seed=0):
    """The noise grows with a long-tailed predictor, and is skewed."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.lognormal(0, 0.7, n_rows), "b": rng.normal(size=n_rows)})
    return data.assign(y=(2 + data.a) * (1 + 0.5 * data.a) * rng.gamma(2, 0.5, n_rows))


@given(st.integers(0, 1000), st.integers(1, 6))
def test_stretched_draws_have_the_sandwich_covariance(seed, n_predictors):
    rng = np.random.default_rng(seed)
    x, weight, found = rng.normal(size=(n_predictors, 40)), *rng.gamma(2, 1, (2, 40))
    terms = Terms.of([INTERCEPT, *((Standardized(j, 0, 1),) for j in range(n_predictors))])
    values = terms.evaluate(x)
    covariance = np.linalg.inv((values * weight) @ values.T)
    normals = rng.normal(size=(100, len(terms)))
    whitened = np.linalg.qr(normals - normals.mean(axis=0)).Q * np.sqrt(100)
    coef = 3 + whitened @ np.linalg.cholesky(covariance).T
    result = robust.stretched(coef, terms, np.zeros(len(terms), bool), x, weight, found)
    sandwich = covariance @ (values * found) @ values.T @ covariance
    assert_allclose(result.mean(axis=0), 3)
    assert_allclose(np.cov(result.T, ddof=0), sandwich, atol=1e-4 * sandwich.max())


def test_the_informed_directions_stand_for_all(monkeypatch):
    """Only the draws' spread is compared, which the same draws give almost without error."""
    data, model = uneven(600), bayint.RuleEnsemble(n_trees=50, max_rules=400)

    def spread():
        return quick_fit(data, "y", model=model, draws=300).shapley().draws().std(["chain", "draw"])

    few = spread()
    monkeypatch.setattr(stretch, "_SPARE_DIRECTIONS", 500)
    ratios = few / spread()
    assert 0 < np.quantile(np.abs(np.log(ratios)), 0.9) < 0.1


@pytest.mark.parametrize("n_rows", [5000, 60_000])
@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
def test_unshrunk_slopes_get_whites_standard_errors(family, n_rows):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.normal(size=n_rows), "b": rng.random(n_rows) < 0.2})
    frailty = rng.gamma(shape := np.where(x.b, 0.5, 6), 1 / shape) * np.exp(1 + 0.2 * x.a)
    y = rng.poisson(frailty) if family == "poisson" else frailty
    laws = {"gaussian": sm.families.Gaussian(), "poisson": sm.families.Poisson()}
    law = laws.get(family) or sm.families.Gamma(sm.families.links.Log())
    peer = sm.GLM(y, sm.add_constant(x.astype(float)), law).fit(cov_type="HC0")
    fitted = fit(x.assign(y=y), "y", model=UNSHRUNK, family=family, robust=True)
    table = fitted.summary().iloc[1:]
    draws = fitted.to_arviz().posterior["effect"].to_numpy()[..., 1:]
    variance, error = mean_and_error((draws - draws.mean(axis=(0, 1))) ** 2)
    assert_within_error(variance - peer.bse[1:] ** 2, error)
    assert as_sampled(fitted).summary()["sd"].iloc[2] < 0.7 * peer.bse["b"]
    assert_allclose(table["mean"], as_sampled(fitted).summary()["mean"][1:])


def test_which_fits_take_the_step_and_say_so(gaussian_fit, binomial_fit, poisson_fit, data):
    assert "robust to unequal variance" in repr(gaussian_fit)
    assert "robust to overdispersion" in repr(poisson_fit)
    assert not binomial_fit.robust
    plain = quick_fit(data, "y", robust=False)
    assert "not robust" in repr(plain)
    assert_allclose(inside(plain).coef, inside(gaussian_fit).as_sampled().coef)
    sharp = bayint.RuleEnsemble(smooth=False, n_trees=5, max_rules=10)
    for published in (bayint.LinkedShrinkage(curvature=False), sharp):
        assert not quick_fit(data, "y", model=published).robust
    with pytest.raises((TypeError, ValueError), match="robust must be one of True, False"):
        quick_fit(data, "y", robust="HC3")


def test_the_engines_own_draws_are_saved_only_with_the_rows(gaussian_fit, tmp_path):
    """Beside the robust ones they would show the rows with the largest residuals."""
    for include_data in (False, True):
        gaussian_fit.save(tmp_path / "fit.nc", include_data)
        loaded = inside(bayint.load(tmp_path / "fit.nc"))
        assert (loaded.sampled_coef is not None) == include_data
    assert_allclose(loaded.sampled_coef, inside(gaussian_fit).sampled_coef)


def assert_tails_hold(table, y, n_rows, both=True):
    """A tail's share errs as a quantile of the training rows does, and as a share of these rows."""
    error = np.sqrt(0.025 * 0.975 * (1 / n_rows + 1 / len(y)))
    limit = stats.norm.isf(FALSE_ALARM / 8) * error
    for share in (np.mean(y < table["lower"]), np.mean(y > table["upper"])):
        assert 0.025 - (limit if both else 1) < share < 0.025 + limit


@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson"])
def test_a_new_observation_falls_in_each_tail_as_often_as_stated(family):
    data, new = (uneven(4000, seed) for seed in (0, 1))
    if family == "poisson":
        data, new = (
            each.assign(y=np.random.default_rng(0).poisson(each.y)) for each in (data, new)
        )
    table = quick_fit(data, "y", family=family, draws=50).predict(new, interval="observation")
    assert table["lower"].min() >= 0
    for half in (new.a < 1, new.a >= 1):
        assert_tails_hold(table[half], new.y[half], 2000, both=family != "poisson")


def test_observation_intervals_follow_the_outcomes_units(gaussian_fit):
    data = cohort()
    moved = quick_fit(data.assign(y=1e6 * data.y - 1e9), "y").predict(interval="observation")
    assert_allclose((moved + 1e9) / 1e6, gaussian_fit.predict(interval="observation"), rtol=1e-4)
