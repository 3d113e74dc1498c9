"""The unshrunk comparator, which also gives a master table its truth."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit, ndtri, stdtrit

from bayint._support.arrays import Floats
from bayint._support.errors import InputError
from bayint._support.parallel import single_threaded_blas
from bayint.data.training import Training
from bayint.families.family import Gaussian, family_of
from bayint.models.linked import LinkedShrinkage
from bayint.shapley import closed_form, reductions
from bayint.shapley.outputs import Linear
from bayint.terms.terms import Terms

_NEWTON_STEPS = 30


class Estimate(NamedTuple):
    """One model's answer in one replicate."""

    shapley: Floats  # (3, test rows, features): estimate, lower, upper
    eta: Floats  # (test rows,)
    converged: bool


class _Solution(NamedTuple):
    coef: Floats
    root: Floats  # the covariance of `coef` is root @ root.T
    critical_value: float
    converged: bool


@dataclass(frozen=True, kw_only=True)
class LeastSquares:
    """Least squares with its exact t intervals, as a model in a study.

    For a binomial outcome it is maximum likelihood with Wald intervals. The options choose the
    terms, as they do for `LinkedShrinkage`.
    """

    interactions: Hashable | Iterable[Sequence[Hashable]] = "all"
    curvature: bool = False

    def estimate(self, training: Training, x: Floats, prob: float) -> Estimate:
        """For the encoded rows `x`, which are also the background."""
        shape = LinkedShrinkage(interactions=self.interactions, curvature=self.curvature)
        family, tail = family_of(training.outcome), (1 + prob) / 2
        with single_threaded_blas():
            terms = shape.design_and_prior(training)[0].terms
            family.check_size(len(training.y), len(terms))
            if isinstance(family, Gaussian):
                solution = _gaussian(terms, training, family, tail)
            else:
                solution = _binomial(terms.evaluate(training.x), training.y, tail)
            attribution, _ = closed_form.of_each_predictor(terms, x, x)
            both = reductions.all_draws(Linear(attribution, np.column_stack(solution[:2])))
            eta = solution.coef @ terms.evaluate(x)
        margin = solution.critical_value * np.linalg.norm(both[1:], axis=0)
        return Estimate(
            np.array([both[0], both[0] - margin, both[0] + margin]), eta, solution.converged
        )


def _gaussian(terms: Terms, training: Training, family: Gaussian, tail: float) -> _Solution:
    products = terms.cross_products(training.x, family.sampled_outcome(training.y))
    spare = len(training.y) - len(terms)
    root = _inverse_root(products[:-1, :-1], len(training.y))
    explained = products[-1, :-1] @ root
    sigma = np.sqrt(max(products[-1, -1] - explained @ explained, 0) / spare)
    coef = family.outcome.sd * root @ explained
    coef[0] += family.outcome.mean
    return _Solution(coef, family.outcome.sd * sigma * root, stdtrit(spare, tail), True)


def _binomial(values: Floats, y: Floats, tail: float) -> _Solution:
    coef = np.zeros(len(values))
    for _ in range(_NEWTON_STEPS):
        risk = expit(coef @ values)
        # Under separation the steps never shrink; the floor lets that be counted, not raised.
        root = _inverse_root((values * np.maximum(risk * (1 - risk), 1e-8)) @ values.T, len(y))
        step = root @ (values @ (y - risk) @ root)
        coef += step
        if converged := bool(np.abs(step).max() < 1e-7):
            break
    return _Solution(coef, root, ndtri(tail), converged)


def _inverse_root(information: Floats, n_rows: int) -> Floats:
    if n_rows <= len(information) or np.linalg.matrix_rank(information, hermitian=True) < len(
        information
    ):
        raise InputError(
            f"Least squares has no single solution for {len(information):,} terms on these "
            f"{n_rows:,} rows. Use more rows or fewer interactions, or merge rare levels."
        )
    upper = np.linalg.cholesky(information, upper=True)
    return np.asarray(solve_triangular(upper, np.eye(len(upper))))
