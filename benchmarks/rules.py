"""Time the rule ensemble beside its peers, and measure its ESS."""

import subprocess
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import shap
from common import options, peak_megabytes, show, smallest_ess, timed
from sklearn.ensemble import RandomForestRegressor

import bayint
from bayint.studies import friedman

MODELS = {"default": bayint.RuleEnsemble(), "published": bayint.RuleEnsemble(smooth=False)}
fit = partial(bayint.fit, model=MODELS["default"], seed=1, progress=False)


def fit_and_explain(data, **settings):
    result = fit(data, "y", **settings)
    result.shapley().summary()
    return result


def pre_seconds(data, rscript):
    with TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "data.csv", index=False)
        script = 'library(pre); d <- read.csv("data.csv"); cat(system.time(pre(y ~ ., d))[[3]])'
        return float(subprocess.check_output([rscript, "-e", script], cwd=folder, text=True))


def beside_peers(rscript):
    data = friedman(10).sample(1000, seed=0)
    x = data.drop(columns="y").to_numpy()
    fit_and_explain(data)  # warm
    whole, result = timed(lambda: fit_and_explain(data), repeats=3)
    summary, _ = timed(lambda: result.shapley().summary(), repeats=3)
    shallow = RandomForestRegressor(500, max_depth=3).fit(x, data.y)
    explainer = shap.TreeExplainer(shallow, shap.maskers.Independent(x, max_samples=len(x)))
    return {
        "fit and Shapley summary": whole,
        "pre()": pre_seconds(data, rscript) if rscript else np.nan,
        "a 500-tree forest": timed(lambda: RandomForestRegressor(500).fit(x, data.y))[0],
        "Shapley summary": summary,
        "TreeExplainer": timed(lambda: explainer.shap_values(x))[0],
    }


def mixing(truth, **settings):
    """By ArviZ, on 100 rows that the fit's own check does not choose."""
    data = truth.sample(1000, seed=0)
    seconds, result = timed(lambda: fit_and_explain(data, **settings))
    draws = result.shapley(data.iloc[1:1000:10]).draws()
    r_hat = float(draws.azstats.rhat().max())
    figures = {"seconds": seconds, "ESS": smallest_ess([draws]), "R-hat": r_hat}
    return figures | {"divergences": result.diagnostics.divergences}


def growth(n_rows):
    call = partial(fit_and_explain, friedman(10, n_predictors=50).sample(n_rows, seed=0))
    seconds, result = timed(call)
    return {"seconds": seconds, "peak MB": peak_megabytes(call), "ESS": result.diagnostics.ess}


if __name__ == "__main__":
    import arviz_stats.accessors  # noqa: F401

    chosen = options(__doc__, tables=False, rscript="")
    warnings.simplefilter("ignore", bayint.ConvergenceWarning)  # shown in the tables
    show("Seconds on the Friedman benchmark", {"": beside_peers(chosen.rscript)})

    truths = {f"sd {sd}": friedman(sd) for sd in (10, 2, 1)}
    truths["binomial"] = friedman(10, family="binomial")
    fit(truths["binomial"].sample(100, 0), "y", draws=10)  # warm
    runs = {(m, t): mixing(truths[t], model=MODELS[m]) for m in MODELS for t in truths}
    for n_rules in (100, 300):
        few = bayint.RuleEnsemble(max_rules=n_rules)
        for engine in ("gibbs", "stan"):
            runs[f"{n_rules} rules", engine] = mixing(truths["sd 10"], model=few, engine=engine)
    show("Mixing", pd.DataFrame(runs).T)
    show("50 predictors", {rows: growth(rows) for rows in (1000, 5000, 20_000)})
