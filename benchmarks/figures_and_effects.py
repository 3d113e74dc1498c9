"""Plots and effects beside the fit itself, and their time and memory on large input."""

import io
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import peak_megabytes, show, timed

import bayint

plt.switch_backend("agg")


def plots(fit, number, category):
    return {
        "dependence": lambda: fit.shapley().plot_dependence(number, category),
        "grid": lambda: fit.shapley().plot_grid(),
        "parts": lambda: fit.shapley().plot_parts(number),
        "importance": lambda: fit.shapley().plot_importance(),
        "waterfall": lambda: fit.shapley().plot_waterfall(0),
        "beeswarm": lambda: fit.shapley().plot_beeswarm(),
        "heat map": lambda: fit.shapley().plot_interactions(),
        "forest": fit.plot_forest,
    }


def seconds_of(data, outcome, model, number, category, other, repeats):
    def fitted():
        return bayint.fit(data, outcome, model=model, seed=1, progress=False)

    with warnings.catch_warnings(action="ignore"):
        bayint.fit(data.head(100), outcome, [number], model=model, draws=10, progress=False)  # warm
    seconds, fit = timed(fitted, repeats)
    found, rendering = {"fit": seconds}, []
    for name, plot in plots(fit, number, category).items():
        found[name], ax = timed(plot, repeats)
        rendering.append(timed(lambda ax=ax: np.ravel(ax)[0].figure.savefig(io.BytesIO()))[0])
        plt.close("all")
    found["slowest savefig"] = max(rendering)
    effects = {
        "effects by strata": lambda: fit.effects(other, by=category),
        "individual effects, number": lambda: fit.individual_effects(number),
        "individual effects, 6 levels": lambda: fit.individual_effects(other),
        "joint effects": lambda: fit.joint_effects(category, other),
        "importance by strata": lambda: fit.shapley().importance(by=category),
    }
    return found | {name: timed(call, repeats)[0] for name, call in effects.items()}, fit


def wide_table(n_rows=20_000):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n_rows, 38))).add_prefix("x")
    data = data.assign(sex=rng.choice(["f", "m"], n_rows), site=rng.choice(list("abcdef"), n_rows))
    return data.assign(y=data.x0 * (1 + data.x1) + rng.normal(size=n_rows))


if __name__ == "__main__":
    nhanes, table, large = bayint.datasets.load_nhanes(), {}, {}
    many = nhanes.sample(100_000, replace=True, random_state=0)
    for model in (bayint.LinkedShrinkage(), bayint.RuleEnsemble()):
        for outcome in ("total_chol", "diabetes"):
            name = f"{type(model).__name__}, {outcome}"
            repeats = 7 if name == "LinkedShrinkage, total_chol" else 1
            table[name], fit = seconds_of(nhanes, outcome, model, "age", "sex", "race", repeats)

            def averaged(fit=fit):
                return fit.effects("bmi", 5, data=many, by="race")

            large[name] = {"seconds": timed(averaged)[0], "MB": peak_megabytes(averaged)}
    wide = wide_table(), "y", bayint.LinkedShrinkage(), "x0", "sex", "site", 1
    table["20,000 × 40"] = seconds_of(*wide)[0]
    show("Seconds", table)
    show("Effects averaged over 100,000 rows", large)
