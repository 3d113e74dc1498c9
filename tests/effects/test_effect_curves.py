"""Curves, mixtures, contrasts between strata and draws, against predictions and least squares."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import cohort, eta_draws, fit, imputed, quick_fit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from bayint.effects.distribution import Distribution
from bayint.effects.summaries import Summary, tail_prob_of_differences

FIGURES = ["mean", "lower", "upper"]


def figures(draws):
    return [draws.mean(), *np.quantile(draws, [0.025, 0.975])]


def log_risks(fitted, rows, **values):
    return np.log(expit(eta_draws(fitted, rows.assign(**values))).mean(axis=-1)).ravel()


@pytest.fixture(scope="module")
def bent():
    """The dose's effect turns in one arm only, which is no predictor."""
    rng = np.random.default_rng(0)
    dose, z, noise = rng.normal(size=(3, 2000))
    table = pd.DataFrame({"dose": dose + 0.5 * z, "z": z, "arm": rng.choice(["a", "b"], 2000)})
    table["y"] = z + np.where(table.arm == "a", 0.3 * table.dose**2, 0.2 * table.dose) + noise
    return table, fit(table, "y", ["dose", "z"])


def test_a_curve_follows_from_the_predictions(binomial_fit):
    data = cohort(binary=True)
    found = binomial_fit.effect_curve(
        "age", 50, [30, 50, 70], "sex", measure="risk_ratio", corrected=False
    )
    expected = [
        figures(log_risks(binomial_fit, rows, age=age) - log_risks(binomial_fit, rows, age=50))
        for _, rows in data.groupby("sex")
        for age in (30, 50, 70)
    ]
    assert found["value"].tolist() == [30, 50, 70] * 2
    assert_allclose(found[FIGURES], np.exp(expected))


def test_a_mixture_moves_each_exposure_to_its_own_quantile(binomial_fit):
    data, asked = cohort(binary=True), {"measure": "risk_ratio", "corrected": False}
    middle, high = (
        log_risks(binomial_fit, data, **data[["age", "bmi"]].quantile(at)) for at in (0.5, 0.9)
    )
    curve = binomial_fit.effect_curve(["age", "bmi"], **asked)
    assert curve["value"].iloc[[0, -1]].tolist() == [0.1, 0.9]
    assert_allclose(curve[FIGURES].iloc[-1], np.exp(figures(high - middle)))
    effect = binomial_fit.effects(["age", "bmi"], (0.5, 0.9), **asked)
    assert_allclose(effect[FIGURES].iloc[0], curve[FIGURES].iloc[-1])


def test_each_line_of_a_corrected_curve_is_an_effect(every_fit):
    curve = every_fit.effect_curve("age")
    reference, last = curve.attrs["reference"], curve.iloc[-1]
    assert reference == cohort().age.median()
    assert (curve.query("value == @reference")[FIGURES] == 0).all(axis=None)
    effect = every_fit.effects("age", (reference, last["value"]))
    assert_allclose(effect.loc[0, FIGURES].astype(float), last[FIGURES], rtol=1e-6)


def test_a_stratum_has_a_bend_of_its_own(bent):
    table, fitted = bent
    draws = fitted.effect_curve("dose", 0, [-1.5, 1.5], table.arm, draws=True)
    bends = draws.groupby(["arm", "draw"])["estimate"].mean().unstack()  # slopes cancel
    assert (np.abs(bends.mean(axis=1) - [0.675, 0]) < 4 * bends.std(axis=1)).all()
    assert (bends.loc["a"] - bends.loc["b"]).quantile(0.001) > 0


def test_a_contrast_between_strata_is_a_regressions_product_term():
    table = cohort(1500).assign(y=lambda t: t.y + 4 * t.smoker * (t.sex == "m"))
    table["y"] -= 8 * table.smoker * (table.age - 50) / 17
    found = fit(table, "y", ["smoker", "age", "sex"]).effects("smoker", by="sex", compare=True)
    peer = smf.ols("y ~ (smoker + age) * sex + I(age**2)", table).fit(cov_type="HC2")
    product = "smoker[T.True]:sex[T.m]"
    assert found.loc[0, ["sex", "against"]].tolist() == ["m", "f"]
    assert found["mean"][0] == pytest.approx(peer.params[product], abs=0.3 * peer.bse[product])
    assert (found["upper"] - found["lower"])[0] == pytest.approx(3.92 * peer.bse[product], rel=0.15)


