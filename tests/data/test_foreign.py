"""A polars or Arrow table gives what the same pandas table gives."""

import polars as pl
import pyarrow as pa
import pytest
from helpers import cohort, imputed, quick_fit
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import bayint


def as_polars(table):
    converted = pl.from_pandas(table.astype({"region": str}))
    return converted.with_columns(pl.col("region").cast(pl.Categorical))


@pytest.mark.filterwarnings("ignore::bayint.ConvergenceWarning")
@pytest.mark.parametrize("convert", [as_polars, pa.table])
def test_every_door_takes_it(convert, gaussian_fit):
    def results(data, copies):
        fitted, few = quick_fit(data, "y"), data[:20]
        regressor = bayint.BayintRegressor(chains=1, draws=20, random_state=1)
        named = {"predictors": ["age", "sex"], "n_jobs": 1, "progress": False}
        return [
            fitted.summary(),
            quick_fit(copies, "y").predict(copies),
            fitted.shapley(few, data, background_weights=data["age"]).summary(),
            gaussian_fit.effects("age", data=data, by="sex"),
            bayint.shapley_from_coefficients({"age": 2}, few, data).summary(),
            bayint.explain(lambda d: d.age * d.bmi, few, few, "interventional", 1).summary(),
            regressor.fit(data, cohort().y).fit_.predict(few),
            bayint.studies.add_noise(data, 1, seed=1)[["noise1"]],
            bayint.studies.shapley_by_refitting(Ridge(), data, "y", few, **named).summary(),
        ]

    copies = imputed(cohort(), 2)
    found = results(convert(cohort()), list(map(convert, copies)))
    for table, expected in zip(found, results(cohort(), copies), strict=True):
        assert_frame_equal(table, expected)


def test_an_enum_keeps_its_reference_and_nulls_are_missing():
    table = as_polars(cohort()).with_columns(
        pl.col("sex").cast(pl.Enum(["m", "f"])),
        smoker=pl.when(pl.col("age") > 22).then("smoker"),
    )
    fitted = quick_fit(table, "y", missing="drop")
    assert fitted.n_dropped == (cohort().age <= 22).sum() > 0
    assert fitted.effects("age", by=table.drop_nulls()["sex"])["sex"].tolist() == ["m", "f"]
    assert "sex (f vs m)" in fitted.summary().index
    with pytest.raises(TypeError, match=r"got a LazyFrame.*\.collect\(\)"):
        bayint.fit(table.lazy(), "y")
