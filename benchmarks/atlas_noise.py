"""The atlas under noise that the family does not describe, on six NHANES predictors.

A line gives the worst feature's coverage with its Monte Carlo error, and the interval score; the
same draws' coverage before the robust step, and the ratio of the scores; and the share of new
observations under and over their 95% intervals. "level" is equal noise with five rows of one sex.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from atlas_truths import PREDICTORS, make_truth
from common import DEFAULT_MODELS, options, without_extensions
from joblib import Parallel, delayed

import bayint

N_TEST, NEW_OUTCOMES = 200, 20


def _growing(rows):
    """In proportion to the root of the longest-tailed column: sixtyfold over its range."""
    numbers = rows.select_dtypes("number")
    return np.sqrt(numbers[numbers.skew().idxmax()].to_numpy())


# By name: the noise's size in each row of the table, and its law.
NOISES = {
    "equal": (None, lambda rng, n: rng.normal(size=n)),
    "level": (None, lambda rng, n: rng.normal(size=n)),
    "skewed": (None, lambda rng, n: rng.gamma(1.5, size=n) / 1.5**0.5 - 1.5**0.5),
    "heavy": (None, lambda rng, n: rng.standard_t(4, n) / 2**0.5),
    "growing": (_growing, lambda rng, n: rng.normal(size=n)),
    "group": (lambda rows: np.where(rows["age"] < 30, 2.5, 1), lambda rng, n: rng.normal(size=n)),
    "overdispersed": (None, None),
}


def replicate(table, noise, truth_name, n_rows, model, seed):
    without_extensions()
    rng, (size_of, law) = np.random.default_rng(seed), NOISES[noise]
    truth = make_truth(truth_name, table, "gaussian" if law else "poisson")
    table, sizes = truth._table, size_of(table) if size_of else np.ones(len(table))
    sizes = truth.sd * sizes / np.sqrt(np.mean(sizes**2))

    def outcome(rows):
        eta = truth.eta(table.iloc[rows])
        if law:
            return eta + sizes[rows] * law(rng, len(rows))
        return rng.poisson(rng.gamma(0.7, np.exp(eta) / 0.7))

    rows, test = (rng.integers(len(table), size=n) for n in (n_rows, N_TEST))
    if noise == "level":
        rare = (table["sex"] == table["sex"].iloc[0]).to_numpy()
        rows = np.append(
            rng.choice(np.flatnonzero(rare), 5), rng.choice(np.flatnonzero(~rare), n_rows - 5)
        )
    settings = {"family": truth.family, "model": DEFAULT_MODELS[model], "chains": 1, "draws": 500}
    data, new = table.iloc[rows].assign(y=outcome(rows)), table.iloc[test].reset_index(drop=True)
    fit = bayint.fit(data, "y", seed=seed[-1], progress=False, **settings)
    plain = bayint.Fit([replace(fit._posteriors[0].as_sampled(), robust=None)], **fit._settings())
    true, figures = truth.shapley(new, new).to_numpy(), []
    for each in (fit, plain):
        summary = each.shapley(new, new).summary()
        lower, upper = (summary[end].to_numpy().reshape(true.shape) for end in ("lower", "upper"))
        miss = np.maximum(lower - true, 0) + np.maximum(true - upper, 0)
        figures += [np.mean(miss == 0, axis=0), np.mean(upper - lower + 40 * miss)]
    _, lower, upper = fit.predict(new, interval="observation").to_numpy().T
    y = np.array([outcome(test) for _ in range(NEW_OUTCOMES)])
    return *figures, np.mean(y < lower), np.mean(y > upper)


def as_line(found):
    covered, score, before, score_before, under, over = map(np.array, zip(*found, strict=True))
    worst = covered[:, covered.mean(axis=0).argmin()]
    error, ratio = worst.std(ddof=1) / len(worst) ** 0.5, score.mean() / score_before.mean()
    return (
        f"{worst.mean():.3f}±{error:.3f} score {score.mean():.3g} | "
        f"before {before.mean(axis=0).min():.2f}, score ×{ratio:.2f} | "
        f"tails {under.mean():.3f} {over.mean():.3f}"
    )


if __name__ == "__main__":
    chosen = options(
        __doc__,
        noises=list(NOISES),
        truths=["straight", "logged", "bent"],
        sizes=[30, 200, 1000, 10_000],
        models=list(DEFAULT_MODELS),
        replicates=40,
        seed=0,
        jobs=2,
    )
    predictors = PREDICTORS["nhanes6"](chosen.data)
    for cell in product(chosen.noises, chosen.truths, chosen.sizes, chosen.models):
        seeds = [(chosen.seed, cell[2], r) for r in range(chosen.replicates)]
        found = Parallel(chosen.jobs)(delayed(replicate)(predictors, *cell, seed) for seed in seeds)
        print(" ".join(map(str, cell)).ljust(40), as_line(found), flush=True)
