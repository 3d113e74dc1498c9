"""Simultaneous bands, tail probabilities and the table of pairs, against every draw."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, imputed, quick_fit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bayint
from bayint.shapley import explanation, reductions


def tail_prob(draws):
    """By definition, from draws of shape (chains, draws, rows)."""
    draws = np.reshape(np.asarray(draws), (-1, draws.shape[-1]))
    draws = draws[:, draws.std(axis=0) > 1e-11]
    if not draws.size:
        return 1.0
    mean, sd = draws.mean(axis=0), draws.std(axis=0, ddof=1)
    largest = (np.abs(draws - mean) / sd).max(axis=1)
    beyond = (largest[:, None] >= np.abs(mean) / sd - 1e-9).sum(axis=0)
    against = np.minimum((draws <= 0).sum(axis=0), (draws >= 0).sum(axis=0))
    return (1 + min(np.maximum(beyond, 2 * against).min(), len(draws))) / (1 + len(draws))


def assert_follows_the_draws(values):
    importance, draws = values.importance(), values.draws()
    expected = [tail_prob(draws.sel(feature=name)) for name in importance.index]
    assert_allclose(importance["tail_prob"], expected)
    pairs, draws = values.pairs(), values.interaction_draws()
    assert list(pairs) == ["feature", "other", "mean", "lower", "upper", "tail_prob"]
    assert sorted(zip(pairs.feature, pairs.other, strict=True)) == sorted(
        combinations(values.features, 2)
    )
    assert pairs["mean"].is_monotonic_decreasing
    for _, feature, other, *figures in pairs.itertuples():
        own = draws.sel(feature=feature, other=other).to_numpy()
        size = np.abs(own).mean(axis=-1)
        expected = size.mean(), *np.quantile(size, [0.025, 0.975]), tail_prob(own)
        assert_allclose(figures, expected, atol=1e-12)


def band_leaves_out_zero(values):
    band = values.summary(simultaneous=True)
    return ((band.lower > 0) | (band.upper < 0)).groupby(band.feature).any()


def test_tables_follow_the_draws_in_any_blocks(every_fit, monkeypatch):
    monkeypatch.setattr(reductions, "_LONG_BLOCK_ROWS", 70)
    monkeypatch.setattr(explanation, "_PAIRS_AT_ONCE", 4)
    monkeypatch.setattr("bayint._support.intervals._BLOCK_CELLS", 1)
    rows = pd.concat([cohort(100, seed=3), cohort(100, seed=3).head(20)], ignore_index=True)
    assert_follows_the_draws(every_fit.shapley(rows))
    assert_follows_the_draws(every_fit.shapley(rows, groups={"body": ["bmi", "sex"]}))


def test_imputations_are_pooled(data, model):
    assert_follows_the_draws(quick_fit(imputed(data), "y", model=model).shapley())


def test_each_stratum_has_its_own_band(data):
    copies = imputed(data)
    values = quick_fit(copies, "y").shapley()
    draws = values.draws()
    for (sex, feature), found in values.importance(by="sex")["tail_prob"].items():
        rows = np.any([copy.sex == sex for copy in copies], axis=0)
        assert found == pytest.approx(tail_prob(draws.sel(feature=feature)[..., rows]))


@given(
    seed=st.integers(0, 10**6),
    n_draws=st.sampled_from([39, 60, 99, 199]),
    spike=st.sampled_from([0.0, 1e-6, 0.05, 1.0]),
    unit=st.sampled_from([1e-9, 1.0, 1e9]),
)
def test_band_and_tail_prob_agree_at_every_level(seed, n_draws, spike, unit):
    """Heavy tails, and a spike at or near 0. The levels are those at which the answer turns."""
    rng, rows = np.random.default_rng(seed), cohort(30)
    slab = rng.normal(1, 2, (4, 1)) + rng.standard_t(2, (4, n_draws))
    coef = unit * slab * np.where(rng.random(slab.shape) < 0.15, spike, 1)
    terms = dict(zip(["age", "bmi", ("age", "bmi"), bayint.Level("sex", "m")], coef, strict=True))
    tails = bayint.shapley_from_coefficients(terms, rows).importance()["tail_prob"]
    assert tails.between(1 / (n_draws + 1), 1).all()
    for alpha in {0.05, *tails, *(tails + 1e-6)}:
        if 1 / (n_draws + 1) + 1e-9 < alpha < 0.5:
            values = bayint.shapley_from_coefficients(terms, rows, prob=1 - alpha)
            assert band_leaves_out_zero(values).to_dict() == (tails < alpha).to_dict()
            band, own = values.summary(simultaneous=True), values.summary()
            assert ((band.lower <= own.lower) & (band.upper >= own.upper)).all()


def test_a_normal_posterior_gives_scheffes_band():
    """Rows in every direction of two coefficients: the largest deviation is chi with 2 df."""
    angle = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    rows = pd.DataFrame({"a": np.cos(angle), "b": np.sin(angle)})
    a, b = np.random.default_rng(0).normal([[2.0], [1.0]], size=(2, 20_000))
    values = bayint.shapley_from_coefficients({"a": a, "b": b}, rows, groups={"both": ["a", "b"]})
    band = values.summary(simultaneous=True)
    # Both tolerances are five Monte Carlo errors.
    assert_allclose((band.upper - band["mean"]) / band.sd, stats.chi(2).ppf(0.95), atol=0.07)
    assert values.importance()["tail_prob"].item() == pytest.approx(stats.chi2(2).sf(5), abs=0.012)


def test_values_that_do_not_vary(data):
    slope = np.random.default_rng(0).normal(5, 0.1, 99)
    terms = {"age": 0.1, "bmi": slope, bayint.Level("sex", "m"): 0.0}
    values = bayint.shapley_from_coefficients(terms, data)
    assert values.importance()["tail_prob"].to_dict() == {"age": 0.01, "bmi": 0.01, "sex": 1}
    assert band_leaves_out_zero(values).to_dict() == {"age": True, "bmi": True, "sex": False}
    assert values.pairs().iloc[:, 2:].to_numpy().tolist() == [[0, 0, 0, 1]] * 3
    assert bayint.shapley_from_coefficients({"bmi": slope}, data).pairs().shape == (0, 6)


def test_rounding_error_is_never_clear(every_fit):
    """Against copies of itself, a row's values are 0 but for rounding."""
    values = every_fit.shapley(cohort().iloc[[7]], cohort().iloc[[7] * 7])
    assert np.abs(values.draws()).max() > 0
    assert {*values.importance()["tail_prob"], *values.pairs()["tail_prob"]} == {1}
    assert not band_leaves_out_zero(values).any()


