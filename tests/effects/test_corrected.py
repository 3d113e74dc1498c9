"""Corrected effects against statsmodels' unshrunk fits, and against known truths."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import FALSE_ALARM, cohort, cohort_of, family_fit, fit, imputed, quick_fit
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import bayint
from bayint.engines.gibbs import running

FIGURES = ["mean", "lower", "upper"]
ADDITIVE = bayint.LinkedShrinkage(curvature=False, interactions="none")
FORMULA = "y ~ age + bmi + smoker + sex + region"


def assert_agrees(line, estimate, error, scale=np.asarray):
    """Of 4,000 draws, a 2.5% quantile errs by 0.04 sd; leverage and the t tail add up to 4%."""
    expected = estimate + np.array([0, -1.96, 1.96]) * error
    assert_allclose(scale(line[FIGURES].astype(float)), expected, atol=(4 * 0.04 + 0.08) * error)


def confounded(n_rows, seed, curved=False):
    """Each confounder is strong for the exposure, and weak for the outcome. The effect is 0.3."""
    rng = np.random.default_rng(seed)
    c = rng.normal(size=(8, n_rows))
    burden = c[0] ** 2 + c[1] * c[2] if curved else c.sum(axis=0) / 2
    exposure = burden + rng.normal(size=n_rows) / 2
    y = 0.3 * exposure + 0.1 * burden + rng.normal(size=n_rows)
    return pd.DataFrame(c.T).add_prefix("c").assign(exposure=exposure, y=y)


def test_matched_rows_in_turn_give_the_effect_that_shuffled_ones_do():
    """Every second row is exposed, so every k-th row, for an even k, shows no exposure."""
    rng, exposed = np.random.default_rng(0), np.arange(24_000) % 2 == 1
    age = rng.normal(0.5 * exposed, 1 + exposed)
    y = exposed * (1 + age) + rng.normal(0, 0.3 + exposed)
    table = pd.DataFrame({"exposed": exposed, "age": age, "y": y})
    (in_turn, ends), (shuffled, other_ends) = (
        (fitted.effects("exposed").iloc[0], fitted.predict(table.head(2), interval="observation"))
        for fitted in (
            quick_fit(rows, "y", draws=500)
            for rows in (table, table.sample(frac=1, random_state=0))
        )
    )
    width = shuffled["upper"] - shuffled["lower"]
    assert abs(in_turn["mean"] - shuffled["mean"]) < width / 4
    assert 0.7 < (in_turn["upper"] - in_turn["lower"]) / width < 1.4
    assert_allclose(ends.eval("upper - lower"), other_ends.eval("upper - lower"), rtol=0.25)


def test_the_shrinkage_of_confounders_is_undone():
    data = confounded(300, 0)
    fitted = fit(data, "y", model=ADDITIVE)
    peer = sm.OLS(data.y, sm.add_constant(data.drop(columns="y"))).fit(cov_type="HC2")
    estimate, error = peer.params["exposure"], peer.bse["exposure"]
    assert_agrees(fitted.effects("exposure").iloc[0], estimate, error)
    assert np.ptp(fitted.effects("exposure", corrected=False)[FIGURES[1:]].iloc[0]) < 3.5 * error


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gamma"])
def test_each_link_gives_the_maximum_likelihood_ratio(family):
    data = cohort_of(family, 2500).astype({"y": float})
    fitted = family_fit(family, data, model=ADDITIVE, draws=2000, warmup=200)
    log, options = sm.families.links.Log(), {"cov_type": "HC0"}
    if family == "binomial":
        law, measure, options = sm.families.Binomial(), "odds_ratio", {}
    elif family == "negative_binomial":
        shape = float(fitted.to_arviz().posterior["shape"].median())
        law, measure = sm.families.NegativeBinomial(alpha=1 / shape), "rate_ratio"
    else:
        law = sm.families.Poisson() if family == "poisson" else sm.families.Gamma(log)
        measure = "mean_ratio"
    peer = smf.glm(FORMULA, data, family=law, exposure=data.get("years")).fit(**options)
    line = fitted.effects("sex", measure=measure, conditional=True).iloc[0]
    assert_agrees(line, peer.params["sex[T.m]"], peer.bse["sex[T.m]"], np.log)
    if family == "binomial":
        margins = smf.logit(FORMULA, data).fit(disp=False).get_margeff().summary_frame()
        assert_agrees(fitted.effects("bmi", 0.01).iloc[0], *(0.01 * margins.loc["bmi"].iloc[:2]))


def test_a_small_noisy_group_gets_welchs_interval():
    rng, exposed = np.random.default_rng(0), np.arange(300) < 15
    data = pd.DataFrame({"exposed": exposed, "y": rng.normal(size=300) * np.where(exposed, 3, 1)})
    welch = stats.ttest_ind(data.y[exposed], data.y[~exposed], equal_var=False)
    low, high = welch.confidence_interval()
    line = fit(data, "y").effects("exposed").iloc[0]
    assert_agrees(line, (low + high) / 2, (high - low) / 3.92)


def test_products_that_follow_a_small_groups_noise_do_not_hide_it():
    rng, exposed = np.random.default_rng(0), np.arange(200) < 25
    ratios = []
    for _ in range(10):
        data = pd.DataFrame(rng.normal(size=(200, 12))).add_prefix("c").assign(exposed=exposed)
        data["y"] = rng.normal(size=200) * np.where(exposed, 3, 1)
        line = quick_fit(data, "y").effects("exposed").iloc[0]
        welch = stats.ttest_ind(data.y[exposed], data.y[~exposed], equal_var=False)
        ratios.append((line["upper"] - line["lower"]) / np.ptp(welch.confidence_interval()))
    assert np.mean(ratios) > 0.9  # Welch knows that no covariate matters


def test_a_stratum_that_is_no_predictor_has_its_own_effect():
    data = cohort(3000)
    young = data.age < 40
    data["y"] += np.where(young, 6, -6) * (data.sex == "m")
    fitted = fit(data, "y", ["sex", "bmi", "region"], model=ADDITIVE)
    table = fitted.effects("sex", by=young)
    for (_, line), rows in zip(table.iterrows(), (~young, young), strict=True):
        peer = smf.ols("y ~ sex + bmi + region", data[rows]).fit(cov_type="HC2")
        assert_agrees(line, peer.params["sex[T.m]"], peer.bse["sex[T.m]"])
    named = fitted.effects("sex", by="young", data=data.assign(young=young))
    assert_allclose(named[FIGURES], table[FIGURES])
    some = fitted.effects("sex", by=young, data=data.iloc[::2])
    assert some["lower"][1] > 0 > some["upper"][0]
    with pytest.raises(ValueError, match=r"'age'.* no predictor.* not training rows"):
        fitted.effects("sex", by=young, data=cohort(3000, seed=1))


def test_an_interaction_that_the_model_lacks_is_estimated():
    data = cohort(2000)
    data["y"] += 5 * data.smoker * (data.sex == "m")
    fitted, term = fit(data, "y", model=ADDITIVE), "smoker[T.True]:sex[T.m]"
    peer = smf.ols(FORMULA + " + smoker:sex", data).fit(cov_type="HC2")
    assert_agrees(fitted.joint_effects("smoker", "sex").iloc[-1], peer.params[term], peer.bse[term])
    elsewhere = fitted.effects("smoker", by="sex", data=cohort(50, seed=1))["mean"]
    assert np.diff(elsewhere) == pytest.approx(peer.params[term], abs=0.1 * peer.bse[term])


def test_a_standardised_mean_has_the_error_of_sampling_its_rows():
    """With everyone set to their own values, it would be the outcome's plain mean."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.random(2000) < 0.5, "b": rng.random(2000) < 0.5})
    data["x"] = rng.normal(size=2000)
    fitted = fit(data.assign(y=10 * data.x + rng.normal(size=2000)), "y", model=ADDITIVE)
    line = fitted.joint_effects("a", "b").iloc[0]
    # The rows' spread is taken from 128 groups, so its sd errs by a sixteenth.
    assert (line["upper"] - line["lower"]) / 3.92 == pytest.approx(10 / 2000**0.5, rel=4 / 16)


