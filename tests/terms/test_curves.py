"""Each factor that bends, against its definition."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline

from bayint.terms.curves import Coordinate, Excess, Fenced, Spline, Step
from bayint.terms.factors import Standardized
from bayint.terms.terms import Terms


@given(st.integers(0, 10**6), st.integers(3, 40), st.floats(0.01, 30))
def test_a_spline_is_the_natural_cubic_and_straight_beyond_its_knots(seed, n_knots, width):
    rng = np.random.default_rng(seed)
    knots = np.cumsum(rng.uniform(0.01, 1, n_knots) * 6 / n_knots) - 1.5
    heights, slopes = rng.normal(size=(3, n_knots)), rng.normal(size=3)
    shared = 0, Standardized(0, 50.0, 10.0), Coordinate(0.3, width), tuple(knots)
    splines = [Spline(*shared, tuple(h), slope) for h, slope in zip(heights, slopes, strict=True)]
    u = np.concatenate([knots, np.linspace(knots[0] - 2, knots[-1] + 2, 200)])
    z = 0.3 + width * np.sinh(u)

    cubic, within = CubicSpline(knots, heights.T, bc_type="natural"), u.clip(*knots[[0, -1]])
    expected = cubic(within).T + cubic(within, 1).T * (u - within) + slopes[:, None] * z
    assert_allclose(Spline.evaluate_all(splines, 50 + 10 * z), expected, rtol=1e-8, atol=1e-7)
    assert_allclose(splines[1](50 + 10 * z), expected[1], rtol=1e-8, atol=1e-7)


def test_a_fenced_value_and_its_excesses_add_up_to_the_value():
    x = np.array([-99.0, 0, 3, 10, 999])
    fenced, below, above = Fenced(0, 4.0, 2.0, 0.0, 10.0), Excess(0, 0, -64), Excess(0, 10, 512)
    assert_array_equal(fenced(x), [-2, -2, -0.5, 3, 3])
    assert_allclose(4 + 2 * fenced(x) - 64 * below(x) + 512 * above(x), x)


def test_a_step_is_standardised_and_its_cut_is_below_it():
    found = Step(0, 6.0, 0.3)(np.arange(10.0))
    assert_array_equal(found > 0, np.arange(10) > 6)
    assert_allclose([found.mean(), found.std()], [0, 1], atol=1e-12)


def test_terms_keep_apart_the_factors_of_different_kinds_and_predictors():
    x = np.random.default_rng(0).normal(0, 2, (2, 50))
    factors = []
    for j in range(2):
        fenced = Fenced(j, 0.1, 2.0, -3.0, 2.0 + j)
        curve = Spline(j, fenced, Coordinate(j, 1.0), (-1.0, 0.0, 1.0 + j), (1.0, -1.0, 0.5), 0.2)
        factors.append([Standardized(j, 0.1, 2.0), fenced, curve, Step(j, j, 0.4), Excess(j, 2, 4)])
    pairs = [(left, right) for left in factors[0] for right in factors[1]]
    expected = [left(x[0]) * right(x[1]) for left, right in pairs]
    assert_allclose(Terms.of(pairs).evaluate(x), expected)
