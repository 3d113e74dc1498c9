"""Times to an event: coverage, held-out accuracy, risk curves, and time beside peers.

Each of --parts can be run alone. They need scikit-survival and survshap, and --rscript names an
Rscript that has pre and mboost. Seconds are the processor's, except beside Stan and pre.
"""

import subprocess
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from atlas_truths import PREDICTORS, make_truth
from common import DEFAULT_MODELS, PUBLISHED, options, run_baseline, show, timed
from scipy.optimize import brentq
from sklearn.model_selection import StratifiedKFold

import bayint

TIMED = {"outcome": "died", "time": "months"}
GRID = np.linspace(0, 1, 2001)
HAZARDS = {  # cumulative, over a follow-up from 0 to 1
    "rising": GRID**2.5,
    "falling": GRID**0.5,
    "bathtub": (GRID**0.3 + GRID**5) / 2,
}
CELLS = [  # the hazard, the share censored, the events, and the truth
    ("rising", 0.5, 100, "logged"),
    ("falling", 0.95, 100, "straight"),
    ("bathtub", 0.8, 300, "bent"),
    ("falling", 0.5, 1000, "bent"),
    ("rising", 0.9, 1000, "j-shaped"),
    ("bathtub", 0.5, 10_000, "logged"),
]
HORIZON, N_TEST, N_IN_RISK = 0.5, 200, 30


def fit(data, seed=1, **arguments):
    return bayint.fit(data, seed=seed, progress=False, **arguments)


def processor_time(function):
    began = time.process_time()
    result = function()
    return time.process_time() - began, result


def mortality(folder):
    table = pd.read_csv(folder / "nhanes_mortality.csv.gz").dropna()
    return table.drop(columns=["id", "weight", "stratum", "psu"]).reset_index(drop=True)


def cohorts(folder):
    """Each has the columns died and months."""
    from sksurv.datasets import load_gbsg2

    x, y = load_gbsg2()
    return {
        "nhanes_mortality": mortality(folder).drop(columns="cause"),
        "nhefs": bayint.datasets.load_nhefs(),
        "gbsg2": x.assign(died=y["cens"].astype(int), months=y["time"] / 30.4375),
    }


def follow(eta, hazard, level, rng):
    """Times, and whether they are events. Half are followed to the end; the rest drop out."""
    wanted = rng.exponential(size=len(eta)) / np.exp(eta + level)
    event = np.interp(wanted, hazard, GRID, right=np.inf)
    end = np.minimum(rng.uniform(0, 2, len(eta)), 1)
    return np.minimum(event, end), event <= end


def true_values_in_risk(truth, rows, cumulative):
    def risk(table):
        return -np.expm1(-cumulative * np.exp(truth.eta(table)))

    values = bayint.explain(risk, rows, rows, approach="interventional", progress=False)
    return values.summary()["mean"].to_numpy().reshape(rows.shape)


def covered(values, truth):
    table = values.summary()
    lower, upper = (table[end].to_numpy().reshape(truth.shape) for end in ("lower", "upper"))
    return ((lower <= truth + 1e-12) & (truth - 1e-12 <= upper)).mean(axis=0)


def coverage_in_cell(table, model, replicates, shape, censored, events, name):
    """The worst feature's, for values in log hazard ratios and in risk; and that of risks."""
    truth, hazard, rng = (
        make_truth(name, table, "survival"),
        HAZARDS[shape],
        np.random.default_rng(0),
    )
    eta = truth.eta(table)
    level = brentq(
        lambda level: follow(eta, hazard, level, np.random.default_rng(0))[1].mean() - 1 + censored,
        -10,
        10,
    )
    test = table.sample(N_TEST, random_state=0).reset_index(drop=True)
    few, cumulative = test.head(N_IN_RISK), np.exp(level) * np.interp(HORIZON, GRID, hazard)
    on_link, in_risk = (
        truth.shapley(test, test).to_numpy(),
        true_values_in_risk(truth, few, cumulative),
    )
    risks, found = -np.expm1(-cumulative * np.exp(truth.eta(test))), []
    for seed in range(replicates):
        rows = table.sample(round(events / (1 - censored)), replace=True, random_state=rng)
        months, died = follow(truth.eta(rows), hazard, level, rng)
        fitted = fit(rows.assign(months=months, died=died), seed, model=model, chains=1, **TIMED)
        values = fitted.shapley(few, few, scale="response", at=HORIZON, progress=False)
        predicted = fitted.predict(test, at=HORIZON)
        hits = (predicted["lower"] <= risks) & (risks <= predicted["upper"])
        found.append(
            [*covered(fitted.shapley(test, test), on_link), *covered(values, in_risk), hits.mean()]
        )
    figures, parts = {}, np.split(np.array(found), [table.shape[1], 2 * table.shape[1]], axis=1)
    for label, part in zip(("log hazard ratio", "risk difference", "risk"), parts, strict=True):
        worst = part[:, part.mean(axis=0).argmin()]
        figures[label] = f"{worst.mean():.3f} ± {worst.std(ddof=1) / replicates**0.5:.3f}"
    return figures


