"""missing="impute" on known truths: real predictors that curve and interact, and have gaps.

Two predictors each lose a share of their values, more often in older people and at high outcomes.
A line is a method, in each value of --by. It gives the worst feature's coverage by its Shapley
intervals, and that of the two predictors' effects; the interval score; and the bias in the size of
the interactions. "whole" is the fit before any value was lost.

Replicates are kept in --folder, so the same call resumes. mice needs --rscript. Unless --brief
is 0, imputing stops at the least number of imputations, and thins no chain.
--mode timing gives CPU seconds on nhanes_mortality, and --mode rows on ever larger tables.
"""

import os
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import DEFAULT_MODELS, options, show, without_extensions
from missing_peers import N_COPIES, copies_by, mice, miceforest

import bayint
from bayint.imputation import record
from bayint.posterior import imputing
from bayint.studies.known_function import OUTCOME, TIME

COLUMNS = ["age", "sex", "bmi", "sbp", "albumin_creatinine", "drinks_week"]
N_TEST = 150
DESIGNS = {
    "rows": None,
    "clusters": bayint.studies.Clusters(200, between=["bmi"]),
    "survey": bayint.studies.TwoStageSample(),
}


def _age(age):
    return (age - 50) / 18


def _bmi(bmi):
    return np.log(bmi / 28) / 0.21


def _sbp(sbp):
    return np.log(sbp / 123) / 0.16


def _albumin(ratio):
    return np.log(ratio / 9) / 1.2


class Truth(NamedTuple):
    components: dict
    shifts: dict  # the predictors with gaps, and the change in each whose effect is asked for


# The method was developed on the first.
TRUTHS = {
    "drinking": Truth(
        {
            "age": lambda age: 0.4 * _age(age),
            "sbp": lambda sbp: 0.3 * _sbp(sbp) + 0.2 * _sbp(sbp) ** 2,
            "drinks_week": lambda drinks: 0.3 * np.log1p(drinks),
            ("sbp", "bmi"): lambda sbp, bmi: 0.5 * _sbp(sbp) * _bmi(bmi),
            ("drinks_week", "age"): lambda drinks, age: 0.4 * (np.log1p(drinks) - 0.7) * _age(age),
        },
        {"sbp": 10, "drinks_week": 3},
    ),
    "kidney": Truth(
        {
            "age": lambda age: 0.5 * _age(age),
            "bmi": lambda bmi: 0.2 * _bmi(bmi) + 0.25 * _bmi(bmi) ** 2,
            "albumin_creatinine": lambda ratio: 0.4 * _albumin(ratio),
            ("bmi", "age"): lambda bmi, age: -0.6 * _bmi(bmi) * _age(age),
            ("albumin_creatinine", "sex"): lambda ratio, sex: (
                _albumin(ratio) * np.where(sex == "male", 0.5, -0.5)
            ),
        },
        {"bmi": 3, "albumin_creatinine": 10},
    ),
}


class Cell(NamedTuple):
    truth: str
    family: str  # or "skewed": Gaussian, but with skewed noise that grows with the mean
    share: float
    rows: int
    model: str
    design: str = "rows"


def cpu_seconds(function):
    """With those of child processes; and the result."""
    before, result = sum(os.times()[:4]), function()
    return sum(os.times()[:4]) - before, result


def simulate(cell, known, rng):
    """The whole table, and the one with gaps."""
    whole = known.sample(cell.rows, rng)
    if cell.family == "skewed":
        eta = known.eta(whole)
        noise = (rng.gamma(2, size=len(whole)) - 2) / np.sqrt(2)
        whole[OUTCOME] = eta + noise * np.exp(0.3 * np.clip(eta, -2, 3))
    y, gappy = whole[OUTCOME].astype(float), whole.copy()
    lean = 0.7 * (y - y.mean()) / y.std() + 0.5 * _age(whole["age"])
    for name in TRUTHS[cell.truth].shifts:
        is_lost = (lean + rng.logistic(size=len(whole))).rank(pct=True) > 1 - cell.share
        gappy[name] = whole[name].mask(is_lost)
    return whole, gappy


