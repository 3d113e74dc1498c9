"""Each family's density, likelihood and predictive intervals, against scipy.stats."""

import numpy as np
import pytest
from helpers import assert_within_error
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from bayint.data.columns import Numeric
from bayint.families.choosing import FAMILIES

# Each as a function of the mean, and of the family's own parameter.
PEERS = {
    "gaussian": lambda mean, sigma: stats.norm(mean, sigma),
    "binomial": lambda mean, _: stats.bernoulli(mean),
    "poisson": lambda mean, _: stats.poisson(mean),
    "negative_binomial": lambda mean, shape: stats.nbinom(shape, shape / (shape + mean)),
    "gamma": lambda mean, shape: stats.gamma(shape, scale=mean / shape),
}
MEANS = dict.fromkeys(PEERS, np.exp) | {"gaussian": np.asarray, "binomial": expit}
OUTCOMES = dict.fromkeys(PEERS, (0, 1, 1, 7, 300, 1e6)) | {
    "binomial": (0, 1),
    "gamma": (1e-8, 0.3, 1, 1, 40, 1e6),
}
ETAS, SHAPES = st.floats(-12, 12), st.floats(-5, 9).map(np.exp)
each_family = pytest.mark.parametrize("name", list(PEERS))


def family(name):
    return FAMILIES[name](Numeric("y", 0.0, 1.0))


def outcomes(name):
    return np.array(OUTCOMES[name], dtype=float)


def kernel_at(name, eta, shape):
    y = outcomes(name)
    family(name).density(y, np.full(len(y), float(eta)), float(shape), out := np.empty((3, len(y))))
    return out


def peer_at(name, eta, parameter):
    peer = PEERS[name](MEANS[name](eta), parameter)
    return (peer.logpmf if hasattr(peer.dist, "pmf") else peer.logpdf)(outcomes(name))


def likelihood_at(name, eta, parameter):
    parameters = dict.fromkeys(family(name).parameters, np.array([parameter]))
    y = outcomes(name)
    return family(name).log_likelihood(y, np.full((len(y), 1), eta), parameters)[:, 0]


def assert_same_change(ours, theirs):
    """Between two points, to the rounding error of the figures that are subtracted."""
    size = 1 + np.abs([*ours, *theirs]).max(axis=0)
    assert_allclose((ours[1] - ours[0]) / size, (theirs[1] - theirs[0]) / size, atol=1e-7, rtol=0)


@each_family
@given(ETAS, SHAPES)
def test_the_log_likelihood_is_scipys(name, eta, parameter):
    expected = peer_at(name, eta, parameter)
    assert_allclose(likelihood_at(name, eta, parameter), expected, rtol=1e-6, atol=1e-6)


@each_family
@given(ETAS, ETAS, SHAPES)
def test_the_density_changes_with_eta_as_scipys_does(name, first, second, shape):
    shape = shape if "shape" in family(name).parameters else 1.0
    ours = [kernel_at(name, eta, shape)[0] for eta in (first, second)]
    assert_same_change(ours, [peer_at(name, eta, shape) for eta in (first, second)])


@each_family
@given(st.floats(-40, 40), SHAPES)
@example(-600, 2.0)
@example(600, 2.0)
@example(0, 1e12)
def test_slope_and_curvature_are_finite_differences(name, eta, shape):
    step = 1e-3
    below, at, above = (kernel_at(name, eta + k * step, shape) for k in (-1, 0, 1))
    size = 1e-3 * np.abs(at[:2]) + np.abs(at[1:]) + at[2]
    rounding = 1e-11 * (1 + outcomes(name)) * (1 + abs(eta))  # of y eta, over the step
    error = (above - below)[:2] / (2 * step) - [at[1], -at[2]]
    assert (np.abs(error) <= 1e-5 * size + rounding).all()
    assert (at[2] >= 0).all()


@each_family
@given(st.floats(-600, 600), SHAPES)
def test_far_out_the_density_still_follows_the_log_likelihood(name, eta, shape):
    """There SciPy's mean has overflowed, or its probability has rounded to 1."""
    shape = shape if "shape" in family(name).parameters else 1.0
    ours = [kernel_at(name, at, shape)[0] for at in (0.0, eta)]
    assert_same_change(ours, [likelihood_at(name, at, shape) for at in (0.0, eta)])


