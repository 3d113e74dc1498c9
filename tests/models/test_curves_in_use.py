"""What a user sees of curves and far values, in both default models."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit

import bayint

N_ROWS = 1000


def fit(data, model):
    return quick_fit(data, "y", model=model, draws=300, warmup=200)


def straight_table():
    rng = np.random.default_rng(0)
    x, other, noise = rng.normal(size=(3, N_ROWS))
    return pd.DataFrame({"x": x, "other": other, "y": x + 0.5 * other + noise})


@pytest.mark.parametrize(
    ("codes", "follows"),
    [([999], False), ([999], True), ([999, -99], False), ([999] * 50, False)],
    ids=["999", "the outcome follows it", "999 and -99", "5% of rows"],
)
def test_far_values_leave_the_fit_of_the_other_rows(model, codes, follows):
    data = straight_table()
    others = data.iloc[len(codes) :].copy()
    data.loc[: len(codes) - 1, "x"] = codes
    data.loc[0, "y"] += 999 * follows
    coded, clean = fit(data, model), fit(others, model)
    assert "Far values" not in str(clean)
    assert "'x', a few rows stand far apart" in " ".join(str(coded).split())

    found, expected = (each.effects("x", 0.1, data=others).iloc[0] for each in (coded, clean))
    assert abs(found["mean"] - expected["mean"]) < (expected["upper"] - expected["lower"]) / 4
    assert found["upper"] - found["lower"] < 1.5 * (expected["upper"] - expected["lower"])
    assert coded.summary().loc["x", "mean"] == pytest.approx(1, abs=0.15)
    found, expected = (each.predict(others) for each in (coded, clean))
    width = np.mean(expected["upper"] - expected["lower"])
    assert np.mean(np.abs(found["mean"] - expected["mean"])) < width / 4
    assert 0.7 < np.mean(found["upper"] - found["lower"]) / width < 1.4


def biomarkers(n_rows, seed):
    rng = np.random.default_rng(seed)
    logs = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], n_rows)
    data = pd.DataFrame(np.exp(logs), columns=["crp", "ferritin"])
    return data.assign(y=logs.sum(axis=1) + rng.normal(size=n_rows))


def test_logging_a_predictor_first_changes_the_values_little(model):
    data = biomarkers(N_ROWS, seed=0)
    raw, logged = (
        fit(table, model).shapley().summary() for table in (data, data.assign(crp=np.log(data.crp)))
    )
    width, moved = np.mean(logged["upper"] - logged["lower"]), raw["mean"] - logged["mean"]
    assert np.median(np.abs(moved)) < width / 4
    assert np.std(moved) < 0.15 * np.std(logged["mean"])
    assert 0.7 < np.mean(raw["upper"] - raw["lower"]) / width < 1.4


def test_two_additive_logs_give_no_clear_interaction(model):
    """At a rate of 5%, five or more false alarms in twelve have a chance of 2 in 10,000."""
    found = [fit(biomarkers(N_ROWS, seed), model).shapley().pairs() for seed in range(12)]
    assert sum(table["tail_prob"].item() < 0.05 for table in found) < 5


def test_far_values_of_two_columns_in_different_rows_leave_no_empty_rule():
    """The product of their two excesses is 0 in every row."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 300))
    y = a * (b > 0) + rng.normal(size=300)
    a[:4], b[4:8], y[:8] = 50, 50, [30, -30, 20, -20] * 2
    model = bayint.RuleEnsemble(n_trees=10, max_rules=100)
    fitted = quick_fit(pd.DataFrame({"a": a, "b": b, "y": y}), "y", model=model)
    assert np.isfinite(fitted.predict()).all(axis=None)