def interaction_size(fit, known, rows, pair):
    """The slope of fitted on true double differences in that pair: 1 if it is unbiased."""
    other = rows.iloc[::-1].set_axis(rows.index)
    corners = pd.concat(
        [rows.assign(**other[list(each)]) for each in ([], pair[:1], pair[1:], pair)]
    )
    etas = fit.predict(corners, scale="link")["mean"].to_numpy(), known.eta(corners)
    fitted, true = ([1, -1, -1, 1] @ eta.reshape(4, -1) for eta in etas)
    return fitted @ true / (true @ true)


def interval_figures(table, true):
    miss = np.maximum(table["lower"] - true, 0) + np.maximum(true - table["upper"], 0)
    return table.assign(
        coverage=1.0 * (miss == 0), score=table["upper"] - table["lower"] + 40 * miss
    )


def judged(fit, cell, known, rng):
    """Lines of (kind, name, coverage, score, error)."""
    truth, population = TRUTHS[cell.truth], known.data
    rows = population.sample(N_TEST, random_state=rng).reset_index(drop=True)
    true = known.shapley(rows, rows).to_numpy().ravel()
    values = interval_figures(fit.shapley(rows, rows).summary(), true)
    by_feature = values.groupby("feature")[["coverage", "score"]].mean()
    lines = [("feature", *line, np.nan) for line in by_feature.itertuples()]
    for name, shift in truth.shifts.items():
        etas = [known.eta(population.assign(**{name: population[name] + s})) for s in (0, shift)]
        if cell.family == "binomial":  # a risk difference; otherwise a mean or log hazard ratio
            etas = 1 / (1 + np.exp(-np.array(etas)))
        measure = {"measure": "risk_difference"} if cell.family == "binomial" else {}
        found = fit.effects(name, shift, **measure)[["mean", "lower", "upper"]]
        true = np.mean(etas[1] - etas[0])
        found = interval_figures(np.log(found) if fit.time else found, true).iloc[0]
        lines.append(("effect", name, found["coverage"], found["score"], found["mean"] - true))
    for pair in (key for key in truth.components if isinstance(key, tuple)):
        error = interaction_size(fit, known, rows, pair) - 1
        lines.append(("interaction", " × ".join(pair), np.nan, np.nan, error))
    return lines


def replicate(cell, known, method, seed, chosen):
    rng = np.random.default_rng([chosen.seed, seed, round(100 * cell.share)])
    time, (data, gappy) = TIME if known.family == "survival" else None, simulate(cell, known, rng)
    settings = {"model": DEFAULT_MODELS[cell.model], "time": time, "seed": seed, "progress": False}
    settings |= known.design.options if known.design else {}
    if method in ("impute", "drop"):
        data, settings["missing"] = gappy, method
    elif method != "whole":
        imputer = {"mice": partial(mice, chosen.rscript), "miceforest": miceforest}[method]
        data = copies_by(imputer, gappy, OUTCOME, time, seed)
    if chosen.brief:  # 100 draws for each of 20 copies, or else 1,000 in all
        settings |= {"chains": 1, "draws": 100 if isinstance(data, list) else 1000}
    seconds, fit = cpu_seconds(lambda: bayint.fit(data, OUTCOME, **settings))
    lines = judged(fit, cell, known, rng)
    lines = pd.DataFrame(lines, columns=["kind", "name", "coverage", "score", "error"])
    labels = cell._asdict() | {"method": method, "replicate": seed}
    return lines.assign(
        **labels, seconds=seconds, converged=not fit._imputation or fit._imputation.converged
    )


def stored(cell, method, seed, table, chosen):
    path = chosen.folder / f"{'-'.join(map(str, (*cell, method, chosen.seed, seed)))}.csv"
    if not path.exists():
        family = "gaussian" if cell.family == "skewed" else cell.family
        components, design = TRUTHS[cell.truth].components, DESIGNS[cell.design]
        known = bayint.studies.Plasmode(components, table, family=family, design=design)
        replicate(cell, known, method, seed, chosen).to_csv(path, index=False)
    return pd.read_csv(path)


