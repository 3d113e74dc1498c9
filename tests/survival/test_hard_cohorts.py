"""Cohorts at the edges: each gives risks that are finite, ordered and near the crude one."""

import warnings

import numpy as np
import pytest
from cohorts import TIMED, deaths
from helpers import quick_fit

from bayint._support.errors import BayintWarning

DATA = deaths(150)
TABLES = {
    "twenty rows": DATA.head(20),
    "one time": DATA.assign(time=3),
    "two times": DATA.assign(time=1 + (DATA.time > 3)),
    "every event at 0": DATA.assign(time=np.where(DATA.died, 0, 5)),
    "a predictor that orders the times": DATA.assign(age=-DATA.time),
    "a miscoded value": DATA.assign(bmi=DATA.bmi.mask(DATA.index == 3, 9999)),
    "one vast time": DATA.assign(time=DATA.time.mask(DATA.index == 3, 1e9)),
    "seconds": DATA.assign(time=DATA.time * 3e7),
    "collinear": DATA.assign(twice=2 * DATA.age),
}


@pytest.mark.parametrize("name", TABLES)
def test_it_gives_sensible_risks(name, model):
    data = TABLES[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BayintWarning)
        fitted = quick_fit(data, "died", model=model, **TIMED)
    times = np.quantile(data.time, [0, 0.3, 0.6], method="lower")
    risks = fitted.predict(at=times).to_numpy().reshape(len(data), 3, 3)
    assert ((risks >= 0) & (risks <= 1)).all()
    assert (np.diff(risks, axis=1) >= 0).all()
    ends = np.unique(data.time[data.time <= times[2]])
    hazards = [data.died[data.time == end].sum() / (data.time >= end).sum() for end in ends]
    crude = 1 - np.prod(1 - np.array(hazards))
    assert abs(risks[:, 2, 0].mean() - crude) < 1.5 / np.sqrt(len(data))
