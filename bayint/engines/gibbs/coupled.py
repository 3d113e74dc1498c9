"""The surrogate of a likelihood that is no sum over rows, such as Cox's or that of clusters.

Its curvature in eta is diagonal less low rank. It still condenses, so the samplers see no change.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayint._support.arrays import Floats
from bayint.engines.records import Problem

_JITTER = 1e-9  # of the diagonal, for collinear terms


def with_coupling(problem: Problem, products: Floats, centre: Floats, weight: Floats) -> Floats:
    """The rows' cross products [X y]'W[X y], with the rest of the curvature at `centre`."""
    products = products + problem.likelihood.coupling(problem.terms, problem.x, centre, weight)
    # y'y is only a constant in the log density, but no residual sum of squares may be negative.
    gram, score, size = products[:-1, :-1], products[-1, :-1], np.diag(products)[:-1]
    factor = cho_factor(gram + np.diag(_JITTER * (np.abs(size) + size.mean())))
    products[-1, -1] = 2 * score @ cho_solve(factor, score) + 1
    return products
