"""Gibbs updates of a Gaussian regression whose coefficients have independent normal priors.

Its likelihood is exp(-|residual|^2 / (2 sigma^2)), on the pseudo-observations of a `Condensed`. A
surrogate of another family's likelihood has sigma = 1.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.lapack import cholesky, solve_upper
from bayint.families.gaussian import SIGMA_PRIOR_SCALE, SIGMA_PRIOR_SHAPE

# A coefficient lands on the far side of its conditional mean, which speeds up slow directions.
# Beyond about -0.6, its distance from that mean, and so the ends of its interval, would mix slowly.
_OVERRELAXATION = -0.6


class Regression(NamedTuple):
    """One chain's coefficients, and what follows from them."""

    coef: Floats  # (terms,)
    residual: Floats  # (pseudo-observations,)
    sigma: Floats  # (1,)

    @classmethod
    def at(cls, likelihood: Condensed, coef: Floats) -> "Regression":
        state = cls(coef, np.empty(len(likelihood.target)), np.ones(1))
        set_residual(likelihood, state)
        return state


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
def column_of(likelihood: Condensed, term: int) -> Floats:
    """Without its trailing zeros."""
    return likelihood.columns[term, : likelihood.extent[term]]


@kernel
def noise_precision(state: Regression) -> float:
    return float(1 / state.sigma[0] ** 2)


@kernel
def score_and_information(
    likelihood: Condensed, state: Regression, term: int
) -> tuple[float, float]:
    """x'residual / sigma^2 and x'x / sigma^2, for the term's column x."""
    weight = noise_precision(state)
    score = weight * dot(column_of(likelihood, term), state.residual)
    return score, weight * likelihood.gram[term, term]


@kernel
def set_coef(likelihood: Condensed, state: Regression, term: int, value: float) -> None:
    add_scaled(state.residual, state.coef[term] - value, column_of(likelihood, term))
    state.coef[term] = value


@large_kernel
def move_to(likelihood: Condensed, state: Regression, coef: Floats) -> None:
    """Take these coefficients, at the cost of those that differ."""
    for term in range(len(coef)):
        if coef[term] != state.coef[term]:
            set_coef(likelihood, state, term, coef[term])


@kernel
def terms_above(gram: Floats, variance: Floats, threshold: float) -> Ints:
    """Those for which the data's precision is more than `threshold` times the prior's."""
    terms, count = np.empty(len(variance), np.int64), 0
    for term in range(len(variance)):
        terms[count] = term
        count += gram[term, term] * variance[term] > threshold
    return terms[:count]


@large_kernel
def set_residual(likelihood: Condensed, state: Regression) -> None:
    """From the coefficients."""
    copy(likelihood.target, state.residual)
    for term, coef in enumerate(state.coef):
        add_scaled(state.residual, -coef, column_of(likelihood, term))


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


@kernel
def draw_coef_alone(
    likelihood: Condensed, state: Regression, term: int, variance: float, rng: Generator
) -> None:
    """coef | the rest ~ N((score + information coef) / precision, 1 / precision).

    The precision is information + 1 / variance.
    """
    score, information = score_and_information(likelihood, state, term)
    coef, precision = state.coef[term], information + 1 / variance
    mean, sd = (score + information * coef) / precision, 1 / math.sqrt(precision)
    # A coefficient that only its prior holds is drawn afresh, which frees its scale.
    persistence = _OVERRELAXATION * information / precision
    set_coef(
        likelihood, state, term, mean + sd * relaxed_normal((coef - mean) / sd, persistence, rng)
    )


@kernel
def precision_root(
    gram: Floats, weight: float, variance: Floats, terms: Ints
) -> tuple[Floats, bool]:
    """The upper triangle U with U'U = weight * gram + diag(1 / variance), over these terms.

    And False if rounding makes that singular. That does not depend on the coefficients, so
    another update may then stand in.
    """
    upper = np.empty((len(terms), len(terms)))
    for i, term in enumerate(terms):
        row = gram[term]
        for j in range(i, len(terms)):
            upper[i, j] = weight * row[terms[j]]
        upper[i, i] += 1 / variance[term]
    return upper, cholesky(upper)


@kernel
def draw_jointly(
    likelihood: Condensed, state: Regression, variance: Floats, terms: Ints, rng: Generator
) -> bool:
    """These coefficients given the others, from a normal distribution of precision U'U.

    Returns False, having drawn nothing, if `precision_root` fails.
    """
    upper, definite = precision_root(likelihood.gram, noise_precision(state), variance, terms)
    if definite:
        # U'^-1 times the gradient is minus the distance from the mean, in independent sds.
        step = np.empty(len(terms))
        for i, term in enumerate(terms):
            score, _ = score_and_information(likelihood, state, term)
            step[i] = score - state.coef[term] / variance[term]
        solve_upper(upper, step, True)
        for i in range(len(terms)):
            step[i] += relaxed_normal(-step[i], _OVERRELAXATION, rng)
        solve_upper(upper, step, False)
        for i, term in enumerate(terms):
            set_coef(likelihood, state, term, state.coef[term] + step[i])
    return definite
