"""Exact collinearity."""

import numpy as np

from bayint._support.arrays import Bools, Floats


def collinear_columns(values: Floats) -> Bools:
    """Which columns take part in a linear dependence; `values` is (columns, rows), on one scale."""
    squares, directions = np.linalg.eigh(values @ values.T)
    return np.asarray(np.abs(directions[:, squares < 1e-12 * squares[-1]]).sum(axis=1) > 1e-4)
