"""The commands give the library's results, fail clearly, and lose nothing."""

import csv
import hashlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import click
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import FIT, cohort, fit, imputed, run
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayint
from bayint.cli import outputs
from bayint.cli.commands import main

TABLES = ["effects.csv", "importance.csv", "pairs.csv", "shapley.csv", "terms.csv"]
FILES = sorted(["fit.nc", "record.json", "report.html", *TABLES])
FIGURES = ["mean", "lower", "upper"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = cohort().astype({"region": str})
    table.to_csv("cohort.csv", index=False)
    return table


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def printed(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype={"row": str})


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("", bayint.LinkedShrinkage()),
        (
            "--no-curvature --interactions age,smoker --unpenalized smoker --unpenalized age",
            bayint.LinkedShrinkage(
                curvature=False, interactions=[("age", "smoker")], unpenalized=["smoker", "age"]
            ),
        ),
        (
            "--model rules --n-trees 20 --max-rules 40",
            bayint.RuleEnsemble(n_trees=20, max_rules=40),
        ),
    ],
)
def test_fit_writes_the_librarys_results(table, tmp_path, flags, model):
    result = run(f"{FIT} --prob 0.9 {flags}")
    assert result.exit_code == 0
    assert sorted(contents(tmp_path / "out")) == FILES
    assert "Importance" in result.stdout
    assert "shapley.csv holds each participant's values" in result.stderr
    fitted = fit(table, "y", model=model)
    values = fitted.shapley(prob=0.9)
    expected = {
        "terms": fitted.summary(0.9, None),
        "importance": values.importance(),
        "pairs": values.pairs(),
        "shapley": values.summary(),
    }
    for name, frame in expected.items():
        written = pd.read_csv(f"out/{name}.csv")
        assert_allclose(written[FIGURES], frame[FIGURES], atol=1e-9)
        assert set(written["scale"]) == {"units of y"}
    assert pd.read_csv("out/terms.csv")["term"].tolist() == expected["terms"].index.tolist()
    record = json.loads((tmp_path / "out/record.json").read_text())
    checksum = hashlib.sha256((tmp_path / "cohort.csv").read_bytes()).hexdigest()
    assert record["inputs"] == [{"file": "cohort.csv", "sha256": checksum}]
    assert (record["seed"], record["versions"]["numpy"]) == (1, np.__version__)
    assert bayint.load("out/fit.nc").model == model


def test_the_recorded_seed_repeats_a_run_and_progress_stays_off_standard_output(tmp_path):
    first = run("fit cohort.csv --outcome y --out a")
    assert "Sampling:" in first.stderr
    assert "Sampling:" not in first.stdout
    seed = json.loads((tmp_path / "a/record.json").read_text())["seed"]
    run(f"fit cohort.csv --outcome y --out b --seed {seed}")
    assert contents(tmp_path / "a")["shapley.csv"] == contents(tmp_path / "b")["shapley.csv"]


def test_a_dutch_export_and_an_spss_file_give_the_clean_files_result(table, tmp_path):
    run(FIT)
    text = table.to_csv(sep=";", decimal=",", lineterminator="\r\n")
    (tmp_path / "dutch.csv").write_bytes(
        f"Cohort 2026;;;;;;\r\n;;;;;;\r\n{text}".encode("utf-8-sig")
    )
    coded = table.assign(sex=(table.sex == "m") + 1.0, smoker=table.smoker * 1.0)
    labels = {"sex": {1: "f", 2: "m"}, "smoker": {0: "False", 1: "True"}}
    pyreadstat.write_sav(coded, "spss.sav", variable_value_labels=labels)
    for name in ("dutch.csv", "spss.sav"):
        assert run(f"fit {name} --outcome y --out {name}.out --seed 1").exit_code == 0
        assert (
            contents(tmp_path / f"{name}.out")["terms.csv"]
            == contents(tmp_path / "out")["terms.csv"]
        )


def test_several_files_are_imputations(table):
    copies = imputed(table, 2)
    for number, copy in enumerate(copies):
        copy.to_csv(f"{number}.csv", index=False)
    assert run("fit 0.csv 1.csv --outcome y --out out --seed 1 --quiet").exit_code == 0
    assert_allclose(pd.read_csv("out/terms.csv")["sd"], fit(copies, "y").summary()["sd"])


