"""A time to event at the command line, in the report, in ArviZ and in studies."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import EVERYTHING, TIMED, deaths, followed, unshrunk
from helpers import assert_within_error, inside, quick_fit, run
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayint
from bayint import studies

FLAGS = "--time time --entry entry --event cancer --censored alive --baseline-strata centre"


def test_the_command_line_fits_reports_predicts_and_explains(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = followed(1200).round(4)
    data.to_csv("cohort.csv", index=False)
    data.head(3).drop(columns=["cause", "time", "entry"]).to_csv("new.csv", index=False)
    model = "--no-curvature --predictors age,smoker --seed 1 --quiet"
    done = run(f"fit cohort.csv --outcome cause --out out --include-data {FLAGS} {model}")
    assert done.exit_code == 0, done.output
    page = " ".join(Path("out/report.html").read_text(encoding="utf-8").split())
    for words in ("proportional hazards", "log hazard ratio of cause = cancer", "baseline strata"):
        assert words in page
    fitted = bayint.load("out/fit.nc")
    assert (fitted.time, fitted.entry, fitted.baseline_strata) == ("time", "entry", ("centre",))

    printed = pd.read_csv(io.StringIO(run("predict out new.csv --at 2 --at 5").stdout))
    assert printed["at"].tolist() == [2, 5] * 3
    assert_allclose(printed["mean"], fitted.predict(data.head(3), at=[2, 5])["mean"], rtol=1e-4)
    printed = run("explain out new.csv --scale response --at 5 --n-samples 50 --quiet").stdout
    assert pd.read_csv(io.StringIO(printed))["feature"].tolist() == ["age", "smoker", "centre"] * 3
    refused = run("predict out new.csv")
    assert (refused.exit_code, "Pass --at" in refused.output) == (2, True)


def test_arviz_gets_the_baseline_and_the_times():
    data = followed()
    fitted = quick_fit(data, "cause", model=unshrunk(), **EVERYTHING)
    tree, baseline = fitted.to_arviz(), inside(fitted).baseline
    pieces = tree.posterior["baseline"]
    east = pieces.sel(piece=pieces.piece.str.startswith("centre = east")).sum("piece")
    assert_allclose(east.to_numpy().ravel(), baseline.cumulative(0, baseline.knots[0][-1:])[0])
    assert_allclose(tree.observed_data["time"], data.time)


@pytest.mark.parametrize("shape", [0.5, 2])
def test_a_simulated_time_has_the_hazard_that_is_stated(shape):
    truth = studies.Simulation({"x1": lambda x: 2 * x}, family="survival", shape=shape, threshold=1)
    sample = truth.sample(5000, 0)
    eta = truth.eta(sample)
    residuals = (sample.y - sample.y_time**shape * np.exp(eta)).to_numpy()
    scores = residuals[:, None] * np.column_stack([eta**0, eta])
    assert_within_error(scores.mean(axis=0), scores.std(axis=0) / np.sqrt(5000))


def test_coxs_own_intervals_cover_in_a_study():
    truth = studies.Simulation({"x1": lambda x: 2 * x}, family="survival", n_predictors=3)
    settings = {"replicates": 60, "n_train": 300, "n_test": 20, "n_jobs": 1, "seed": 0}
    result = studies.coverage(
        truth, studies.LeastSquares(interactions="none"), progress=False, **settings
    )
    assert result.by_feature["coverage"].min() > 0.8


def test_a_master_table_gives_subsets_with_their_follow_up():
    data = deaths(2000)
    truth, rng = studies.MasterTable(data, "died", **TIMED), np.random.default_rng(0)
    training = truth.training(200, truth.target(10, 200, rng), rng)
    rows = data.loc[training.rows.index]
    assert_frame_equal(training.rows, rows[["age", "bmi", "smoker"]])
    assert_allclose([training.follow_up.time, training.y], [rows.time, rows.died])
    assert training.family.outcome.counts == (sum(~rows.died), sum(rows.died))
    assert repr(truth) != repr(
        studies.MasterTable(data.assign(time=data.time * 2), "died", **TIMED)
    )
