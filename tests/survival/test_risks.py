"""Absolute risks, and what is made of a fit to a time to event."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cohorts import EVERYTHING, TIMED, deaths, followed, unshrunk
from helpers import (
    assert_within_error,
    brute_shapley,
    coalition_values,
    fit,
    inside,
    quick_fit,
)
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.integrate import solve_ivp

import bayint
from bayint._support.errors import InputError, InputTypeError
from bayint.families.survival.baseline import Baseline
from bayint.families.survival.incidence import Incidence, RestrictedMean
from bayint.privacy import FEW_ROWS

DATA = followed()
PREDICTORS = ["age", "bmi", "smoker"]


@pytest.fixture(scope="module")
def fitted(model):
    return quick_fit(DATA, "cause", model=model, **EVERYTHING)


@pytest.mark.parametrize("since", [None, 1.3])
def test_the_incidence_solves_its_differential_equation(since):
    rng, knots = np.random.default_rng(0), [(0, 1, 2.5, 4), (0, 0.3, 4)]
    baselines = [Baseline((own,), rng.uniform(0, 1, (len(own) - 1, 1))) for own in knots]
    etas, times = rng.normal(size=(2, 1, 1)), np.array([3.7, 1.5, 2.5, 1.5])

    def slopes(time, state):
        hazards = [
            np.exp(eta[0, 0])
            * (each.increments[:, 0] / np.diff(own))[np.searchsorted(own[1:], time)]
            for eta, each, own in zip(etas, baselines, knots, strict=True)
        ]
        return -sum(hazards) * state[0], hazards[0] * state[0]

    solved = solve_ivp(slopes, (since or 0, 3.9), [1, 0], dense_output=True, rtol=1e-9, atol=1e-11)
    found = Incidence(baselines, times, since)(etas, np.zeros(1, int))
    assert_allclose(found[:, 0, 0], solved.sol(times)[1], rtol=1e-5)


@pytest.mark.parametrize("since", [None, 0.0])
def test_the_restricted_mean_is_the_area_above_the_risk_with_deaths_at_time_0(since):
    baselines = [Baseline(((0.0, 0.0, 4.0),), np.array([[0.3], [1.0]]))]
    etas, strata, times = np.full((1, 1, 1), 0.2), np.zeros(1, int), np.arange(0.0005, 3, 0.001)
    area = 3 * np.mean(1 - Incidence(baselines, times, since)(etas, strata))
    assert_allclose(RestrictedMean(baselines, [3], since)(etas, strata).item(), area, rtol=1e-6)


def test_risks_recover_the_truth_with_entry_strata_and_a_competing_cause():
    posterior = fit(followed(4000), "cause", model=unshrunk(*PREDICTORS), **EVERYTHING)
    rows = pd.DataFrame(
        {"age": [50, 72], "bmi": 27, "smoker": [True, False], "centre": ["east", "west"]}
    )
    z, size = (rows.age.to_numpy() - 60) / 12, np.array([1, 2])
    cancer, other = size * np.exp(0.5 * z + [0.6, 0]) / 60, size * np.exp(0.7 * z) / 8
    t = np.arange(0.0005, 9, 0.001)[:, None]
    truth = np.cumsum(2 * t * cancer * np.exp(-cancer * t**2 - other * t**0.7), axis=0) / 1000
    found = posterior.predict(rows, at=[2, 5, 9])
    error = (found["upper"] - found["lower"]) / 3.92
    assert_within_error(found["mean"] - truth[[1999, 4999, 8999]].T.ravel(), error)
    assert error.max() < 0.03


def test_the_intervals_of_a_mean_risk_are_greenwoods():
    data = deaths(1000).assign(age=np.tile([1, 2, 3, 4], 250))
    found = fit(data, "died", ["age"], model=unshrunk("age"), **TIMED).predict(
        pd.DataFrame({"age": [2.5]}), at=4
    )
    at_risk = (
        data.time.to_numpy()[:, None] >= data.time[data.died & (data.time <= 4)].to_numpy()
    ).sum(0)
    error = np.prod(1 - 1 / at_risk) * np.sqrt(np.sum(1 / (at_risk * (at_risk - 1))))
    assert_allclose((found["upper"] - found["lower"]) / 3.92, error, rtol=0.1)


def test_a_list_of_times_gives_what_each_does_alone(fitted):
    rows, times = DATA.iloc[[7, 3]], [6, 0, 2.5]
    table = fitted.predict(rows, at=times)
    assert table.index.tolist() == [(row, time) for row in (7, 3) for time in times]
    for time in times:
        assert_allclose(table.xs(time, level="at"), fitted.predict(rows, at=time), atol=1e-9)
    assert fitted.predict(rows, at=6).attrs["scale"] == "risk of cause = cancer by time = 6"
    assert_allclose(fitted.predict(at=6).iloc[[7, 3]], fitted.predict(rows, at=6))
    assert (fitted.predict(rows, at=3, since=3) == 0).all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Pass at=, in the units of 'time'"),
        ({"at": 10.01}, "10.01, which is outside the follow-up where centre = east"),
        ({"at": [1, -1]}, "outside the follow-up"),
        ({"at": 2, "since": 3}, "is before since"),
        ({"at": "5 years"}, "must hold times"),
        ({"at": np.nan}, "must hold times"),
        ({"at": []}, "must hold times"),
        ({"at": 2, "scale": "link"}, "hold at all times"),
        ({"at": 2, "interval": "observation"}, "has no interval"),
        ({"at": 2, "new": DATA[PREDICTORS]}, "lacks columns .*'centre'"),
        ({"at": 2, "new": DATA.assign(centre="north")}, "never saw"),
    ],
)
def test_a_risk_that_the_fit_cannot_give_is_refused(fitted, options, message):
    with pytest.raises((InputError, InputTypeError), match=message):
        fitted.predict(**options)


def test_other_outcomes_have_no_times(binomial_fit):
    with pytest.raises(InputError, match="at is for a time to event"):
        binomial_fit.predict(at=5)


def test_shapley_values_in_log_hazard_ratios_are_exact(fitted):
    rows, background = DATA.head(3), DATA.tail(8)
    values = fitted.shapley(rows, background)
    game = coalition_values(fitted, rows, background, [[name] for name in PREDICTORS])
    assert_allclose(values.draws(), brute_shapley(game), atol=1e-10)
    assert values.summary().attrs["scale"] == "log hazard ratio of cause = cancer"


@pytest.mark.parametrize("include_data", [False, True])
def test_a_saved_fit_gives_the_same_answers(fitted, tmp_path, include_data):
    fitted.save(tmp_path / "fit.nc", include_data)
    rows = None if include_data else DATA.head(20)
    for again in (bayint.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fitted))):
        assert_frame_equal(again.predict(rows, at=[1, 6]), fitted.predict(rows, at=[1, 6]))
        assert_frame_equal(again.summary(), fitted.summary())
    again = bayint.load(tmp_path / "fit.nc")
    assert [cause.training is None for cause in inside(again).causes] == [not include_data] * 2
    if include_data:
        ours, saved = (each.to_arviz(True).log_likelihood["y"] for each in (fitted, again))
        assert_allclose(saved, ours)


def test_no_knot_is_a_rows_own_time_or_rests_on_few_events():
    data = followed().query("time < 10")
    data = data.assign(entry=data.entry + 40 + data.bmi / 100, time=data.time + 41)
    for cause in inside(quick_fit(data, "cause", model=unshrunk(), **EVERYTHING)).causes:
        for knots, (_, rows) in zip(cause.baseline.knots, data.groupby("centre"), strict=True):
            assert len(knots) > 4
            assert np.abs(np.subtract.outer(knots, [*rows.time, *rows.entry])).min() > 1e-9
            events = rows.time[rows.cause == cause.family.outcome.levels[1]]
            assert np.bincount(np.searchsorted(knots[1:-1], events)).min() >= FEW_ROWS
            assert min(sum(rows.time >= knots[-1]), sum(rows.entry <= knots[0])) >= FEW_ROWS


def test_the_pointwise_log_likelihood_is_the_density_of_each_exit(fitted):
    found = fitted.to_arviz(log_likelihood=True).log_likelihood["y"].to_numpy()
    expected, rows = 0.0, DATA.head(30)
    for cause in inside(fitted).causes:
        eta, of_rows = cause.eta(cause.read("rows", rows).x), []
        for row in rows.itertuples():
            times = [row.entry, row.time - 1e-6, row.time]
            entry, before, exit = cause.baseline.cumulative(int(row.centre == "west"), times)
            log_hazard = np.log((exit - before) / 1e-6) + eta[row.Index]
            is_event = row.cause == cause.family.outcome.levels[1]
            of_rows.append(is_event * log_hazard - (exit - entry) * np.exp(eta[row.Index]))
        expected += np.array(of_rows)
    assert_allclose(found.reshape(-1, len(DATA))[:, :30], expected.T, atol=1e-5)


def test_imputed_copies_are_pooled(tmp_path):
    rng = np.random.default_rng(0)
    copies = [
        DATA.assign(bmi=DATA.bmi + rng.normal(size=400) * (DATA.index % 3 == 0)) for _ in "ab"
    ]
    pooled = quick_fit(copies, "cause", model=unshrunk(*PREDICTORS), **EVERYTHING)
    each = [one.predict(at=5)["mean"] for one in pooled.imputations]
    assert_allclose(pooled.predict(at=5)["mean"], np.mean(each, axis=0))
    pooled.save(tmp_path / "fit.nc")
    assert_frame_equal(bayint.load(tmp_path / "fit.nc").predict(copies, at=5), pooled.predict(at=5))
