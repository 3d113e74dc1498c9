"""The rows "(bend)" of a table of terms: in rankings, over imputations, and beside the limit."""

import numpy as np
import pandas as pd
from helpers import cohort, inside, quick_fit
from numpy.testing import assert_allclose

import bayint
from bayint.models import bends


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


def test_curves_keep_within_the_limit_on_terms(monkeypatch):
    data, model = cohort(2000), bayint.LinkedShrinkage()
    n_straight = model.least_terms(inside(quick_fit(data.head(50), "y")).columns)
    monkeypatch.setattr(bends, "MAX_TERMS", n_straight + 4)
    assert n_straight < len(inside(quick_fit(data, "y")).design.terms) <= n_straight + 4
