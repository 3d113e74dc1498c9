"""The speed of `explain` beside shapr, shap and shapiq, and of conditional intervals."""

import logging
import time
from functools import partial

import numpy as np
import shap
import shapiq
from common import options, show, split_table, timed
from sklearn.linear_model import LinearRegression, LogisticRegression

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
    """With every coalition and background row, all three are exact."""
    x, others, n = rows.to_numpy(), background.to_numpy(), len(background)

    def by_shapiq():
        peer = shapiq.TabularExplainer(predict, others, index="SV", max_order=1, sample_size=n)
        return [peer.explain(row, budget=2 ** len(row)).get_n_order_values(1) for row in x]

    runs = {
        "bayint": lambda: matrix(
            explain(
                lambda d: predict(d.to_numpy()), rows, background, "interventional", n_samples=n
            )
        ),
        "shap": lambda: shap.KernelExplainer(predict, others).shap_values(
            x, l1_reg=False, silent=True
        ),
        "shapiq": by_shapiq,
    }
    found = {peer: timed(run, 1 if peer == "shapiq" else 3) for peer, run in runs.items()}
    seconds, ours = found["bayint"]
    table = {
        peer: {
            "seconds": s,
            "ratio": s / seconds,
            "largest difference, 1e-6": 1e6 * np.abs(values - ours).max(),
        }
        for peer, (s, values) in found.items()
    }
    show(f"{name}: exact interventional values", table)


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
    intervals_beside_explain(train, outcome, rows)
