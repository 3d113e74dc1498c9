"""An atlas of coverage: known truths on real predictors, by size, family and model.

Each line is a cell and a model: the worst feature's coverage, with its Monte Carlo error; the worst
fifth of any feature; the interval score, and its ratio to each peer's; for features/pairs, the
highest share of fits in which a null one was clear, and the mean share for the others; and the
seconds to fit and explain. A worst of many lies below its true value by chance alone.

Replicates are kept in --folder, so the same call resumes. Those of bayint's models are kept by a
digest of its source, so after a change to it only the peers' are used again.

--released names the source folder of an earlier bayint, and --rscript an Rscript that has mgcv,
whose fits count as failed after --limit seconds.
--mode timing only times a default fit beside mgcv's, with --widths predictors.
"""

import sys
import warnings
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from atlas_peers import Mgcv, Released
from atlas_truths import PREDICTORS, TRUTHS, make_truth
from common import DEFAULT_MODELS, options, show, timed

import bayint
from bayint import studies
from bayint._support.arguments import check_choice, check_known
from bayint._support.compiled import package_digest
from bayint._support.errors import BayintWarning, InputError
from bayint.data.training import read_training

MOST_MGCV_PREDICTORS = 12  # with which one fit already takes minutes
TIMED_SHAPES = {6: 1000, 12: 2000}  # rows, by the number of predictors
N_WORST = 8


class Cell(NamedTuple):
    """Each field has an option of its own, and the atlas is every combination of them."""

    predictors: str
    family: str
    rows: int
    truth: str


def run_study(cell, truth, name, model, chosen):
    version = f"-{package_digest()[:8]}" if name in DEFAULT_MODELS else ""
    settings = f"seed{chosen.seed}-test{chosen.test}-draws{chosen.draws}"
    return studies.coverage(
        truth,
        {name: model},
        replicates=chosen.replicates,
        n_train=cell.rows,
        n_test=chosen.test,
        chains=1,
        draws=chosen.draws,
        seed=chosen.seed,
        n_jobs=chosen.jobs,
        folder=chosen.folder / settings / (name + version) / "-".join(map(str, cell)),
        progress=False,
    )


def figures_of(result):
    features, whole = result.by_feature, result.by_model.iloc[0]
    feature = features.loc[features["coverage"].idxmin()]
    fifth = result.by_fifth.loc[result.by_fifth["coverage"].idxmin()]
    figures = {
        "coverage": feature["coverage"],
        "coverage_se": feature["coverage_se"],
        "feature": feature["feature"],
        "fifth": fifth["coverage"],
        "fifth_se": fifth["coverage_se"],
        "where": f"{fifth['feature']} {fifth['fifth']}",
        "score": whole["interval_score"],
    }
    for name, table in {"feature": features, "pair": result.by_pair}.items():
        is_noise = table["kind"] == "noise"
        figures[f"false_{name}"] = table["clear"][is_noise].max()
        figures[f"mean_false_{name}"] = table["clear"][is_noise].mean()
        figures[f"power_{name}"] = table["clear"][~is_noise].mean()
    return figures | {
        "seconds": result.replicates["seconds"].median(),
        **whole[["replicates", "not_converged", "failed"]],
    }


def as_line(figures):
    ratios = "".join(f" {key[3:]} ×{figures[key]:.2f}" for key in figures if key[:3] == "to_")
    faults = "".join(
        f", {figures[key]} {key}" for key in ("not_converged", "failed") if figures[key]
    )
    line = (
        "{coverage:.3f}±{coverage_se:.3f} {feature} | fifth {fifth:.2f}±{fifth_se:.2f} {where} | "
        "score {score:.3g}{ratios} | false {false_feature:.2f}/{false_pair:.2f} "
        "power {power_feature:.2f}/{power_pair:.2f} | {seconds:.2g} s{faults}"
    )
    return line.format(**figures, ratios=ratios, faults=faults).replace("nan", "-")


