"""`bayint effects` and `bayint fit --exposure` give the library's figures."""

import io
from contextlib import chdir

import pandas as pd
import pytest
from helpers import FIT, cohort, run
from numpy.testing import assert_allclose

import bayint

FIGURES = ["mean", "lower", "upper"]
USUAL = {"measure": "odds_ratio", "conditional": True}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with a default saved fit; its complete rows; the fit, and what it printed."""
    folder, table = tmp_path_factory.mktemp("study"), cohort(400, binary=True).round(3)
    table["y"] = table.y.map({True: "case", False: "control"})
    table.loc[:4, "bmi"], table["wave"] = None, ["first", "second"] * 200
    table.to_csv(folder / "cohort.csv", index=False)
    with chdir(folder):
        done = run(f"{FIT} --event case --missing drop --exclude wave --exposure region")
    return folder, table.dropna(), bayint.load(folder / "out/fit.nc"), done.stdout


@pytest.fixture(autouse=True)
def _in_the_study(study, monkeypatch):
    monkeypatch.chdir(study[0])


@pytest.mark.parametrize(
    ("flags", "call"),
    [
        ("", lambda f, d: f.effect_table(data=d, formatted=False)),
        ("--exposure bmi --change -2", lambda f, d: f.effects("bmi", -2, data=d, **USUAL)),
        (
            "--exposure smoker --change True,False --by wave --compare --measure risk_ratio",
            lambda f, d: f.effects(
                "smoker", (True, False), by="wave", compare=True, data=d, measure="risk_ratio"
            ),
        ),
        (
            "--exposure age --curve --reference 50 --by sex --simultaneous --no-corrected",
            lambda f, d: f.effect_curve(
                "age", 50, by="sex", simultaneous=True, corrected=False, data=d, **USUAL
            ),
        ),
        (
            "--exposure age,bmi --mixture --curve --values 0.25,0.75",
            lambda f, d: f.effect_curve(["age", "bmi"], values=[0.25, 0.75], data=d, **USUAL),
        ),
    ],
)
def test_the_command_gives_the_librarys_figures(study, flags, call):
    _, rows, fitted, _ = study
    done = run(f"effects out --data cohort.csv --missing drop {flags}")
    assert done.exit_code == 0, done.stderr
    assert_allclose(pd.read_csv(io.StringIO(done.stdout))[FIGURES], call(fitted, rows)[FIGURES])


def test_fit_prints_the_exposures_effect(study):
    _, rows, fitted, printed = study
    assert repr(fitted.effect_table("region", data=rows)) in printed


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("effects out --exposure age", "pass all 395 as --data"),
        ("effects out --exposure agee", "Did you mean 'age'"),
        ("effects out --curve", "--curve needs one --exposure"),
        ("effects out --exposure age --reference 50", "--reference needs --curve"),
        ("effects out --data cohort.csv --exposure age --change ten", "must be numbers"),
        ("effects out --data cohort.csv --out cohort.csv --force", "is an input"),
        (f"{FIT} --force --exposure y", "not among the predictors"),
        (f"{FIT} --force --subgroups sex", "needs an --exposure"),
    ],
)
def test_bad_options_are_explained(command, message):
    done = run(command)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