def test_too_few_draws_for_a_band(gaussian_fit):
    with pytest.raises(ValueError, match="99% band needs at least 100 draws, but there are 60"):
        gaussian_fit.shapley(prob=0.99).summary(simultaneous=True)


def test_point_estimates_and_conditional_values_have_no_tail_prob(gaussian_fit, data):
    point = bayint.shapley_from_coefficients({"age": 1, ("age", "bmi"): 2}, data)
    conditional = gaussian_fit.shapley(data.head(5), approach="ctree", progress=False)
    for values in (point, conditional):
        assert values.importance()["tail_prob"].isna().all()
        assert values.pairs()["tail_prob"].isna().all()
        size = abs(values.interaction_draws().sel(feature="age", other="bmi")).mean()
        pairs = values.pairs().set_index(["feature", "other"])
        assert pairs.loc[("age", "bmi"), "mean"] == pytest.approx(float(size))
    assert point.summary(simultaneous=True)["lower"].isna().all()


def test_a_band_allows_for_monte_carlo_error(binomial_fit, data):
    values = binomial_fit.shapley(data.head(20), scale="response", n_samples=20, progress=False)
    band = values.summary(simultaneous=True)
    assert (band.upper - band["mean"] >= band.sd + 5 * band.mc_error).all()
    clear = values.importance()["tail_prob"] < 0.05
    assert band_leaves_out_zero(values).to_dict() == clear.to_dict()
