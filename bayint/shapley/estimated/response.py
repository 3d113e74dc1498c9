"""Shapley values of a risk, rate or other mean that is not linear in the coefficients.

Every draw then needs its own pass over the completed rows. Where that is too much work, the
mean m, whose slope in eta is m', is split round the posterior mean b of the coefficients:

    m_d(x) = m(x) + m'(x) terms(x) . (b_d - b) + rest_d(x)

The first two parts serve all draws at once and get every sample. The rest gets only as many as
make its noise negligible beside the posterior's spread, which a trial on a few rows finds.
"""

import math
from collections.abc import Callable

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.parallel import add_up, in_threads, row_blocks
from bayint.families.links import Link
from bayint.shapley.estimated.coalitions import REPLICATES
from bayint.shapley.estimated.function_worth import FunctionValuer
from bayint.shapley.estimated.solving import Problem, Solution, solve
from bayint.terms.terms import Terms

DIRECT_WORK = 1e9  # rows × coalitions × samples × draws
_TRIAL_ROWS, _TRIAL_DRAWS, _TRIAL_SAMPLES = 8, 100, 2 * REPLICATES


class Response:
    """`coef` has shape (terms, draws). Each solution comes with the baseline of each draw."""

    noise = 0.02  # the rest's error in a draw, as a share of the posterior sd

    def __init__(
        self, terms: Terms, link: Link, coef: Floats, background: Floats, weights: Floats
    ) -> None:
        self._terms, self._coef, self._background, self._weights = terms, coef, background, weights
        self._link, self._mean = link, coef.mean(axis=1)
        self._offsets = coef.T - self._mean

    def solution(self, problem: Problem, n_samples: int) -> tuple[Solution, Floats]:
        n_draws = len(self._offsets)
        operator = problem.operator(max(self._offsets.shape))
        borrowed = all(approach.borrows for approach in problem.approaches)
        samples = min(n_samples, len(self._weights)) if borrowed else n_samples
        work = problem.x.shape[1] * len(problem.coalitions.members) * samples * n_draws
        if work > DIRECT_WORK and 2 * (few := self._samples_of_the_rest(problem)) < samples:
            return self._split(problem, operator, n_samples, few)
        return self._solved(problem, operator, self._whole, n_samples)

    def _split(
        self, problem: Problem, operator: Floats, n_samples: int, few: int
    ) -> tuple[Solution, Floats]:
        first_only = np.eye(1, 1 + self._offsets.shape[1])[0]
        linear, linear_baseline = self._solved(
            problem, operator, self._tangent, n_samples, first_only
        )
        solution, baseline = self._solved(problem, operator, self._rest, few)
        to_draws = np.column_stack([np.ones(len(self._offsets)), self._offsets])
        for values, more in zip(solution.values, linear.values, strict=True):
            values += to_draws @ more
        variance = solution.variance + linear.variance
        return solution._replace(variance=variance), baseline + to_draws @ linear_baseline

    def _samples_of_the_rest(self, problem: Problem) -> int:
        """Two small runs differ by the rest's noise. The worst feature decides."""
        thinned = self._thinned(slice(None, None, math.ceil(len(self._offsets) / _TRIAL_DRAWS)))
        x = problem.x[:, :: math.ceil(problem.x.shape[1] / _TRIAL_ROWS)]

        def trial(function: Callable[[Floats], Floats], number: int) -> Floats:
            small = problem._replace(x=x, seed=(*problem.seed, 0, number), progress=False)
            solution, _ = thinned._solved(
                small, problem.coalitions.operator, function, _TRIAL_SAMPLES
            )
            return solution.values

        noise = (trial(thinned._rest, 1) - trial(thinned._rest, 2)).var(axis=1).mean(axis=1) / 2
        spread = trial(thinned._whole, 1).var(axis=1).mean(axis=1)
        ratio = np.max(noise / (spread + 1e-3 * spread.max() + np.finfo(float).tiny))
        return max(_TRIAL_SAMPLES, math.ceil(_TRIAL_SAMPLES * ratio / self.noise**2))

    def _solved(
        self,
        problem: Problem,
        operator: Floats,
        function: Callable[[Floats], Floats],
        n_samples: int,
        mixture: Floats | None = None,
    ) -> tuple[Solution, Floats]:
        def weighted_sum(rows: slice) -> Floats:
            return function(self._background[:, rows]) @ self._weights[rows]

        baseline = add_up(in_threads(weighted_sum, row_blocks(len(self._weights), 256)))
        mixture = np.full(len(baseline), 1 / len(baseline)) if mixture is None else mixture
        valuer = FunctionValuer(function, mixture, n_samples, thread_safe=True)
        return solve(problem, valuer, baseline, operator), baseline

    def _thinned(self, draws: slice) -> "Response":
        coef = self._coef[:, draws]
        return Response(self._terms, self._link, coef, self._background, self._weights)

    def _whole(self, x: Floats) -> Floats:
        return self._link.mean(self._coef.T @ self._terms.evaluate(x))

    def _tangent(self, x: Floats) -> Floats:
        """m, then its slope in each coefficient."""
        values = self._terms.evaluate(x)
        mean = self._link.mean(self._mean @ values)
        return np.vstack([mean, values * self._link.slope(mean)])

    def _rest(self, x: Floats) -> Floats:
        values = self._terms.evaluate(x)
        eta, steps = self._mean @ values, self._offsets @ values
        mean = self._link.mean(eta)
        return np.asarray(self._link.mean(eta + steps) - mean - self._link.slope(mean) * steps)
