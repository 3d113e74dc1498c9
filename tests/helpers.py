"""Data, oracles and Monte Carlo comparisons that several test files use."""

import re
import warnings
from itertools import combinations, permutations
from math import factorial

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from click.testing import CliRunner
from scipy import stats

import bayint
from bayint.cli.commands import main
from bayint.engines.gibbs import driver, resampling

FIT = "fit cohort.csv --outcome y --out out --seed 1 --quiet"
FALSE_ALARM = 1e-4  # the chance that a comparison of correct samplers fails, for any seed


def cohort(n=200, seed=0, binary=False):
    """Correlated predictors of every kind, far from centred, with an interaction and a curve."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 80, n)
    table = pd.DataFrame(
        {
            "age": age,
            "bmi": 22 + 0.1 * age + rng.gamma(2, 2, n),
            "smoker": rng.random(n) < age / 120,
            "sex": rng.choice(["f", "m"], n),
            "region": pd.Categorical(rng.choice(["north", "east", "west"], n, p=[0.5, 0.3, 0.2])),
        }
    )
    z = (age - 50) / 17
    eta = z - 0.4 * z**2 + 0.8 * z * table.smoker + 0.7 * (table.region == "east")
    y = rng.logistic(size=n) < eta if binary else 120 + 10 * (eta + rng.normal(size=n))
    return table.assign(y=y)


def cohort_of(family, n=200, seed=0):
    """`cohort` with an outcome of that family. Counts have their person-time in `years`."""
    table = cohort(n, seed, binary=family == "binomial")
    if family in ("gaussian", "binomial"):
        return table
    rng, z = np.random.default_rng([seed, 1]), (table.age - 50) / 17
    mean = np.exp(0.5 * z + 0.3 * z * table.smoker + 0.4 * (table.region == "east")).to_numpy()
    if family != "poisson":
        mean = rng.gamma(3, mean / 3)
    if family == "gamma":
        return table.assign(y=100 * mean)
    years = rng.uniform(0.5, 6, n)
    return table.assign(y=rng.poisson(mean * years), years=years)


def friedman(n, sd, seed=0):
    """Five of six correlated uniform predictors matter; sd = None gives a binary outcome."""
    rng = np.random.default_rng(seed)
    x = stats.norm.cdf(0.7**0.5 * rng.normal(size=(6, n)) + 0.3**0.5 * rng.normal(size=n))
    eta = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    y = rng.logistic(14, 3, n) < eta if sd is None else rng.normal(eta, sd)
    return pd.DataFrame(x.T).add_prefix("x").assign(y=y)


def imputed(data, copies=3):
    """Copies that differ in every fourth row's bmi and sex."""
    rng, lost = np.random.default_rng(0), np.arange(len(data)) % 4 == 0
    return [
        data.assign(**{c: data[c].mask(lost, rng.permutation(data[c])) for c in ("bmi", "sex")})
        for _ in range(copies)
    ]


def fit(data, outcome, predictors=None, **options):
    return bayint.fit(data, outcome, predictors, **{"seed": 1, "progress": False} | options)


def quick_fit(data, outcome, **options):
    """Too few draws to converge, for tests of what holds in every draw."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bayint.ConvergenceWarning)
        return fit(data, outcome, **{"chains": 2, "draws": 30, "warmup": 50} | options)


def fit_by(route, data, outcome, fitter=fit, **options):
    """With the Gibbs engine held to one route, whatever the weights are like."""
    with pytest.MonkeyPatch.context() as patch:
        for limit in ("UNEVEN", "UNEVEN_ON_FEW_ROWS"):
            patch.setattr(driver, limit, np.inf if route == "resampled" else -np.inf)
        patch.setattr(resampling, "LARGEST_ONE_SIDED", np.inf)
        fitted = fitter(data, outcome, **options)
    assert fitted.diagnostics.route == route
    return fitted


def family_fit(family, data=None, **options):
    """A quick fit of `cohort_of`, or of tables like it."""
    time = "years" if family in ("poisson", "negative_binomial") else None
    data = cohort_of(family) if data is None else data
    return quick_fit(data, "y", family=family, person_time=time, **options)


def with_few_replicates(code):
    """An example's code, with each study cut short. More replicates only repeat the same steps."""
    return re.sub(r"replicates=\d+", "replicates=3", code)