def coverage(chosen):
    table = PREDICTORS["nhanes6"](chosen.data)
    for name in chosen.models:
        for cell in (CELLS[at] for at in chosen.cells):
            run = partial(coverage_in_cell, table, DEFAULT_MODELS[name], chosen.replicates, *cell)
            seconds, figures = processor_time(run)
            print(name, *cell, figures, f"{seconds:.0f} s", flush=True)


def left_out_risks(data, times, chosen):
    """For each model, an array (rows, times) of risks from the folds that lacked the row."""
    from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    peers = {
        "Cox": CoxPHSurvivalAnalysis(alpha=1e-4, ties="efron"),
        "forest": RandomSurvivalForest(100, min_samples_leaf=15, random_state=0),
        "boosting": GradientBoostingSurvivalAnalysis(subsample=0.5, random_state=0),
    }
    x, y = numbers_and_outcome(data)
    risks = {name: np.empty((len(data), len(times))) for name in (*chosen.models, *peers)}
    for train, test in StratifiedKFold(chosen.folds, shuffle=True, random_state=0).split(
        x, y["died"]
    ):
        for name in chosen.models:
            fitted = fit(data.iloc[train], model=DEFAULT_MODELS[name], chains=1, **TIMED)
            found = fitted.predict(data.iloc[test], at=times)["mean"]
            risks[name][test] = found.to_numpy().reshape(len(test), -1)
        for name, peer in peers.items():
            curves = peer.fit(x.iloc[train], y[train]).predict_survival_function(x.iloc[test])
            risks[name][test] = [1 - curve(times) for curve in curves]
    return risks, y


def numbers_and_outcome(data):
    """As scikit-survival takes them."""
    from sksurv.util import Surv

    x = pd.get_dummies(data.drop(columns=["died", "months"]), drop_first=True, dtype=float)
    return (x - x.mean()) / x.std(), Surv.from_arrays(
        data["died"], data["months"], "died", "months"
    )


