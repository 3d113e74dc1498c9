"""Unshrunk main effects against R, on the made-up design of tools/units_reference.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fit, inside
from scipy import stats

import bayint

THEIRS = pd.read_csv(Path(__file__).parents[1] / "reference" / "units.csv")
CASES = THEIRS.groupby(["case", "family", "outcome"], sort=False)
PREDICTORS = ["smoking_years", "sex"]
MODEL = bayint.LinkedShrinkage(curvature=False, interactions="none", unpenalized=PREDICTORS)
OPTIONS = {
    "cluster": {"cluster": "age", "robust": False},
    "design": {"survey": bayint.Survey("weight", "stratum", "psu")},
    "subset": {"survey": bayint.Survey("weight", "stratum", "psu", "moderate")},
    "weights": {"survey": bayint.Survey("weight")},
}


@pytest.mark.parametrize(("case", "family", "outcome"), list(CASES.groups))
def test_estimates_and_their_uncertainty_are_rs(case, family, outcome):
    rows = bayint.datasets.load_nhefs()
    rows["weight"] = (1 + 2 * (rows.sex == "male") + rows.died) * rows.age / 40
    rows["stratum"], rows["psu"] = rows.age % 12, rows.cigarettes % 3 + 3 * (rows.age > 45)
    rows["moderate"] = rows.exercise == "moderate"
    options = OPTIONS[case] | {"family": family, "time": "months" if family == "survival" else None}
    fitted = fit(rows, outcome, PREDICTORS, model=MODEL, draws=2000, **options)
    ours = fitted.summary().iloc[1:]
    theirs = CASES.get_group((case, family, outcome)).set_axis(ours.index)

    assert ((ours["mean"] - theirs.estimate).abs() < 0.2 * theirs.se).all()
    if case == "cluster":
        assert np.allclose(ours.sd / theirs.se, 1, atol=0.1)
        # Maximum likelihood gives a lower sd than the posterior's median, most of all near 0.
        assert 0.1 < np.mean(inside(fitted).cluster_sd < theirs.other.iloc[0]) < 0.6
    else:
        assert (theirs.other == inside(fitted).grouping.degrees_of_freedom).all()
        width = 2 * stats.t.ppf(0.975, theirs.other) * theirs.se
        assert np.allclose((ours.upper - ours.lower) / width, 1, atol=0.15)
