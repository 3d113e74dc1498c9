"""Data that trouble samplers. A `ConvergenceWarning` fails any test that does not expect it."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit, quick_fit

import bayint


def noise(n, p):
    rng = np.random.default_rng(n)
    return pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x"), rng


def assert_near(line, truth):
    assert abs(line["mean"] - truth) < 4 * line["sd"]


@pytest.mark.parametrize("outcome", ["total_chol", "sbp", "diabetes"])
def test_defaults_converge_on_nhanes(outcome):
    fitted = fit(bayint.datasets.load_nhanes(), outcome)
    assert fitted.diagnostics.converged
    assert fitted.shapley().importance().index[0] == "age"


def test_more_terms_than_rows(engine):
    data, rng = noise(40, 9)
    fitted = fit(data.assign(y=3 * data.x0 + rng.normal(size=40)), "y", engine=engine)
    assert len(fitted.summary()) > 40
    assert_near(fitted.summary().loc["x0"], 3)


def test_two_percent_events(engine):
    data, rng = noise(1500, 3)
    data["y"] = rng.logistic(size=1500) < data.x0 - 4.35
    assert 0.01 < data.y.mean() < 0.03
    assert_near(fit(data, "y", engine=engine).summary().loc["x0"], 1)


def test_an_almost_noise_free_outcome(engine):
    data, rng = noise(300, 4)
    data["y"] = data.x0 + 2 * data.x1 * data.x2 + 1e-9 * rng.normal(size=300)
    np.testing.assert_allclose(fit(data, "y", engine=engine).predict()["mean"], data.y, atol=0.01)


@pytest.mark.parametrize("kind", [float, bool])
def test_a_single_predictor(engine, kind):
    data, rng = noise(100, 1)
    data["x0"] = data.x0 if kind is float else data.x0 > 0
    fitted = fit(data.assign(y=2 * data.x0 + rng.normal(size=100)), "y", engine=engine)
    assert_near(fitted.summary().iloc[1], 2)
    assert fitted.shapley().features == ("x0",)


@pytest.mark.parametrize("kind", [float, bool])
def test_a_perfectly_separating_predictor(engine, kind):
    # The slope's posterior has the prior's Cauchy tail, so a warning here is honest.
    data, _ = noise(100, 2)
    data["y"] = data.x0 > 0
    if kind is bool:
        data["x0"] = data.y
    with pytest.warns(UserWarning, match="separated by 'x0':"):
        fitted = quick_fit(data, "y", engine=engine, draws=150, warmup=None)
    assert np.isfinite(fitted.shapley().draws()).all()
    assert fitted.summary().iloc[1]["lower"] > 0
    assert ((fitted.predict()["mean"] > 0.5) == data.y).mean() > 0.97


def test_an_exposure_with_no_events_is_reported():
    data, rng = noise(200, 1)
    data["exposed"] = data.index < 20
    with pytest.warns(UserWarning, match="separated by 'exposed':"):
        quick_fit(data.assign(y=(rng.random(200) < 0.3) & ~data.exposed), "y")


def test_copies_of_a_predictor_share_its_effect():
    data, rng = noise(200, 2)
    table = fit(data.assign(copy=data.x0, y=data.x0 + rng.normal(size=200)), "y").summary()
    first, copy = table.loc["x0"], table.loc["copy"]
    error = 2 * first["sd"] / np.sqrt(first["ess"])
    assert abs(first["mean"] - copy["mean"]) < 4 * error
    assert first["mean"] + copy["mean"] == pytest.approx(1, abs=4 / np.sqrt(200))


def test_rare_and_unused_levels(data):
    data["region"] = data.region.cat.add_categories(["unused", "rare"])
    data.loc[0, "region"] = "rare"
    labels = fit(data, "y").summary().index
    assert "region (rare vs east)" in labels
    assert not labels.str.contains("unused").any()
