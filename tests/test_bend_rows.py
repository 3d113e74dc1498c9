"""The rows "(bend)" of a table of terms: in rankings, and over imputations."""

import numpy as np
import pandas as pd
from helpers import cohort, quick_fit
from numpy.testing import assert_allclose


def test_a_bend_that_is_only_noise_ranks_no_higher_than_a_slope_that_is():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 7))).add_prefix("x")
    data["y"] = data.x0**2 + rng.normal(size=600)
    ax = quick_fit(data, "y", draws=200).plot_forest(10)
    first, *others = (label.get_text() for label in ax.get_yticklabels())
    assert first == "x0 (bend)"
    assert sum(label.endswith("(bend)") for label in others) < len(others) / 2
    assert "a bend, always above 0" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_bend_that_one_imputation_lacks_is_zero_there():
    data = cohort(400)
    coarse = data.assign(age=np.where(data.age > 50, 65, 35) + (data.index == 0))
    pooled = quick_fit([coarse, data], "y", predictors=["age", "bmi", "sex"])
    first, second = (each.summary() for each in pooled.imputations)
    assert "age (bend)" not in first.index
    table = pooled.summary()
    assert table.index[:3].tolist() == ["intercept", "age", "age (bend)"]
    assert_allclose(table["mean"]["age (bend)"], second["mean"]["age (bend)"] / 2)
    assert table.notna().all(axis=None)
    assert set(pooled.to_arviz().posterior["term"].values) == set(first.index) & set(second.index)
    assert pooled.plot_forest(["age (bend)"]).get_yticklabels()[0].get_text() == "age (bend)"


def test_no_bend_is_constant_when_only_two_rows_have_a_dose():
    """Such a row has no R-hat, and the sampler would run on to its cap."""
    table = quick_fit(cohort().assign(dose=[37.5, 112.25] + [0] * 198), "y").summary()
    assert (table["sd"] > 1e-9).all()
