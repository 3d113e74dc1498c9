"""Shapley values of the risk by a time."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from cohorts import EVERYTHING, TIMED, deaths, followed
from helpers import brute_interactions, brute_shapley, inside, quick_fit
from numpy.testing import assert_allclose

from bayint._support.errors import InputError
from bayint.posterior.risks import Risks
from bayint.shapley.estimated import response

DATA = followed()
PLAYERS = ["age", "bmi", "smoker", "centre"]
RISK = {"scale": "response", "at": 5, "progress": False}


@pytest.fixture(scope="module")
def fitted():
    return quick_fit(DATA, "cause", **EVERYTHING)


def risk_draws(fitted, rows, since=None):
    """Shape (chains, draws, rows)."""
    posterior = inside(fitted)
    by_five, x = Risks(posterior, "rows", rows, np.array([5.0]), since), posterior.read("", rows).x
    risks = by_five.incidence([cause.eta(x) for cause in posterior.causes], by_five.strata)
    return risks[0].T.reshape(*posterior.draws.coef.shape[:2], -1)


@pytest.mark.parametrize("since", [None, 1])
def test_they_are_those_of_the_definition_with_the_stratum_as_a_player(fitted, since):
    rows, background, game = DATA.head(3), DATA.tail(8), {}
    pairs = pd.concat([background] * 3, ignore_index=True)
    own = rows.iloc[np.repeat(range(3), 8)].reset_index(drop=True)
    for coalition in (each for size in range(5) for each in combinations(range(4), size)):
        mixed = pairs.assign(**{PLAYERS[i]: own[PLAYERS[i]] for i in coalition})
        game[frozenset(coalition)] = risk_draws(fitted, mixed, since).reshape(2, 30, 3, 8).mean(-1)
    values = fitted.shapley(rows, background, since=since, **RISK)
    assert list(values.features) == PLAYERS
    assert_allclose(values.draws(), brute_shapley(game), atol=1e-10)
    assert_allclose(values.interaction_draws(), brute_interactions(game), atol=1e-10)
    assert values.summary().attrs["scale"].startswith("risk of cause = cancer by time = 5")


def test_splitting_off_the_tangent_changes_them_little(fitted, monkeypatch):
    rows, whole = DATA.head(4), fitted.shapley(DATA.head(4), **RISK).draws().to_numpy()
    monkeypatch.setattr(response, "DIRECT_WORK", 0)
    values = fitted.shapley(rows, **RISK)
    split = values.draws().to_numpy()
    assert 0 < np.max((split - whole).std(axis=(0, 1)) / whole.std(axis=(0, 1))) < 0.1
    total = split.sum(axis=-1) + values.baseline.to_numpy()[..., None]
    assert_allclose(total, risk_draws(fitted, rows), atol=1e-10)


@pytest.mark.parametrize("approach", ["interventional", "ctree"])
def test_they_add_up_to_the_risk_with_strata_of_two_columns(approach):
    data = deaths().assign(centre=DATA.centre)
    fitted = quick_fit(data, "died", baseline_strata=["smoker", "centre"], **TIMED)
    values = fitted.shapley(data.head(5), approach=approach, **RISK)
    assert list(values.features) == ["age", "bmi", "smoker × centre"]
    total = values.draws().sum("feature") + values.baseline
    assert_allclose(total.mean(["chain", "draw"]), fitted.predict(data.head(5), at=5)["mean"])
    values.plot_waterfall(0)
    values.plot_dependence("smoker × centre")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "response"}, "Pass at="),
        ({"at": 5}, 'pass scale="response"'),
        (RISK | {"at": [2, 5]}, "for one time"),
        (RISK | {"at": 11}, "outside the follow-up"),
    ],
)
def test_they_need_one_time_within_the_follow_up(fitted, options, message):
    with pytest.raises(InputError, match=message):
        fitted.shapley(DATA.head(1), **options)
