"""`fit.check()`: false alarms, what it finds, its accuracy against refitting, and its time."""

import warnings
from collections import Counter

import numpy as np
import pandas as pd
from common import DEFAULT_MODELS, options, peak_megabytes, show, timed
from scipy.special import logsumexp, ndtr

import bayint

SHORT = {"chains": 1, "draws": 500, "progress": False}
# Each gives the family, and an outcome from eta, a predictor and a generator.
OUTCOMES = {
    "normal": ("gaussian", lambda eta, x, rng: eta + rng.normal(size=len(x))),
    "unequal": ("gaussian", lambda eta, x, rng: eta + rng.normal(0, np.exp(x / 2))),
    "skewed": ("gaussian", lambda eta, x, rng: eta + rng.lognormal(size=len(x)) / 2),
    "t, 3 df": ("gaussian", lambda eta, x, rng: eta + rng.standard_t(3, len(x))),
    "binary": ("binomial", lambda eta, x, rng: rng.logistic(size=len(x)) < eta),
    "rare events": ("binomial", lambda eta, x, rng: rng.logistic(size=len(x)) < eta - 3.5),
    "Poisson": ("poisson", lambda eta, x, rng: rng.poisson(np.exp(eta))),
    "overdispersed": ("poisson", lambda eta, x, rng: rng.poisson(rng.gamma(1, np.exp(eta)))),
    "NB": ("negative_binomial", lambda eta, x, rng: rng.poisson(rng.gamma(2, np.exp(eta)))),
    "gamma": ("gamma", lambda eta, x, rng: rng.gamma(2, np.exp(eta))),
}  # fmt: skip


def table(outcome, n_rows, seed, triple=0.0, steps=False):
    """Eight correlated predictors of every kind, with a curve and a pair; and the true eta."""
    rng = np.random.default_rng(seed)
    z = 0.7**0.5 * rng.normal(size=(8, n_rows)) + 0.3**0.5 * rng.normal(size=n_rows)
    data = pd.DataFrame(z[:4].T).add_prefix("x")
    data = data.assign(skewed=np.exp(z[4] / 2), flat=ndtr(z[5]), binary=z[6] > 0.5)
    data["level"] = np.array(list("abcd"))[np.digitize(z[7], [-0.5, 0.5, 1.5])]
    eta = 0.4 * z[0] + 0.4 * np.sin(z[1]) + 0.2 * z[4] + 0.3 * z[0] * (z[6] > 0.5)
    eta += 0.3 * (data.level == "b").to_numpy() + triple * z[0] * z[1] * z[2]
    if steps:
        eta = 1.5 * (z[0] > 0) * (z[1] > -0.3) + 1.2 * (z[2] > 0.5) * (z[3] < 0.5) - (z[5] > 0)
    return data.assign(y=OUTCOMES[outcome][1](eta, z[0], rng)), eta


def fitted(data, outcome, model, seed, **settings):
    return bayint.fit(
        data, "y", family=OUTCOMES[outcome][0], model=DEFAULT_MODELS[model], seed=seed, **settings
    )


def flags(model, outcome, n_rows, seeds, **truth):
    """How many fits have each flag, and any."""
    counts = Counter(fits=len(seeds), any=0)
    for seed in seeds:
        data, _ = table(outcome, n_rows, [seed, n_rows, list(OUTCOMES).index(outcome)], **truth)
        check = fitted(data, outcome, model, seed, **SHORT).check()
        counts.update([*check.index[check.flagged], *["any"] * int(check.flagged.any())])
        counts["rough accuracy"] += bool(check.advice["accuracy"])
    return counts


def alarms(settings):
    cells = {
        (model, outcome, n_rows): flags(model, outcome, n_rows, range(settings.replicates))
        for model in settings.models
        for outcome in settings.outcomes
        for n_rows in settings.rows
    }
    counts = pd.DataFrame(cells).T.fillna(0)
    show("Flags in sound fits", counts, 0)
    show("In all", counts.groupby(level=[0, 2]).sum(), 0)


def power(settings):
    sizes = {"normal": (0.05, 0.1), "binary": (0.25,)}
    cells = {
        (outcome, size): flags("linked", outcome, 5000, range(settings.replicates), triple=size)
        for outcome in sizes
        for size in sizes[outcome]
    }
    show("Flags at 5,000 rows, by the size of x0 × x1 × x2", pd.DataFrame(cells).T.fillna(0), 0)


def followed(design, n_rows, seed):
    """The same predictors with a rising hazard, and the options that fit them."""
    data, eta = table("normal", n_rows, seed)
    rng, options = np.random.default_rng([*seed, 1]), {"time": "time"}
    entry = rng.uniform(0, 5, n_rows) * (design == "delayed entry")
    shape = np.where(data.binary & (design == "crossing hazards"), 2.0, 1.5)
    event = 12 * ((entry / 12) ** shape + rng.exponential(size=n_rows) / np.exp(eta)) ** (1 / shape)
    pull = data.x0 if design == "censored by x0" else 0
    times = [np.minimum(entry + rng.exponential(15 / np.exp(pull), n_rows), 10), event]
    if design == "competing":
        times.append(rng.exponential(20 / np.exp(data.x0 / 2)))
        options |= {"event": 1, "censored": 0}
    data = data.assign(y=np.argmin(times, axis=0), time=np.min(times, axis=0))
    if design == "yearly ties":  # censoring then comes at the end of a year
        data = data.assign(y=event <= np.ceil(times[0]), time=np.ceil(data.time))
    if design == "delayed entry":
        data, options = data.assign(entry=entry), options | {"entry": "entry"}
    return data, options