@pytest.mark.parametrize("name", ["negative_binomial", "gamma"])
@given(ETAS, SHAPES, SHAPES)
@example(1.0, 999.9, 1000.1)  # where the negative binomial changes to a series
def test_the_normalizer_completes_the_density_of_the_shape(name, eta, first, second):
    statistics = family(name).statistics(y := outcomes(name), np.ones(len(y)))
    ours = [
        kernel_at(name, eta, shape)[0].sum() + family(name).normalizer(statistics, shape)
        for shape in (first, second)
    ]
    assert_same_change(ours, [peer_at(name, eta, shape).sum() for shape in (first, second)])


@pytest.mark.parametrize("shape", [1e13, 1e20])
def test_a_huge_shape_gives_the_poisson(shape):
    name, poisson = "negative_binomial", family("poisson")
    assert_allclose(likelihood_at(name, 2.0, shape), peer_at("poisson", 2.0, None), rtol=1e-6)
    assert_allclose(kernel_at(name, 2.0, shape), kernel_at("poisson", 2.0, 1.0), rtol=1e-6)
    statistics = family(name).statistics(y := outcomes(name), np.ones(len(y)))
    assert abs(family(name).normalizer(statistics, shape)) < 0.1
    mean = np.array([[0.01], [3.0], [500.0]])
    found = family(name).observation_intervals(mean, {"shape": np.array([shape])}, 0.9)
    assert_allclose(found, poisson.observation_intervals(mean, {}, 0.9))


@pytest.mark.parametrize("name", ["binomial", "poisson", "negative_binomial"])
@given(st.floats(-12, 14), st.floats(-3, 9).map(np.exp), st.floats(0.1, 0.999))
def test_a_new_count_has_the_quantiles_of_the_mixture(name, eta, shape, prob):
    rng, tail = np.random.default_rng(0), (1 - prob) / 2
    mean = MEANS[name](eta + rng.normal(size=(3, 40)))
    shapes = shape * rng.lognormal(0, 0.2, 40)
    found = family(name).observation_intervals(mean.copy(), {"shape": shapes}, prob)
    assert_allclose(found.mean, mean.mean(axis=1))
    peer = PEERS[name](mean, shapes)
    for end, share in ((found.lower, tail), (found.upper, 1 - tail)):
        assert (end == np.floor(end)).all()
        assert (peer.cdf(end[:, None]).mean(axis=1) >= share - 1e-9).all()
        assert (peer.cdf(end[:, None] - 1).mean(axis=1) < share + 1e-9).all()


@pytest.mark.parametrize("name", ["gaussian", "gamma"])
@given(ETAS, st.floats(-3, 9).map(np.exp), st.floats(0.1, 0.95))
def test_a_new_amount_has_the_quantiles_of_the_mixture(name, eta, parameter, prob):
    rng, tail, n_draws = np.random.default_rng(0), (1 - prob) / 2, 4000
    mean = MEANS[name](eta + 0.3 * rng.normal(size=(1, n_draws)))
    draws = parameter * rng.lognormal(0, 0.2, n_draws)
    parameters = dict.fromkeys(family(name).parameters, draws)
    found = family(name).observation_intervals(mean.copy(), parameters, prob)
    assert_allclose(found.mean, mean.mean())
    reached = np.array([PEERS[name](mean, draws).cdf(end).mean() for end in found[1:]])
    assert_within_error(reached - [tail, 1 - tail], np.sqrt(tail * (1 - tail) / n_draws))


@each_family
def test_simulated_outcomes_have_the_distribution(name):
    n_rows, rng = 20_000, np.random.default_rng(0)
    y = FAMILIES[name].simulate(np.full(n_rows, 1.2), sd=3.0, shape=3.0, rng=rng)
    peer = PEERS[name](MEANS[name](1.2), 3.0)
    cuts = peer.ppf([0.1, 0.5, 0.9])
    shares = peer.cdf(cuts)
    error = np.sqrt(shares * (1 - shares) / n_rows) + 1e-12
    assert_within_error((y[:, None] <= cuts).mean(axis=0) - shares, error)


@each_family
@given(ETAS)
def test_the_link_and_the_measures_agree(name, eta):
    link, at = family(name).link, np.array([eta])
    assert_allclose(link.mean(at), MEANS[name](at))
    difference = (link.mean(at + 1e-3) - link.mean(at - 1e-3)) / 2e-3
    assert_allclose(link.slope(link.mean(at)), difference, rtol=1e-5)
    for measure in family(name).measures.values():
        from_eta, from_mean = measure.from_eta or np.asarray, measure.from_mean or np.asarray
        assert_allclose(from_eta(at), from_mean(link.mean(at)), atol=1e-9)
