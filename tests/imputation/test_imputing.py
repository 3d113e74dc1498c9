"""missing="impute", as a user meets it."""

import json
import pickle
import warnings
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from gappy import brief_fit, with_gaps
from helpers import FIT, cohort, cohort_of, fit, quick_fit, run
from pandas.testing import assert_frame_equal

import bayint
from bayint.imputation import record

GAPPY = with_gaps(cohort(300))
FEW_RULES = bayint.RuleEnsemble(n_trees=20, max_rules=40)


@pytest.fixture(scope="module")
def imputed():
    return fit(GAPPY.assign(y=GAPPY.y.mask(GAPPY.index >= 296)), "y", missing="impute")


def copies(fitted):
    return [each.training.rows for each in fitted._posteriors]


def test_the_printout_says_what_was_missing(imputed):
    used, text = GAPPY.iloc[:296], " ".join(repr(imputed).split())
    assert "296 (4 rows without the outcome dropped)" in text
    assert f"in {used.isna().any(axis=1).sum()} rows" in text
    assert f"bmi {used.bmi.isna().mean():.1%}" in text
    assert "within the model; converged" in text
    table = imputed.missing
    assert table.rows.to_dict() == used.drop(columns="y").isna().sum().to_dict()
    assert table.missing_information["bmi"] > table.missing_information["region"] > 0
    assert imputed.summary().r_hat.max() <= imputed.diagnostics.r_hat + 1e-9


def test_only_the_gaps_differ_between_imputations(imputed):
    given = GAPPY.iloc[:296].drop(columns="y")
    for copy in copies(imputed):
        assert copy.notna().all(axis=None)
        assert (copy.eq(given) | given.isna()).all(axis=None)
    values = imputed.shapley().summary().set_index("feature").value
    assert values["sex"].isna().tolist() == given.sex.isna().tolist()


def test_the_check_plots_imputed_beside_observed_values(imputed):
    by_label = {
        ax.get_xlabel(): ax for ax in imputed.check().plot() if "imputed" in ax.get_title("left")
    }
    assert set(by_label) == {"bmi", "sex"}
    x, share = by_label["bmi"].lines[0].get_data()
    assert share == pytest.approx([(GAPPY.bmi[:296].dropna() <= each).mean() for each in x])
    heights = [bar.get_height() for bar in by_label["sex"].patches]
    pooled = pd.concat([copy.sex[GAPPY.sex[:296].isna()] for copy in copies(imputed)])
    assert heights[2:] == pytest.approx(pooled.value_counts(normalize=True).sort_index())


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gamma"])
def test_every_family_gives_an_ordinary_fit(family):
    table = with_gaps(cohort_of(family), ["bmi", "region"])
    options = {"person_time": "years"} if "years" in table else {}
    model = FEW_RULES if family == "poisson" else bayint.LinkedShrinkage()
    fitted = brief_fit(table, family=family, model=model, **options)
    assert fitted.n_rows == len(table)
    values = fitted.shapley(table).summary()["mean"].to_numpy().reshape(len(table), -1)
    gaps = fitted.predict(table, scale="link")["mean"] - values.sum(axis=1)
    assert np.ptp(gaps) < 1e-8
    assert np.isfinite(fitted.effects("bmi", 5)["mean"]).all()


def test_stan_fits_the_imputations(cmdstan):
    model = bayint.LinkedShrinkage(curvature=False)
    fitted = brief_fit(GAPPY[["age", "bmi", "y"]], imputations=2, engine="stan", model=model)
    assert fitted.to_arviz().sample_stats.sizes["chain"] == 2


def test_a_seed_repeats_on_any_number_of_cores(monkeypatch):
    tables = []
    for cores, seed in ((1, 1), (3, 1), (3, 2)):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", cores)
        tables.append(brief_fit(GAPPY, seed=seed).predict())
    assert_frame_equal(tables[0], tables[1], check_exact=True)
    assert not tables[0].equals(tables[2])


def test_with_nothing_missing_the_fit_is_the_plain_one(data, gaussian_fit):
    helped = data.assign(note=data.bmi.mask(data.index < 50))
    fitted = quick_fit(helped, "y", missing="impute", auxiliary="note")
    assert repr(fitted) == repr(gaussian_fit)
    assert_frame_equal(fitted.predict(data), gaussian_fit.predict(data), check_exact=True)
    whole, gappy = fitted.predict(data.head()), fitted.predict(data.head().assign(age=None))
    assert (gappy.upper - gappy.lower > whole.upper - whole.lower).all()


def test_a_new_row_with_a_gap_is_less_certain_whatever_else_is_passed(imputed):
    new = cohort(12, seed=3)
    whole, gappy = imputed.predict(new), imputed.predict(new.assign(age=np.nan))
    assert (gappy.upper - gappy.lower > whole.upper - whole.lower).all()
    mixed = new.assign(age=new.age.mask(new.index < 6), sex=new.sex.mask(new.index % 4 == 0, " "))
    together = imputed.predict(mixed)
    assert_frame_equal(together.iloc[[7, 9]], whole.iloc[[7, 9]])
    assert_frame_equal(imputed.predict(mixed.iloc[[4, 1]].assign(y=0)), together.iloc[[4, 1]])
    with pytest.raises(ValueError, match="'age': 12 infinite"):
        imputed.predict(new.assign(age=np.inf))


