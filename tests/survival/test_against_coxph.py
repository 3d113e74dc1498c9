"""Real cohorts: unshrunk fits against R's coxph, and their mean risks against survfit."""

from functools import cache

import pandas as pd
import pytest
from cohorts import REFERENCE, real, unshrunk
from helpers import fit

COX = pd.read_csv(REFERENCE / "coxph.csv", keep_default_na=False).groupby("case", sort=False)
CURVES = pd.read_csv(REFERENCE / "survfit.csv").groupby("case", sort=False)


@cache
def fit_of(name):
    case = COX.get_group(name).iloc[0]
    predictors = case.predictors.split()
    causes = {"event": case.event, "censored": "none"} if case.outcome == "cause" else {}
    options = {
        "time": case.time,
        "entry": case.entry or None,
        "baseline_strata": case.strata.split(),
    }
    data, model = real(case.table), unshrunk(*predictors)
    return fit(data, case.outcome, predictors, model=model, draws=2000, **options, **causes)


def beside_coxph(name):
    """For each term: the posterior mean's distance from R's in its SEs, and the sd over its SE."""
    theirs = COX.get_group(name).set_index("term")
    ours = fit_of(name).summary().iloc[1:].set_axis(theirs.index)
    return (ours["mean"] - theirs["estimate"]) / theirs["se"], ours["sd"] / theirs["se"]


def beside_survfit(name):
    theirs = CURVES.get_group(name).set_index("at")
    risks = fit_of(name).predict(at=theirs.index)
    return theirs.assign(ours=risks["mean"].groupby("at").mean().to_numpy())


@pytest.mark.parametrize("name", list(COX.groups))
def test_unshrunk_main_effects_are_coxphs(name):
    distance, spread = beside_coxph(name)
    assert distance.abs().max() < 0.2
    assert (spread - 1).abs().max() < 0.1


@pytest.mark.parametrize("name", list(CURVES.groups))
def test_the_mean_risk_stays_inside_survfits_band(name):
    curve = beside_survfit(name)
    assert curve["ours"].between(curve["lower"], curve["upper"]).all(), curve
