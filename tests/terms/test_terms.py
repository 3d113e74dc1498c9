import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayint.engines.condensed import Condensed
from bayint.privacy import outlying
from bayint.terms.curves import curve_factors
from bayint.terms.factors import Standardized
from bayint.terms.terms import Terms


def curves_of(values):
    return curve_factors(Standardized(0, values.mean(), values.std(ddof=1)), values)


@given(
    seed=st.integers(0, 1000), zeros=st.sampled_from([0, 0.4, 0.7, 0.97]), skew=st.floats(0.1, 2)
)
def test_curves_are_orthonormal_and_ignore_direction_despite_ties(seed, zeros, skew):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(sigma=skew, size=1000) * (rng.random(1000) >= zeros)
    values = values[~outlying(values)]
    basis, mirrored = (np.array([curve(v) for curve in curves_of(v)]) for v in (values, -values))
    assert_allclose(np.cov([values / values.std(ddof=1), *basis]), np.eye(3), atol=1e-6)
    assert_allclose(basis.mean(axis=1), 0, atol=1e-6)
    assert_allclose((basis**2).sum(axis=0), (mirrored**2).sum(axis=0), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("distinct", "expected"), [(9, 0), (10, 2)])
def test_curves_need_ten_values(distinct, expected):
    assert len(curves_of(np.arange(100.0) % distinct)) == expected


@pytest.mark.parametrize("n_rows", [2, 50, 600_000])
def test_condensed_rows_keep_every_sum_of_squares(n_rows):
    rng = np.random.default_rng(0)
    x, y, coef = rng.normal(size=(2, n_rows)), rng.normal(size=n_rows), rng.normal(size=4)
    a, b = Standardized(0, 0, 1), Standardized(1, 0, 1)
    likelihood = Condensed.of(Terms.of([(), (a,), (a,), (a, b)]).cross_products(x, y), n_rows)
    residual = y - coef @ [np.ones(n_rows), x[0], x[0], x[0] * x[1]]
    assert len(likelihood.target) <= 5
    assert_allclose(
        np.sum((likelihood.target - coef @ likelihood.columns) ** 2), residual @ residual
    )
