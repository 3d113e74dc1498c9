"""Clusters and surveys: agreement with R, coverage in the atlas, and time.

A line of coverage gives the worst feature's with its Monte Carlo error and the mean interval score;
then the coverage of the corrected effects of a predictor within and of one between the units.
Times are in seconds of one core.
"""

import os
import subprocess
import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from atlas_truths import PREDICTORS, make_truth
from common import DEFAULT_MODELS, PUBLISHED, options, run_baseline, without_extensions
from joblib import Parallel, delayed
from scipy import stats

import bayint
from bayint.studies import Clusters, TwoStageSample

N_TEST, RISES = 200, {"age": 10, "bmi": 1}
TABLES = {"nhanes_2009_2012": "weight_exam", "nhanes_mortality": "weight"}
OUTCOMES = [
    ("nhanes_2009_2012", "sbp", "gaussian"),
    ("nhanes_2009_2012", "diabetes", "binomial"),
    ("nhanes_mortality", "hba1c", "gaussian"),
    ("nhanes_mortality", "died", "binomial"),
    ("nhanes_mortality", "died", "survival"),
]


def in_r(table, formula, kind):
    with TemporaryDirectory() as folder:
        rows, out = Path(folder, "rows.csv"), Path(folder, "out.csv")
        table.to_csv(rows, index=False)
        script = Path(__file__).with_name("clusters_peers.R")
        subprocess.run(
            [CHOSEN.rscript, script, rows, formula, kind, out], check=True, capture_output=True
        )
        return pd.read_csv(out, index_col=0)


def beside(fit, theirs):
    """The largest distance in R's standard errors, and the range of the ratios of the widths."""
    ours = fit.summary().iloc[1:].set_axis(theirs.index)
    ratios = (ours.upper - ours.lower) / (2 * stats.t.ppf(0.975, theirs.df) * theirs.se)
    distance = ((ours["mean"] - theirs.estimate) / theirs.se).abs().max()
    return f"{distance:.2f} se, widths ×{ratios.min():.2f} to {ratios.max():.2f}"


def unshrunk(table, outcome, names, **design):
    model = replace(PUBLISHED, interactions="none", unpenalized=names)
    return bayint.fit(table, outcome, names, model=model, seed=1, progress=False, **design)


def agreement():
    names = ["age", "sex", "race", "bmi"]
    for (name, outcome, family), subset in product(OUTCOMES, ("all", "age 60 and over")):
        table = pd.read_csv(CHOSEN.data / f"{name}.csv.gz").rename(columns={TABLES[name]: "weight"})
        complete = table[[outcome, *names]].notna().all(axis=1) & (table.weight > 0)
        table["used"] = 1 * (complete & (table.age >= (0 if subset == "all" else 60)))
        left = f"Surv(months, {outcome})" if family == "survival" else outcome
        survey, time = bayint.Survey("weight", "stratum", "psu", "used"), {"survival": "months"}
        fit = unshrunk(table, outcome, names, survey=survey, time=time.get(family))
        theirs = in_r(table, f"{left} ~ {' + '.join(names)}", family)
        print(name, outcome, family, subset, beside(fit, theirs), flush=True)
    for family, count, sd in product(("gaussian", "binomial"), (15, 100, 2000), (0.5, 2)):
        truth = truth_of("straight", family, Clusters(count, sd=sd, between=["bmi"]))
        table, names = truth.sample(6000, seed=count).astype({"y": float}), ["age", "sex", "bmi"]
        table[["age", "bmi"]] = stats.zscore(table[["age", "bmi"]])
        fit = unshrunk(table, "y", names, cluster="cluster", robust=False, family=family)
        kind = "lmer" if family == "gaussian" else "glmer"
        theirs = in_r(table, f"y ~ {' + '.join(names)} + (1 | cluster)", kind)
        print(kind, count, "clusters, sd", sd, beside(fit, theirs), flush=True)


def truth_of(name, family, design):
    return replace(make_truth(name, TABLE, family), design=design)


def design_of(name):
    """A number of clusters, or "survey"."""
    if name == "survey":
        return TwoStageSample()
    return Clusters(int(name), sd=0.6, slopes={"age": 0.2}, between=["bmi", "sex"])


def fit_of(truth, data, **settings):
    timing = {"time": "y_time"} if truth.family == "survival" else {"family": truth.family}
    design = truth.design.options if truth.design else {}
    return bayint.fit(data, "y", truth._names, progress=False, **timing, **design, **settings)


