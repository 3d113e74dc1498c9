"""Default fits of many shapes and sizes: time, memory, ESS and convergence; then what follows."""

import re
import resource
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import options, show, timed

import bayint
from bayint.datasets import load_nhanes

MODELS = {"linked": bayint.LinkedShrinkage(), "rules": bayint.RuleEnsemble()}
FOR_STAN = "100 × 3", "100 × 3, binary", "2,000 × 10", "2,000 × 10, binary", "500,000 × 10"


def simulated(n_rows, n_predictors, events=None, levels=0):
    """Correlated normal predictors; a slope, a curve and a product. `events` makes it binary."""
    rng = np.random.default_rng([n_rows, n_predictors])
    x = 0.85 * rng.normal(size=(n_predictors, n_rows)) + 0.5 * rng.normal(size=n_rows)
    table, eta = pd.DataFrame(x.T).add_prefix("x"), 0.6 * x[0] + np.tanh(x[1]) + 0.4 * x[0] * x[2]
    if levels:
        site = rng.choice(levels, n_rows, p=rng.dirichlet(np.ones(levels)))
        table["site"], eta = site, eta + rng.normal(0, 0.3, levels)[site]
    y = eta + 1.5 * (rng.normal(size=n_rows) if events is None else rng.logistic(size=n_rows) / 1.5)
    table["y"] = y if events is None else y > np.quantile(y, 1 - events)
    return table, "y", {"categorical": ["site"] * bool(levels)}


def cases(folder):
    def read(name, outcome, **settings):
        return pd.read_csv(folder / f"{name}.csv.gz"), outcome, settings

    design = ["id", "weight_interview", "weight_exam", "psu", "stratum"]
    survey = {"exclude": design, "missing": "drop"}
    return {
        "100 × 3": lambda: simulated(100, 3),
        "100 × 3, binary": lambda: simulated(100, 3, 0.3),
        "100 × 20": lambda: simulated(100, 20),
        "2,000 × 10": lambda: simulated(2000, 10),
        "2,000 × 10, binary": lambda: simulated(2000, 10, 0.3),
        "5,000 × 10, 1% events": lambda: simulated(5000, 10, 0.01),
        "5,000 × 50, binary": lambda: simulated(5000, 50, 0.3),
        "20,000 × 10, binary": lambda: simulated(20_000, 10, 0.3),
        "5,000 × 5, 100 levels": lambda: simulated(5000, 5, levels=100),
        "20,000 × 30": lambda: simulated(20_000, 30),
        "20,000 × 100": lambda: simulated(20_000, 100),
        "500,000 × 10": lambda: simulated(500_000, 10),
        "NHANES 2009, sbp": lambda: read("nhanes_2009_2012", "sbp", **survey),
        "NHANES 2009, diabetes": lambda: read("nhanes_2009_2012", "diabetes", **survey),
        "NHANES, 300 rows, diabetes": lambda: (load_nhanes().head(300), "diabetes", {}),
        "seismic bumps": lambda: read("seismic_bumps", "class", event="hazardous"),
        "rice": lambda: read("rice", "Class", event="Cammeo"),
        "concrete": lambda: read("concrete", "compressive_strength"),
    }


def measure(folder, model, engine, case):
    """Runs in a process of its own, so that the peak memory is this case's."""
    warnings.simplefilter("ignore")
    data, outcome, settings = cases(folder)[case]()
    common = {"model": MODELS[model], "engine": engine, "seed": 1, "progress": False}
    small = simulated(100, 3, events=0.3 if data[outcome].nunique() == 2 else None)[0]
    warm = bayint.fit(small, "y", draws=10, **common)  # loads the kernels and the libraries
    warm.shapley().summary(), warm.to_arviz()
    seconds, fit = timed(lambda: bayint.fit(data, outcome, **settings, **common))
    rows = data.dropna().head(1000)
    first = next(column.name for column in fit.columns if hasattr(column, "sd"))
    with TemporaryDirectory() as scratch:
        calls = {
            "summary": fit.summary,
            "shapley": lambda: fit.shapley(rows).summary(),
            "interactions": lambda: fit.shapley(rows.head(10)).interactions(),
            "predict": lambda: fit.predict(rows),
            "effects": lambda: fit.effects(first, data=rows),
            "to_arviz": fit.to_arviz,
            "save, load": lambda: (fit.save(f"{scratch}/fit.nc"), bayint.load(f"{scratch}/fit.nc")),
        }
        later = {name: timed(call)[0] for name, call in calls.items()}
    return {
        "fit": seconds,
        "ESS": round(fit.diagnostics.ess),
        "converged": fit.diagnostics.converged,
        **later,
        "MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000,
    }


if __name__ == "__main__":
    given = options(__doc__, only="")
    runs = [(model, "gibbs", case) for model in MODELS for case in cases(given.data)]
    for run in runs + [("linked", "stan", case) for case in FOR_STAN]:
        if re.search(given.only, title := ", ".join(run)):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                show(title, [pool.submit(measure, given.data, *run).result()])
