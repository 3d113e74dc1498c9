"""Time each family and model beside its yardstick: the last release, another family, or Stan.

`--released` names a checkout of the last release. `--only` takes a pattern for the titles. A fit is
stopped after `--limit` seconds, which then count as its time.
"""

import json
import pickle
import re
from functools import cache, partial
from pathlib import Path
from subprocess import TimeoutExpired

import numpy as np
import pandas as pd
from common import FAMILIES, options, python, run_baseline, show
from sklearn.datasets import load_breast_cancer
from survey import simulated

import bayint

HERE = Path(bayint.__file__).parents[1]
MODELS = {
    "default": "LinkedShrinkage()",
    "published": "LinkedShrinkage(curvature=False)",
    "rules": "RuleEnsemble()",
}
HARD = "300 rows", "1% events", "seismic bumps", "breast cancer"
# Run in a checkout's folder, so it may use only what every release has. A small fit loads or
# compiles the kernels, and the quicker of two counts if the first is short.
TIMER = """
import json, pickle, resource, sys, time, bayint
(data, outcome, settings), runs = pickle.load(sys.stdin.buffer), []
model = bayint.{model}
small = bayint.datasets.load_nhanes()[["age", "bmi", "diabetes"]].head(300)
its_outcome = "diabetes" if data[outcome].nunique() == 2 else "bmi"
bayint.fit(small, its_outcome, model=model, draws=8, seed=1, progress=False)
while len(runs) < 2 and sum(runs) < {short}:
    began = time.perf_counter()
    fit = bayint.fit(data, outcome, model=model, seed=1, progress=False, **settings)
    runs.append(time.perf_counter() - began)
    found, fit = fit.diagnostics, None
print(json.dumps(dict(
    seconds=min(runs), ESS=found.ess, converged=found.converged, route=getattr(found, "route", ""),
    MB=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000,
)))
"""


def of_family(family, n_rows):
    """The same ten predictors and the same signal, for any family."""
    data, rng = simulated(n_rows, 10)[0], np.random.default_rng(0)
    eta = (0.6 * data.x0 + np.tanh(data.x1) + 0.4 * data.x0 * data.x2) / 2
    frailty = rng.gamma(2, 1 / 2, n_rows)
    outcomes = {
        "binomial": rng.logistic(size=n_rows) < eta,
        "poisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.poisson(np.exp(eta) * frailty),
        "gamma": np.exp(eta) * frailty,
    }
    return data.assign(y=outcomes[family]), "y", {"family": family}


def tables(folder):
    def read(name, outcome, **settings):
        return pd.read_csv(folder / f"{name}.csv.gz"), outcome, settings

    design = ["id", "months", "cause", "weight", "stratum", "psu"]
    return {
        "100,000 × 30, binary": lambda: simulated(100_000, 30, 0.05),
        "100,000 × 30": lambda: simulated(100_000, 30),
        "20,000 × 10, binary": lambda: simulated(20_000, 10, 0.3),
        "2,000 × 10": lambda: simulated(2000, 10),
        "20,000 × 30": lambda: simulated(20_000, 30),
        "20,000 × 100": lambda: simulated(20_000, 100),
        "500,000 × 10": lambda: simulated(500_000, 10),
        "5,000 × 50, binary": lambda: simulated(5000, 50, 0.3),
        "30 × 40": lambda: simulated(30, 40),
        "1,000 × 40": lambda: simulated(1000, 40),
        "died": lambda: read("nhanes_mortality", "died", exclude=design, missing="drop"),
        "total_chol": lambda: (bayint.datasets.load_nhanes(), "total_chol", {}),
        "300 rows": lambda: (bayint.datasets.load_nhanes().head(300), "diabetes", {}),
        "1% events": lambda: simulated(5000, 10, 0.01),
        "seismic bumps": lambda: read("seismic_bumps", "class", event="hazardous"),
        "breast cancer": lambda: (load_breast_cancer(as_frame=True).frame, "target", {}),
        **{family: partial(of_family, family, 5000) for family in FAMILIES[1:]},
    }


@cache
def measure(model, table, checkout=HERE):
    script = TIMER.format(model=MODELS[model], short=given.short)
    job = pickle.dumps(tables(given.data)[table]())
    try:
        return json.loads(python("-c", script, input=job, cwd=checkout, timeout=given.limit).stdout)
    except TimeoutExpired:
        return {"seconds": given.limit, "converged": False, "route": "stopped at --limit"}


def in_time(most, model, table, other_table=None):
    """Against another table's fit; by default, against the release's fit of the same."""
    ours = measure(model, table)
    other = measure(model, other_table) if other_table else measure(model, table, given.released)
    ratio = ours["seconds"] / other["seconds"]
    met = ratio <= most and ours["converged"]
    return ours | {"yardstick s": other["seconds"], "ratio": ratio, "at most": most, "met": met}


def in_memory(most, model, table):
    ours = measure(model, table)
    return ours | {"at most": most, "met": ours["MB"] < most}


def in_ess_per_second(least, family):
    ours, (data, outcome, settings) = measure("published", family), tables(given.data)[family]()
    seconds, ess, _ = run_baseline(data, outcome, 1, **settings)
    ratio = ours["ESS"] / ours["seconds"] / (ess / seconds)
    return ours | {"yardstick s": seconds, "ratio": ratio, "at least": least, "met": ratio >= least}


def targets():
    large = "100,000 × 30, binary"
    yield f"published, {large}, against gaussian", in_time, 5, "published", large, "100,000 × 30"
    yield f"published, {large}, memory", in_memory, 1000, "published", large
    for family in FAMILIES[2:]:
        for model in ("published", "rules"):
            yield f"{model}, {family}, against binomial", in_time, 1.5, model, family, "binomial"
        yield f"published, {family}, ESS/s against Stan", in_ess_per_second, 50, family
    shares = {("published", "died"): 1 / 4, ("rules", "died"): 1 / 3}
    shares["rules", "20,000 × 10, binary"] = 1 / 3
    for model in ("published", "rules"):
        shares |= {(model, table): 1 for table in (*HARD, "total_chol", "2,000 × 10")}
    shares["published", "100,000 × 30"] = 1
    shares |= {("default", table): 1 for table in HARD} | {("default", "total_chol"): 8}
    for table in ("20,000 × 30", "20,000 × 100", "500,000 × 10", "5,000 × 50, binary"):
        shares["default", table] = 3
    yield "default, 30 × 40, against 1,000 × 40", in_time, 1, "default", "30 × 40", "1,000 × 40"
    for (model, table), most in shares.items() if given.released else ():
        yield f"{model}, {table}, against the release", in_time, most, model, table


if __name__ == "__main__":
    given = options(__doc__, released="", only="", short=10.0, limit=600.0)
    for title, compare, *arguments in targets():
        if re.search(given.only, title):
            show(title, [compare(*arguments)])
