"""Time linked shrinkage and its Shapley summaries, each beside its baseline."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import (
    PUBLISHED,
    helius,
    options,
    peak_megabytes,
    run_baseline,
    show,
    smallest_ess,
    timed,
)

import bayint
from bayint.engines.gibbs.running import Chains
from bayint.engines.stan import running as stan
from bayint.terms.terms import Terms

fit = partial(bayint.fit, model=PUBLISHED, progress=False)
SAMPLING = {"gibbs": (Chains, "_advance"), "stan": (stan, "run_chains")}


def seconds_inside(owner, name, function):
    """The seconds that `function` takes, those inside owner.name, and its result."""
    original, inside = getattr(owner, name), []

    def spy(*args, **kwargs):
        seconds, result = timed(lambda: original(*args, **kwargs))
        inside.append(seconds)
        return result

    with patch.object(owner, name, spy):
        whole, result = timed(function)
    return whole, sum(inside), result


def samplers(table, seed):
    rows = table.sample(1000, random_state=seed)
    for family, data in (("gaussian", rows), ("binomial", rows.assign(sbp=rows.sbp > 0))):
        seconds, ess, divergences = run_baseline(data, "sbp", seed)
        runs = {"baseline": (seconds, seconds, ess, divergences)}
        for engine, sampling in SAMPLING.items():
            call = partial(fit, data, "sbp", engine=engine, seed=seed)
            call()  # warm
            whole, inside, result = seconds_inside(*sampling, call)
            if result.diagnostics.route in ("resampled", "exact"):
                inside = whole  # the surrogate's rounds and the weights are sampling too
            its_ess = smallest_ess(result.to_arviz().posterior.values())
            runs[engine] = whole, inside, its_ess, result.diagnostics.divergences
        for name, (whole, inside, its_ess, divergences) in runs.items():
            yield {
                "family": family,
                "sampler": name,
                "whole s": whole,
                "sampling s": inside,
                "ESS": its_ess,
                "ESS/s": its_ess / inside,
                "divergences": divergences,
                "ESS/s ratio": its_ess / inside / (ess / seconds),
                "whole speed-up": seconds / whole,
            }


def summaries(table):
    result = fit(table.sample(1000, random_state=0), "sbp", seed=0)
    result.shapley().summary()
    seconds, _ = timed(lambda: result.shapley().summary(), repeats=5)
    draws = np.random.default_rng(0).normal(size=(11_000, 4000))
    sorting, _ = timed(lambda: np.sort(draws), repeats=5)
    return {
        "shapley().summary(), 1,000 rows, s": seconds,
        "np.sort of each value's draws, s": sorting,
        "ratio": seconds / sorting,
        "all 21,570 rows, s": timed(lambda: result.shapley(table).summary())[0],
        "all 21,570 rows, extra MB": peak_megabytes(lambda: result.shapley(table).summary()),
    }


def many_rows(n_rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows, 30)) + 0.65 * rng.normal(size=(n_rows, 1))  # correlated 0.3
    data = pd.DataFrame(x).assign(y=x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=n_rows))
    call = partial(fit, data, "y", seed=0)
    passes = [seconds_inside(Terms, "cross_products", call) for _ in range(3)]
    _, sampling, result = seconds_inside(*SAMPLING["gibbs"], call)
    megabytes = peak_megabytes(call)

    (posterior,) = result._posteriors
    design = posterior.design.terms.evaluate(posterior.training.x)
    gram, _ = timed(lambda: design @ design.T, repeats=3)
    whole, one_pass = np.median([run[:2] for run in passes], axis=0)
    return {
        "X'X of a ready X, s": gram,
        "pass over the data, s": one_pass,
        "pass ratio": one_pass / gram,
        "sampling, s": sampling,
        "whole fit, s": whole,
        "whole ratio": whole / gram,
        "ESS": result.diagnostics.ess,
        "extra MB": megabytes,
        "X whole, MB": design.nbytes / 1e6,
    }


def main_job(outcome):
    data = bayint.datasets.load_nhanes()
    fitting, result = timed(lambda: bayint.fit(data, outcome, seed=0, progress=False), repeats=3)
    explaining, _ = timed(lambda: result.shapley().summary(), repeats=3)
    return {"fit, s": fitting, "shapley().summary(), s": explaining}


if __name__ == "__main__":
    chosen = options(__doc__, seeds=5)
    cohort = helius(chosen.data)
    runs = pd.DataFrame(run for seed in range(chosen.seeds) for run in samplers(cohort, seed))
    by_sampler = runs.groupby(["family", "sampler"], sort=False)
    show("HELIUS, 1,000 rows: medians over seeds", by_sampler.median())
    show(
        "The worst seed",
        by_sampler.agg({"ESS/s ratio": "min", "whole speed-up": "min", "divergences": "max"}),
    )
    show("Shapley summaries", {"": summaries(cohort)})
    show("30 predictors", {rows: many_rows(rows) for rows in (5_000, 50_000, 500_000)})
    show("NHANES, defaults", {name: main_job(name) for name in ("total_chol", "diabetes")})