def run(command):
    return CliRunner().invoke(main, command, catch_exceptions=False)


def inside(fitted):
    return fitted._posteriors[0]


def as_sampled(fitted):
    """With the engine's own draws, from before the robust step."""
    return bayint.Fit([each.as_sampled() for each in fitted._posteriors], **fitted._settings())


def eta_draws(fitted, rows):
    """Shape (chains, draws, rows)."""
    eta = np.hstack([each.eta(each.read("rows", rows).x) for each in fitted._posteriors])
    return eta.T.reshape(-1, inside(fitted).draws.coef.shape[1], len(rows))


def coalition_values(fitted, rows, background, players, weights=None, response=np.asarray):
    """By definition: the mean prediction over every background row, for every coalition."""
    repeated = rows.iloc[np.repeat(np.arange(len(rows)), len(background))].reset_index(drop=True)
    tiled = pd.concat([background] * len(rows), ignore_index=True)
    values = {}
    for size in range(len(players) + 1):
        for coalition in combinations(range(len(players)), size):
            mixed = tiled.copy()
            for column in (column for i in coalition for column in players[i]):
                mixed[column] = repeated[column]
            eta = eta_draws(fitted, mixed)
            eta = eta.reshape(*eta.shape[:2], len(rows), len(background))
            values[frozenset(coalition)] = np.average(response(eta), axis=-1, weights=weights)
    return values


def brute_shapley(values):
    """The mean marginal contribution over every order of the players; last axis: players."""
    n = max(map(len, values))
    total = np.zeros((*np.shape(values[frozenset()]), n))
    for order in permutations(range(n)):
        for at, player in enumerate(order):
            total[..., player] += values[frozenset(order[: at + 1])] - values[frozenset(order[:at])]
    return total / factorial(n)


def brute_interactions(values):
    """Equations 3 and 5 of Lundberg, Erion and Lee (2018); the last two axes are players."""
    shapley = brute_shapley(values)
    n = shapley.shape[-1]
    result = np.zeros((*shapley.shape, n))
    for i, k in permutations(range(n), 2):
        for rest in (s for s in values if not s & {i, k}):
            weight = factorial(len(rest)) * factorial(n - len(rest) - 2) / (2 * factorial(n - 1))
            delta = values[rest | {i, k}] - values[rest | {i}] - values[rest | {k}] + values[rest]
            result[..., i, k] += weight * delta
    result[..., range(n), range(n)] = shapley - result.sum(axis=-1)
    return result


def mean_and_error(draws):
    """Of draws with the axes (chains, draws, ...)."""
    draws = np.asarray(draws, dtype=float)
    return draws.mean(axis=(0, 1)), array_stats.mcse(draws, chain_axis=0, draw_axis=1)


def assert_within_error(difference, error):
    # The errors are themselves estimates, hence a t distribution.
    limit = stats.t(50).isf(FALSE_ALARM / (2 * np.size(difference)))
    z = np.abs(difference) / error
    assert np.max(z) < limit, f"{np.max(z):.1f} standard errors apart at {np.argmax(z)}"


def assert_same_distribution(left, right):
    """The share of draws below each of three pooled quantiles agrees; heavy tails do no harm."""
    left, right = np.asarray(left), np.asarray(right)
    pooled = np.concatenate([side.reshape(-1, *side.shape[2:]) for side in (left, right)])
    cuts = np.moveaxis(np.quantile(pooled, [0.1, 0.5, 0.9], axis=0), 0, -1)
    (a, a_error), (b, b_error) = (mean_and_error(side[..., None] < cuts) for side in (left, right))
    assert_within_error(a - b, np.hypot(a_error, b_error) + 1e-12)
