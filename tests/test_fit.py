"""`Fit`: its table, predictions and export."""

import pickle

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from helpers import as_sampled, cohort, eta_draws, fit, quick_fit
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import optimize, special, stats

from bayint import LinkedShrinkage

NEW = cohort(6, seed=9).set_axis(list("abcdea"))


def test_summary_is_in_the_datas_units_against_a_reference_level(data):
    fitted = quick_fit(data, "y", model=LinkedShrinkage(curvature=False))
    table = fitted.summary()

    def mean_with(**values):
        return fitted.predict(data.assign(**values))["mean"].mean()

    def per_year(**values):
        return mean_with(age=41.0, **values) - mean_with(age=40.0, **values)

    expected = {
        "age": per_year(),
        "sex (m vs f)": mean_with(sex="m") - mean_with(sex="f"),
        "region (west vs east)": mean_with(region="west") - mean_with(region="east"),
        "age × bmi": per_year(bmi=26.0) - per_year(bmi=25.0),
        "age × region (north vs east)": per_year(region="north") - per_year(region="east"),
    }
    assert list(table) == ["mean", "sd", "lower", "upper", "r_hat", "ess"]
    assert len(table) == 1 + 6 + 14
    assert_allclose(table.loc[list(expected), "mean"], list(expected.values()), rtol=1e-8)


def test_summary_crosses_two_categories(data):
    data["site"] = np.resize(list("pqrs"), len(data))
    fitted = quick_fit(data, "y")
    mean = {
        (region, site): fitted.predict(data.assign(region=region, site=site))["mean"].mean()
        for region in ("east", "west")
        for site in "pq"
    }
    expected = mean["west", "q"] - mean["west", "p"] - mean["east", "q"] + mean["east", "p"]
    found = fitted.summary().loc["region (west vs east) × site (q vs p)", "mean"]
    assert found == pytest.approx(expected)


def test_predict_summarises_the_draws_on_either_scale(binomial_fit):
    eta = eta_draws(binomial_fit, NEW).reshape(-1, len(NEW))
    for scale, draws, label in (
        ("link", eta, "log-odds"),
        ("response", special.expit(eta), "probability"),
    ):
        table = binomial_fit.predict(NEW, prob=0.9, scale=scale)
        assert list(table) == ["mean", "lower", "upper"]
        assert table.index.equals(NEW.index)
        assert label in repr(table)
        assert_allclose(table.T, [draws.mean(axis=0), *np.quantile(draws, [0.05, 0.95], axis=0)])


def test_observation_intervals_are_quantiles_of_the_predictive_mixture(data):
    fitted = fit(data, "y", robust=False)
    table = fitted.predict(NEW, interval="observation")
    assert_allclose(table["mean"], fitted.predict(NEW)["mean"])
    sigma = fitted.to_arviz().posterior["sigma"].values
    for eta, upper in zip(np.moveaxis(eta_draws(fitted, NEW), 2, 0), table["upper"], strict=True):
        exact = optimize.brentq(
            lambda y, m: stats.norm.cdf(y, m, sigma).mean() - 0.975, 0, 300, eta
        )
        error = np.sqrt(0.025 * 0.975 / sigma.size) / stats.norm.pdf(1.96) * sigma.mean()
        assert abs(upper - exact) < 4 * error


def test_a_binary_observation_is_zero_or_one(binomial_fit):
    table = binomial_fit.predict(prob=0.5, interval="observation")
    assert_allclose(table[["lower", "upper"]].T, stats.bernoulli(table["mean"]).interval(0.5))
    with pytest.raises(ValueError, match="no value on the link scale"):
        binomial_fit.predict(scale="link", interval="observation")


READERS = {
    "predict": lambda fitted, rows: fitted.predict(rows),
    "shapley": lambda fitted, rows: fitted.shapley(rows).summary(),
    "background": lambda fitted, rows: fitted.shapley(NEW, rows).summary(),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
class TestNewRows:
    def test_columns_and_levels_are_matched_by_name(self, gaussian_fit, read):
        region = NEW.region.cat.set_categories(["west", "unused", "north", "east"])
        shuffled = NEW.assign(extra=np.nan, region=region).iloc[:, ::-1]
        assert_frame_equal(read(gaussian_fit, shuffled), read(gaussian_fit, NEW))

    @pytest.mark.parametrize(
        ("rows", "message"),
        [
            (NEW.drop(columns=["bmi", "sex"]), "lacks columns.*'bmi', 'sex'"),
            (pd.concat([NEW, NEW.age], axis=1), "duplicated columns named 'age'"),
            (NEW.assign(region="south"), "'region' has levels that the fit never saw: 'south'"),
            (NEW.assign(bmi=[np.nan, -np.inf, 1, 2, 3, 4]), "'bmi': 1 missing, 'bmi': 1 infinite"),
            (NEW.assign(age=["n/a", *"12345"]), "'age' was numeric.*'n/a'"),
            (NEW.iloc[0], r"DataFrame, but got a Series.*iloc\[\[i\]\]"),
        ],
    )
    def test_problems_are_named(self, gaussian_fit, read, rows, message):
        with pytest.raises((ValueError, TypeError), match=message):
            read(gaussian_fit, rows)


def test_rows_keep_a_compound_index(gaussian_fit):
    rows = NEW.set_axis(pd.MultiIndex.from_product([[1, 2], list("abc")]))
    assert gaussian_fit.shapley(rows).summary()["row"].unique().tolist() == rows.index.tolist()
    assert gaussian_fit.shapley(rows).draws().row.values.tolist() == rows.index.tolist()


@pytest.mark.parametrize("binary", [False, True])
def test_arviz_reads_the_export(engine, binary):
    data = cohort(binary=binary)
    fitted = fit(data, "y", engine=engine)
    tree = fitted.to_arviz(log_likelihood=True)
    assert "log_likelihood" not in fitted.to_arviz()
    assert ("sample_stats" in tree) == (engine == "stan")
    assert_allclose(tree.posterior["effect"].mean(["chain", "draw"]), fitted.summary()["mean"])
    assert_allclose(arviz_stats.ess(tree)["effect"], fitted.summary()["ess"], rtol=0.02)

    eta, y = eta_draws(as_sampled(fitted), data), data.y.to_numpy()
    if binary:
        expected = stats.bernoulli.logpmf(y, special.expit(eta))
    else:
        expected = stats.norm.logpdf(y, eta, tree.posterior["sigma"].values[..., None])
    assert_allclose(tree.log_likelihood["y"], expected, atol=1e-9)
    assert 2 < arviz_stats.loo(tree).p < len(fitted.summary())


def test_a_fit_and_its_values_pickle(any_fit):
    expected = any_fit.shapley().summary()
    assert_frame_equal(pickle.loads(pickle.dumps(any_fit)).shapley().summary(), expected)
    assert_frame_equal(pickle.loads(pickle.dumps(any_fit.shapley())).summary(), expected)