def test_new_files_are_read_as_the_training_file_was(table):
    messy = table.assign(
        y=np.where(table.y > 120, 2, 1),
        bmi=table.bmi.mask(table.index == 1, -9),
        sex=table.sex.mask(table.index == 0, table.sex.str.upper()),
        region=table.region.map({"north": 1, "east": 2, "west": 10}),
        subject=[f"{k:03}" for k in range(200)],
        notes="see file; <0.5",
    )
    messy.to_csv("cohort.csv", index=False)
    flags = (
        "--event 2 --na-values -9 --missing drop --case merge --categorical region --exclude notes"
    )
    assert run(f"{FIT} {flags} --id subject").exit_code == 0
    fitted = bayint.load("out/fit.nc")
    assert (fitted.n_dropped, fitted.predictors) == (1, tuple(table.columns[:-1]))
    clean = table.assign(region=messy.region.astype(str)).drop(1)

    refused = run("predict out cohort.csv")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "'bmi': 1 missing" in refused.stderr
    found = printed(run("predict out cohort.csv --missing drop --id subject"))
    assert found["row"].tolist()[:2] == ["000", "002"]
    assert_allclose(found[FIGURES], fitted.predict(clean))
    messy.iloc[:1, ::-1].drop(columns="y").to_csv("one.csv", index=False)
    found = printed(run("explain out/fit.nc one.csv --part main"))
    assert_allclose(found[FIGURES], fitted.shapley(clean[:1]).summary("main")[FIGURES])
    found = printed(
        run("explain out one.csv --approach ctree --background cohort.csv --missing drop")
    )
    expected = fitted.shapley(clean[:1], clean, approach="ctree", progress=False).summary()
    assert_allclose(found[FIGURES], expected[FIGURES])


def test_missing_codes_and_the_decimal_mark_carry_over_to_new_files(table, tmp_path):
    coded = table.assign(smoker=table.smoker * 1.0, key=np.arange(200.0))
    coded.loc[0, "age"], coded.loc[1, "bmi"] = 999, 99
    labels = {"bmi": {99: "refused"}, "key": {5: "pilot"}}
    pyreadstat.write_sav(
        coded, "a.sav", missing_ranges={"age": [999]}, variable_value_labels=labels
    )
    flags = "--na-values refused,7 --missing drop --id key"
    assert run(f"fit a.sav --outcome y --out out --seed 1 {flags}").exit_code == 0
    assert pd.read_csv("out/shapley.csv")["row"].unique().tolist() == list(range(2, 200))
    coded.to_csv("plain.csv", index=False)
    assert "'age': 1 missing, 'bmi': 1 missing" in run("predict out plain.csv").stderr

    income = (table.age * 100).round()
    table[["y"]].round().astype(int).assign(
        income=income.map("{:,.0f}".format).str.replace(",", ".")
    ).to_csv("b.csv", index=False)
    assert run("fit b.csv --outcome y --out b --seed 1 --decimal ,").exit_code == 0
    assert_allclose(
        printed(run("predict b b.csv"))[FIGURES],
        bayint.load("b/fit.nc").predict(income.to_frame("income")),
    )


def test_na_stays_a_label_in_new_files_only_if_it_was_one_in_training(table):
    table.assign(region=table.region.replace("east", "NA")).to_csv("cohort.csv", index=False)
    table[:1].assign(region="NA").to_csv("one.csv", index=False, quoting=csv.QUOTE_NONNUMERIC)
    assert run(f"{FIT} --not-missing NA").exit_code == 0
    assert len(printed(run("predict out cohort.csv"))) == 200
    assert run(f"{FIT} --missing drop --force").exit_code == 0
    assert "'region': 1 missing" in run("predict out one.csv").stderr


def test_on_windows_only_the_names_of_files_are_patterns(table, tmp_path, monkeypatch):
    for number, copy in enumerate(imputed(table, 2)):
        copy.astype({"bmi": object}).replace({copy.bmi[1]: "?"}).to_csv(
            f"{number}.csv", index=False
        )
    (tmp_path / "a").touch()  # which ? would match
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    command = "bayint fit ?.csv --outcome y --out out --na-values ? --missing drop --seed 1 --quiet"
    monkeypatch.setattr(sys, "argv", command.split())
    main(standalone_mode=False)
    fitted = bayint.load("out/fit.nc")
    assert (len(fitted.imputations), fitted.n_dropped) == (2, 1)


