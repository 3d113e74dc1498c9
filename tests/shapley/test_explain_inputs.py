"""What `explain` hands to a model: missing values as they are, and no guess at an order."""

import numpy as np
import pandas as pd
import pytest
from helpers import cohort
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import bayint


def explain(predict, data, background, approach="interventional"):
    return bayint.explain(predict, data, background, approach, seed=1, progress=False)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([np.nan, 1.5, 2, 3]),
        pd.Series([np.nan, 1.5, 2, 3], dtype="float32"),
        pd.Series([None, 1, 2, 3], dtype="Int64"),
        pd.Series([None, True, False, True], dtype="boolean"),
        pd.Series([None, "a", "b", ""], dtype="string"),
        pd.Series([None, "a", "b", "a"], dtype="category"),
        pd.Series([None, "a", "b", "a"], dtype=object),
        pd.Series([np.nan, "a", "b", "a"], dtype=object),
    ],
    ids=lambda column: str(column.dtype),
)
@pytest.mark.parametrize("approach", ["interventional", "ctree"])
def test_a_missing_value_reaches_the_model_as_it_was_given(column, approach):
    x = pd.DataFrame({"a": [4.0, 0, 0, 0], "b": column})

    def predict(rows):
        assert rows.b.dtype == column.dtype
        assert {type(gap) for gap in rows.b[rows.b.isna()].array} <= {type(column[0])}
        return rows.a + 8 * rows.b.isna()

    assert_allclose(explain(predict, x[:2], x, approach).summary()["mean"], [3, 6, -1, -2])


@pytest.mark.parametrize("kinds", [[1, 2], [True, False], ["a", "b"]])
@pytest.mark.parametrize("gap", [None, np.nan])
def test_only_the_explained_row_has_a_gap(kinds, gap):
    row, background = pd.DataFrame({"a": [3], "b": [gap]}), pd.DataFrame({"a": [0, 2], "b": kinds})
    values = explain(lambda rows: rows.a + 8 * rows.b.isna(), row, background, "ctree")
    assert_allclose(values.summary()["mean"], [2, 8])


def test_ctree_conditions_on_being_missing():
    """b is missing just where a is 1, so either feature tells a, and they share its effect."""
    a = np.arange(200) % 2
    x = pd.DataFrame({"a": a, "b": np.where(a, np.nan, np.arange(200) % 7)})
    values = explain(lambda rows: 4 * rows.a, x[:2], x, "ctree")
    assert_allclose(values.summary()["mean"], [-1, -1, 1, 1])


def test_ctree_learns_nothing_from_a_gap_that_the_background_never_has():
    x = pd.DataFrame({"a": np.arange(200) % 2, "b": np.arange(200) % 2})
    rows = pd.DataFrame({"a": [1, 1, 0], "b": [1, np.nan, 0]})
    values = explain(lambda rows: 4 * rows.a, rows, x, "ctree")
    assert_allclose(values.summary()["mean"], [1, 1, 2, 0, -1, -1], atol=1e-12)


def test_boosting_is_explained_and_plotted_with_its_gaps():
    data = cohort()
    x = data[["age", "bmi", "region"]].mask(np.random.default_rng(0).random((200, 3)) < 0.2)
    model = HistGradientBoostingRegressor(max_iter=5).fit(x, data.y)
    values = explain(model, x[:30], x, "ctree")
    totals = values.summary().groupby("row")["mean"].sum() + values.baseline.item()
    assert_allclose(totals, model.predict(x[:30]))
    assert values.summary()["value"].isna().sum() == x[:30].isna().sum().sum()
    for plot in (values.plot_beeswarm, lambda: values.plot_dependence("region")):
        assert plot().collections
    assert values.plot_waterfall(x.age.isna().idxmax()).patches
    with pytest.raises(ValueError, match=r"background \('age': \d+ missing.*dropna"):
        explain(LinearRegression().fit(data[["age"]], data.y), data, x)


def test_two_orders_are_refused_only_if_the_model_goes_by_position():
    data = cohort()
    x = data[["age", "bmi"]]
    unnamed, named = (LinearRegression().fit(each, data.y) for each in (x.to_numpy(), x))
    for predict in (unnamed, lambda rows: unnamed.predict(rows.to_numpy())):
        for rows, background in ((x[:2], x.iloc[:, ::-1]), (x.iloc[:2, ::-1], x)):
            with pytest.raises(ValueError, match="position of its columns"):
                explain(predict, rows, background)
    expected = named.coef_ * (x.iloc[0] - x.mean())
    for predict in (lambda rows: named.predict(rows), lambda rows: named.predict(rows[x.columns])):
        assert_allclose(explain(predict, x.iloc[:1, ::-1], x).summary()["mean"], expected)
