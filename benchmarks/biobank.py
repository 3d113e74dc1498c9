"""Default fits of a very large table, each in a process of its own: time and peak memory.

The floor is one single-precision product of rows × straight terms by 4,000 draws. With --rscript,
mgcv's discrete `bam` fits a curve for every predictor, and ten pairs, on one core.
"""

import os
import resource
import subprocess
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import options, timed
from survey import simulated

import bayint

BAM = """
suppressMessages(library(mgcv)); rows <- read.csv(commandArgs(TRUE))
names <- setdiff(names(rows), "y")
terms <- c(sprintf("s(%s, bs = 'cr')", names), sprintf("ti(x0, %s)", names[2:11]))
cat(system.time(bam(reformulate(terms, "y"), binomial, rows, discrete = TRUE))[["elapsed"]])
"""


def table_of(case, n_rows, width):
    """And the options that fit it."""
    rng = np.random.default_rng(0)
    table = simulated(n_rows, width, events=None if case in ("gaussian", "survival") else 0.1)[0]
    if case == "survival":
        event = rng.exponential(
            np.exp(2.5 - 0.6 * table.x0 - np.tanh(table.x1) - 0.4 * table.x0 * table.x2)
        )
        end = rng.uniform(0, 2, n_rows)
        return table.assign(y=event < end, time=np.minimum(event, end)), {"time": "time"}
    if case == "survey":
        design = {"weight": rng.lognormal(0, 0.5, n_rows), "stratum": table.index % 30}
        survey = bayint.Survey("weight", "stratum", "psu")
        return table.assign(**design, psu=table.index // 30 % 2), {"survey": survey}
    if case.endswith("clusters"):
        cluster = rng.integers(count := int(case.split()[0]), size=n_rows)
        latent = table_of("gaussian", n_rows, width)[0].y + rng.normal(0, 0.7, count)[cluster]
        return table.assign(y=latent > latent.quantile(0.9), cluster=cluster), {
            "cluster": "cluster"
        }
    if case == "missing":
        table["x0"] = table.x0.mask(rng.random(n_rows) < 0.1)
        return table, {"missing": "impute"}
    return table, {}


def measure(case, n_rows, width, follow):
    warnings.simplefilter("ignore")
    small, settings = table_of(case, 3000, 4)
    bayint.fit(small, "y", seed=1, progress=False, **settings).shapley().importance()
    table, settings = table_of(case, n_rows, width)
    before = sum(os.times()[:2])
    seconds, fit = timed(lambda: bayint.fit(table, "y", seed=1, progress=False, **settings))
    busy, terms = sum(os.times()[:2]) - before, len(fit._posteriors[0].coef)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    line = f"{seconds:.1f} s ({busy:.0f} of one core), {memory:.1f} GB, {terms} terms"
    line += f", {fit.diagnostics}"
    if follow:
        values = fit.shapley()
        calls = {"importance": values.importance, "pairs": values.pairs, "check": fit.check}
        calls["effect"] = lambda: fit.effects("x0")
        line += "".join(f"; {name} {timed(call)[0]:.1f} s" for name, call in calls.items())
    return line


def floor(n_rows, width):
    terms = 1 + width * (width + 1) // 2
    values, draws = np.ones((5000, terms), np.float32), np.ones((terms, 4000), np.float32)
    return timed(lambda: values @ draws, 5)[0] * n_rows / len(values)


if __name__ == "__main__":
    given = options(
        __doc__,
        tables=False,
        cases=["binary", "survival", "survey", "60 clusters", "100000 clusters", "missing"],
        rows=500_000,
        width=30,
        follow=1,
        rscript="",
    )
    print(f"floor {floor(given.rows, given.width):.1f} s", flush=True)
    for case in given.cases:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            found = pool.submit(
                measure, case, given.rows, given.width, given.follow and case == "binary"
            )
            print(case, found.result(), flush=True)
    if given.rscript:
        with TemporaryDirectory() as folder:
            path = Path(folder, "rows.csv")
            table_of("binary", given.rows, given.width)[0].astype({"y": int}).to_csv(
                path, index=False
            )
            one_core = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
            command = [given.rscript, "-e", BAM, path]
            print("mgcv", subprocess.check_output(command, env=one_core, text=True), "s")
