"""Saved fits: what comes back, what is left out, and files of earlier versions."""

import datetime
import json
import os
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import cohort, cohort_of, imputed, inside, quick_fit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestRegressor

import bayint
from bayint.storage.description import from_json, to_json
from bayint.storage.migrations import FORMAT
from bayint.terms.curves import Excess, Fenced, Spline, Step

SAVED = Path(__file__).with_name("saved")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a fit.nc"


def saved(fitted, path, **options):
    fitted.save(path, **options)
    return bayint.load(path)


def results(fitted, rows):
    values = fitted.shapley(rows)
    return [
        fitted.summary(n_rules=None),
        fitted.predict(rows, interval="observation"),
        *(values.summary(part) for part in ("total", *values.parts)),
        values.interactions(),
        fitted.effects(fitted.predictors[0], data=rows, corrected=False).drop(columns="outside"),
    ]


def assert_same(loaded, fitted, rows):
    for left, right in zip(results(loaded, rows), results(fitted, rows), strict=True):
        assert_frame_equal(left, right, check_exact=True, check_dtype=False)


def numbers_in(path):
    found = []
    for group in xr.open_groups(path, engine="h5netcdf").values():
        for name, variable in group.items():
            if name == "description":
                json.loads(variable.to_numpy().tobytes(), parse_float=found.append)
            else:
                found += variable.to_numpy().ravel().tolist()
        group.close()
    return np.array(found, dtype=float)


def test_results_come_back_exactly(every_fit, path):
    loaded, rows = saved(every_fit, path), cohort_of(every_fit.family, 20, seed=1)
    assert_same(loaded, every_fit, rows)
    assert repr(loaded).replace(", not saved", "") == repr(every_fit)
    assert loaded.to_arviz().posterior.identical(every_fit.to_arviz().posterior)
    assert_same(saved(loaded, path), every_fit, rows)
    assert_same(pickle.loads(pickle.dumps(every_fit)), every_fit, None)


def test_every_kind_of_factor_and_the_bends_come_back(model, path):
    data = cohort(1000).assign(y=lambda t: t.y + 40 * (t.age > 60))
    data.loc[:9, "bmi"] = 999
    fitted = quick_fit(data, "y", predictors=["age", "bmi", "sex"], model=model)
    assert {Fenced, Excess, Spline, Step} <= set(map(type, inside(fitted).design.terms.factors))
    assert "age (bend)" in fitted.summary(n_rules=None).index
    loaded = saved(fitted, path)
    assert_frame_equal(loaded.summary(n_rules=None), fitted.summary(n_rules=None), check_exact=True)
    assert_frame_equal(loaded.predict(data), fitted.predict(), check_exact=True)
    assert_frame_equal(loaded.shapley(data, data).summary(), fitted.shapley().summary())
    moved = loaded.shapley(data).draws() - fitted.shapley().draws()
    assert (np.abs(moved).mean("draw") < 0.25 * fitted.shapley().draws().std("draw")).all()
    assert_same(saved(fitted, path, include_data=True), fitted, data.head(20))


def test_rows_come_back_on_request(model, path):
    data = cohort().assign(visits=np.arange(200) % 7, site="A")
    days = pd.date_range("2020", periods=100, tz="Europe/Amsterdam")
    data["region"] = data.region.cat.as_ordered()
    data.index = pd.MultiIndex.from_product([["a", "b"], days])
    with pytest.warns(UserWarning, match="Constant"):
        fitted = quick_fit(imputed(data), "y", model=model)
    loaded = saved(fitted, path, include_data=True)
    assert_same(loaded, fitted, None)
    assert_frame_equal(loaded.effects("age", by="region"), fitted.effects("age", by="region"))
    assert np.isin(data.y, numbers_in(path)).all()
    assert str(loaded.predict().index.levels[1].tz) == "Europe/Amsterdam"


def test_the_default_file_holds_nobodys_values(model, path):
    data = cohort()
    quick_fit(data, "y", model=model).save(path)
    assert not np.isin(data[["age", "bmi", "y"]], numbers_in(path)).any()
    loaded = bayint.load(path)
    for call, argument in [
        (loaded.predict, "new="),
        (loaded.shapley, "data="),
        (lambda: loaded.effects("age"), "data="),
        (lambda: loaded.shapley(data, background_weights=np.ones(200)), "background="),
        (lambda: loaded.to_arviz(log_likelihood=True), "log_likelihood"),
    ]:
        with pytest.raises(ValueError, match=f"{argument}.*include_data=True"):
            call()


def test_person_time_is_saved_only_on_request(poisson_fit, path):
    years = cohort_of("poisson").years
    assert saved(poisson_fit, path).person_time == "years"
    assert not np.isin([*years, *np.log(years), years.sum(), years.mean()], numbers_in(path)).any()
    loaded = saved(poisson_fit, path, include_data=True)
    assert_same(loaded, poisson_fit, None)
    assert np.isin(years, numbers_in(path)).all()