def test_a_missing_code_is_found_among_codes_with_decimals(table):
    table.assign(school=[1.0, 2.0, 3.0, -9.0] * 50).to_csv("cohort.csv", index=False)
    assert (
        "50 incomplete rows dropped"
        in run(f"{FIT} --categorical school --na-values -9 --missing drop").stdout
    )


def test_messages_of_the_other_commands_speak_of_files_and_flags(table):
    run(FIT)
    table[1:].to_csv("short.csv", index=False)
    table.drop(columns="age").to_csv("narrow.csv", index=False)
    table.assign(age=table.age.round().astype(str)).to_stata("text.dta", write_index=False)
    for command, message in [
        ("explain out cohort.csv --approach ctree", "--background, a file of.*--include-data"),
        ("predict out narrow.csv", "The model names 'age'"),
        ("predict out cohort.csv --id sex", "also in the model"),
        ("predict out cohort.csv --out p.xlsx", "writes CSV"),
        ("predict cohort.csv cohort.csv", "that bayint fit wrote"),
        ("fit cohort.csv short.csv --outcome y --out new", "file 2 has 199.*--id"),
        ("fit cohort.csv --outcome region --out new", r"recode it\.$"),
        ("fit text.dta --outcome y --out new", "stored as text.*--numeric age"),
    ]:
        result = run(command)
        assert result.exit_code == 2
        assert re.search(message, result.stderr), result.stderr