@pytest.mark.parametrize("curved", [False, True], ids=["straight", "curved"])
def test_the_default_model_covers_under_confounding(curved, monkeypatch):
    """The whole study is benchmarks/coverage_of_effects.py."""
    monkeypatch.setattr(running, "_THINNING_CAPS", (1, 1))
    fits = (
        quick_fit(confounded(300, seed, curved), "y", chains=1, draws=300) for seed in range(30)
    )
    lines = pd.concat([each.effects("exposure") for each in fits])
    covered = (lines["lower"] < 0.3) & (lines["upper"] > 0.3)
    assert covered.sum() > stats.binom(30, 0.95).ppf(FALSE_ALARM)
    assert stats.ttest_1samp(lines["mean"], 0.3).pvalue > FALSE_ALARM


@pytest.mark.parametrize(
    "model",
    [bayint.LinkedShrinkage(unpenalized="site"), bayint.RuleEnsemble(n_trees=20, max_rules=40)],
    ids=["unpenalized", "rules"],
)
def test_a_level_without_events_is_reported_and_gets_a_modest_interval(model):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=400), "site": ["a", "b"] * 196 + ["c"] * 8})
    data["y"] = (np.arange(400) % 20 < 2) & (data.site != "c")
    with pytest.warns(UserWarning, match="separated by 'site': where it is 'c'"):
        fitted = quick_fit(data, "y", model=model, draws=1000, warmup=None)
    exact = stats.contingency.odds_ratio([[0, 8], [20, 176]]).confidence_interval().high
    corrected = fitted.effects("site", measure="odds_ratio").iloc[1]
    assert exact / 2 < corrected["upper"] < 2 * exact
    own = np.exp(fitted.summary().loc["site (c vs a)", FIGURES])
    assert 1e-4 < own["lower"] < 0.05 < own["mean"] < 1 < own["upper"]


def test_a_fit_without_its_rows_asks_for_them(tmp_path):
    data = cohort_of("poisson")
    fitted = family_fit("poisson", data)
    fitted.save(tmp_path / "fit.nc")
    loaded = bayint.load(tmp_path / "fit.nc")
    assert_frame_equal(loaded.effects("sex", data=data), fitted.effects("sex"))
    changed = data.assign(y=2 * data.y), data.assign(age=data.age + 1), data.assign(smoker=True)
    for rows in (None, data.drop(columns="y"), data.head(100), *changed):
        with pytest.raises(
            ValueError, match=r"all 200 as data=, with 'y', 'years'.*corrected=False"
        ):
            loaded.effects("sex", data=rows)


def test_imputations_are_corrected_apart_and_pooled():
    pooled = quick_fit(imputed(cohort()), "y")
    each = [copy.effects("bmi")["mean"] for copy in pooled.imputations]
    assert_allclose(pooled.effects("bmi")["mean"], np.mean(each, axis=0))
