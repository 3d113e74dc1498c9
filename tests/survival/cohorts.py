"""Simulated and real cohorts for the tests of a time to event."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayint

REFERENCE = Path(__file__).parents[1] / "reference"
TIMED = {"time": "time"}
COMPETING = TIMED | {"event": "cancer", "censored": "alive"}
EVERYTHING = COMPETING | {"entry": "entry", "baseline_strata": "centre"}


def followed(n=400, seed=0):
    """Two causes with Weibull hazards, in two centres. Every other row enters late."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.uniform(40, 80, n),
            "bmi": rng.normal(27, 4, n),
            "smoker": rng.random(n) < 0.4,
            "centre": rng.choice(["east", "west"], n),
        }
    )
    z, entry = (table.age - 60) / 12, rng.uniform(0, 2, n) * (np.arange(n) % 2)
    hazards = np.exp(0.5 * z + 0.6 * table.smoker) / 60, np.exp(0.7 * z) / 8
    cancer, other = (
        (entry**shape + rng.exponential(size=n) / hazard / (1 + (table.centre == "west")))
        ** (1 / shape)
        for hazard, shape in zip(hazards, (2, 0.7), strict=True)
    )
    times = np.array([np.minimum(entry + rng.uniform(1, 20, n), 10), cancer, other])
    cause = np.array(["alive", "cancer", "other"])[times.argmin(axis=0)]
    return table.assign(cause=cause, entry=entry, time=times.min(axis=0))


def deaths(n=400, seed=0):
    """The same with one cause, and only the columns that a plain fit needs."""
    table = followed(n, seed)
    return table.assign(died=table.cause != "alive").drop(columns=["cause", "entry", "centre"])


def unshrunk(*predictors):
    return bayint.LinkedShrinkage(curvature=False, interactions="none", unpenalized=predictors)


def real(name):
    """With the columns that tools/survival_reference.R derives."""
    if name == "nhefs":
        table = bayint.datasets.load_nhefs()
        return table.assign(years=np.ceil(table.months / 12))
    table = pd.read_csv(REFERENCE / f"{name}.csv")
    if name == "flchain":
        return table.assign(exit_age=table.age + table.futime / 365.25)
    return table.assign(lustra=table.months // 60) if name == "mgus2" else table
