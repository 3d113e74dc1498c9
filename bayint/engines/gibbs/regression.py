"""Gibbs updates of a regression whose coefficients have independent normal priors.

Given its weights, either family's likelihood is exp(-sum_i weight_i * residual_i^2 / 2). For a
Gaussian outcome, weight = 1 / sigma^2 and residual = y - eta. For a binomial one, the weight is
a Pólya-Gamma variable and residual = (y - 1/2) / weight - eta.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.gibbs.lapack import add_gram, cholesky, solve_upper
from bayint.engines.gibbs.polya_gamma import polya_gamma
from bayint.engines.records import SIGMA_PRIOR_SCALE, SIGMA_PRIOR_SHAPE, Likelihood

_GRAM_BLOCK_ROWS = 256
# A coefficient lands on the far side of its conditional mean, which speeds up slow directions.
# Beyond about -0.6, its distance from that mean, and so the ends of its interval, would mix slowly.
_OVERRELAXATION = -0.6


class Regression(NamedTuple):
    """One chain's coefficients, and what follows from them."""

    coef: Floats  # (terms,)
    response: Floats  # (rows held,): eta + residual
    residual: Floats  # (rows held,)
    weight: Floats  # (rows held,)

    @classmethod
    def at_zero(cls, likelihood: Likelihood) -> "Regression":
        coef, response = np.zeros(len(likelihood.columns)), likelihood.target
        return cls(coef, response.copy(), response.copy(), np.ones_like(response))


@kernel
def copy(source: Floats, target: Floats) -> None:
    """A slice assignment would take a second longer to compile."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def add_scaled(total: Floats, scale: float, values: Floats) -> None:
    """total += scale * values, over the length of `values`."""
    for i in range(len(values)):
        total[i] += scale * values[i]


@kernel
def dot(left: Floats, right: Floats) -> float:
    """Over the length of `left`."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def weighted_dot(weight: Floats, left: Floats, right: Floats) -> float:
    """Over the length of `left`."""
    total = 0.0
    for i in range(len(left)):
        total += weight[i] * left[i] * right[i]
    return total


@kernel
def score_and_information(state: Regression, column: Floats) -> tuple[float, float]:
    """x'W residual and x'W x, over the length of the column x."""
    residual, weight = state.residual, state.weight
    score = information = 0.0
    for i in range(len(column)):
        weighted = weight[i] * column[i]
        score += weighted * residual[i]
        information += weighted * column[i]
    return score, information


@large_kernel
def draw_weights(likelihood: Likelihood, state: Regression, rng: Generator) -> None:
    """Binomial: weight_i ~ PG(1, eta_i)."""
    response, residual, weight = state.response, state.residual, state.weight
    for i in range(likelihood.n_rows):
        eta = response[i] - residual[i]
        weight[i] = polya_gamma(eta, rng)
        response[i] = (likelihood.target[i] - 0.5) / weight[i]
        residual[i] = response[i] - eta


@kernel
def draw_sigma(sum_of_squares: float, count: int, rng: Generator) -> float:
    """sigma^2 ~ InverseGamma(shape + count / 2, scale + sum_of_squares / 2).

    The sum is over the `count` normal quantities whose variance is proportional to sigma^2,
    each divided by the rest of its variance.
    """
    gamma = rng.standard_gamma(SIGMA_PRIOR_SHAPE + count / 2)
    return math.sqrt((SIGMA_PRIOR_SCALE + sum_of_squares / 2) / gamma)


@kernel
def relaxed_normal(current: float, persistence: float, rng: Generator) -> float:
    """Move a standard normal variable and keep it one (Adler 1981); 0 draws it afresh."""
    return persistence * current + math.sqrt(1 - persistence**2) * rng.standard_normal()