def test_a_fit_saved_from_python_takes_a_file(table):
    table = table.assign(band=pd.cut(table.age, [0, 50, 100]), smoker=table.smoker * 1)
    fitted = fit(table, "y", categorical="band")
    fitted.save("own.nc")
    table.to_csv("new.csv", index=False)
    assert run("predict own.nc new.csv --out p.csv --scale link").stdout == ""
    assert_allclose(pd.read_csv("p.csv")[FIGURES], fitted.predict())


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({}, "--outcome Y", "Did you mean 'y'"),
        ({"bmi": lambda t: t.bmi.mask(t.index < 3)}, "", "Pass --missing impute"),
        ({"bmi": lambda t: t.bmi.astype(object).mask(t.index == 3, "<0.5")}, "", "--na-values"),
        ({"sex": lambda t: t.sex.mask(t.index == 3, "F")}, "", "--case"),
        ({"key": range(200)}, "", "--exclude key"),
        ({"y": [1, 2] * 100}, "", "--event 1 or --event 2"),
        ({}, "--max-rules 5", "Only --model rules takes --max-rules"),
        ({}, "--draws 2", "at least 8"),
        ({}, "--out cohort.csv/deeper", "cohort.csv"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(table, tmp_path, change, flags, message):
    table.assign(**change).to_csv("cohort.csv", index=False)
    result = run(f"{FIT} {flags}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: ")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert list(contents(tmp_path)) == ["cohort.csv"]


def test_a_fit_that_did_not_converge_has_its_own_exit_code(tmp_path):
    result = run(f"{FIT} --draws 20")
    assert result.exit_code == run("predict out cohort.csv").exit_code == 3
    assert "Warning: The fit has not converged" in result.stderr
    assert "--draws 1000" in result.stderr
    assert b"did not converge" in contents(tmp_path / "out")["report.html"]


def test_nothing_is_replaced_without_force_and_an_input_never(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/terms.csv").write_text("mine")
    refused = run(FIT)
    assert (refused.exit_code, contents(tmp_path / "out")) == (2, {"terms.csv": b"mine"})
    assert "--force" in refused.stderr
    assert run(f"{FIT} --force").exit_code == 0
    before = contents(tmp_path / "out"), (tmp_path / "cohort.csv").read_bytes()
    for flags in ("out/terms.csv", "cohort.csv --force", "out/fit.nc --force"):
        assert run(f"predict out cohort.csv --out {flags}").exit_code == 2
    assert (contents(tmp_path / "out"), (tmp_path / "cohort.csv").read_bytes()) == before


def test_a_failure_while_writing_leaves_the_earlier_results(tmp_path, monkeypatch):
    run(FIT)
    before, copy = contents(tmp_path / "out"), outputs.shutil.copyfileobj

    def fill_the_disk(source, target):
        if source.read(9) == b"<!doctype":
            raise OSError("No space left on device")
        copy(source, target)

    monkeypatch.setattr(outputs.shutil, "copyfileobj", fill_the_disk)
    assert "No space left" in run(f"{FIT} --seed 2 --force").stderr
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("killer", [signal.SIGKILL, signal.SIGTERM])
def test_a_run_killed_while_writing_leaves_no_file(tmp_path, killer):
    cohort(40_000).to_csv("cohort.csv", index=False)
    with subprocess.Popen(
        [sys.executable, "-m", "bayint", *FIT.split(), "--chains", "1"]
    ) as process:
        while not (tmp_path / "out").exists() and process.poll() is None:
            time.sleep(0.005)
        time.sleep(0.05)
        process.send_signal(killer)
    assert process.returncode in (-killer, 128 + killer)
    assert not contents(tmp_path / "out")


def test_users_text_is_inert_in_a_spreadsheet_and_numbers_stay_numbers(table):
    levels = {"north": "=1+1", "east": "-2", "west": "a;@SUM(A1)"}
    odd = table.assign(region=table.region.map(levels), age=-table.age).rename(
        columns={"bmi": "+cmd|x"}
    )
    odd.assign(key=[f"-k{k}" for k in range(200)]).to_csv("cohort.csv", index=False)
    assert run(f"{FIT} --categorical region --id key").exit_code == 0
    for name in ("terms", "importance", "pairs", "shapley"):
        with open(f"out/{name}.csv", encoding="utf-8-sig") as file:  # noqa: PTH123
            cells = pd.Series(
                [part for row in csv.reader(file) for c in row for part in c.split(";")]
            )
        assert pd.to_numeric(cells[cells.str.match("[-+=@]")]).notna().all()
        assert cells.str.startswith("'+cmd").any()
    values = pd.read_csv("out/shapley.csv").set_index("feature")["value"]
    assert set(values["region"]) == {"'=1+1", "-2", "a;'@SUM(A1)"}
    assert_allclose(values["age"].astype(float), odd.age)


@given(st.text("=+-@;\t\n \"'a1."))
def test_making_text_inert_only_adds_apostrophes(text):
    safe = outputs._inert(text)
    assert safe.replace("'", "") == text.replace("'", "")
    assert not safe.lstrip().startswith(("=", "@"))


def test_a_study_resumes_and_matches_the_library(tmp_path):
    command = "coverage two_way --out study --n-train 100 --n-test 20 --chains 1 --n-jobs 1 --quiet"
    assert run(f"{command} --replicates 2").exit_code == 0
    first = (tmp_path / "study/replicates/replicate-00000.npz").stat().st_mtime_ns
    assert "coverage 0.9" in run(f"{command} --replicates 4").stdout
    assert (tmp_path / "study/replicates/replicate-00000.npz").stat().st_mtime_ns == first
    sizes = {"replicates": 4, "n_train": 100, "n_test": 20, "chains": 1, "n_jobs": 1}
    expected = bayint.studies.coverage(bayint.studies.two_way(), progress=False, **sizes)
    assert_allclose(pd.read_csv("study/by_row.csv")["width"], expected.by_row["width"])
    assert "--force" in run(f"{command} --replicates 3").stderr
    assert "other settings" in run(f"{command} --replicates 4 --sd 1").stderr


def test_a_study_of_a_master_table():
    cohort(2000).to_csv("master.csv", index=False)
    flags = "--predictors age,sex --noise 1 --replicates 2 --n-train 200 --n-jobs 1 --model linked"
    assert run(f"coverage master.csv --outcome y --out study {flags}").exit_code == 0
    assert pd.read_csv("study/by_feature.csv")["kind"].tolist() == ["signal", "signal", "noise"]
    assert "friedman" in run("coverage freedman --out other").stderr


def test_demo_and_doctor(cmdstan, tmp_path):
    assert "\nage " in run("demo --quiet").stdout
    assert list(contents(tmp_path)) == ["cohort.csv"]
    assert "The Stan engine works" in run("doctor").stdout
    bare = os.environ | {"CMDSTAN": str(tmp_path / "absent")}
    result = subprocess.run(
        [sys.executable, "-m", "bayint", "doctor"], env=bare, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "conda install" in result.stdout


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "bayint", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--outcome" in result.stdout
    assert "click" in result.stderr
    assert "numpy" not in result.stderr
