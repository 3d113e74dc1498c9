"""A Gaussian likelihood, condensed so that sampling costs the same for any number of rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpstrf

from bayint._support.arrays import Floats, Ints
from bayint.engines.records import Problem


class Condensed(NamedTuple):
    """At most terms + 1 pseudo-observations with the cross products [X y]'[X y] of the real rows.

    Every residual sum of squares is then the data's.
    """

    columns: NDArray[Any]  # (terms, pseudo-observations), in single or double precision
    target: Floats  # (pseudo-observations,)
    extent: Ints  # (terms,): each column is zero from this position on
    gram: Floats  # columns @ columns.T
    n_rows: int  # in the data

    @classmethod
    def of_quadratic(cls, problem: Problem) -> "Condensed":
        terms, x, likelihood = problem.terms, problem.x, problem.likelihood
        y = likelihood.outcome.y
        products = terms.cross_products(x, y, likelihood.outcome.weights)
        if likelihood.couples_rows:
            products += likelihood.coupling(terms, x, y, likelihood.weights)
        return cls.of(products, likelihood.n_rows)

    @classmethod
    def of(cls, cross_products: Floats, n_rows: int) -> "Condensed":
        """Pivoting copes with collinear terms, and with more terms than rows."""
        size = np.sqrt(np.diag(cross_products))
        size[size == 0] = 1  # equal sizes keep a small term from being taken for rounding error
        size *= np.geomspace(1, 10, len(size))  # early terms, which are read most, become short
        upper, pivots, rank, _ = dpstrf(cross_products / size / size[:, None])
        position = np.argsort(pivots).astype(np.int64)
        root = np.ascontiguousarray(np.triu(upper[:rank]).T[position] * size[:, None])
        extent = np.minimum(position[:-1] + 1, rank)
        return cls(root[:-1], root[-1], extent, cross_products[:-1, :-1].copy(), n_rows)
