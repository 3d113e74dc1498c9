"""Held-out error on six real tables: both default models, interpret's EBM, and tuned boosting.

The peers' predictions are kept in --cache, so that a second run fits only bayint's models. Empty
it after changing a peer or a table. EBM has its defaults but for --bags, which it sets to 14.
"""

import warnings
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from common import DEFAULT_MODELS, options, show, timed
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from joblib import Parallel, delayed
from sklearn.model_selection import KFold, StratifiedKFold

import bayint
from bayint._support.atomic import written_whole

N_FOLDS = 5


class Table(NamedTuple):
    outcome: str
    folds_used: int  # of N_FOLDS. A large table needs fewer for the same precision
    event: object = None
    left_out: tuple[str, ...] = ()


TABLES = {
    "concrete": Table("compressive_strength", 3),
    "nhanes_2017_2018": Table("total_chol", 2, left_out=("id",)),
    "nhanes_2009_2012": Table(
        "sbp", 2, left_out=("id", "weight_interview", "weight_exam", "psu", "stratum")
    ),
    "nhanes_mortality": Table("died", 2, 1, ("id", "months", "cause", "weight", "psu", "stratum")),
    "rice": Table("Class", 2, "Cammeo"),
    "seismic_bumps": Table("class", 5, "hazardous", ("nbumps6", "nbumps7", "nbumps89")),
}


def read(folder, name):
    """The predictors and outcome of the complete rows."""
    table = TABLES[name]
    rows = pd.read_csv(folder / f"{name}.csv.gz").drop(columns=list(table.left_out)).dropna()
    y = rows.pop(table.outcome).to_numpy()
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    return rows, y if table.event is None else y == table.event


def ebm(bags, x, y, new):
    settings = {"outer_bags": bags, "n_jobs": 1}
    if y.dtype == bool:
        return ExplainableBoostingClassifier(**settings).fit(x, y).predict_proba(new)[:, 1]
    return ExplainableBoostingRegressor(**settings).fit(x, y).predict(new)


def boosting(x, y, new):
    """LightGBM, with the size and number of its trees chosen by cross-validation."""
    binary, candidates = y.dtype == bool, []
    shared = {"objective": "binary" if binary else "regression", "learning_rate": 0.04}
    shared |= {"subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.7}
    shared |= {"seed": 0, "num_threads": 1, "verbose": -1}
    for leaves, least_rows in product((3, 6, 16), (5, 30)):
        settings = shared | {"num_leaves": leaves, "min_child_samples": least_rows}
        stop = lightgbm.early_stopping(50, verbose=False)
        history = lightgbm.cv(
            settings, lightgbm.Dataset(x, y), 2000, nfold=4, stratified=binary, callbacks=[stop]
        )
        losses = history[f"valid {'binary_logloss' if binary else 'l2'}-mean"]
        candidates.append((losses[-1], len(losses), settings))
    _, n_trees, settings = min(candidates, key=lambda candidate: candidate[0])
    return lightgbm.train(settings, lightgbm.Dataset(x, y), n_trees).predict(new)


def of_bayint(model, chains, x, y, new):
    warnings.simplefilter("ignore", bayint.ConvergenceWarning)  # a mean needs fewer draws
    fit = bayint.fit(x.assign(y=y), "y", model=model, chains=chains, seed=0, progress=False)
    return fit.predict(new, scale="response")["mean"].to_numpy()


def one_fold(predict, x, y, fold, cache):
    """The seconds and the predictions, from the file `cache` if there is one."""
    if cache and cache.exists():
        with np.load(cache) as kept:
            return float(kept["seconds"]), kept["means"]
    train, test = fold
    seconds, means = timed(lambda: predict(x.iloc[train], y[train], x.iloc[test]))
    if cache:
        cache.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(cache) as partly, partly.open("wb") as file:
            np.savez(file, seconds=seconds, means=means)
    return seconds, means


def compare(name, peers, models, chosen):
    """A row for each method. The gap is to the better peer, and negative if the method is worse."""
    x, y = read(chosen.data, name)
    splitter = StratifiedKFold if y.dtype == bool else KFold
    folds = splitter(N_FOLDS, shuffle=True, random_state=0).split(x, y)
    folds = list(folds)[: TABLES[name].folds_used]
    truth, figures, losses = np.concatenate([y[test] for _, test in folds]), {}, {}
    for method, predict in (peers | models).items():
        files = (chosen.cache / name / f"{method}, fold {at}.npz" for at in range(len(folds)))
        runs = Parallel(chosen.jobs)(
            delayed(one_fold)(predict, x, y, fold, file if method in peers else None)
            for fold, file in zip(folds, files, strict=True)
        )
        seconds, by_fold = zip(*runs, strict=True)
        means = np.concatenate(by_fold)
        squares = (truth - means) ** 2
        if y.dtype == bool:
            losses[method] = -np.log(np.where(truth, means, 1 - means))
            figures[method] = {"log loss": losses[method].mean(), "Brier": squares.mean()}
        else:
            losses[method] = squares / truth.var()
            figures[method] = {"R²": 1 - losses[method].mean()}
        figures[method]["seconds a fold"] = np.mean(seconds)
    losses = pd.DataFrame(losses)
    gaps = losses.rsub(losses[losses[list(peers)].mean().idxmin()], axis=0)
    return pd.DataFrame(figures).T.assign(gap=gaps.mean(), gap_se=gaps.sem())


if __name__ == "__main__":
    chosen = options(
        __doc__,
        cache=Path("build/held-out"),
        only=list(TABLES),
        models=list(DEFAULT_MODELS),
        chains=4,
        bags=4,
        jobs=2,
    )
    peers = {f"EBM, {chosen.bags} bags": partial(ebm, chosen.bags), "boosting": boosting}
    models = {
        name: partial(of_bayint, DEFAULT_MODELS[name], chosen.chains) for name in chosen.models
    }
    best = {}
    for name in chosen.only:
        table = compare(name, peers, models, chosen)
        show(f"{name}: {TABLES[name].outcome}", table, decimals=4)
        if models:
            better = table.loc[list(models), "gap"].idxmax()
            best[name, better] = table.loc[better, ["gap", "gap_se"]]
    if best:
        show("The better model beside the better peer", pd.DataFrame(best).T, decimals=4)
