"""Every table goes to Parquet, whatever the user's kinds of column and names."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, quick_fit

from bayint import studies


def reread(table):
    before = table.copy()
    found = pd.read_parquet(BytesIO(table.to_parquet()))
    pd.testing.assert_frame_equal(table, before)
    assert found.shape == table.shape
    assert found.attrs == table.attrs
    for name in table.select_dtypes("number"):
        np.testing.assert_array_equal(found[str(name)].astype(float), table[name].astype(float))
    return found


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["first", *range(1, 200)], name=0),
        pd.MultiIndex.from_product([["a", 2], range(100)]),
        pd.date_range("2020-01-01", periods=200, name="mean"),
    ],
)
def test_every_table_of_a_fit(index):
    data = cohort().rename(columns={"bmi": 7, "smoker": ("smokes", 1)}).set_axis(index)
    data["dose"] = pd.Categorical(np.resize(np.array([1, "high", 2.5], dtype=object), 200))
    data["band"] = pd.cut(np.arange(200) % 7, [-1, 2, 7])
    fitted = quick_fit(data, "y")
    values, by = fitted.shapley(), ["dose", "band", (data[7] > 30).rename(7)]
    for table in (
        fitted.summary(),
        fitted.predict(),
        fitted.effects("age", by=by),
        fitted.individual_effects("dose"),
        fitted.individual_effects("band"),
        fitted.joint_effects("sex", "dose"),
        fitted.shapley(groups={3: ["age", "sex"]}).summary(),
        values.summary().query("mean > 0").head(),
        values.importance(),
        values.importance(by),
        values.interactions(),
    ):
        reread(table)


def test_mixed_values_become_text_and_missing_ones_stay_missing(gaussian_fit, data):
    table = gaussian_fit.shapley(data.head(1), groups={"both": ["bmi", "region"]}).summary()
    value = reread(table).set_index("feature")["value"]
    assert float(value["age"]) == data.age[0]
    assert value[["smoker", "sex"]].tolist() == [str(data.smoker[0]), data.sex[0]]
    assert pd.isna(value["both"])


def test_every_table_of_a_study():
    models = {"plain": studies.LeastSquares(), 2: studies.LeastSquares(curvature=True)}
    found = studies.coverage(studies.friedman(), models, replicates=2, n_jobs=1, progress=False)
    for table in (found.by_model, found.by_feature, found.by_row, found.replicates):
        assert set(reread(table)["model"]) == {"plain", "2"}