def replicate(truth, n_rows, model, seed):
    without_extensions()
    rng = np.random.default_rng(seed)
    data, new = truth.sample(n_rows, rng), truth._predictors(N_TEST, rng)
    fit = fit_of(truth, data, model=DEFAULT_MODELS[model], chains=1, draws=600, seed=seed[-1])
    true, summary = truth.shapley(new, new).to_numpy(), fit.shapley(new, new).summary()
    lower, upper = (summary[end].to_numpy().reshape(true.shape) for end in ("lower", "upper"))
    miss, effects = np.maximum(lower - true, 0) + np.maximum(true - upper, 0), []
    measure = {"binomial": "odds_ratio", "poisson": "rate_ratio"}.get(truth.family)
    for name, rise in RISES.items():
        table = truth._table
        effect = np.mean(truth.eta(table.assign(**{name: table[name] + rise})) - truth.eta(table))
        found = fit.effects(name, change=rise, measure=measure, conditional=True).iloc[0]
        effect = effect if truth.family == "gaussian" else np.exp(effect)
        effects.append(found.lower <= effect <= found.upper)
    return np.mean(miss == 0, axis=0), np.mean(upper - lower + 40 * miss), effects


def coverage():
    for design, family, name, model in product(
        CHOSEN.designs, CHOSEN.families, CHOSEN.truths, CHOSEN.models
    ):
        truth = truth_of(name, family, design_of(design))
        n_rows = 3000 if design == "survey" else max(1500, 3 * int(design))
        seeds = [(CHOSEN.seed, n_rows, r) for r in range(CHOSEN.replicates)]
        began = time.process_time()
        found = Parallel(CHOSEN.jobs)(delayed(replicate)(truth, n_rows, model, s) for s in seeds)
        covered, scores, effects = map(np.array, zip(*found, strict=True))
        worst = covered[:, at := covered.mean(axis=0).argmin()]
        print(
            f"{design} {family} {name} {model}".ljust(34),
            f"{worst.mean():.3f}±{stats.sem(worst):.3f} ({truth._names[at]})",
            f"score {scores.mean():.3g}",
            "| effects {:.2f} {:.2f}".format(*effects.mean(axis=0)),
            f"| {time.process_time() - began:.0f} s",
            flush=True,
        )


def seconds_of(function):
    began = time.process_time()
    result = function()
    return time.process_time() - began, result


def timing():
    for design, family, n_rows in product(CHOSEN.designs, CHOSEN.families, CHOSEN.sizes):
        truth = truth_of("bent", family, design_of(design))
        data, plain, pairs = truth.sample(n_rows, seed=1), replace(truth, design=None), []
        alone = plain.sample(len(data), seed=1)
        for seed in range(CHOSEN.repeats + (n_rows < 50_000)):  # the first may load kernels
            runs = [
                lambda t=t, d=d, s=seed: fit_of(t, d, seed=s)
                for t, d in ((truth, data), (plain, alone))
            ]
            pairs.append(list(map(seconds_of, runs)))
        own, other = np.median([[s for s, _ in pair] for pair in pairs[-CHOSEN.repeats :]], axis=0)
        routes = "/".join(fit.diagnostics.route for _, fit in pairs[-1])
        print(
            design,
            family,
            n_rows,
            f"{own:.2f} s, plain {other:.2f} s, ×{own / other:.2f}",
            routes,
            flush=True,
        )


def beside_peers():
    uniform = Clusters(60, sd=0.6, between=["x3"])
    beside_both(bayint.studies.two_way(family="binomial", n_predictors=6, design=uniform))
    beside_both(truth_of("straight", "binomial", Clusters(60, sd=0.6, between=["bmi"])))


def beside_both(truth):
    data, names = truth.sample(2000, seed=1).astype({"y": int}), truth._names
    fit_of(truth, data, model=PUBLISHED, seed=0)
    seconds, fit = seconds_of(lambda: fit_of(truth, data, model=PUBLISHED, seed=1))
    numbers = data[names].select_dtypes("number").columns
    data[numbers] = stats.zscore(data[numbers])
    theirs = in_r(data, f"y ~ ({' + '.join(names)})^2 + (1 | cluster)", "laplace").seconds.iloc[0]
    print(f"published model {seconds:.2f} s, {fit.diagnostics}; glmer {theirs:.1f} s")
    before = sum(os.times()[2:4])
    _, ess, divergences = run_baseline(data, "y", 1, cluster="cluster")
    stan = sum(os.times()[2:4]) - before
    ratio = fit.diagnostics.ess / seconds / (ess / stan)
    print(
        f"Stan {stan:.0f} s, ESS {ess:.0f}, {divergences} divergences; ESS/s ×{ratio:.2g}",
        flush=True,
    )


PARTS = {part.__name__: part for part in (agreement, coverage, timing, beside_peers)}

if __name__ == "__main__":
    CHOSEN = options(
        __doc__,
        parts=list(PARTS),
        designs=["15", "60", "500", "5000", "survey"],
        families=["gaussian", "binomial", "poisson", "survival"],
        truths=["logged", "bent"],
        models=["linked"],
        sizes=[15_000],
        replicates=40,
        repeats=3,
        seed=0,
        jobs=2,
        rscript="Rscript",
    )
    TABLE = PREDICTORS["nhanes6"](CHOSEN.data)
    for part in CHOSEN.parts:
        PARTS[part]()