def run_cell(cell, chosen):
    """Yields each model's figures, and its tables. Peers come first, to be compared with."""
    table = PREDICTORS[cell.predictors](chosen.data)
    truth, peers, peer_scores = make_truth(cell.truth, table, cell.family), {}, {}
    if chosen.released:
        peers["released"] = Released(str(Path(chosen.released).resolve()), chosen.draws)
    if chosen.rscript and table.shape[1] <= MOST_MGCV_PREDICTORS:
        peers["mgcv"] = Mgcv(chosen.rscript, chosen.limit)
    for name, model in (peers | {name: DEFAULT_MODELS[name] for name in chosen.models}).items():
        label = " ".join(map(str, (*cell, name))).ljust(42)
        try:
            result = run_study(cell, truth, name, model, chosen)
        except InputError as refusal:
            print(label, refusal, flush=True)
            continue
        figures = figures_of(result)
        if name in peers:
            peer_scores[f"to_{name}"] = figures["score"]
        else:
            figures |= {key: figures["score"] / score for key, score in peer_scores.items()}
        print(label, as_line(figures), flush=True)
        tables = {name: getattr(result, name) for name in ("by_feature", "by_fifth", "by_pair")}
        yield {"cells": pd.DataFrame([{"model": name} | figures]), **tables}


def show_worst(cells):
    ours = cells[cells["model"].isin(DEFAULT_MODELS)].set_index("model", append=True)
    if ours.empty:
        return
    show("Lowest coverage", ours.nsmallest(N_WORST, "coverage").loc[:, "coverage":"feature"])
    show("Lowest coverage in a fifth", ours.nsmallest(N_WORST, "fifth").loc[:, "fifth":"where"])
    for name in ("false_feature", "false_pair"):
        show("Most false alarms", ours.nlargest(N_WORST, name)[[name, f"mean_{name}"]])
    for name in ours.filter(regex="^to_"):
        show("Highest ratio of interval scores", ours[name].dropna().nlargest(N_WORST))


def timings(n_predictors, n_rows, chosen):
    """Seconds for a default fit, and for `bam` alone, on numbers only."""
    wide = PREDICTORS["nhanes30"](chosen.data)
    numbers = wide.select_dtypes("number").columns[:n_predictors]
    table = make_truth("logged", wide, "gaussian").sample(n_rows, chosen.seed)[[*numbers, "y"]]
    # The first of three fits compiles, and the median leaves it out.
    ours, _ = timed(lambda: bayint.fit(table, "y", seed=1, progress=False), repeats=3)
    training = read_training(table, "y")
    seconds = {"bayint": ours}
    for name, discrete in {"bam": False, "bam, discrete": True}.items():
        (seconds[name],) = Mgcv(chosen.rscript).run(training, training.x[:, :2], discrete)[
            "seconds"
        ]
    return pd.DataFrame({"seconds": seconds}).assign(ratio=lambda table: table["seconds"] / ours)


def atlas(chosen):
    grid = product(chosen.predictors, chosen.families, chosen.sizes, chosen.truths)
    found = [(cell, tables) for cell in map(Cell._make, grid) for tables in run_cell(cell, chosen)]
    if not found:
        sys.exit("No cell has results.")
    cells, results = zip(*found, strict=True)
    for name in results[0]:
        table = pd.concat([each[name] for each in results], keys=cells, names=Cell._fields)
        table = table.droplevel(-1)
        table.to_csv(chosen.folder / f"{name}.csv")
        if name == "cells":
            show_worst(table)


if __name__ == "__main__":
    chosen = options(
        __doc__,
        mode="coverage",
        predictors=list(PREDICTORS),
        families=["gaussian", "binomial"],
        sizes=[200, 1000, 20_000, 200_000],
        truths=list(TRUTHS),
        models=list(DEFAULT_MODELS),
        replicates=40,
        seed=0,
        test=200,
        draws=1000,
        jobs=2,
        folder=Path("build/atlas"),
        released="",
        rscript="",
        limit=600.0,
        widths=list(TIMED_SHAPES),
    )
    check_choice("--mode", chosen.mode, ("coverage", "timing"))
    choices = {"predictors": PREDICTORS, "truths": TRUTHS, "models": DEFAULT_MODELS}
    for name, known in (choices | {"widths": TIMED_SHAPES}).items():
        check_known(f"--{name}", getattr(chosen, name), list(known), "the choices")
    for category in (BayintWarning, bayint.ConvergenceWarning):
        warnings.filterwarnings("ignore", r"\d+ fits ", category)  # each line counts these
    if chosen.mode == "coverage":
        atlas(chosen)
    elif not chosen.rscript:
        sys.exit("--mode timing needs --rscript.")
    else:
        for width in chosen.widths:
            rows = TIMED_SHAPES[width]
            show(f"{width} predictors, {rows:,} rows", timings(width, rows, chosen))