def test_a_saved_fit_imputes_only_with_its_rows(tmp_path):
    fitted, new = brief_fit(GAPPY), GAPPY.head(10)
    fitted.save(tmp_path / "rows.nc", include_data=True)
    for again in (bayint.load(tmp_path / "rows.nc"), pickle.loads(pickle.dumps(fitted))):
        assert_frame_equal(again.predict(new), fitted.predict(new))
        assert_frame_equal(again.shapley().summary(), fitted.shapley().summary())
    fitted.save(tmp_path / "bare.nc")
    bare = bayint.load(tmp_path / "bare.nc")
    assert_frame_equal(bare.missing, fitted.missing)
    assert_frame_equal(bare.predict(new.dropna()), fitted.predict(new.dropna()))
    with pytest.raises(ValueError, match=r"impute the gaps in new \('bmi'.*include_data=True"):
        bare.predict(new)
    with pytest.raises(ValueError, match=r"as they were imputed.*corrected=False"):
        bare.effects("bmi", 5, data=GAPPY)


def test_imputing_that_has_not_converged_warns(monkeypatch):
    monkeypatch.setattr(record, "LEAST_ESS", 1e9)
    monkeypatch.setattr("gappy.quick_fit", fit)
    with pytest.warns(bayint.ConvergenceWarning) as caught:
        fitted = brief_fit(GAPPY, draws=30)
    assert any("imputing has not converged" in str(each.message) for each in caught)
    assert "within the model; NOT CONVERGED" in repr(fitted)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (GAPPY, {"auxiliary": ["weight"]}, "auxiliary names 'weight'"),
        (GAPPY, {"auxiliary": ["y"]}, "auxiliary has 'y'"),
        (GAPPY, {"auxiliary": ["age"], "predictors": ["age", "bmi"]}, "auxiliary has 'age'"),
        (GAPPY, {"auxiliary": ["age"], "missing": "drop"}, 'needs missing="impute"'),
        (GAPPY.assign(age=GAPPY.age.head(9)), {}, r"'age' has 9 values.*exclude=\['age'\]"),
        (GAPPY.assign(age=GAPPY.age.mask(GAPPY.index < 2, -np.inf)), {}, "'age': 2 infinite"),
        (GAPPY.assign(y=np.nan), {}, "No row of data has its outcome"),
        (GAPPY.assign(key=GAPPY.bmi.dropna().map("P{}".format)), {}, "'key' looks like an ident"),
        ([GAPPY, GAPPY], {}, "takes one table with gaps"),
    ],
)
def test_what_cannot_be_imputed_is_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        fit(table, "y", **{"missing": "impute"} | options)


def test_the_default_refuses_gaps_and_says_what_each_column_costs(data):
    table = data.assign(age=data.age.mask(data.index < 10), bmi=data.bmi.mask(data.index > 80))
    with pytest.raises(
        ValueError, match=r'"impute".*"drop" to use only the 71 complete'
    ) as refusal:
        fit(table, "y")
    assert "without 'bmi', 190; also without 'age', 200" in str(refusal.value)
    with pytest.warns(UserWarning, match="keeps only 71 of the 200 rows.*'bmi': 119") as caught:
        quick_fit(table, "y", missing="drop")
    with warnings.catch_warnings(action="error"):
        quick_fit(table.head(150), "y", missing="drop", exclude="bmi")
    assert Path(caught[0].filename).name == "helpers.py"
    with pytest.raises(ValueError, match="missing must be"):
        bayint.studies.MasterTable(table, "y", missing="impute")


def test_the_command_line_imputes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GAPPY.to_csv("cohort.csv", index=False)
    done = run(f"{FIT} --missing impute --predictors age,bmi --auxiliary sex --include-data")
    assert done.exit_code == 0
    assert "helped by sex" in done.stdout
    page = " ".join(Path("out/report.html").read_text().split())
    assert f'<th scope="row">bmi</th><td class="figure">{GAPPY.bmi.isna().mean():.1%}</td>' in page
    assert "missing at random" in page
    written = json.loads(Path("out/record.json").read_text())
    assert written["imputing"]["missing"] == {"age": 0, "bmi": GAPPY.bmi.isna().sum()}
    assert len(run("predict out cohort.csv").stdout.splitlines()) == 1 + len(GAPPY)


def test_clusters_with_competing_causes_and_columns_of_every_kind():
    table = cohort(240).assign(centre=lambda t: t.index // 4, y=lambda t: t.index % 3, same=1.0)
    table = table.assign(time=table.bmi, kind=np.where(table.centre % 2, "a", "b"))
    table = with_gaps(table.drop(columns=["bmi", "sex"]), ["region", "kind", "same"])
    options = {"time": "time", "event": 1, "censored": 0, "cluster": "centre"}
    with pytest.warns(UserWarning, match="Constant"):
        fitted = brief_fit(table, imputations=2, auxiliary="smoker", **options)
    for copy in copies(fitted):
        assert copy.kind.groupby(table.centre).nunique().max() == 1
    assert np.isfinite(fitted.predict(table.head(), at=28)["mean"]).all()
