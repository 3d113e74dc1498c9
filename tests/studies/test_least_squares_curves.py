"""The comparator's curves."""

import numpy as np
from helpers import cohort
from numpy.testing import assert_allclose

from bayint import studies
from bayint.data.training import read_training


def test_its_fit_is_linear_in_the_outcome_and_follows_a_curve():
    """Exact t intervals need that, which terms chosen by the outcome would break."""
    data = cohort(300)
    curve = ((data.age - 50) / 17).to_numpy() ** 2

    def fitted(y):
        training = read_training(data.assign(y=y), "y")
        return studies.LeastSquares(curvature=True).estimate(training, training.x, 0.95)[1]

    assert_allclose(fitted(data.y + 50 * curve), fitted(data.y) + 50 * fitted(curve))
    assert np.std(fitted(curve) - curve) < 0.1 * curve.std()
