"""Effects against calculation from each draw's predictions, and against statsmodels."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import cohort, cohort_of, eta_draws, fit, quick_fit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import bayint

FIGURES = ["mean", "lower", "upper"]
LINKS = {
    **dict.fromkeys(["mean_difference", "risk_difference", "rate_difference"], np.asarray),
    **dict.fromkeys(["mean_ratio", "risk_ratio", "rate_ratio"], np.log),
    "odds_ratio": logit,
}
# What each family's mean is called, how it follows from eta, and which ratios it has.
FAMILIES = {
    "gaussian": ("mean", np.asarray, []),
    "binomial": ("risk", expit, ["risk_ratio", "odds_ratio"]),
    "poisson": ("rate", np.exp, ["rate_ratio"]),
    "negative_binomial": ("rate", np.exp, ["rate_ratio", "mean_ratio"]),
    "gamma": ("mean", np.exp, ["mean_ratio"]),
}


def measures_of(fitted):
    mean, _, ratios = FAMILIES[fitted.family]
    return [f"{mean}_difference", *ratios]


def outcomes(fitted, rows):
    """Shape (all draws, rows)."""
    return FAMILIES[fitted.family][1](eta_draws(fitted, rows).reshape(-1, len(rows)))


def figures(draws, measure="", prob=0.95):
    tails = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    found = np.transpose([draws.mean(axis=0), *tails])
    return np.exp(found) if measure.endswith("ratio") else found


@pytest.mark.parametrize(
    ("predictor", "change", "before", "after"),
    [
        ("age", None, {}, {"age": lambda d: d.age + 1}),
        ("bmi", -2.5, {}, {"bmi": lambda d: d.bmi - 2.5}),
        ("age", (40, 60), {"age": 40}, {"age": 60}),
        ("smoker", None, {"smoker": False}, {"smoker": True}),
        ("region", ("west", "east"), {"region": "west"}, {"region": "east"}),
    ],
)
def test_effects_follow_from_the_predictions(every_fit, predictor, change, before, after):
    rows = cohort(60, seed=1).set_axis([f"p{i}" for i in range(60)])
    old, new = (outcomes(every_fit, rows.assign(**values)) for values in (before, after))
    for measure in measures_of(every_fit):
        link, options = LINKS[measure], {"data": rows, "measure": measure, "prob": 0.9}
        own = every_fit.individual_effects(predictor, change, **options)
        assert own["row"].tolist() == rows.index.tolist()
        assert own["value"].tolist() == rows[predictor].tolist()
        assert_allclose(own[FIGURES], figures(link(new) - link(old), measure, 0.9), atol=1e-9)

        for conditional in (False, True):
            table = every_fit.effects(
                predictor, change, by="sex", conditional=conditional, corrected=False, **options
            ).set_index("sex")
            assert set(table["kind"]) == {"conditional" if conditional else "marginal"}
            assert set(table["measure"]) == {measure.replace("_", " ")}
            for sex, line in table.iterrows():
                a, b = new[:, rows.sex == sex], old[:, rows.sex == sex]
                marginal = link(a.mean(axis=1)) - link(b.mean(axis=1))
                draws = (link(a) - link(b)).mean(axis=1) if conditional else marginal
                assert line["rows"] == a.shape[1]
                assert_allclose(line[FIGURES].astype(float), figures(draws, measure, 0.9))


def test_the_joint_table_follows_from_the_predictions(every_fit):
    rows, (outcome, _, ratios) = cohort(), FAMILIES[every_fit.family]
    cell = {
        (region, age): outcomes(every_fit, rows.assign(region=region, age=age)).mean(axis=1)
        for region in ("east", "north", "west")
        for age in (30, 70)
    }
    v00, v10, v01, v11 = (cell[r, a] for a in (30, 70) for r in ("east", "west"))
    for measure in measures_of(every_fit):
        link = LINKS[measure]
        table = every_fit.joint_effects(
            "region", "age", {"age": (30, 70)}, measure=measure, corrected=False
        )
        both, name = "(region: west vs east) × (age: 70 vs 30)", measure.replace("_", " ")
        expected = {
            ("region = west, age = 70", outcome): figures(v11),
            ("region = west, age = 70", name): figures(link(v11) - link(v00), measure),
            ("region: west vs east, at age = 70", name): figures(link(v11) - link(v01), measure),
            ("age: 70 vs 30, at region = west", name): figures(link(v11) - link(v10), measure),
        }
        if measure.endswith("difference"):
            expected[both, "difference in differences"] = figures(v11 - v10 - v01 + v00)
        if ratios:
            ratio = measure if measure in ratios else ratios[0]
            r10, r01, r11 = (np.exp(LINKS[ratio](v) - LINKS[ratio](v00)) for v in (v10, v01, v11))
            name = ratio.replace("_", " ")
            expected[both, f"RERI, from {name}s"] = figures(r11 - r10 - r01 + 1)
            expected[both, f"ratio of {name}s"] = figures(np.log(r11 / r10 / r01), ratio)
        found = table.set_index(["contrast", "measure"]).loc[list(expected), FIGURES]
        assert_allclose(found, list(expected.values()), atol=1e-9)


def test_the_joint_table_counts_rows_and_events(binomial_fit):
    counted = cohort(binary=True).groupby(["smoker", "sex"]).y.agg(["size", "sum"])
    table = binomial_fit.joint_effects("smoker", "sex")
    assert table[["rows", "events"]].dropna().to_numpy().tolist() == counted.to_numpy().tolist()


def test_the_joint_table_counts_person_time_too(poisson_fit):
    cells = cohort_of("poisson").assign(rows=1).groupby(["smoker", "sex"])
    table = poisson_fit.joint_effects("smoker", "sex")[["rows", "events", "person_time"]]
    assert_allclose(table.dropna().astype(float), cells[["rows", "y", "years"]].sum())
    assert "person_time" not in poisson_fit.joint_effects("smoker", "sex", data=cohort())


@pytest.mark.parametrize("binary", [False, True])
def test_a_large_sample_agrees_with_statsmodels(binary):
    data = cohort(6000, binary=binary).astype({"y": float, "smoker": int})
    pair, names = ("smoker", "sex"), ["age", "bmi", "smoker", "sex"]
    model = bayint.LinkedShrinkage(curvature=False, interactions=[pair], unpenalized=[*names, pair])
    fitted = fit(data, "y", names, model=model)
    peer = (smf.logit if binary else smf.ols)("y ~ age + bmi + smoker * sex", data)
    peer = peer.fit(disp=False) if binary else peer.fit()

    def agree(line, estimate, error, transform=np.asarray):
        # At an ESS of 400, the error of a 2.5% quantile is 0.13 sd.
        expected = estimate + np.array([0, -1.96, 1.96]) * error
        assert_allclose(transform(line[FIGURES].astype(float)), expected, atol=4 * 0.13 * error)

    scale, options = (np.log, {"measure": "odds_ratio"}) if binary else (np.asarray, {})
    slope = fitted.effects("age", 10, conditional=True, **options).iloc[0]
    agree(slope, 10 * peer.params["age"], 10 * peer.bse["age"], scale)
    product = fitted.joint_effects(*pair, conditional=True, **options).iloc[-1]
    agree(product, peer.params["smoker:sex[T.m]"], peer.bse["smoker:sex[T.m]"], scale)
    if binary:
        margins = peer.get_margeff().summary_frame().loc["age"]
        agree(fitted.effects("age", 0.01).iloc[0], *(0.01 * margins.iloc[:2]))


@given(st.floats(22, 78), st.floats(22, 78))
def test_the_reverse_change_gives_the_reciprocal(binomial_fit, start, end):
    there, back = (
        binomial_fit.effects("age", change, measure="risk_ratio").iloc[0]
        for change in ((start, end), (end, start))
    )
    assert there["mean"] * back["mean"] == pytest.approx(1)
    assert there["lower"] * back["upper"] == pytest.approx(1)


def test_strata_may_be_names_or_values_and_keep_their_order(gaussian_fit, data):
    bands = pd.cut(data.age, [0, 50, 100], labels=["young", "old"])
    table = gaussian_fit.effects("region", by=[bands.iloc[::-1], "sex"], corrected=False)
    assert table["age"].drop_duplicates().tolist() == ["young", "old"]
    subset = gaussian_fit.effects(
        "region", data=data[(bands == "old") & (data.sex == "m")], corrected=False
    )
    assert_allclose(table[FIGURES].iloc[-2:], subset[FIGURES])
    elsewhere = gaussian_fit.effects("age", data=data.assign(site=[None, "a"] * 100), by="site")
    assert elsewhere["rows"].tolist() == [100, 100]
    clashing = [data.age > 40, data.age > 60, data.sex.rename("mean")]
    assert gaussian_fit.effects("age", by=clashing).columns.is_unique


def test_importance_by_strata_is_that_of_each_stratum(every_fit, data):
    by_sex = every_fit.shapley(data).importance(by="sex")
    for sex, rows in data.groupby("sex"):
        pd.testing.assert_frame_equal(by_sex.loc[sex], every_fit.shapley(rows).importance())


def test_memory_does_not_grow_with_rows_times_draws():
    fitted, rows = quick_fit(cohort(binary=True), "y", draws=250), cohort(100_000)
    tracemalloc.start()
    fitted.effects("smoker", data=rows, measure="risk_ratio", by="region")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows) * 500 * 8 / 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.effects("Age"), "Did you mean 'age'"),
        (lambda f: f.effects("sex", 1), r"such as \('f', 'm'\), but got 1"),
        (lambda f: f.effects("sex", ("f", "x")), "'x', not among the levels of 'sex'"),
        (lambda f: f.effects("age", "ten"), "numeric column 'age'.*'ten'"),
        (lambda f: f.effects("age", (40, np.nan)), "finite, but got nan"),
        (lambda f: f.effects("age", measure="odds_ratio"), "gaussian outcome.*mean_difference"),
        (lambda f: f.effects("age", by="bmi"), "200 strata.*pd.cut"),
        (lambda f: f.effects("age", by=np.zeros(3)), "each of the 200 rows"),
        (lambda f: f.joint_effects("sex", "sex"), "two different"),
        (lambda f: f.joint_effects("sex", "age"), r"levels\['age'\] must be a tuple"),
        (lambda f: f.joint_effects("sex", "smoker", {"age": (1, 2)}), "the two exposures"),
    ],
)
def test_bad_arguments_are_named(gaussian_fit, call, message):
    with pytest.raises(ValueError, match=message):
        call(gaussian_fit)
