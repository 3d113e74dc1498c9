"""Every two choices of model, family, engine, design and imputation meet in some whole analysis."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from conftest import MODELS
from gappy import brief_fit, with_gaps
from helpers import quick_fit
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayint
from bayint._support.errors import Interface
from bayint.families.choosing import FAMILIES
from bayint.report.page import Report, Source

# Each Stan program here is one that the tests of the engines compile too.
CASES = [
    ("gaussian", "rows", "rules", "stan", "complete"),
    ("gaussian", "cluster", "rules", "gibbs", "impute"),
    ("gaussian", "survey", "linked", "stan", "impute"),
    ("binomial", "rows", "linked", "gibbs", "impute"),
    ("binomial", "cluster", "linked", "stan", "complete"),
    ("binomial", "survey", "rules", "gibbs", "complete"),
    ("poisson", "rows", "linked", "stan", "complete"),
    ("poisson", "cluster", "rules", "gibbs", "complete"),
    ("poisson", "survey", "linked", "gibbs", "impute"),
    ("negative_binomial", "rows", "rules", "gibbs", "complete"),
    ("negative_binomial", "cluster", "linked", "gibbs", "impute"),
    ("negative_binomial", "survey", "linked", "stan", "complete"),
    ("gamma", "rows", "linked", "gibbs", "complete"),
    ("gamma", "cluster", "linked", "stan", "complete"),
    ("gamma", "survey", "rules", "gibbs", "impute"),
    ("survival", "rows", "linked", "stan", "complete"),
    ("survival", "cluster", "rules", "gibbs", "complete"),
    ("survival", "survey", "linked", "gibbs", "impute"),
]
DESIGNS = {
    "rows": {},
    "cluster": {"cluster": "centre"},
    "survey": {"survey": bayint.Survey("weight", strata="region", psu="centre")},
}
SLOPE, N_ROWS = 0.6, 400


def study(family, seed):
    """Rows in 40 centres of 10 regions, with unequal weights; and the options for the outcome."""
    rng, centre = np.random.default_rng(seed), np.arange(N_ROWS) % 40
    dose, exposed = rng.normal(size=N_ROWS), rng.random(N_ROWS) < 0.4
    eta = SLOPE * dose + 0.4 * exposed + rng.normal(0, 0.25, 40)[centre]
    years = rng.uniform(0.5, 2, N_ROWS)
    is_count = FAMILIES[family].takes_person_time
    y = FAMILIES[family].simulate(eta + is_count * np.log(years), 1.0, 2.0, rng)
    table = pd.DataFrame({"dose": dose, "exposed": np.where(exposed, "yes", "no"), "y": y})
    table = table.assign(centre=centre, region=centre // 4, weight=rng.uniform(1, 4, N_ROWS))
    if family == "survival":
        return table.assign(time=np.minimum(y, years), y=y < years), {"time": "time"}
    return table.assign(years=years), {
        "family": family,
        "person_time": "years" if is_count else None,
    }


def test_every_pair_of_choices_is_tried():
    choices = [set(each) for each in zip(*CASES, strict=True)]
    assert choices[:3] == [set(FAMILIES), set(DESIGNS), set(MODELS)]
    for i, k in combinations(range(len(choices)), 2):
        assert len({(case[i], case[k]) for case in CASES}) == len(choices[i]) * len(choices[k])


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_a_whole_analysis(case, request, tmp_path):
    family, design, model, engine, missing = case
    if engine == "stan":
        request.getfixturevalue("cmdstan")
    table, options = study(family, CASES.index(case))
    options |= DESIGNS[design] | {"model": MODELS[model], "engine": engine}
    options |= {"predictors": ["dose", "exposed"], "chains": 1, "draws": 100, "warmup": 100}
    if missing == "impute":
        fitted = brief_fit(with_gaps(table, ["dose"], 0.15), imputations=2, **options)
    else:
        fitted = quick_fit(table, "y", **options)
    rows, at = table.head(3), {"at": 0.8} if family == "survival" else {}

    for scale, when in (("link", {}), ("response", at)):
        values = fitted.shapley(rows, scale=scale, progress=False, **when)
        total = (values.draws().sum("feature") + values.baseline).mean(["chain", "draw"])
        assert_allclose(total, fitted.predict(rows, scale=scale, **when)["mean"], atol=1e-8)

    # The true effect of one unit, as a difference or a log ratio, is within five standard errors.
    ratio = {"gaussian": None, "binomial": "odds_ratio", "survival": "hazard_ratio"}
    measure = ratio.get(family, "mean_ratio")
    effect = fitted.effects("dose", measure=measure, conditional=bool(measure)).iloc[0]
    lower, upper = (np.log if measure else np.asarray)([effect["lower"], effect["upper"]])
    assert abs((lower + upper) / 2 - SLOPE) < 5 * (upper - lower) / 3.92
    assert upper - lower < 3 * SLOPE

    check = fitted.check()
    assert np.isfinite(check.accuracy["elpd"])

    for include_data in (False, True):
        fitted.save(tmp_path / "fit.nc", include_data=include_data)
        loaded = bayint.load(tmp_path / "fit.nc")
        assert_frame_equal(loaded.summary(), fitted.summary())
        assert_frame_equal(loaded.predict(rows, **at), fitted.predict(rows, **at))
    assert_frame_equal(loaded.effects("exposed", **at), fitted.effects("exposed", **at))
    assert_frame_equal(loaded.check(), check)

    values = fitted.shapley()
    report = Report(fitted, values, values.importance(), ["exposed"], [])
    page = report.page(fitted.summary(), Source([], "", ()), [], check, Interface())
    assert FAMILIES[family].regression in page
    assert ">nan" not in page
