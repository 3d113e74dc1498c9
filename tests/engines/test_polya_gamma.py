import numba
import numpy as np
import pytest
from helpers import assert_within_error
from scipy import stats

from bayint.engines.gibbs.polya_gamma import polya_gamma


@numba.njit
def sample(z, size, rng):
    return np.array([polya_gamma(z, rng) for _ in range(size)])


def log_cosh(x):
    return np.logaddexp(x, -x) - np.log(2)


@pytest.mark.parametrize("z", [0.0, 1e-8, 0.5, -2.0, 3.1, 3.2, 6.0, -25.0, 177.0, 400.0, -1000.0])
def test_moments_and_laplace_transform(z):
    draws = sample(z, 1_000_000, np.random.default_rng(0))
    c = max(abs(z), 1e-3)  # the formulas are 0 / 0 at zero
    mean = np.tanh(c / 2) / (2 * c)
    variance = (2 * np.tanh(c / 2) - c * (1 - np.tanh(c / 2) ** 2)) / (4 * c**3)
    t = np.array([0.3, 1, 4]) / mean
    laplace = np.exp(log_cosh(c / 2) - log_cosh(np.sqrt(c * c / 4 + t / 2)))

    found = np.column_stack([draws, (draws - mean) ** 2, np.exp(-np.outer(draws, t))])
    assert_within_error(found.mean(axis=0) - [mean, variance, *laplace], stats.sem(found))


def test_a_value_that_is_not_finite_does_not_hang():
    assert np.isnan(sample(np.inf, 1, np.random.default_rng(0)))
