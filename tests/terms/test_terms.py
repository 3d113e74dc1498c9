import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayint.engines.condensed import Condensed
from bayint.terms.factors import Standardized
from bayint.terms.terms import Terms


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
