"""What the benchmarks share: their data, the baseline Stan program, and timing."""

import argparse
import subprocess
import sys
import time
import tracemalloc
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import cmdstanpy
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV, train_test_split

import bayint
from bayint._support.parallel import core_count
from bayint.data.training import read_training
from bayint.engines.gibbs import running
from bayint.engines.stan.cmdstan import executable

NOISE = ["noise1", "noise2", "noise3", "noise4"]
DEFAULT_MODELS = {"linked": bayint.LinkedShrinkage(), "rules": bayint.RuleEnsemble()}
PUBLISHED = bayint.LinkedShrinkage(curvature=False)
FAMILIES = "gaussian", "binomial", "poisson", "negative_binomial", "gamma"  # as in baseline.stan


def options(description, tables=True, **extra):
    parser = argparse.ArgumentParser(description=description)
    if tables:
        parser.add_argument("--data", type=Path, required=True, help="the folder of tables")
    for name, default in extra.items():
        if isinstance(default, list):
            parser.add_argument(f"--{name}", type=type(default[0]), default=default, nargs="*")
        else:
            parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def without_extensions():
    """For thousands of one-chain fits: none is run longer for R-hat, and none warns."""
    running._THINNING_CAPS = 1, 1
    warnings.simplefilter("ignore")


def helius(folder):
    """The whole synthetic HELIUS table, with four noise columns."""
    columns = ["sbp", "age", "gender", "ethnicity", "smoking", "packyears", "coffee", "bmi"]
    table = pd.read_csv(folder / "helius_synthetic.csv.gz")[columns]
    return bayint.studies.add_noise(table, len(NOISE), seed=0)


def timed(function, repeats=1):
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds)), result


def python(*arguments, **settings):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, **settings)


def peak_megabytes(function):
    """The most memory held at once, beyond what was held before. NumPy and numba both report."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def smallest_ess(arrays):
    """ArviZ's bulk ESS, over arrays that start with the axes (chains, draws)."""
    return min(np.min(array_stats.ess(np.asarray(a), chain_axis=0, draw_axis=1)) for a in arrays)


def published_plan(training):
    """The published linked model's terms and prior."""
    return PUBLISHED.plan(training, training.likelihood, np.random.SeedSequence(0))


def run_baseline(data, outcome, seed, **reading):
    """Seconds, smallest ESS and divergences of baseline.stan under Stan's defaults."""
    training = read_training(data, outcome, **reading)
    plan, sampled = published_plan(training), training.likelihood.outcome
    design, prior = plan.design, plan.prior
    x, main, interaction = (
        design.terms.evaluate(training.x),
        *(part.terms for part in design.parts.values()),
    )
    inputs = {
        "family": (*FAMILIES, "survival").index(training.family.name) + 1,
        "n_rows": len(sampled.y),
        "n_main": len(main),
        "n_int": len(interaction),
        "n_tau": prior.n_tau,
        "x_main": x[main].T,
        "x_int": x[interaction].T,
        "owner": prior.first[main] + 1,
        "first": prior.first[interaction] + 1,
        "second": prior.second[interaction] + 1,
        "y": sampled.y,
        "eta_offset": sampled.offset,
        **_pieces(training.follow_up),
        "n_clusters": 0 if training.clusters is None else training.clusters.max() + 1,
        "cluster": [] if training.clusters is None else training.clusters + 1,
    }
    with cmdstanpy.disable_logging(), TemporaryDirectory() as folder:
        source = Path(__file__).with_name("baseline.stan").read_text(encoding="utf-8")
        built = executable("baseline", source, progress=True)
        model = cmdstanpy.CmdStanModel(exe_file=built)
        settings = {"parallel_chains": core_count(), "show_progress": False, "output_dir": folder}
        seconds, run = timed(lambda: model.sample(inputs, chains=4, seed=seed, **settings))
        draws = run.draws()[..., len(run.method_variables()) :].swapaxes(0, 1)
        return seconds, smallest_ess([draws]), int(run.divergences.sum())


def _pieces(follow_up, count=6):
    """For a time to event: as many as rstanarm has splines, each with a share of the events."""
    if follow_up is None:
        return {"n_pieces": 0, "exposure": [], "events": []}
    times = follow_up.time[follow_up.cause == 1]
    knots = np.array([0, *np.quantile(times, np.arange(1, count) / count), follow_up.time.max()])
    exposure = np.clip(follow_up.time[:, None] - knots[:-1], 0, np.diff(knots))
    exposure *= count * len(times) / exposure.sum()
    events = np.bincount(knots[1:-1].searchsorted(times), minlength=count)
    return {"n_pieces": count, "exposure": exposure, "events": events}


def tuned_forest():
    grid = {"max_features": [0.33, 0.7], "min_samples_leaf": [1, 5, 20]}
    return GridSearchCV(RandomForestRegressor(150, random_state=0), grid, cv=3, n_jobs=-1)


def bart(x, y, new, seed):
    """BART's posterior mean, under stochtree's defaults but with 1,000 draws."""
    from stochtree import BARTModel

    model = BARTModel()
    x, y, new = (np.asarray(values, dtype=float) for values in (x, y, new))
    settings = {"random_seed": seed, "num_threads": 1}
    model.sample(X_train=x, y_train=y, X_test=new, num_mcmc=1000, general_params=settings)
    return model.y_hat_test.mean(axis=1)


def show(title, table, decimals=3):
    text = pd.DataFrame(table).to_string(float_format=f"{{:,.{decimals}f}}".format)
    print(f"\n{title}\n{text}", flush=True)


def split_table(folder, name, without=()):
    """80% of a table to train on, and the rest."""
    table = pd.read_csv(folder / f"{name}.csv.gz").drop(columns=list(without))
    return train_test_split(table, test_size=0.2, random_state=0)
