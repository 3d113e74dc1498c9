"""Every family on each route of the Gibbs engine, against quadrature and against Stan."""

import ctypes
import tracemalloc
from functools import cache

import numba
import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_same_distribution,
    assert_within_error,
    fit,
    fit_by,
    inside,
    mean_and_error,
    quick_fit,
)
from numpy.testing import assert_array_equal
from scipy import special, stats

from bayint import LinkedShrinkage, RuleEnsemble
from bayint.engines.gibbs import driver, lapack, resampling, running

FAMILIES = ["binomial", "poisson", "negative_binomial", "gamma"]
ROUTES = ["resampled", "exact"]
MODELS = {"linked": LinkedShrinkage(curvature=False), "rules": RuleEnsemble(max_rules=20)}
UNSHRUNK = LinkedShrinkage(curvature=False, unpenalized="x")


def law(family, eta, shape=2.0):
    """By SciPy."""
    mean = np.exp(eta)
    return {
        "gaussian": lambda: stats.norm(eta),
        "binomial": lambda: stats.bernoulli(special.expit(eta)),
        "poisson": lambda: stats.poisson(mean),
        "negative_binomial": lambda: stats.nbinom(shape, shape / (shape + mean)),
        "gamma": lambda: stats.gamma(shape, scale=mean / shape),
    }[family]()


def table(family, n_rows):
    """And the options that fit it. Counts have person-time."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, n_rows))
    data = pd.DataFrame({"a": a, "b": b, "exposed": rng.random(n_rows) < 0.4})
    eta, options = 0.4 * a + 0.5 * (b > 0) * data.exposed.to_numpy(), {"family": family}
    if family in ("poisson", "negative_binomial"):
        data["years"], options["person_time"] = rng.uniform(0.5, 3, n_rows), "years"
        eta += np.log(data.years)
    return data.assign(y=law(family, eta).rvs(random_state=rng)), options


def parameters(fitted):
    draws = inside(fitted).as_sampled().draws
    return np.dstack([draws.coef, *(draws.scales[name] for name in sorted(draws.scales))])


@cache
def by_stan(family, model):
    data, options = table(family, 400)
    return parameters(fit(data, "y", model=MODELS[model], engine="stan", draws=700, **options))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("family", "route"), [("gaussian", "condensed"), *((f, r) for f in FAMILIES for r in ROUTES)]
)
def test_engines_agree(cmdstan, family, route, model):
    data, options = table(family, 400)
    gibbs = fit_by(route, data, "y", model=MODELS[model], draws=3000, **options)
    assert_same_distribution(parameters(gibbs), by_stan(family, model))


@cache
def small_problem(family):
    """A skewed posterior of intercept, slope and any log shape, and their first three moments."""
    x = np.repeat([-1.0, 0, 1], 6 if family == "gamma" else 30)
    eta = 0.5 * x + {"binomial": -1.5, "poisson": -1.5}.get(family, 0.5)
    y = law(family, eta, 1.0).rvs(random_state=np.random.default_rng(0))
    centre = 0 if family == "binomial" else np.log(y.mean())  # of the intercept's prior
    has_shape = family in ("negative_binomial", "gamma")
    axes = (
        np.arange(-5, 3, 0.1),
        np.arange(-3, 4, 0.1),
        np.arange(-3, 20 if has_shape else -2.9, 0.2),
    )
    intercept, slope, log_shape = grid = np.array(np.meshgrid(*axes)).reshape(3, -1)
    dispersion = np.exp(-log_shape / 2)
    log_density = np.log(dispersion) - dispersion - ((intercept - centre) ** 2 + slope**2) / 200
    cells, counts = np.unique([x / x.std(ddof=1), y], axis=1, return_counts=True)
    for z, value, count in zip(*cells, counts, strict=True):
        its_law = law(family, intercept + slope * z, np.exp(log_shape))
        log_density += count * (its_law.logpdf if family == "gamma" else its_law.logpmf)(value)
    weight, grid = special.softmax(log_density), grid[: 2 + has_shape].T
    mean = weight @ grid
    return pd.DataFrame({"x": x, "y": y}), mean, weight @ powers(grid - mean)


def powers(centred):
    bounded = np.tanh(centred / 2)  # the log shape can have a long tail
    return np.concatenate([bounded, bounded**2, bounded**3], axis=-1)


def assert_matches_quadrature(family, route):
    data, mean, expected = small_problem(family)
    draws = inside(fit_by(route, data, "y", model=UNSHRUNK, family=family, draws=10_000)).draws
    shapes = [np.log(draws.scales["shape"])] if "shape" in draws.scales else []
    found, error = mean_and_error(powers(np.dstack([draws.coef, *shapes]) - mean))
    assert_within_error(found - expected, error)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_small_posterior_matches_quadrature(family, route):
    assert_matches_quadrature(family, route)


@pytest.mark.parametrize("family", FAMILIES)
def test_without_its_weights_the_surrogate_does_not(monkeypatch, family):
    resampled = resampling.resampled
    monkeypatch.setattr(
        resampling, "resampled", lambda draws, weights, *rest: resampled(draws, 0 * weights, *rest)
    )
    with pytest.raises(AssertionError, match="standard errors apart"):
        assert_matches_quadrature(family, "resampled")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_large_table_is_resampled(family, model):
    data, options = table(family, 3000)
    assert fit(data, "y", model=MODELS[model], **options).diagnostics.route == "resampled"


def test_a_subgroup_without_events_leaves_the_surrogate_before_a_whole_run(monkeypatch):
    data, _ = table("binomial", 400)
    data["y"] *= ~data.exposed
    converge, samplers = running.Chains.converge, []

    def noted(chains, sampler, *rest):
        samplers.append(type(sampler).__name__)
        return converge(chains, sampler, *rest)

    monkeypatch.setattr(running.Chains, "converge", noted)
    monkeypatch.setattr(driver, "UNEVEN_ON_FEW_ROWS", np.inf)  # so that only this check decides
    with pytest.warns(UserWarning, match="separated by 'exposed'"):
        quick_fit(data, "y", model=MODELS["linked"])
    assert samplers == ["ExactSampler"]


def test_an_empty_set_of_large_terms_is_solved_in_silence(capfd):
    """Under separation, the rows may carry no weight at all."""
    assert lapack.cholesky(np.empty((0, 0)))
    lapack.solve_upper(np.empty((0, 0)), np.empty(0), True)
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("route", ROUTES)
def test_a_seed_repeats_on_any_number_of_cores(monkeypatch, route, model):
    (data, options), runs = table("negative_binomial", 2500), []
    for cores in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", cores)
        runs.append(parameters(fit_by(route, data, "y", quick_fit, model=MODELS[model], **options)))
    assert_array_equal(*runs)


@pytest.mark.parametrize("route", ROUTES)
def test_memory_does_not_grow_with_rows_times_terms(monkeypatch, route):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)  # each thread holds a block
    monkeypatch.setattr("bayint.engines.gibbs.running._THINNING_CAPS", (1, 1))

    def peak_bytes(n_rows):
        rng = np.random.default_rng(0)
        data = pd.DataFrame(rng.normal(size=(n_rows, 30))).assign(y=rng.random(n_rows) < 0.3)
        tracemalloc.start()
        fit_by(route, data, "y", quick_fit, model=MODELS["linked"], draws=8, warmup=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    _, fewer, more = map(peak_bytes, (500, 5000, 25_000))  # the first may compile
    assert more - fewer < 20_000 * 466 * 3  # in single precision, a cell would take 4
