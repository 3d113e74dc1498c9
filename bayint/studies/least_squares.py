"""The unshrunk comparator, which also gives a master table its truth."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri, stdtrit

from bayint._support.arguments import check_flag
from bayint._support.arrays import Floats
from bayint._support.errors import InputError
from bayint._support.parallel import single_threaded_blas
from bayint.data.training import Training
from bayint.families.likelihood import Likelihood
from bayint.models.linked import LinkedShrinkage
from bayint.models.pilot import fit_pilot
from bayint.posterior.sampling import planned, problem_of
from bayint.shapley import closed_form, reductions
from bayint.shapley.outputs import Linear
from bayint.studies.estimates import Comparator, Estimate
from bayint.terms.curves import STRAIGHT, Spline
from bayint.terms.factors import Standardized
from bayint.terms.terms import Terms

_KNOTS = 0.05, 0.35, 0.65, 0.95  # quantiles, as in Harrell's Regression Modeling Strategies
_LEAST_VALUES = 10  # distinct ones, for a curve
_SETTLED_STEP = 0.01  # on the link scale. Towards an infinite estimate, a step is about 1


class _Solution(NamedTuple):
    coef: Floats
    root: Floats  # the covariance of `coef` is root @ root.T
    critical_value: float
    converged: bool


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Comparator):
    """Least squares with its exact t intervals, as a model in a study.

    For the other families it is maximum likelihood with Wald intervals. Clusters get random
    intercepts, and a survey its weights, but the intervals are the model's and not the design's.

    Parameters
    ----------
    interactions
        As in `LinkedShrinkage`.
    curvature
        Add a natural spline with four knots for each number. The knots are fixed, since terms that
        were chosen by the outcome would spoil the intervals.

    Examples
    --------
    >>> model = bayint.studies.LeastSquares(interactions="none")
    >>> bayint.studies.coverage(bayint.studies.null(), model, replicates=20).by_model
    """

    interactions: Hashable | Iterable[Sequence[Hashable]] = "all"
    curvature: bool = False

    def estimate(self, training: Training, x: Floats, prob: float) -> Estimate:
        check_flag("curvature", self.curvature)
        model = LinkedShrinkage(interactions=self.interactions, curvature=False)
        with single_threaded_blas():
            problem = problem_of(training, planned(training, model, np.random.SeedSequence(0)))
            terms, likelihood = problem.terms, problem.likelihood
            if self.curvature:
                numbers = [f for f in terms.factors if isinstance(f, Standardized)]
                curves = [(c,) for f in numbers for c in _splines(f, training.x[f.predictor])]
                terms = Terms.of([*terms, *curves])
            solution = _solve(terms, training.x, likelihood, (1 + prob) / 2)
            attribution, _ = closed_form.of_each_predictor(terms, x, x)
            both = reductions.all_draws(Linear(attribution, np.column_stack(solution[:2])))
            eta = solution.coef @ terms.evaluate(x)
        margin = solution.critical_value * np.linalg.norm(both[1:], axis=0)
        return Estimate(
            np.array([both[0], both[0] - margin, both[0] + margin]), eta, solution.converged
        )


def _splines(straight: Standardized, values: Floats) -> list[Spline]:
    """Two terms that, with the straight one, span the natural cubic splines on four knots."""
    u = STRAIGHT(straight(values))
    if len(distinct := np.unique(u)) < _LEAST_VALUES:
        return []
    if not np.diff(knots := np.quantile(u, _KNOTS)).all():
        knots = np.quantile(distinct, _KNOTS)
    shared = straight.predictor, straight, STRAIGHT, tuple(knots.tolist())
    return [Spline(*shared, tuple(heights), slope=0.0) for heights in np.eye(4)[1:3].tolist()]


def _solve(terms: Terms, x: Floats, likelihood: Likelihood, tail: float) -> _Solution:
    n_rows, outcome = likelihood.n_rows, likelihood.outcome
    refusal = InputError(
        f"Least squares has no single solution for {len(terms):,} terms on these "
        f"{n_rows:,} rows. Use more rows or fewer interactions, or merge rare levels."
    )
    if (spare := n_rows - len(terms)) <= 0:
        raise refusal
    try:
        pilot = fit_pilot(terms, x, likelihood, prior_variance=np.inf)
        if likelihood.family.quadratic:
            squares = abs(pilot.slope @ (outcome.y - pilot.eta))
            sigma, critical_value = float(np.sqrt(squares / spare)), stdtrit(spare, tail)
            converged = True
        else:
            # Under separation the gains vanish, but the steps do not. So look at one more.
            before, pilot = pilot, fit_pilot(terms, x, likelihood, np.inf, pilot.coef, most_steps=1)
            sigma, critical_value = 1.0, ndtri(tail)
            converged = bool(np.abs(pilot.eta - before.eta).max() < _SETTLED_STEP)
        upper = np.linalg.cholesky(pilot.information, upper=True)
    except np.linalg.LinAlgError:
        raise refusal from None
    if np.linalg.matrix_rank(pilot.information, hermitian=True) < len(terms):
        raise refusal
    coef = outcome.unit * pilot.coef
    coef[0] += outcome.centre
    root = outcome.unit * sigma * solve_triangular(upper, np.eye(len(terms)))
    return _Solution(coef, root, critical_value, converged)
