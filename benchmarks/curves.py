"""Coverage of exposure-response curves and of contrasts between strata in the atlas, and time.

A line gives, for the predictors' curves, the mixture's curve, and the contrasts: the coverage of
pointwise intervals with its Monte Carlo error, that of the worst predictor, and the interval score;
and for curves, the share of fits in which the simultaneous band holds the whole curve. Contrasts
are between the sexes, and between those over and under 50. The truth "mixture" has ten correlated,
skewed exposures. --mode timing times each call beside the default fit.
"""

import time
from io import BytesIO
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from atlas_truths import PREDICTORS, TRUTHS, make_truth
from common import DEFAULT_MODELS, options, show, without_extensions
from joblib import Parallel, delayed

import bayint
from bayint._support.arguments import as_tuple
from bayint.effects.distribution import Distribution
from bayint.effects.measures import usual_measure
from bayint.effects.summaries import Summary
from bayint.families.choosing import FAMILIES

EXPOSURES = [f"e{k}" for k in range(10)]
STRATA = {"sex": lambda rows: rows["sex"], "age": lambda rows: (rows["age"] > 50).rename("older")}


def mixture(family):
    """Log-normal, with correlations of 0.5. Some level off, one turns, and two act together."""
    rng = np.random.default_rng(0)
    logs = np.sqrt(0.5) * (rng.normal(size=(8000, 10)) + rng.normal(size=(8000, 1)))
    table = pd.DataFrame(np.exp(logs), columns=EXPOSURES).assign(
        age=rng.uniform(20, 80, len(logs)) + 4 * logs[:, 0], sex=rng.choice(["f", "m"], len(logs))
    )
    components = dict.fromkeys(EXPOSURES[:4], lambda e: 0.12 * np.log(e)) | {
        "e4": lambda e: 0.08 * np.log(e) ** 2,
        ("e5", "e6"): lambda a, b: 0.6 * a / (1 + a) * b / (1 + b),
        "age": lambda age: 0.02 * age,
    }
    return bayint.studies.Plasmode(components, table, family=family, threshold=2.0)


def scored(table, true, is_ratio):
    """The share of intervals that cover, and their mean score. A reference has no interval."""
    lower, upper = (np.log if is_ratio else np.asarray)(table[["lower", "upper"]].to_numpy().T)
    miss = np.maximum(lower - true, 0) + np.maximum(true - upper, 0)
    return np.mean(miss[upper > lower] == 0), np.mean((upper - lower + 40 * miss)[upper > lower])


def replicate(truth, population, n_rows, model, seed):
    """Lines of (kind, predictor, coverage, score, whole), on the scale of the linear predictor."""
    without_extensions()
    data, kind = truth.sample(n_rows, np.random.default_rng(seed)), FAMILIES[truth.family]
    settings = {"family": truth.family, "time": "y_time" if kind.takes_time else None}
    settings |= {"model": DEFAULT_MODELS[model], "chains": 1, "draws": 1000, "progress": False}
    fit = bayint.fit(data, "y", seed=seed[-1], **settings)
    asked = {"measure": usual_measure(fit._family), "conditional": True}
    is_ratio, numbers = asked["measure"].endswith("ratio"), list(population.select_dtypes("number"))
    columns = {name: values.to_numpy() for name, values in population.items()}
    _, slope = kind.simulated_eta(truth.sd, truth.threshold)

    def eta(**changed):
        """Without the components that hold none of those, which cancel in every contrast."""
        rows = columns | {name: np.broadcast_to(v, len(population)) for name, v in changed.items()}
        held = [key for key in truth.components if changed.keys() & set(as_tuple(key))]
        parts = (truth.components[key](*map(rows.get, as_tuple(key))) for key in held)
        return slope * sum(parts, np.zeros(len(population)))

    def curve(kind, label, predictor, setting):
        found = fit._curve(predictor, *[None] * 4, asked["measure"], None, None, True, True)
        points, band = (found.table(Summary(0.95, simultaneous=s)) for s in (False, True))
        means = [eta(**setting(at)).mean() for at in (points.attrs["reference"], *points["value"])]
        true = np.subtract(means[1:], means[0])
        return kind, label, *scored(points, true, is_ratio), scored(band, true, is_ratio)[0] == 1

    together = [name for name in numbers if name != "age"]
    lines = [curve("mixture", "", together, lambda at: data[together].quantile(at).to_dict())]
    for name in EXPOSURES[3:8] if "e0" in numbers else numbers:
        lines.append(curve("curves", name, name, lambda at, name=name: {name: at}))
        unit = Distribution(data[name].to_numpy(dtype=float), None).round_unit()
        before, after = (eta(**{name: columns[name] + by}) for by in (0, unit))
        rises = pd.Series(after - before, population.index)
        for label, by in STRATA.items():
            true = rises.groupby(by(population), observed=True).mean().diff().iloc[1]
            found = fit.effects(name, unit, by=by, compare=True, **asked)
            lines.append(
                ("contrasts", f"{name} by {label}", *scored(found, true, is_ratio), np.nan)
            )
    return [(seed[-1], *line) for line in lines]