@large_kernel
def draw_each_coef(
    likelihood: Likelihood,
    state: Regression,
    variance: Floats,
    information: Floats,
    backward: bool,
    rng: Generator,
) -> None:
    """coef_t | the rest ~ N(x_t'W(residual + x_t coef_t) / precision, 1 / precision).

    The precision is x_t'W x_t + 1 / variance_t. Writes x_t'W x_t to `information`.
    """
    coef, residual = state.coef, state.residual
    for turn in range(len(coef)):
        term = len(coef) - 1 - turn if backward else turn
        column = likelihood.columns[term, : likelihood.extent[term]]
        score, curvature = score_and_information(state, column)
        information[term] = curvature
        precision = curvature + 1 / variance[term]
        mean, sd = (score + curvature * coef[term]) / precision, 1 / math.sqrt(precision)
        # A coefficient that only its prior holds is drawn afresh, which frees its scale.
        persistence = _OVERRELAXATION * curvature / precision
        drawn = mean + sd * relaxed_normal((coef[term] - mean) / sd, persistence, rng)
        add_scaled(residual, coef[term] - drawn, column)
        coef[term] = drawn


@kernel
def weighted_gram(columns: Floats, terms: Ints, weight: Floats, gram: Floats) -> None:
    """Write X'WX for these terms to the upper triangle of `gram`."""
    gram[:] = 0.0
    root = np.empty(_GRAM_BLOCK_ROWS)
    block = np.empty((len(terms), _GRAM_BLOCK_ROWS))
    for start in range(0, len(weight), _GRAM_BLOCK_ROWS):
        size = min(_GRAM_BLOCK_ROWS, len(weight) - start)
        if size < _GRAM_BLOCK_ROWS:
            block = np.empty((len(terms), size))
        for i in range(size):
            root[i] = math.sqrt(weight[start + i])
        for position, term in enumerate(terms):
            source, scaled = columns[term, start : start + size], block[position]
            for i in range(size):
                scaled[i] = root[i] * source[i]
        add_gram(block, gram)


@large_kernel
def draw_all_coefs(
    likelihood: Likelihood, state: Regression, variance: Floats, information: Floats, rng: Generator
) -> bool:
    """coef ~ N(P^-1 X'W response, P^-1), with P = X'WX + diag(1 / variance).

    Writes the diagonal of X'WX to `information`. Returns False, having drawn nothing, if rounding
    makes P singular; that does not depend on the coefficients, so another update may stand in.
    """
    coef, n_terms = state.coef, len(state.coef)
    precision = np.empty((n_terms, n_terms))
    if len(likelihood.gram):
        for term in range(n_terms):
            row, source = precision[term, term:], likelihood.gram[term, term:]
            for other in range(len(row)):
                row[other] = state.weight[0] * source[other]
    else:
        weighted_gram(likelihood.columns, np.arange(n_terms), state.weight, precision)
    for term in range(n_terms):
        information[term] = precision[term, term]
        precision[term, term] += 1 / variance[term]
    if not cholesky(precision):
        return False

    # With P = U'U, the vector U coef has independent entries of variance 1 about `center`.
    center = np.empty(n_terms)
    for term in range(n_terms):
        column = likelihood.columns[term, : likelihood.extent[term]]
        center[term] = weighted_dot(state.weight, column, state.response)
    solve_upper(precision, center, True)
    for term in range(n_terms):
        current = dot(precision[term, term:], coef[term:]) - center[term]
        coef[term] = center[term] + relaxed_normal(current, _OVERRELAXATION, rng)
    solve_upper(precision, coef, False)
    set_residual(likelihood, state)
    return True


@kernel
def set_residual(likelihood: Likelihood, state: Regression) -> None:
    """From the coefficients."""
    copy(state.response, state.residual)
    for term, coef in enumerate(state.coef):
        add_scaled(state.residual, -coef, likelihood.columns[term, : likelihood.extent[term]])


@kernel
def move_to(likelihood: Likelihood, state: Regression, coef: Floats) -> None:
    """Take these coefficients, at the cost of those that differ."""
    for term in range(len(coef)):
        if coef[term] != state.coef[term]:
            column = likelihood.columns[term, : likelihood.extent[term]]
            add_scaled(state.residual, state.coef[term] - coef[term], column)
            state.coef[term] = coef[term]
