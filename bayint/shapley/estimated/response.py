"""Shapley values of a risk, rate or other mean that is not linear in the coefficients.

Every draw then needs its own pass over the completed rows. Where that is too much work, the
mean m, whose slope in eta is m', is split round the posterior mean b of the coefficients:

    m_d(x) = m(x) + m'(x) terms(x) . (b_d - b) + rest_d(x)

The first two parts, the tangent, serve all draws at once and get every sample. The rest gets only
as many as make its noise negligible beside the posterior's spread.
"""

from collections.abc import Callable

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.parallel import add_up, in_threads, row_blocks
from bayint.shapley.estimated.function_worth import FunctionValuer
from bayint.shapley.estimated.means import Mean
from bayint.shapley.estimated.rest_worth import RestValuer
from bayint.shapley.estimated.solving import Problem, Solution, solve
from bayint.shapley.estimated.tangent_worth import TangentValuer

DIRECT_WORK = 1e8  # rows × coalitions × samples × draws
# The rest's error in one draw, as a share of the posterior sd. It widens an interval by 0.3%.
NOISE = 0.08
_LEAST_SAMPLES = 1.0
_TOLERATED_EXCESS = 1.5  # of that variance, in a pass whose samples were already raised to meet it


def solve_for_mean(
    problem: Problem, mean: Mean, background: Floats, weights: Floats, n_samples: int
) -> tuple[Solution, Floats]:
    """The solution for each draw, and each draw's baseline."""

    def average(function: Callable[[Floats], Floats]) -> Floats:
        def of_block(rows: slice) -> Floats:
            return function(background[:, rows]) @ weights[rows]

        return add_up(in_threads(of_block, row_blocks(len(weights), 256)))

    n_draws, baseline = mean.coef.shape[1], average(mean.draws)
    operator = problem.operator(max(mean.coef.shape))
    borrowed = all(approach.borrows for approach in problem.approaches)
    samples = min(n_samples, len(weights)) if borrowed else n_samples
    if problem.x.shape[1] * len(problem.coalitions.members) * samples * n_draws > DIRECT_WORK:
        tangent_baseline = average(mean.tangent)
        tangent = solve(problem, TangentValuer(mean, n_samples), tangent_baseline, operator)
        rest_baseline = baseline - mean.to_draws @ tangent_baseline
        if solution := _with_rest(problem, mean, tangent, rest_baseline, operator, samples):
            return solution, baseline
    valuer = FunctionValuer(mean.draws, np.full(n_draws, 1 / n_draws), n_samples, thread_safe=True)
    return solve(problem, valuer, baseline, operator), baseline


def _with_rest(
    problem: Problem, mean: Mean, tangent: Solution, baseline: Floats, operator: Floats, most: int
) -> Solution | None:
    """The noisiest feature decides the samples. None if a draw would need over half of `most`."""
    n_players, few = tangent.variance.shape[1], _LEAST_SAMPLES
    while 2 * few < most:
        valuer = RestValuer(mean, few)
        rest = solve(problem, valuer, baseline[valuer.hands.ravel()], operator)
        noise, values = valuer.noise(rest.values[:n_players]), rest.values[:, valuer.output_of]
        for each, linear in zip(values, tangent.values, strict=True):
            each += mean.to_draws @ linear
        spread = values[:n_players].var(axis=1).mean(axis=1)
        excess = np.max(noise / (spread + 1e-3 * spread.max() + np.finfo(float).tiny)) / NOISE**2
        if not excess > (_TOLERATED_EXCESS if few > _LEAST_SAMPLES else 1):
            return Solution(values, tangent.variance + rest.variance)
        few = few * excess
    return None
