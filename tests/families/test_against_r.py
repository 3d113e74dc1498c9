"""Real tables: unshrunk fits against R's glm and glm.nb, and whole runs of the command line."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import eta_draws, fit, inside, run
from numpy.testing import assert_allclose

import bayint

REFERENCE = Path(__file__).parents[1] / "reference"
ESTIMATES = pd.read_csv(REFERENCE / "glm.csv", keep_default_na=False)
CASES = ESTIMATES.groupby(["table", "family", "outcome", "person_time", "predictors"], sort=False)


def table_named(name):
    if name == "nhanes":
        return bayint.datasets.load_nhanes().head(2000)
    return pd.read_csv(REFERENCE / f"{name}.csv")


def beside_r(case, seed=1):
    """For each term: the posterior mean's distance from R's in its SEs, and the sd over its SE."""
    name, family, outcome, person_time, predictors = case
    data, predictors = table_named(name), predictors.split()
    model = bayint.LinkedShrinkage(curvature=False, interactions="none", unpenalized=predictors)
    options = {"family": family, "person_time": person_time or None, "draws": 5000, "seed": seed}
    fitted = fit(data, outcome, predictors, model=model, **options)
    eta, ours = eta_draws(fitted, data.head(1)), fitted.summary().iloc[1:]
    ours.loc["first row", ["mean", "sd"]] = eta.mean(), eta.std()
    theirs = CASES.get_group(case).set_index("term")
    if "shape" in theirs.index:  # whose posterior is skewed, so that only its place is compared
        estimate, se = theirs.loc["shape", ["estimate", "se"]]
        assert abs(np.median(inside(fitted).draws.scales["shape"]) - estimate) < 0.5 * se
        theirs = theirs.drop("shape")
    ours = ours.set_axis(theirs.index)
    return (ours["mean"] - theirs["estimate"]) / theirs["se"], ours["sd"] / theirs["se"]


@pytest.mark.parametrize("case", list(CASES.groups), ids=lambda case: "-".join(case[:2]))
def test_unshrunk_main_effects_are_rs(case):
    distance, spread = beside_r(case)
    assert distance.abs().max() < 0.2
    assert (spread - 1).abs().max() < 0.1


@pytest.mark.parametrize(
    ("name", "family", "outcome", "flags", "scale"),
    [
        ("flchain", "poisson", "death", "--person-time futime", "log rate"),
        (
            "rhdnase",
            "negative_binomial",
            "exacerbations",
            "--person-time days --predictors treatment,fev",
            "log rate",
        ),
        ("flchain", "gamma", "kappa", "--predictors age,sex", "log mean"),
    ],
)
def test_the_commands_give_the_librarys_results(
    name, family, outcome, flags, scale, tmp_path, monkeypatch
):
    def printed(command):
        result = run(command)
        assert result.exit_code == 0, result.stderr
        return pd.read_csv(io.StringIO(result.stdout))

    monkeypatch.chdir(tmp_path)
    data, figures = table_named(name), ["mean", "lower", "upper"]
    data.to_csv("cohort.csv", index=False)
    result = run(f"fit cohort.csv --outcome {outcome} --family {family} {flags} --out out --seed 1")
    assert result.exit_code == 0, result.stderr
    loaded = bayint.load("out/fit.nc")
    fitted = fit(data, outcome, loaded.predictors, family=family, person_time=loaded.person_time)
    assert loaded.person_time not in loaded.predictors
    assert (loaded.person_time is None) == ("--person-time" not in flags)
    assert_allclose(pd.read_csv("out/terms.csv")["mean"], fitted.summary()["mean"])
    assert 'id="importance"' in Path("out/report.html").read_text(encoding="utf-8")

    new = data.head(5)
    new[list(loaded.predictors)].to_csv("bare.csv", index=False)
    new.to_csv("new.csv", index=False)
    assert_allclose(printed("predict out bare.csv")[figures], fitted.predict(new))
    counts = printed("predict out new.csv --interval observation")
    assert_allclose(counts[figures], fitted.predict(new, interval="observation"))
    values = printed("explain out bare.csv")
    assert_allclose(values[figures], fitted.shapley(new).summary()[figures])
    assert values["scale"].str.startswith(scale).all()
    if loaded.person_time:
        refused = run("predict out bare.csv --interval observation")
        assert refused.exit_code == 2
        assert loaded.person_time in refused.stderr