@pytest.mark.parametrize("count", [1, 4, 60])
def test_a_rare_level_keeps_the_background_out(model, path, count):
    data = cohort().assign(site=["rare"] * count + ["usual"] * (200 - count))
    fitted = quick_fit(data, "y", model=model)
    loaded = saved(fitted, path)
    assert_frame_equal(loaded.shapley(data, data).summary(), fitted.shapley().summary())
    if count < 5:
        with pytest.raises(ValueError, match=r"background=.*'site'"):
            loaded.shapley(data)
        assert not np.isin(inside(fitted).background_means()[-1, 0], numbers_in(path))
    else:
        assert_same(loaded, fitted, data)


def test_other_ways_of_being_nearly_alone_keep_it_out_too(data, path):
    one_imputed = [data.assign(bmi=data.bmi.mask(data.index == 17, guess)) for guess in (20, 30)]
    pair = data.assign(first=data.index.isin(range(101)), second=data.index.isin(range(100, 150)))
    pair.loc[100, "y"] += 2000  # so that a coarse mean of the rule would not do
    cell = [("first", "in", [True]), ("second", "in", [True]), ("age", ">", data.age[100] - 1)]
    for table, model, reason in [
        (one_imputed, bayint.LinkedShrinkage(), "two imputations of 'bmi'"),
        (data.assign(dose=[40, 0.001] + [0] * 198), bayint.LinkedShrinkage(), "apart in 'dose'"),
        (pair, bayint.RuleEnsemble(smooth=True, rules=[cell]), "'first' × 'second'"),
    ]:
        loaded = saved(saved(quick_fit(table, "y", model=model), path), path)
        with pytest.raises(ValueError, match=reason):
            loaded.shapley(table)


def test_a_private_file_stays_private(gaussian_fit, path):
    path.touch(0o600)
    gaussian_fit.save(path, include_data=True)
    assert path.stat().st_mode & 0o077 == 0


def test_the_linear_credit_of_a_rule_says_nothing_of_a_rare_level():
    def credit(sex):
        data = cohort().assign(site=["rare"] + ["usual"] * 199)
        data.loc[0, ["bmi", "sex"]] = 35, sex
        model = bayint.RuleEnsemble(smooth=True, rules=[[("bmi", ">", 30), ("sex", "in", ["f"])]])
        fitted = quick_fit(data, "y", predictors=["bmi", "sex", "site"], model=model)
        return inside(fitted).design.parts["linear"].matrix.toarray()[3, 4]

    # Were the rare row included, its own 0 or 1 would move this by about a quarter.
    assert credit("f") == pytest.approx(credit("m"), abs=0.01)


def test_odd_names_levels_and_options_come_back(path):
    data = cohort().rename(columns={"age": 0, "bmi": "BMI (kg/m²)", "sex": "a/b", "y": "chain"})
    data["band"] = pd.cut(data[0], [0, 40.5, 60, np.inf])
    for model in (
        bayint.LinkedShrinkage(interactions=[(0, "a/b")], unpenalized=[0, (0, "a/b")]),
        bayint.LinkedShrinkage(interactions="none", unpenalized=data.columns.drop("chain")),
        bayint.RuleEnsemble(rules=[[(0, ">", 50), ("region", "in", ["east"])]]),
    ):
        fitted = quick_fit(data, "chain", model=model)
        loaded = saved(fitted, path)
        assert_same(loaded, fitted, data)
        assert loaded.model == model


def test_a_learner_is_kept_as_words(data, path):
    model = bayint.RuleEnsemble(learner=RandomForestRegressor(5), max_rules=40)
    fitted = quick_fit(data, "y", model=model)
    loaded = saved(fitted, path)
    assert_same(loaded, fitted, data)
    with pytest.raises(TypeError, match=r"learner must be.*n_estimators=5"):
        quick_fit(data, "y", model=loaded.model)


LABELS = st.one_of(
    st.text(),
    st.integers(),
    st.booleans(),
    st.floats(allow_nan=False),
    st.binary(),
    st.dates(),
    st.just(Decimal("1.10")),
    st.just(pd.Timestamp("2020-03-01 12:00", tz="Europe/Amsterdam")),
    st.just(pd.Period("2020Q2")),
    st.just(datetime.timedelta(days=3)),
)


@given(st.one_of(LABELS, st.tuples(LABELS, LABELS)))
def test_any_usual_label_keeps_its_value_and_kind(label):
    restored = from_json(to_json(label))
    assert restored == label
    assert isinstance(restored, type(label))


def test_a_stan_fit_loads_without_cmdstan(cmdstan, data, path):
    fitted = quick_fit(data, "y", engine="stan")
    assert saved(fitted, path).to_arviz().sample_stats.identical(fitted.to_arviz().sample_stats)
    assert bayint.load(path).to_arviz().sample_stats["diverging"].dtype == bool
    script = "import bayint, sys; print(bayint.load(sys.argv[1]).summary()['mean']['age'])"
    bare = os.environ | {"CMDSTAN": str(path.parent / "absent")}
    printed = subprocess.check_output([sys.executable, "-c", script, path], env=bare)
    assert float(printed) == fitted.summary()["mean"]["age"]