def survival(settings):
    """Only the last design has a fault."""
    designs = "plain", "censored by x0", "delayed entry", "yearly ties", "competing"
    cells = {}
    for at, design in enumerate([*designs, "crossing hazards"]):
        for n_rows in settings.rows:
            counts = Counter(fits=settings.replicates, any=0)
            for seed in range(settings.replicates):
                data, options = followed(design, n_rows, [seed, n_rows, at])
                check = bayint.fit(data, "y", seed=seed, **options, **SHORT).check()
                counts.update([*check.index[check.flagged], *["any"] * int(check.flagged.any())])
                counts["note on the curve"] += "biases" in check.advice["curve"]
            cells[design, n_rows] = counts
    show("Flags for a time to event", pd.DataFrame(cells).T.fillna(0), 0)


def held_out_lpd(fit, rows):
    posterior = fit._posteriors[0].as_sampled()
    parameters = {name: posterior.draws.scales[name].ravel() for name in fit._family.parameters}
    eta = posterior.eta(posterior.read("rows", rows).x)
    each = posterior.family.log_likelihood(rows.y.to_numpy(float), eta, parameters)
    return logsumexp(each, axis=1) - np.log(each.shape[1])


def optimism(settings):
    """The elpd less that of fresh rows, which is what refitting without each row estimates.

    The truth's own log density is taken from both, which removes most of the chance in the rows.
    """

    def of_truth(data, eta):
        return -((data.y.to_numpy() - eta) ** 2 + np.log(2 * np.pi)) / 2

    def one(model, n_rows, steps, seed):
        data, eta = table("normal", n_rows, seed, steps=steps)
        fresh, fresh_eta = table("normal", 8000, [seed, 1], steps=steps)
        fit = fitted(data, "normal", model, seed, **SHORT)
        accuracy = fit.check().accuracy
        real = n_rows * np.mean(held_out_lpd(fit, fresh) - of_truth(fresh, fresh_eta))
        return accuracy.elpd - of_truth(data, eta).sum() - real, accuracy.se

    cells = {}
    for model in settings.models:
        for n_rows in settings.rows:
            for truth in ("smooth", "steps"):
                seeds = range(settings.replicates)
                gap, se = np.transpose([one(model, n_rows, truth == "steps", k) for k in seeds])
                error = gap.std(ddof=1) / np.sqrt(len(gap))
                cells[model, n_rows, truth] = {"optimism": gap.mean(), "±": error, "se": se.mean()}
    show("The elpd, less that of fresh rows", pd.DataFrame(cells).T, 1)


def folds(settings):
    """Ten folds of NHANES, each with its terms chosen afresh."""
    data = bayint.datasets.load_nhanes().head(1000).rename(columns={"total_chol": "y"})
    tables = {"normal": data, "binary": data.assign(y=data.y > 200)}
    fold, cells = np.arange(len(data)) % 10, {}
    for model in settings.models:
        for outcome in filter(tables.__contains__, settings.outcomes):
            rows = tables[outcome]
            approximate = fitted(rows, outcome, model, 0, **SHORT).check().rows.elpd.to_numpy()
            real = np.empty(len(rows))
            for k in range(10):
                fit = fitted(rows[fold != k], outcome, model, k, **SHORT)
                real[fold == k] = held_out_lpd(fit, rows[fold == k])
            error = np.sqrt(len(real)) * np.std(approximate - real)
            cells[model, outcome] = {"check": approximate.sum(), "folds": real.sum(), "±": error}
    show("The elpd of 1,000 rows of NHANES", pd.DataFrame(cells).T, 1)


def times(settings):
    """With the default draws, once the kernels and libraries are loaded. Takes "survival"."""

    def fit_of(outcome, model, n_rows):
        if outcome == "survival":
            data, options = followed("plain", n_rows, [0])
        else:
            data, options = table(outcome, n_rows, 0)[0], {"family": OUTCOMES[outcome][0]}
        model = DEFAULT_MODELS[model]
        return timed(lambda: bayint.fit(data, "y", model=model, seed=0, progress=False, **options))

    cells = {}
    for model in settings.models:
        for outcome in settings.outcomes:
            fit_of(outcome, model, 100)[1].check()
            for n_rows in settings.rows:
                seconds, fit = fit_of(outcome, model, n_rows)
                checking, _ = timed(fit.check)
                cells[model, outcome, n_rows] = {
                    "fit": seconds,
                    "check": checking,
                    "share": checking / seconds,
                    "MB": peak_megabytes(fit.check),
                }
    show("Seconds, and the check's memory", pd.DataFrame(cells).T)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (alarms, power, survival, optimism, folds, times)}
    chosen = options(
        __doc__,
        tables=False,
        parts=list(parts),
        models=list(DEFAULT_MODELS),
        outcomes=list(OUTCOMES),
        rows=[300, 2000],
        replicates=20,
    )
    for name in chosen.parts:
        parts[name](chosen)