def as_line(found):
    """Errors come from the differences between tables."""
    of, tables = dict(list(found.groupby("kind"))), ["family", "share", "replicate"]
    features = of["feature"].groupby("name")["coverage"].agg(["mean", "sem"])
    worst, scores = features["mean"].idxmin(), of["feature"].groupby(tables)["score"].mean()
    effects = of["effect"].groupby("name", sort=False)["coverage"].mean()
    biases = of["interaction"].groupby(tables)["error"].mean()
    return (
        f"{len(scores)} tables | "
        + "{:.3f}±{:.3f} {}".format(*features.loc[worst], worst[:7])
        + f" | effects {', '.join(f'{each:.2f}' for each in effects)}"
        + f" | score {scores.mean():.3f}±{scores.sem():.3f}"
        + f" | interactions {biases.mean():+.1%}±{biases.sem():.1%}"
        + f" | {found['seconds'].median():.1f} s, {found['converged'].mean():.0%} converged"
    )


def coverage(cohort, chosen):
    without_extensions()
    if chosen.brief:
        record.MOST_IMPUTATIONS, imputing._MOST_THINNING = record.LEAST_IMPUTATIONS, 1
    chosen.folder.mkdir(parents=True, exist_ok=True)
    table = cohort[COLUMNS].dropna().reset_index(drop=True)
    axes = (
        chosen.truths,
        chosen.families,
        chosen.shares,
        chosen.sizes,
        chosen.models,
        chosen.designs,
    )
    tasks = product(range(chosen.replicates), map(Cell._make, product(*axes)), chosen.methods)
    found = pd.concat([stored(cell, method, seed, table, chosen) for seed, cell, method in tasks])
    for labels, own in found.groupby([*chosen.by, "method"], sort=False):
        print(" ".join(map(str, labels)).ljust(30), as_line(own))


def timing(cohort, chosen):
    """Deaths by months of follow-up. Of mice's copies, --fitted are timed and stand for all."""
    table = cohort.drop(columns=["id", "cause", "weight", "stratum", "psu"])
    fit = partial(bayint.fit, outcome="died", time="months", seed=chosen.seed, progress=False)
    fit(table.head(2000)[["died", "months", "age", "bmi"]], missing="drop")  # compiles
    for method in chosen.methods:
        if method == "mice":
            imputer = partial(mice, chosen.rscript)
            seconds, copies = cpu_seconds(
                lambda i=imputer: copies_by(i, table, "died", "months", 1)
            )
            print(f"mice alone: {seconds:.1f} s", flush=True)
            fitting, result = cpu_seconds(partial(fit, copies[: chosen.fitted]))
            seconds += fitting * N_COPIES / chosen.fitted
        else:
            seconds, result = cpu_seconds(partial(fit, table, missing=method))
        print(f"{method}: {seconds:.1f} s; {result.diagnostics}", flush=True)


def by_rows(cohort, chosen):
    table, found = cohort[COLUMNS].dropna(), {}
    known = bayint.studies.Plasmode(TRUTHS["kidney"].components, table)
    for rows in (500, *chosen.sizes):  # the first compiles
        cell = Cell("kidney", "gaussian", chosen.shares[0], rows, "linked")
        _, gappy = simulate(cell, known, np.random.default_rng(chosen.seed))
        seconds, fit = cpu_seconds(
            partial(bayint.fit, gappy, OUTCOME, missing="impute", seed=1, progress=False)
        )
        found[rows] = {"seconds": seconds, "imputations": len(fit.imputations)}
    show("By the number of rows", pd.DataFrame(found).T.iloc[1:], decimals=1)


if __name__ == "__main__":
    chosen = options(
        __doc__,
        mode="coverage",
        truths=["kidney"],
        families=["gaussian", "binomial", "survival"],
        shares=[0.1, 0.3, 0.5],
        sizes=[2000],
        models=["linked"],
        designs=["rows"],
        by=["family", "share"],
        methods=["impute", "drop"],
        replicates=40,
        brief=1,
        seed=1,
        fitted=N_COPIES,
        folder=Path("build/missing"),
        rscript="",
    )
    warnings.simplefilter("ignore")  # each line counts the imputing that did not converge
    run = {"coverage": coverage, "timing": timing, "rows": by_rows}[chosen.mode]
    run(pd.read_csv(chosen.data / "nhanes_mortality.csv.gz"), chosen)
