"""Imputations stacked in one table are read as imputations, or refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import cohort, imputed, quick_fit, run
from numpy.testing import assert_array_equal

import bayint

ORIGINAL = cohort().assign(bmi=lambda data: data.bmi.mask(data.index % 4 == 0))
COPIES = imputed(cohort())
NAMES = [
    (".imp", ".id"),
    ("_mi_m", "_mi_id"),
    ("_mj", "_mi"),
    ("_Imputation_", None),
    ("X_IMPUTATION_", None),
    ("Imputation_", None),
]


def stack(number=".imp", identifier=".id", first=0):
    ids = {identifier: np.arange(1, 201)} if identifier else {}
    tables = [table.assign(**{number: k}, **ids) for k, table in enumerate([ORIGINAL, *COPIES])]
    return pd.concat(tables[first:], ignore_index=True)


@pytest.fixture(scope="module")
def pooled():
    return quick_fit(COPIES, "y")


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("names", NAMES)
def test_a_stack_is_fitted_and_used_as_its_copies_are(pooled, names, first):
    long = stack(*names, first)
    for options in ({}, {"predictors": pooled.predictors}, {"exclude": names[0]}):
        assert_array_equal(quick_fit(long, "y", **options).summary(), pooled.summary())
    assert_array_equal(pooled.predict(long), pooled.predict())
    assert_array_equal(pooled.shapley(long, long).draws(), pooled.shapley().draws())
    assert pooled.effects("bmi", data=long, by="sex").equals(pooled.effects("bmi", by="sex"))


def test_rows_are_matched_by_their_identifier(pooled):
    shuffled = stack().sample(frac=1, random_state=0)
    for long in (shuffled, shuffled.set_index([".imp", ".id"]), shuffled.set_index(".id")):
        found = pooled.predict(long).sort_index()
        assert found.index.tolist() == list(range(1, 201))
        np.testing.assert_allclose(found, pooled.predict())
    with pytest.raises(ValueError, match="index does not match"):
        pooled.effects("bmi", data=shuffled, by=shuffled.sex)


def test_one_imputation_keeps_its_bookkeeping_out_of_the_model(pooled):
    assert quick_fit(stack().iloc[200:400], "y").predictors == pooled.predictors


@pytest.mark.parametrize(
    ("long", "message"),
    [
        (stack()[:-1], "unequal size.*200, 199 rows"),
        (stack("_mi_m", "_mi_id").query("_mi_m == 0 or _mi_id % 4 == 1"), "mi convert flong"),
        (stack().replace({".id": {2: 1}}), "differ or repeat in '.id'"),
        (stack().replace({".imp": {2: np.nan}}), "must number the imputations"),
        (stack("_Imputation_", None).sample(frac=1, random_state=0), "different orders"),
        ([stack(), stack()], r"data\[0\] stacks several imputations"),
    ],
)
def test_a_stack_that_cannot_be_matched_is_refused(long, message):
    with pytest.raises(ValueError, match=message):
        quick_fit(long, "y")


@pytest.mark.parametrize(
    "use",
    [
        lambda long: bayint.explain(lambda rows: rows.age, COPIES[0], long),
        lambda long: bayint.shapley_from_coefficients({"age": 1}, long),
        lambda long: bayint.BayintRegressor().fit(long.drop(columns="y"), long.y),
        lambda long: bayint.studies.MasterTable(long, "y", predictors=["age"]),
        lambda long: quick_fit(COPIES[0], "y").predict(long),
    ],
)
def test_what_takes_one_table_refuses_a_stack(use):
    with pytest.raises(ValueError, match=r"stacks several imputations|stack or list of 3"):
        use(stack(first=1))


def write_stata(path):
    long = stack("_mi_m", "_mi_id").astype({"region": str, "smoker": int})
    long["_mi_miss"] = long.bmi.isna().astype(float).where(long["_mi_m"] == 0)
    long.to_stata(path, write_index=False)


def write_spss(path):
    long = stack("Imputation_", None).astype({"region": str, "smoker": int})
    pyreadstat.write_sav(long, path, variable_value_labels={"Imputation_": {0: "Originaldaten"}})


def write_spss_labels(path):
    long = stack("Imputation_", None).astype({"Imputation_": object})
    long.replace({"Imputation_": {0: "Original data"}}).to_csv(path, index=False)


def write_sas(path):
    long = stack("QIMPUTAT", None, first=1).astype({"region": str, "smoker": int})
    pyreadstat.write_xport(long, path, file_format_version=5)
    file = Path(path)  # older pyreadstat writes no name that starts with an underscore
    file.write_bytes(file.read_bytes().replace(b"QIMPUTAT", b"_IMPUTAT"))


@pytest.mark.parametrize(
    ("name", "write", "flags"),
    [
        ("mice.csv", lambda path: stack().to_csv(path), "--exclude .imp --exclude .id"),
        ("mice.csv", lambda path: stack(first=1).to_csv(path), "--id .id"),
        ("mice.parquet", lambda path: stack().to_parquet(path), "--na-values 2"),
        ("stata.dta", write_stata, ""),
        ("spss.sav", write_spss, "--predictors age --predictors bmi"),
        ("spss.csv", write_spss_labels, "--predictors age --predictors bmi"),
        ("sas.xpt", write_sas, "--predictors age --predictors bmi"),
    ],
)
def test_the_commands_read_a_stacked_file(tmp_path, monkeypatch, name, write, flags):
    monkeypatch.chdir(tmp_path)
    write(name)
    result = run(f"fit {name} --outcome y --out out --seed 1 --draws 20 --quiet {flags}")
    assert result.exit_code in (0, 3), result.output  # 3: too few draws to converge
    fitted = bayint.load("out/fit.nc")
    assert (len(fitted.imputations), fitted.n_rows) == (3, 200)
    assert set(fitted.predictors) <= set(ORIGINAL.columns)
    run(f"predict out {name} --out new.csv")
    smoker = type(fitted.columns[2].levels[0]) if len(fitted.columns) > 2 else bool
    expected = fitted.predict([copy.astype({"smoker": smoker}) for copy in COPIES])
    np.testing.assert_allclose(pd.read_csv("new.csv")["mean"], expected["mean"])
