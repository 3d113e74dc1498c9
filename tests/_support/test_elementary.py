"""The kernels' own exp and log1p, against NumPy."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from bayint._support.elementary import exp, log1p, softplus_and_logistic

TOLERANCE = {"rtol": 2e-12, "atol": 1e-320}


def test_exp_over_its_whole_range():
    x = np.append(np.linspace(-700, 700, 20_001), (np.arange(-50, 50) + 0.5) * np.log(2))
    assert_allclose([exp(each) for each in x], np.exp(x), **TOLERANCE)


@given(st.floats(700, 1e300))
def test_beyond_its_range_exp_stays_finite_and_positive(x):
    assert_allclose([exp(-x), exp(x)], np.exp([-700, 700]), **TOLERANCE)


def test_log1p_from_0_to_1():
    x = np.append(np.linspace(0, 1, 2001), np.logspace(-300, 0, 301))
    assert_allclose([log1p(each) for each in x], np.log1p(x), **TOLERANCE)


@given(st.floats(-700, 700) | st.floats(-3, 3))
@example(0.0)
def test_softplus_and_its_derivatives(x):
    expected = np.logaddexp(0, x), expit(x), expit(x) * expit(-x)
    assert_allclose(softplus_and_logistic(x), expected, **TOLERANCE)
