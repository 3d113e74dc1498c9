"""What real cohorts have, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from cohorts import COMPETING, EVERYTHING, TIMED, deaths, followed, unshrunk
from helpers import inside, quick_fit
from numpy.testing import assert_allclose, assert_array_equal

from bayint._support.errors import BayintWarning, InputError
from bayint.data.training import read_training

DATES = pd.date_range("2001-01-01", periods=400)
QUICK = {"model": unshrunk("age", "bmi", "smoker")}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"time": lambda d: d.time - 0.5}, {}, "'time' must be 0 or more, but is negative in"),
        ({"start": 5.0}, {"entry": "start"}, "'start' is after the time 'time' in"),
        ({"start": -1.0}, {"entry": "start"}, "The entry 'start' must be 0 or more"),
        ({"time": DATES}, {}, "holds dates .* must be a duration"),
        ({"time": DATES.strftime("%d/%m/%Y")}, {}, "holds dates .* must be a duration"),
        ({"time": DATES - DATES[0]}, {}, "Divide it by its unit"),
        ({"time": "long"}, {}, "must be numbers"),
        ({"time": 0}, {}, "No row has any follow-up"),
        ({"time": lambda d: d.time.where(d.age > 45)}, {}, "incomplete rows .*'time'"),
        ({"died": False}, {}, "has no events"),
        ({"died": "alive"}, {"event": "dead"}, "has no events"),
        ({"died": lambda d: d.died + 1}, {}, "either could be the event"),
        ({"died": lambda d: d.age}, {}, "must say how follow-up ended"),
        ({"died": np.arange(400) % 3}, {"event": 1}, "competing causes.* censored="),
        ({}, {"censored": "alive"}, 'censored="alive" is not a value'),
        ({}, {"censored": True, "event": True}, "must differ"),
        ({}, {"time": "days"}, "days"),
        ({}, {"time": "died"}, "time is the outcome"),
        ({}, {"time": None, "family": "survival"}, "needs time="),
        ({}, {"time": None, "entry": "age"}, "needs time="),
        ({}, {"family": "poisson"}, "but the family is poisson"),
        ({}, {"person_time": "age"}, "Give one"),
        ({}, {"predictors": ["age", "time"]}, "is part of the outcome"),
        (
            {},
            {"predictors": ["age", "smoker"], "baseline_strata": "smoker"},
            "cannot have a hazard",
        ),
        ({"site": np.arange(400) > 2}, {"baseline_strata": "site"}, "under 5 rows.*site = False"),
        ({"site": lambda d: d.smoker * 1}, {"baseline_strata": "site"}, "'smoker' never varies"),
    ],
)
def test_bad_input_is_refused(changes, options, message):
    with pytest.raises(InputError, match=message):
        read_training(deaths().assign(**changes), "died", **TIMED | options)


@pytest.mark.parametrize(
    ("censored", "event", "options"),
    [
        (0, 1, {}),
        ("No", "Yes", {}),
        (1, 2, {"event": 2}),
        ("alive", "dead", {"censored": "alive"}),
        (1, 0, {"censored": 1}),
    ],
)
def test_the_event_is_the_one_that_is_named_or_plain(censored, event, options):
    data = deaths()
    coded = data.assign(died=np.where(data.died, event, censored))
    assert_array_equal(read_training(coded, "died", **TIMED, **options).y, data.died)


def test_the_columns_of_time_are_no_predictors_unless_named():
    data = followed()
    assert list(read_training(data, "cause", **EVERYTHING).rows) == ["age", "bmi", "smoker"]
    named = read_training(data, "cause", predictors=["entry", "bmi"], **EVERYTHING)
    assert list(named.rows) == ["entry", "bmi"]


def test_nobody_need_be_censored():
    data = deaths().query("died")
    fitted = quick_fit(data, "died", **TIMED, **QUICK)
    assert "none censored" in " ".join(str(fitted).split())
    assert abs(fitted.predict(at=data.time.median())["mean"].mean() - 0.5) < 0.04


def test_causes_can_compete_with_nobody_censored():
    data = followed().astype({"cause": "category"}).query("cause != 'alive'")
    training = read_training(data, "cause", **COMPETING)
    assert training.family.outcome.counts[0] == 0
    assert_array_equal(training.competing()[0].y, data.cause == "other")


def test_rows_split_in_time_have_the_likelihood_of_whole_ones():
    whole = followed()
    cut = (whole.entry + whole.time) / 2
    split = pd.concat([whole.assign(time=cut, cause="alive"), whole.assign(entry=cut)])
    eta = np.random.default_rng(0).normal(size=len(whole))
    one, two = (read_training(each, "cause", **EVERYTHING).likelihood for each in (whole, split))
    summed = two.at(np.tile(eta, 2), 1.0).reshape(3, 2, -1).sum(axis=1)
    assert_allclose(summed[1:], one.at(eta, 1.0)[1:], atol=1e-7)


def test_the_unit_of_time_changes_nothing():
    data = deaths()
    years, days = (
        quick_fit(data.assign(time=data.time * unit), "died", **TIMED, **QUICK).predict(at=3 * unit)
        for unit in (1, 365.25)
    )
    assert_allclose(days, years, rtol=1e-6)


def test_an_event_at_entry_counts():
    data = followed()
    data.loc[:2, ["entry", "time", "cause"]] = 1.5, 1.5, "cancer"
    _, slope, expected = read_training(data, "cause", **EVERYTHING).likelihood.at(
        np.zeros(400), 1.0
    )
    assert (expected[:3] > 0).all()
    assert_allclose(slope[:3], 1 - expected[:3])


@pytest.mark.parametrize("n_events", [1, 4])
def test_a_rare_cause_and_a_stratum_without_it_are_fitted(n_events):
    data = followed(200).replace({"cause": {"cancer": "alive"}})
    data.loc[data.index[data.centre == "east"][:n_events], "cause"] = "cancer"
    fitted = quick_fit(data, "cause", predictors=["age", "bmi"], **EVERYTHING)
    risks = fitted.predict(at=5).groupby(data.centre).mean()
    assert 0 < risks.loc["west", "upper"] < 0.2
    assert risks.loc["east", "mean"] < 0.2


def test_a_level_without_events_is_named():
    data = followed().assign(site=lambda d: np.where(d.cause == "alive", "far", "near"))
    with pytest.warns(BayintWarning, match="No row has cause = cancer where 'site' is 'far'"):
        quick_fit(data, "cause", predictors=["age", "site"], **COMPETING)


def test_the_printout_names_the_causes_and_the_time():
    data = followed()
    fitted = quick_fit(data, "cause", **EVERYTHING, **QUICK)
    text, counts = " ".join(str(fitted).split()), data.cause.value_counts()
    assert f"event = 'cancer' ({counts['cancer']} rows); competing = 'other'" in text
    assert "time in time, from entry; a baseline hazard for each centre" in text
    assert inside(fitted).competing[0].family.outcome.levels == ("alive", "other", "cancer")
