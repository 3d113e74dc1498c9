"""The worth of coalitions for each term of a model, which serves every posterior draw.

    E[term | x_S] = prod_{j in S} f_j(x_j) * E[ prod_{j not in S} f_j(X_j) | x_S ]

Many terms have the same second product, here called a remainder.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import eval_hermitenorm

from bayint._support.arrays import Bools, Floats, Ints, check_size
from bayint._support.parallel import in_threads, row_blocks
from bayint.shapley.estimated.coalitions import REPLICATES
from bayint.shapley.estimated.function_worth import joined
from bayint.shapley.estimated.normal import Normal
from bayint.shapley.estimated.solving import Task, Worth
from bayint.terms.curves import Excess, Spline
from bayint.terms.factors import ByLevel, Standardized
from bayint.terms.terms import Terms, products

_BLOCK_CELLS = 1_000_000
_DENSE = 0.04  # the share of non-zero weights from which a dense product is the quicker
_NODES = np.linspace(-7, 7, 57)  # for the trapezoid rule under a standard normal
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_HERMITE_WEIGHTS = [
    _NODE_WEIGHTS * eval_hermitenorm(k, _NODES) / math.sqrt(math.factorial(k)) for k in range(1, 81)
]
_NEGLIGIBLE_POWER = 0.005  # of a correlation. Times two factors' sds, it bounds the rest of the sum

# For a run of rows: the remainders' means, of shape (remainders, rows), and any deviations.
_Means = tuple[Floats, Floats | None]


class Split(NamedTuple):
    """Each term as its known factors times a remainder, both given by their slots."""

    known: Ints
    remainders: Ints  # all different
    remainder_of: Ints  # (terms,)

    @classmethod
    def of(cls, terms: Terms, known: Bools) -> "Split":
        is_known = known[terms.predictors]
        unknown = np.sort(np.where(is_known, -1, terms.slots), axis=1)
        whole_rows = unknown.view(f"V{unknown[0].nbytes}")[:, 0]  # far quicker than axis=0
        _, firsts, remainder_of = np.unique(whole_rows, return_index=True, return_inverse=True)
        return cls(np.where(is_known, terms.slots, -1), unknown[firsts], remainder_of)


class TermValuer:
    def __init__(self, terms: Terms, mean_coef: Floats, n_samples: int, n_background: int) -> None:
        shape = {"background rows": n_background, "terms": len(terms)}
        check_size("The terms of the background", "Pass a sample of it as background=.", **shape)
        self._terms, self.mixture, self._n_samples = terms, mean_coef, n_samples
        smooth = all(isinstance(f, Standardized | ByLevel | Spline | Excess) for f in terms.factors)
        self._two_way = smooth and terms.slots.shape[1] <= 2
        self._of_background: Floats | None = None

    def at(self, x: Floats) -> Floats:
        return self._terms.evaluate(x)

    def worth(self, tasks: Sequence[Task]) -> list[Worth]:
        return list(in_threads(self._worth, tasks))

    def _worth(self, task: Task) -> Worth:
        terms = self._terms
        known, remainders, remainder_of = Split.of(terms, task.known)
        own = Terms(terms.factors, known).compacted().evaluate(task.x)
        found, start = [], 0
        for means, deviations in self._remainder_means(task, remainders):
            rows = slice(start, start := start + means.shape[1])
            errors = np.zeros((REPLICATES, means.shape[1]))
            if deviations is not None:
                errors = self.mixture @ (own[:, rows] * deviations[:, remainder_of])
            found.append(Worth(own[:, rows] * means[remainder_of], errors))
        return joined(found)

    def _remainder_means(self, task: Task, slots: Ints) -> Iterator[_Means]:
        if task.approach.borrows:
            return self._over_background(task, slots)
        remainders = Terms(self._terms.factors, slots).compacted()
        if self._two_way and type(task.approach) is Normal:
            return _normal_moments(task, task.approach, remainders)
        return self._over_samples(task, remainders)

    def _over_background(self, task: Task, slots: Ints) -> Iterator[_Means]:
        """Leaf means, or a matrix product with kernel weights: no sampling."""
        values = None
        for completions in task.completions(None):
            if self._of_background is None:
                self._of_background = self._terms.factor_values(completions.source)
            if values is None:
                values = products(self._of_background, slots)
            weights = completions.sets.matrix(values.shape[1])
            dense = weights.nnz > _DENSE * np.prod(weights.shape)
            means = values @ (weights.toarray() if dense else weights).T
            yield means.take(completions.set_of, axis=1), None

    def _over_samples(self, task: Task, remainders: Terms) -> Iterator[_Means]:
        for completions in task.completions(self._n_samples):
            for piece in completions.pieces(max(1, _BLOCK_CELLS // len(remainders))):
                completed = piece.filled()
                yield piece.averages(remainders.evaluate(completed), 0)


def _normal_moments(task: Task, gaussian: Normal, remainders: Terms) -> Iterator[_Means]:
    """Mehler's formula: E[f g] is the sum over k of rho^k E[f H_k(Z_f)] E[g H_k(Z_g)].

    H_k are the orthonormal Hermite polynomials. For a straight factor, the sum ends at k = 1.
    """
    slopes, residual = gaussian.regression(task.known)
    spread = np.sqrt(np.abs(np.diag(residual)))
    steps = gaussian.moments.sd * spread[:, None] * _NODES
    pairs = np.flatnonzero((remainders.slots >= 0).sum(axis=1) == 2)
    left, right = remainders.predictors[pairs].reshape(-1, 2).T
    correlation = residual[left, right] / (spread[left] * spread[right])
    for rows in row_blocks(task.x.shape[1], 512):
        centres = gaussian.means(task.x[:, rows], task.known, slopes)
        nodes = (centres[..., None] + steps[:, None]).reshape(len(centres), -1)
        values = remainders.factor_values(nodes).reshape(-1, centres.shape[1], len(_NODES))
        means = products(values @ _NODE_WEIGHTS, remainders.slots)
        for order, weights in enumerate(_HERMITE_WEIGHTS, 1):
            if np.all(np.abs(correlation) ** order < _NEGLIGIBLE_POWER):
                break
            shared = products(values @ weights, remainders.slots[pairs])
            means[pairs] += correlation[:, None] ** order * shared
        yield means, None
