"""Shapley values of a binomial fit's probability, which is not linear in the coefficients.

Every draw then needs its own pass over the completed rows. Where that is too much work, the
probability is split round the posterior mean b:

    p_d(x) = p(x) + p(x) (1 - p(x)) terms(x) . (b_d - b) + rest_d(x)

The first two parts serve all draws at once and get every sample. The rest is small, and gets few.
"""

import numpy as np
from scipy.special import expit

from bayint.arrays import Floats
from bayint.models.terms import Terms, add_up
from bayint.parallel import in_threads, row_blocks
from bayint.shapley.estimated.coalitions import REPLICATES
from bayint.shapley.estimated.function_worth import FunctionValuer
from bayint.shapley.estimated.solving import Problem, Solution, solve

DIRECT_WORK = 1e9  # rows × coalitions × samples × draws
_SAMPLES_OF_THE_REST = 2 * REPLICATES


def probability_solution(
    problem: Problem,
    terms: Terms,
    coef: Floats,
    background: Floats,
    weights: Floats,
    n_samples: int,
) -> tuple[Solution, Floats]:
    """With the baseline of each draw; `coef` has shape (terms, draws)."""
    n_draws, mean = coef.shape[1], coef.mean(axis=1)
    offsets, evenly = coef.T - mean, np.full(n_draws, 1 / n_draws)
    operator = problem.operator(max(n_draws, len(terms)))

    def solved(valuer: FunctionValuer) -> tuple[Solution, Floats]:
        blocks = row_blocks(len(weights), 256)
        baseline = add_up(in_threads(lambda r: valuer.at(background[:, r]) @ weights[r], blocks))
        return solve(problem, valuer, baseline, operator), baseline

    def probability(x: Floats) -> Floats:
        return np.asarray(expit(coef.T @ terms.evaluate(x)))

    def tangent(x: Floats) -> Floats:
        """p, then its slope in each coefficient."""
        values = terms.evaluate(x)
        p = expit(mean @ values)
        return np.vstack([p, values * (p * (1 - p))])

    def rest(x: Floats) -> Floats:
        values = terms.evaluate(x)
        eta, steps = mean @ values, offsets @ values
        p = expit(eta)
        return np.asarray(expit(eta + steps) - p - p * (1 - p) * steps)

    borrowed = all(approach.borrows for approach in problem.approaches)
    samples = min(n_samples, len(weights)) if borrowed else n_samples
    if problem.x.shape[1] * len(problem.coalitions.members) * samples * n_draws <= DIRECT_WORK:
        return solved(FunctionValuer(probability, evenly, n_samples, thread_safe=True))
    first_only = np.eye(1, 1 + len(terms))[0]
    linear, linear_baseline = solved(
        FunctionValuer(tangent, first_only, n_samples, thread_safe=True)
    )
    solution, baseline = solved(
        FunctionValuer(rest, evenly, _SAMPLES_OF_THE_REST, thread_safe=True)
    )
    to_draws = np.column_stack([np.ones(n_draws), offsets])
    for values, more in zip(solution.values, linear.values, strict=True):
        values += to_draws @ more
    variance = solution.variance + linear.variance
    return solution._replace(variance=variance), baseline + to_draws @ linear_baseline