FULL_DISK = """
import gc, resource, sys, bayint
fitted = bayint.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, resource.RLIM_INFINITY))
try:
    fitted.save(sys.argv[1])
except OSError as error:
    print(error)
gc.collect()
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
fitted.save(sys.argv[2])
"""


def test_a_full_disk_loses_neither_the_earlier_file_nor_the_fit(gaussian_fit, path):
    pytest.importorskip("resource")
    gaussian_fit.save(path)
    before, elsewhere = path.read_bytes(), path.with_name("elsewhere.nc")
    printed = subprocess.check_output([sys.executable, "-c", FULL_DISK, path, elsewhere], text=True)
    assert f"File too large: {str(path)!r}" in printed
    assert sorted(path.parent.iterdir()) == [path, elsewhere]
    assert path.read_bytes() == before
    assert_frame_equal(bayint.load(elsewhere).summary(), gaussian_fit.summary())
    with pytest.raises(ValueError, match="folder that exists"):
        gaussian_fit.save(path.parent / "absent" / "fit.nc")


def test_only_a_saved_fit_is_replaced(gaussian_fit, binomial_fit, data, path):
    link = path.with_name("link.nc")
    link.symlink_to(path)
    foreign = bytes(data[["age"]].to_xarray().to_netcdf(engine="h5netcdf"))
    for content in (data.to_csv().encode(), b"\n", foreign, foreign[:999], pickle.dumps(data)):
        path.write_bytes(content)
        for name in (path, link):
            with pytest.raises(FileExistsError, match="not a saved bayint fit, so it stays"):
                gaussian_fit.save(name)
        assert path.read_bytes() == content
    path.write_bytes((SAVED / "format-1-rules.nc").read_bytes())
    assert saved(binomial_fit, link).family == "binomial"
    assert link.is_symlink()


def test_a_file_that_another_program_has_locked_opens(gaussian_fit, path):
    fcntl = pytest.importorskip("fcntl")
    gaussian_fit.save(path)
    with path.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)  # as HDF5 does for a writer
        assert_frame_equal(bayint.load(path).summary(), gaussian_fit.summary())
        gaussian_fit.save(path)


def test_other_files_get_clear_errors(gaussian_fit, path):
    with pytest.raises(FileNotFoundError):
        bayint.load(path)
    gaussian_fit.save(path)
    whole = path.read_bytes()
    at = whole.index(inside(gaussian_fit).draws.coef.ravel()[40].tobytes())
    damaged = whole[:at] + b"\1\2\3" + whole[at + 3 :]
    foreign = bytes(xr.Dataset({"a": ("b", [1.0])}).to_netcdf(engine="h5netcdf"))
    for content in (b"", whole[: len(whole) // 2], whole[:-9], damaged, foreign, pickle.dumps(1)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a saved bayint fit, or it is truncated"):
            bayint.load(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["bayint_format"] = FORMAT + 1
    with pytest.raises(ValueError, match=rf"format {FORMAT + 1}.*Upgrade"):
        bayint.load(path)


FORMAT_1 = {"linked": "gaussian", "rules": "binomial", "imputed": "gaussian"}
FORMAT_2 = FORMAT_1 | {"clusters": "negative_binomial", "survey": "survival", "gaps": "gamma"}


@pytest.mark.parametrize(
    ("version", "name"), [*((1, name) for name in FORMAT_1), *((2, name) for name in FORMAT_2)]
)
def test_each_format_opens_whole(version, name, path):
    """The files and their figures were made once, by tools/pin_format.py. Never remake them."""
    stem, rows = SAVED / f"format-{version}-{name}", pd.read_csv(SAVED / "rows.csv").assign(years=2)
    loaded = bayint.load(stem.with_suffix(".nc"))
    expected = json.loads(stem.with_suffix(".json").read_text(encoding="utf-8"))
    assert loaded.family == FORMAT_2[name]
    assert loaded.person_time == ("years" if name == "clusters" else None)
    assert bool(loaded.diagnostics.route) == (version > 1)
    again = saved(loaded, path, include_data=name == "imputed")
    asked = {"at": 5} if loaded.time else {"interval": "observation"}
    assert_frame_equal(again.predict(rows, **asked), loaded.predict(rows, **asked))
    if version == 1:
        assert_same(again, loaded, rows)
    values = loaded.shapley(rows)
    assert loaded.summary().index.tolist() == expected["terms"]
    assert_allclose(loaded.summary()["mean"], expected["coefficients"])
    assert_allclose(loaded.predict(rows, **asked), expected["predictions"])
    for part in values.parts:
        assert_allclose(values.summary(part)["upper"], expected[part], atol=1e-10)
    if name in FORMAT_1:
        older = loaded.predict(rows.assign(age=rows.age + 1))["mean"] - loaded.predict(rows)["mean"]
        assert_allclose(loaded.effects("age", data=rows, corrected=False)["mean"], older.mean())
        own = None if name == "imputed" else bayint.datasets.load_nhanes().head(150)
        assert np.isfinite(loaded.effects("age", data=own)["mean"]).all()
    assert sorted(loaded.to_arviz().posterior) == expected["parameters"]
    if name == "imputed":
        assert_allclose(loaded.predict()["mean"], expected["fitted"])