def as_line(table):
    def figure(own, column):
        by_fit, by_name = (own.groupby(key)[column].mean() for key in ("fit", "name"))
        worst = f" (worst {by_name.min():.2f} {by_name.idxmin()})" if len(by_name) > 1 else ""
        return f"{by_fit.mean():.3f}±{by_fit.sem():.3f}{worst}"

    return " | ".join(
        f"{kind} {figure(own, 'coverage')} score {own['score'].mean():.3g}"
        + ("" if kind == "contrasts" else f" band {figure(own, 'whole')}")
        for kind, own in table.groupby("kind", sort=False)
    )


def cpu_seconds(function):
    """The lesser of two runs, so that compiling is left out."""
    seconds = []
    for _ in range(2):
        began, result = time.process_time(), function()
        seconds.append(time.process_time() - began)
        plt.close("all")
    return min(seconds), result


def drawn(ax):
    ax.figure.savefig(BytesIO(), format="png")


def times_of_calls(table, outcome, **settings):
    fitting, fit = cpu_seconds(
        lambda: bayint.fit(table, outcome, seed=1, progress=False, **settings)
    )
    calls = {
        "effect_curve": lambda: fit.effect_curve("bmi", simultaneous=True),
        "effect_curve, by": lambda: fit.effect_curve("bmi", by="sex"),
        "mixture": lambda: fit.effect_curve(["bmi", "age"]),
        "plot_effect": lambda: drawn(fit.plot_effect("bmi", by="sex")),
        "compare": lambda: fit.effects("smoking", by="sex", compare=True),
        "cohort_table": lambda: fit.cohort_table("smoking"),
        "effect_table": fit.effect_table,
        "subgroups": lambda: fit.effect_table("bmi", subgroups=["sex", "smoking"]),
        "plot_effect_forest": lambda: drawn(fit.plot_effect_forest("bmi", ["sex", "smoking"])),
    }
    if "time" in settings:
        calls["effect_curve, at"] = lambda: fit.effect_curve("bmi", at=100)
    return {"fit, s": fitting} | {name: cpu_seconds(f)[0] / fitting for name, f in calls.items()}


def times_of_mixture(family):
    small, large = (mixture(family).sample(n_rows, 1) for n_rows in (1000, 40_000))
    settings = {"family": family, "seed": 1, "progress": False}
    settings["time"] = "y_time" if FAMILIES[family].takes_time else None
    base, _ = cpu_seconds(lambda: bayint.fit(small, "y", **settings))
    fitting, fit = cpu_seconds(lambda: bayint.fit(large, "y", **settings))
    plotting, _ = cpu_seconds(lambda: drawn(fit.plot_effect(EXPOSURES)))
    seconds = {"fit of 1,000, s": base, "fit of 40,000, s": fitting, "its plot, s": plotting}
    return seconds | {"ratio": (fitting + plotting) / base}


def show_times(chosen):
    nhanes = bayint.datasets.load_nhanes()
    deaths = bayint.datasets.load_nhefs().rename(columns={"quit_smoking": "smoking"})
    found = {
        "total_chol": times_of_calls(nhanes, "total_chol"),
        "diabetes": times_of_calls(nhanes, "diabetes"),
        "died": times_of_calls(deaths, "died", time="months"),
    }
    show("CPU time, as a share of the default fit's", found, 2)
    show("A mixture of ten", {name: times_of_mixture(name) for name in chosen.families}, 2)


if __name__ == "__main__":
    chosen = options(
        __doc__,
        mode="coverage",
        truths=[*TRUTHS, "mixture"],
        families=["gaussian", "binomial", "survival"],
        sizes=[200, 1000, 20_000],
        models=["linked"],
        replicates=40,
        seed=0,
        jobs=2,
    )
    if chosen.mode == "timing":
        show_times(chosen)
        raise SystemExit
    predictors = PREDICTORS["nhanes6"](chosen.data)
    for cell in product(chosen.truths, chosen.families, chosen.sizes, chosen.models):
        name, family, n_rows, model = cell
        truth = mixture(family) if name == "mixture" else make_truth(name, predictors, family)
        key = chosen.seed, [*TRUTHS, "mixture"].index(name), n_rows
        fits = (
            delayed(replicate)(truth, truth._table, n_rows, model, (*key, r))
            for r in range(chosen.replicates)
        )
        lines = [line for found in Parallel(chosen.jobs)(fits) for line in found]
        table = pd.DataFrame(lines, columns=["fit", "kind", "name", "coverage", "score", "whole"])
        print(
            " ".join(map(str, cell)).ljust(32), as_line(table.astype({"whole": float})), flush=True
        )