def scores(risks, y, times, rng):
    """Harrell's concordance and the integrated Brier score: of all rows, then of 100 resamples."""
    from sksurv.nonparametric import CensoringDistributionEstimator

    months, died = y["months"], y["died"]
    uncensored = CensoringDistributionEstimator().fit(y).predict_proba
    counts = np.vstack([np.ones(len(y)), rng.multinomial(len(y), np.full(len(y), 1 / len(y)), 100)])
    ended, score = months[:, None] <= times, risks[:, len(times) // 2]
    at_exit = died / uncensored(np.minimum(months, times[-1]))
    losses = np.where(ended, at_exit[:, None] * (1 - risks) ** 2, risks**2 / uncensored(times))
    brier = counts @ np.trapezoid(losses, times) / np.ptp(times) / len(y)
    comparable = (months[died, None] < months) | ((months[died, None] == months) & ~died)
    ordered = comparable * (1 + np.sign(score[died, None] - score)) / 2
    pairs = [np.sum((counts[:, died] @ each) * counts, axis=1) for each in (ordered, comparable)]
    return {"concordance": pairs[0] / pairs[1], "Brier": brier}


def held_out(chosen):
    for name, data in cohorts(chosen.data).items():
        times = np.unique(np.quantile(data["months"][data["died"] == 1], np.linspace(0.1, 0.9, 9)))
        risks, y = left_out_risks(data, times, chosen)
        found = {m: scores(each, y, times, np.random.default_rng(0)) for m, each in risks.items()}
        table = {}
        for metric, best_of in (("concordance", max), ("Brier", min)):
            draws = pd.DataFrame({model: each[metric] for model, each in found.items()})
            best = best_of(draws.columns.difference(chosen.models), key=draws.iloc[0].get)
            table[metric], table[f"{metric} SE"] = draws.iloc[0], draws[1:].std()
            table[f"{metric}: SE from best"] = draws[1:].sub(draws[best][1:], axis=0).std()
        show(name, table, 4)


def crude_risk(status, months):
    """The times, the risk of cause 1, and its 95% band: Kaplan-Meier's or Aalen-Johansen's."""
    from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator

    if status.max() == 1:
        times, alive, band = kaplan_meier_estimator(status == 1, months, conf_type="log-log")
        return times, 1 - alive, 1 - band[::-1]
    times, risks, bands = cumulative_incidence_competing_risks(status, months, conf_type="log-log")
    return times, risks[1], bands[1]


def curves(chosen):
    """The default model's mean risk in each month, against the 95% band of the crude estimate."""
    data, rows = mortality(chosen.data), {}
    causes = {"outcome": "cause", "event": "cancer", "censored": "alive", "exclude": "died"}
    nhefs = bayint.datasets.load_nhefs()
    for name, table, status, arguments in [
        ("nhefs", nhefs, nhefs["died"], TIMED),
        ("nhanes_mortality", data, data["died"], TIMED | {"exclude": "cause"}),
        ("cancer there", data, data["died"] * (2 - (data["cause"] == "cancer")), TIMED | causes),
    ]:
        seconds, fitted = processor_time(partial(fit, table, **arguments))
        times, crude, band = crude_risk(status, table["months"].astype(float))
        ours = fitted.predict(at=times)["mean"].groupby("at").mean().to_numpy()
        begun = crude > 0
        outside = begun & ((ours < band[0]) | (ours > band[1]))
        rows[name] = {
            "times": begun.sum(),
            "outside at": times[outside].tolist(),
            "largest gap": np.abs(ours - crude).max(),
            "seconds to fit": seconds,
            "routes": fitted.diagnostics.route,
        }
    show("Mean risk against Kaplan-Meier and Aalen-Johansen", pd.DataFrame(rows).T, 4)


def beside_binary(chosen):
    tables = cohorts(chosen.data)
    tables["its first 800 rows"] = tables["nhanes_mortality"].head(800)
    linked = [(name, "linked") for name in ("nhanes_mortality", "its first 800 rows", "nhefs")]
    for name, model in [*linked, ("nhefs", "rules")]:
        run = partial(fit, tables[name], outcome="died", model=DEFAULT_MODELS[model])
        rows = {}
        for kind, arguments in {"binary": {"exclude": "months"}, "survival": TIMED}.items():
            found = [processor_time(partial(run, seed, **arguments)) for seed in range(3)]
            rows[kind] = {
                "seconds": np.median([seconds for seconds, _ in found]),
                "ESS": np.median([fitted.diagnostics.ess for _, fitted in found]),
                "routes": {fitted.diagnostics.route for _, fitted in found},
            }
        show(f"{name}, {model}: medians of three seeds", rows)


def beside_stan(chosen):
    data = bayint.datasets.load_nhefs()
    found = [timed(partial(fit, data, s, model=PUBLISHED, **TIMED)) for s in range(3)]
    ours = np.median([fitted.diagnostics.ess / seconds for seconds, fitted in found])
    seconds, ess, divergences = run_baseline(data, "died", 1, time="months")
    print(f"ESS/s: {ours:.0f}; Stan {ess / seconds:.2f} ({seconds:.0f} s, {divergences=})")


def beside_pre(chosen):
    if chosen.rscript:
        with TemporaryDirectory() as folder:
            bayint.datasets.load_nhefs().to_csv(table := Path(folder, "nhefs.csv"), index=False)
            command = [chosen.rscript, Path(__file__).with_name("survival_pre.R"), table]
            print("pre, seconds:", subprocess.check_output(command, text=True))
        rules = partial(fit, bayint.datasets.load_nhefs(), model=DEFAULT_MODELS["rules"], **TIMED)
        print("rules, seconds by the clock:", timed(rules, repeats=3)[0])


def beside_survshap(chosen):
    """Each one's error is against its own values with every coalition and background row."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from survshap import PredictSurvSHAP, SurvivalModelExplainer

    data = bayint.datasets.load_nhefs()
    for name in ("education", "exercise"):  # so that survshap has the same nine features
        data[name] = data[name].cat.codes
    (x, y), fitted, rows = numbers_and_outcome(data), fit(data, **TIMED), data.tail(5)
    cox = CoxPHSurvivalAnalysis().fit(x, y)

    def ours(count, coalitions=512):
        settings = {"n_samples": count, "max_coalitions": coalitions, "progress": False}
        values = fitted.shapley(rows, scale="response", at=100, **settings)
        return values.summary()["mean"].to_numpy().reshape(len(rows), -1)

    def theirs(count):
        found = []
        for seed, row in enumerate(rows.index[-2:]):
            kept = np.random.default_rng(seed).permutation(len(x))[:count]
            peer, explainer = PredictSurvSHAP(), SurvivalModelExplainer(cox, x.iloc[kept], y[kept])
            peer.fit(explainer, x.loc[[row]], np.array([99.0, 100.0]))
            found.append(peer.result.iloc[:, -1])
        return np.array(found)

    fitted.shapley(rows, rows, scale="response", at=100, progress=False)  # compiles
    table, whole = {}, (len(data),)
    for name, explain, settings in [
        ("bayint", ours, [(1000, 64), (1000, 128), (1000,), whole]),
        ("survshap", theirs, [(400,), whole]),
    ]:
        found = {each: processor_time(partial(explain, *each)) for each in settings}
        for each, (seconds, values) in found.items():
            error = np.sqrt(np.mean((values - found[whole][1]) ** 2))
            table[f"{name} {each}"] = {"seconds for each row": seconds / len(values), "RMSE": error}
    show("Values in risk, by samples or background rows, and coalitions", pd.DataFrame(table).T, 5)


PARTS = [coverage, held_out, curves, beside_binary, beside_stan, beside_pre, beside_survshap]

if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS}
    chosen = options(
        __doc__,
        parts=list(by_name),
        models=list(DEFAULT_MODELS),
        cells=list(range(len(CELLS))),
        replicates=40,
        folds=5,
        rscript="",
    )
    warnings.simplefilter("ignore", bayint.ConvergenceWarning)  # a single chain often warns
    for name in chosen.parts:
        by_name[name](chosen)
