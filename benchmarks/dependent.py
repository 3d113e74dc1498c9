"""The speed of `explain` beside shapr, shap and shapiq, and of conditional intervals."""

import logging
import time
from functools import cache, partial

import numpy as np
import shap
import shapiq
from common import options, show, split_table, timed
from sklearn.linear_model import LinearRegression, LogisticRegression
from xgboost import XGBRegressor

import bayint

APPROACHES = "interventional", "gaussian", "copula", "empirical", "ctree"
# Seconds for the same tasks with shapr 1.0.8, from a separate run on the same kind of machine.
SHAPR = {"rice": (4.3, 0.84, 6.4, 14.1, 18.4), "concrete": (12.1, 3.4, 11.1, 16.8, 78.5)}
explain = partial(bayint.explain, seed=1, progress=False)
logging.disable(logging.WARNING)


def matrix(values):
    return values.summary()["mean"].to_numpy().reshape(-1, len(values.features))


def beside_shapr(name, predict, rows, background):
    inside, table = [], {}

    def clocked(frame):
        began = time.perf_counter()
        result = predict(frame)
        inside.append(time.perf_counter() - began)
        return result

    for approach, peer in zip(APPROACHES, SHAPR[name], strict=True):
        explain(predict, rows.head(1), background, approach)
        inside.clear()
        seconds = timed(lambda a=approach: matrix(explain(clocked, rows, background, a)), 3)[0]
        table[approach] = {
            "seconds": seconds,
            "shapr": peer,
            "times faster": peer / seconds,
            "over predict": 3 * seconds / sum(inside),
        }
    show(f"{name}: 100 rows, every coalition, 1,000 samples", table)


def beside_python_peers(name, predict, rows, background):
    """Every coalition. Errors are relative to the exact values, and averaged over seeds."""
    x, n_background = rows.to_numpy(), len(background)

    def ours(n, seed):
        return matrix(explain(predict, rows, background, "interventional", n_samples=n, seed=seed))

    def by_shap(n, seed):
        peer = shap.KernelExplainer(predict, background.sample(n, random_state=seed).to_numpy())
        return peer.shap_values(x, l1_reg=False, silent=True)

    def by_shapiq(n, seed):
        others = background.sample(n, random_state=seed).to_numpy()
        peer = shapiq.TabularExplainer(predict, others, index="SV", max_order=1, sample_size=n)
        return [peer.explain(row, budget=2 ** len(row)).get_n_order_values(1) for row in x]

    exact, table = ours(n_background, 0), {}

    @cache
    def measured(run, n):
        seeds = range(1 if n == n_background else 3 if run is by_shapiq else 8)
        seconds, values = zip(*(timed(partial(run, n, seed)) for seed in seeds), strict=True)
        return np.median(seconds), np.abs(values - exact).mean() / np.abs(exact).mean()

    for peer, n in [(by_shap, 100), (by_shap, 500), (by_shap, n_background), (by_shapiq, 100)]:
        seconds, error = measured(peer, n)
        counts = 20, 40, 60, 100, 200, 400, n_background
        enough = next(count for count in counts if measured(ours, count)[1] <= error)
        table[f"{peer.__name__[3:]}, {n} rows"] = {
            "its error": error,
            "its seconds": seconds,
            "our n_samples": enough,
            "our error": measured(ours, enough)[1],
            "our seconds": measured(ours, enough)[0],
            "times faster": seconds / measured(ours, enough)[0],
        }
    show(f"{name}: interventional values, at no more than the peer's error", table)


def intervals_beside_explain(train, outcome, rows):
    """The posterior mean is written as a quadratic form, the quickest way to predict with it."""
    model = bayint.LinkedShrinkage(curvature=False)
    fit = bayint.fit(train, outcome, model=model, seed=1, progress=False)
    background, p = train.drop(columns=outcome), rows.shape[1]
    coef, centre = fit.summary()["mean"].to_numpy(), background.mean().to_numpy()[:, None]
    products = np.zeros((p, p))
    products[np.triu_indices(p, 1)] = coef[1 + p :]

    def mean(frame):
        z = frame.to_numpy().T - centre
        return coef[0] + np.einsum("jr,jr->r", z, products @ z + coef[1 : 1 + p, None])

    np.testing.assert_allclose(mean(rows), fit.predict(rows, scale="link")["mean"], atol=1e-8)
    table = {}
    for approach in APPROACHES[1:]:
        ours = timed(lambda a=approach: matrix(fit.shapley(rows, approach=a, progress=False)), 5)[0]
        point = timed(lambda a=approach: matrix(explain(mean, rows, background, a)), 5)[0]
        table[approach] = {"intervals": ours, "explain": point, "ratio": ours / point}
    show(f"{outcome}: intervals from 4,000 draws", table)


def on_nhanes():
    data = bayint.datasets.load_nhanes()
    fit = bayint.fit(data, "diabetes", seed=1, progress=False)
    calls = {
        "ctree, 100 rows": partial(fit.shapley, data.head(100), approach="ctree"),
        "ctree, every row": partial(fit.shapley, approach="ctree"),
        "probability, 10 rows": partial(fit.shapley, data.head(10), scale="response"),
    }
    seconds = {name: timed(lambda f=f: matrix(f(progress=False)))[0] for name, f in calls.items()}
    show("NHANES diabetes: 10 features, with intervals", {"seconds": seconds})


if __name__ == "__main__":
    folder = options(__doc__).data
    tasks = {
        "rice": ("Class", ["Convex_Area"], LogisticRegression(solver="newton-cholesky")),
        "concrete": ("compressive_strength", [], LinearRegression()),
    }
    for name, (outcome, without, model) in tasks.items():
        train, test = split_table(folder, name, without)
        background, rows = train.drop(columns=outcome), test.drop(columns=outcome).head(100)
        model.fit(background.to_numpy(), train[outcome])

        def predict(x, model=model, name=name):
            x = np.asarray(x)
            return model.predict_proba(x)[:, 1] if name == "rice" else model.predict(x)

        beside_shapr(name, predict, rows, background)
        beside_python_peers(name, predict, rows, background)
    trees = XGBRegressor(n_estimators=100, max_depth=3).fit(background.to_numpy(), train[outcome])
    beside_python_peers(
        "concrete, boosted", lambda x: trees.predict(np.asarray(x)), rows.head(20), background
    )
    intervals_beside_explain(train, outcome, rows)
    on_nhanes()
