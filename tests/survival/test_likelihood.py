"""The partial likelihood against its definition, and both routes and engines against each other."""

import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import EVERYTHING, TIMED, deaths, followed, unshrunk
from helpers import (
    assert_same_distribution,
    assert_within_error,
    fit,
    fit_by,
    inside,
    mean_and_error,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from statsmodels.duration.hazard_regression import PHReg

from bayint import LinkedShrinkage, RuleEnsemble
from bayint.data.training import read_training
from bayint.engines.gibbs import resampling
from bayint.engines.stan.program import source
from bayint.families.survival import partial
from bayint.models.pilot import fit_pilot
from bayint.terms.factors import Standardized
from bayint.terms.terms import INTERCEPT, Terms

ROUTES = ["resampled", "exact"]
TERMS = Terms.of([INTERCEPT, (Standardized(0, 60.0, 10.0),), (Standardized(1, 27.0, 4.0),)])


def cox(data, eta):
    """By definition, for times without ties. The last axis of eta is rows."""
    total = 0.0
    for at, row in enumerate(data.itertuples()):
        if row.cause == "cancer":
            at_risk = (
                (data.entry < row.time) & (data.time >= row.time) & (data.centre == row.centre)
            )
            total += eta[..., at] - logsumexp(eta[..., at_risk.to_numpy()], axis=-1)
    return total


def likelihood_of(data):
    training = read_training(data, "cause", **EVERYTHING)
    return training.likelihood, training.x


@pytest.fixture
def ungrouped(monkeypatch):
    """A piece for each event time."""
    monkeypatch.setattr(partial, "_PIECES_PER_ROOT", 1000.0)


@given(st.integers(0, 1000), st.floats(0, 3))
def test_slopes_and_curvature_are_derivatives(seed, size):
    data, rng = followed(80, seed), np.random.default_rng(seed)
    likelihood, _ = likelihood_of(data.assign(time=np.ceil(data.time)))
    likelihood = likelihood.with_offset(rng.normal(size=80))
    eta, step = size * rng.normal(size=80), 1e-5 * rng.normal(size=80)
    below, at, above = (likelihood.at(eta + k * step, 1.0) for k in (-1, 0, 1))
    assert_allclose((above - below)[0].sum() / 2, at[1] @ step, atol=1e-10)
    curved = likelihood.curved(eta, 1.0, step[:, None])[:, 0]
    assert_allclose((below - above)[1] / 2, curved, atol=1e-10)
    assert_allclose(likelihood.at(eta + 7, 1.0), at, atol=1e-8)


def test_it_is_coxs_where_each_event_has_a_piece(ungrouped):
    data, coef = followed(120), np.random.default_rng(0).normal(size=(5, 3))
    likelihood, x = likelihood_of(data)
    etas = coef @ TERMS.evaluate(x)
    expected, is_event = cox(data, etas), (data.cause == "cancer").to_numpy()
    assert_allclose([likelihood.at(eta, 1.0)[0].sum() for eta in etas], expected, rtol=1e-7)
    anchor = is_event.sum() * etas[:, is_event].mean(axis=1) ** 2 / 2
    assert_allclose(
        likelihood.of_draws(TERMS, x, coef, np.ones(len(coef))), expected - anchor, rtol=1e-6
    )


def test_a_late_entrant_with_a_vast_hazard_cannot_raise_it(ungrouped):
    data = followed(120)
    eta = np.where(data.entry == data.entry.max(), 60.0, 0.0)
    assert likelihood_of(data)[0].at(eta, 1.0)[0].sum() <= cox(data, eta)


def test_a_pilot_on_some_rows_with_an_offset_is_statsmodels(ungrouped):
    data = followed(300)
    (likelihood, x), offset, rows = (
        likelihood_of(data),
        0.6 * data.smoker.to_numpy(),
        data.index % 3 > 0,
    )
    pilot = fit_pilot(TERMS, x[:, rows], likelihood.with_offset(offset).subset(rows), np.inf)
    some, columns = data[rows], TERMS.evaluate(x[:, rows])[1:].T
    options = {
        "entry": some.entry.to_numpy(),
        "strata": some.centre.to_numpy(),
        "offset": offset[rows],
    }
    theirs = PHReg(
        some.time.to_numpy(), columns, (some.cause == "cancer").to_numpy(), **options
    ).fit()
    assert_allclose(pilot.coef[1:], theirs.params, atol=1e-5)
    assert_allclose(np.linalg.inv(pilot.information)[1:, 1:], theirs.cov_params(), rtol=1e-3)


def assert_matches_quadrature(route):
    """Seven events, which give a skewed posterior."""
    rng, x = np.random.default_rng(3), np.repeat([-1.0, 0, 1], 15)
    time = rng.exponential(np.exp(-x))
    died = time <= np.sort(time)[6]
    data = pd.DataFrame({"x": x, "time": time, "cause": np.where(died, "cancer", "alive")})
    slope, z = np.arange(-4, 12, 0.01), x / x.std(ddof=1)
    log_density = cox(data.assign(entry=0, centre=0), slope[:, None] * z) - slope**2 / 200
    weight = softmax(log_density)

    def powers(values):
        return np.tanh(values - weight @ slope)[..., None] ** [1, 2, 3]

    options = {"model": unshrunk("x"), "event": "cancer", "draws": 5000, **TIMED}
    drawn = inside(fit_by(route, data, "cause", **options)).draws.coef[..., 1]
    found, error = mean_and_error(powers(drawn))
    assert_within_error(found - weight @ powers(slope), error)


@pytest.mark.parametrize("route", ROUTES)
def test_a_small_posterior_matches_quadrature(ungrouped, route):
    assert_matches_quadrature(route)


def test_without_its_weights_the_surrogate_does_not(ungrouped, monkeypatch):
    resampled = resampling.resampled
    monkeypatch.setattr(
        resampling, "resampled", lambda draws, weights, *rest: resampled(draws, 0 * weights, *rest)
    )
    with pytest.raises(AssertionError, match="standard errors apart"):
        assert_matches_quadrature("resampled")


def parameters(model, fitter, **options):
    """With ties, delayed entry and strata."""
    data = followed(300)
    data = data.assign(time=np.ceil(4 * data.time) / 4, cause=data.cause != "alive")
    timing = {"time": "time", "entry": "entry", "baseline_strata": "centre"}
    posterior = inside(fitter(data, "cause", model=model, **timing, **options))
    draws, baseline = posterior.draws, posterior.baseline.cumulative(1, [1.0, 8.0]).T
    scales = (draws.scales[name] for name in sorted(draws.scales))
    return np.dstack([draws.coef, *scales, baseline.reshape(*draws.coef.shape[:2], -1)])


@cache
def by_route(route, model):
    return parameters(model, lambda *given, **options: fit_by(route, *given, **options), draws=2000)


def test_engines_agree(cmdstan):
    model = LinkedShrinkage(curvature=False)
    by_stan = parameters(model, fit, engine="stan", draws=600)
    for route in ROUTES:
        assert_same_distribution(by_route(route, model), by_stan)


def test_the_stan_program_for_rules_is_valid(cmdstan, tmp_path):
    (program := tmp_path / "rules.stan").write_text(source("rules", "survival"))
    subprocess.run([Path(cmdstan, "bin", "stanc"), program], check=True, capture_output=True)


def test_routes_agree_for_rules():
    assert_same_distribution(*(by_route(route, RuleEnsemble(max_rules=20)) for route in ROUTES))


def test_a_large_cohort_is_resampled(model):
    assert fit(deaths(2000), "died", model=model, **TIMED).diagnostics.route == "resampled"