@pytest.mark.parametrize("corrected", [True, False])
def test_draws_are_paired_and_give_the_tables(binomial_fit, corrected):
    asked = {"by": "region", "measure": "odds_ratio", "corrected": corrected}
    draws = binomial_fit.effects("age", 10, draws=True, **asked)
    logs = np.log(draws.pivot(index="draw", columns="region", values="estimate"))
    table = binomial_fit.effects("age", 10, **asked)
    assert_allclose(table[FIGURES], np.exp([figures(logs[each]) for each in table["region"]]))
    compared = binomial_fit.effects("age", 10, compare=True, **asked)
    expected = [figures(logs[each] - logs["east"]) for each in ("north", "west")]
    assert_allclose(compared[FIGURES], np.exp(expected))
    assert set(compared["measure"]) == {"ratio of odds ratios"}


def test_imputations_are_pooled_in_a_curve(data):
    pooled = quick_fit(imputed(data), "y")
    asked = {"reference": 28, "values": [34], "corrected": False, "draws": True}
    apart = [each.effect_curve("bmi", **asked)["estimate"] for each in pooled.imputations]
    assert_allclose(pooled.effect_curve("bmi", **asked)["estimate"], np.concatenate(apart))


def test_a_band_holds_fresh_curves_as_often_as_it_says():
    rng = np.random.default_rng(0)
    draws, fresh = rng.normal(size=(2, 30, 4000)).cumsum(axis=1)
    held = []
    for simultaneous in (True, False):
        band = Summary(0.9, simultaneous=simultaneous).lines({}, draws, logs=False)
        inside = (band[["lower"]].to_numpy() < fresh) & (fresh < band[["upper"]].to_numpy())
        held.append(inside.all(axis=0).mean())
    assert held[0] == pytest.approx(0.9, abs=4 * np.sqrt(2 * 0.09 / 4000))
    assert held[1] < 0.7


def test_the_tail_probability_of_equal_strata_is_uniform():
    rng = np.random.default_rng(0)
    found = np.array(
        [
            tail_prob_of_differences(rng.normal(size=(4, 1)) + rng.normal(size=(4, 400)))
            for _ in range(400)
        ]
    )
    assert np.mean(found < 0.2) == pytest.approx(0.2, abs=4 * 0.02)


@given(st.lists(st.tuples(st.integers(-50, 50), st.integers(1, 4)), min_size=2, max_size=30))
def test_whole_weights_are_repeated_rows(pairs):
    values, weights = np.array(pairs).T
    weighted = Distribution(values.astype(float), weights / weights.sum())
    repeated, shares = np.repeat(values, weights), [0.137, 0.503, 0.911]
    assert_allclose(
        weighted.quantiles(shares), np.quantile(repeated, shares, method="inverted_cdf")
    )
    ranks = (pd.Series(repeated).rank() - 0.5) / len(repeated)
    assert_allclose(np.repeat(weighted.mid_ranks(), weights), ranks)


def test_a_curve_is_drawn_over_its_exposure(binomial_fit):
    asked = {"reference": 50, "by": "sex", "measure": "odds_ratio", "simultaneous": True}
    ax, table = binomial_fit.plot_effect("age", **asked), binomial_fit.effect_curve("age", **asked)
    assert (ax.get_yscale(), ax.get_xlabel()) == ("log", "age")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["f", "m"]
    men = table.query("sex == 'm' and not outside")
    line = pd.DataFrame(ax.lines[-2 if len(men) < len(table) / 2 else -1].get_xydata()).dropna()
    assert_allclose(line, men[["value", "mean"]])
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [men["lower"].min(), men["upper"].max()])
    levels = binomial_fit.plot_effect("region")
    shares = cohort().region.value_counts(sort=False).to_numpy()
    heights = np.array([bar.get_height() for bar in levels.patches])
    assert_allclose(heights / heights.sum(), shares / shares.sum())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.effect_curve("age", 200), "outside the training range"),
        (lambda f: f.effect_curve("age", [30, 40]), "must be one value"),
        (lambda f: f.effect_curve(["age", "sex"]), "'sex' has levels"),
        (lambda f: f.effect_curve(["age", "bmi"], 50), "each quantile"),
        (lambda f: f.effect_curve([]), "empty list"),
        (lambda f: f.effect_curve("age", simultaneous=True, draws=True), "no band"),
        (lambda f: f.effects("age", compare=True), "there is no by="),
        (lambda f: f.effects(["age", "bmi"], 0.5), "two or more quantiles"),
    ],
)
def test_bad_arguments_are_explained(gaussian_fit, call, message):
    with pytest.raises(ValueError, match=message):
        call(gaussian_fit)
