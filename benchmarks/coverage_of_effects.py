"""Coverage of effects under confounding, and with imputed values."""

import warnings

import numpy as np
import pandas as pd
from common import options, show
from joblib import Parallel, delayed
from scipy import special

import bayint

CONFOUNDERS = [f"c{k}" for k in range(8)]
N_ROWS, IMPUTATIONS = 500, 20


def effect(data, model, seed, exposure):
    with warnings.catch_warnings(action="ignore"):
        fit = bayint.fit(data, "y", model=model, chains=1, seed=seed, progress=False)
    return fit.effects(exposure).iloc[0]


def scored(name, line, truth):
    return {
        "case": name,
        "coverage": line["lower"] < truth < line["upper"],
        "bias": line["mean"] - truth,
        "width": line["upper"] - line["lower"],
    }


def confounded(seed):
    """Eight confounders, each strong for the exposure and weak for the outcome."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(N_ROWS, 8)), columns=CONFOUNDERS)
    burden = data.sum(axis=1)
    data["exposed"] = 0.8 * burden + rng.logistic(size=N_ROWS) > 0
    eta = 0.1 * burden + 0.3 * data.exposed
    risk_difference = np.mean(special.expit(0.1 * burden + 0.3) - special.expit(0.1 * burden))
    outcomes = {
        "Gaussian": (eta + rng.normal(size=N_ROWS), 0.3),
        "binomial": (rng.logistic(size=N_ROWS) < eta, risk_difference),
    }
    models = {
        "default": bayint.LinkedShrinkage(),
        "exposure unpenalized": bayint.LinkedShrinkage(unpenalized="exposed"),
        "confounders too": bayint.LinkedShrinkage(unpenalized=["exposed", *CONFOUNDERS]),
    }
    return [
        scored(f"{family}, {name}", effect(data.assign(y=y), model, seed, "exposed"), truth)
        for family, (y, truth) in outcomes.items()
        for name, model in models.items()
    ]


def imputation(data, lost, rng):
    """x from its regression on the other columns, with parameters drawn from their posterior."""
    known = np.column_stack([np.ones(len(data)), data.drop(columns="x")])
    coef, (squares,), *_ = np.linalg.lstsq(known[~lost], data.x[~lost])
    variance = squares / rng.chisquare(np.sum(~lost) - known.shape[1])
    coef = rng.multivariate_normal(coef, variance * np.linalg.inv(known[~lost].T @ known[~lost]))
    return data.assign(x=data.x.mask(lost, rng.normal(known @ coef, np.sqrt(variance))))


def incomplete(seed):
    """30% of x is missing, more often where the outcome is high."""
    rng = np.random.default_rng(seed)
    z, w, own, noise = rng.normal(size=(4, N_ROWS))
    data = pd.DataFrame({"x": 0.6 * z + 0.8 * own, "z": z, "w": w})
    data["y"] = 0.5 * data.x + 0.5 * z + noise
    lost = (data.y + rng.logistic(size=N_ROWS)).rank(pct=True).to_numpy() > 0.7
    copies = [imputation(data, lost, rng) for _ in range(IMPUTATIONS)]
    model = bayint.LinkedShrinkage(unpenalized=["x", "z"])
    tables = {"20 imputations": copies, "one imputation": copies[0], "complete cases": data[~lost]}
    return [scored(name, effect(table, model, seed, "x"), 0.5) for name, table in tables.items()]


if __name__ == "__main__":
    replicates = options(__doc__, tables=False, replicates=400).replicates
    for study in (confounded, incomplete):
        found = Parallel(-1)(delayed(study)(seed) for seed in range(replicates))
        lines = pd.DataFrame([line for lines in found for line in lines])
        show(study.__doc__, lines.groupby("case", sort=False).mean())
