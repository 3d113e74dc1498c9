"""Fits to several imputed copies of a table."""

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, eta_draws, fit, imputed, quick_fit
from numpy.testing import assert_allclose
from scipy import stats

import bayint


@pytest.fixture(scope="module", params=[False, True], ids=["gaussian", "binomial"])
def pooled(request, model):
    return quick_fit(imputed(cohort(binary=request.param)), "y", model=model)


def test_draws_are_those_of_each_imputation(pooled):
    values = pooled.shapley()
    for part in ("total", *values.parts):
        each = [one.shapley().draws(part) for one in pooled.imputations]
        assert_allclose(values.draws(part), np.concatenate(each))
        assert_allclose(values.summary(part)["sd"], np.std(each, (0, 1, 2), ddof=1).ravel())
    frames = imputed(cohort())
    eta = np.concatenate(
        [eta_draws(*pair) for pair in zip(pooled.imputations, frames, strict=True)]
    )
    assert_allclose(values.draws().sum("feature") + values.baseline, eta, atol=1e-9)
    assert_allclose(pooled.predict(scale="link")["upper"], np.quantile(eta, 0.975, axis=(0, 1)))
    pd.testing.assert_frame_equal(pooled.shapley(frames, frames).summary(), values.summary())
    plug_in = np.abs(values.draws().mean(["chain", "draw"])).mean("row").to_series()
    assert_allclose(values.importance()["plug_in"][plug_in.index], plug_in)


def test_imputed_cells_have_no_value(pooled):
    table = pooled.shapley().summary().pivot(index="row", columns="feature", values="value")
    assert table["bmi"].isna().tolist() == [row % 4 == 0 for row in range(200)]
    assert table["age"].tolist() == cohort().age.tolist()


def test_means_are_averages_over_imputations(pooled):
    each = pooled.imputations
    for call in (
        lambda f: f.effects("bmi", by="sex", corrected=False)["mean"],
        lambda f: f.individual_effects("region")["mean"],
        lambda f: f.joint_effects("sex", "smoker", corrected=False)["mean"].iloc[:4],
    ):
        assert_allclose(call(pooled), np.mean([call(one) for one in each], axis=0))
    terms = pd.concat([one.summary(n_rules=None) for one in each]).groupby("term")
    table = pooled.summary(n_rules=None)
    assert_allclose(table["mean"], terms["mean"].sum()[table.index] / 3)
    assert_allclose(table["r_hat"], terms["r_hat"].max()[table.index])
    assert len(table) == terms.ngroups
    assert pooled.to_arviz().posterior["imputation"].to_numpy().tolist() == [0, 0, 1, 1, 2, 2]


def test_strata_follow_each_imputation(pooled):
    for by in ("sex", lambda rows: rows.bmi > 31):
        each = [one.shapley().importance(by=by)["mean"].sort_index() for one in pooled.imputations]
        assert_allclose(
            pooled.shapley().importance(by=by)["mean"].sort_index(), np.mean(each, axis=0)
        )
    values = pooled.shapley()
    whole, alike = values.importance(), values.importance(by=np.zeros(200, int)).loc[0]
    pd.testing.assert_frame_equal(whole, alike)


def test_imputations_that_disagree_raise_no_alarm_and_widen_intervals(data):
    frames = [data.assign(y=data.y + slope * data.bmi) for slope in (-5, 5)]
    both = fit(frames, "y")
    assert both.diagnostics.converged
    assert both.summary()["r_hat"].max() < 1.02
    assert both.summary().loc["bmi", "sd"] == pytest.approx(5, rel=0.1)
    assert "Imputations" in repr(both)


def test_one_imputation_that_fails_to_converge_warns(data):
    with pytest.warns(bayint.ConvergenceWarning):
        fit(imputed(data), "y", draws=10)


def test_intervals_cover_with_values_missing_at_random():
    """The whole study is benchmarks/coverage_of_effects.py. Here most information is missing."""
    model = bayint.LinkedShrinkage(curvature=False, interactions="none", unpenalized=["x", "z"])
    covered, widths = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x, z = rng.normal(size=(2, 200))
        y = x + z + rng.normal(size=200) / 2
        lost, known = z + rng.logistic(size=200) > 0, np.column_stack([np.ones(200), z, y])
        frames = []
        for _ in range(15):  # regression on a bootstrap sample, plus noise
            sample = rng.choice(np.flatnonzero(~lost), np.sum(~lost))
            coef, (squares,), *_ = np.linalg.lstsq(known[sample], x[sample])
            guess = rng.normal(known @ coef, np.sqrt(squares / (len(sample) - 3)))
            frames.append(pd.DataFrame({"x": np.where(lost, guess, x), "z": z, "y": y}))
        fitted = quick_fit(frames, "y", model=model, chains=1, draws=100)
        line, one = fitted.effects("z").iloc[0], fitted.imputations[0].effects("z").iloc[0]
        covered.append(line["lower"] < 1 < line["upper"])
        widths.append((line["upper"] - line["lower"]) / (one["upper"] - one["lower"]))
    assert sum(covered) > stats.binom(40, 0.95).ppf(1e-4)
    assert np.mean(widths) > 1.2


def test_the_order_of_rows_and_columns_does_not_matter(data):
    first, second = imputed(data, 2)
    straight = quick_fit([first, second], "y").summary()
    pd.testing.assert_frame_equal(
        quick_fit([first, second.iloc[::-1, ::-1]], "y").summary(), straight
    )
    pd.testing.assert_frame_equal(quick_fit([data], "y").summary(), quick_fit(data, "y").summary())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.iloc[1:], r"data\[1\] has 199"),
        (lambda d: d.set_axis(d.index + 200), "reset_index"),
        (lambda d: d.drop(columns="bmi"), r"In data\[1\].*'bmi'"),
        (lambda d: d.assign(bmi=d.bmi.mask(d.index == 3)), r"In data\[1\].*1 missing"),
        (lambda d: d.assign(sex=d.sex.mask(d.index == 3, "x")), r"'sex' is a category.*'x'"),
        (lambda d: d.assign(smoker=d.age), r"'smoker' is numeric, but in data\[0\]"),
    ],
)
def test_copies_that_do_not_match_are_refused(data, spoil, message):
    with pytest.raises(ValueError, match=message):
        fit([data, spoil(data)], "y")


def test_calls_that_cannot_be_pooled_say_so(pooled, data):
    with pytest.raises(ValueError, match="list of 2 frames, but the fit was made from 3"):
        pooled.predict([data, data])
    with pytest.raises(ValueError, match=r"fit.imputations\[k\]"):
        pooled.to_arviz(log_likelihood=True)
