"""A joint move of the large coefficients on the real likelihood: Hamiltonian Monte Carlo.

Its mass is their precision under the surrogate, so a few steps cross the posterior (Neal 2011,
Handbook of Markov Chain Monte Carlo).
"""

import math

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.gibbs.exact import (
    HAMILTONIAN,
    Position,
    Rows,
    add_term,
    decide,
    evaluate_trial,
    three_factors,
)
from bayint.engines.gibbs.lapack import solve_upper
from bayint.engines.gibbs.regression import add_scaled, copy, dot, precision_root
from bayint.families.clusters.quadrature import Density

_PATH_LENGTH = 1.4  # in posterior sds; about a quarter of an orbit, which gives a fresh draw
_MOST_STEPS = 12
_TARGET_ACCEPTANCE = 0.75


@large_kernel
def move_jointly(
    density: Density,
    rows: Rows,
    position: Position,
    variance: Floats,
    terms: Ints,
    rate: float,
    rng: Generator,
) -> None:
    """These terms' coefficients, whose priors are N(0, variance)."""
    upper, definite = precision_root(rows.gram, 1.0, variance, terms)
    if not definite:
        return
    longest = position.step_sizes[HAMILTONIAN]
    # The real curvature varies over the posterior, so the step does too.
    step = longest * (0.5 + 0.5 * rng.random())
    n_steps = min(_MOST_STEPS, math.ceil(_PATH_LENGTH / longest))
    coef, momentum, vector = position.coef.copy(), np.empty(len(terms)), np.empty(len(terms))
    for i in range(len(terms)):
        momentum[i] = rng.standard_normal()
    log_ratio, log_likelihood = _energy(coef, variance, terms, momentum), 0.0
    copy(position.eta, position.trial_eta)
    for turn in range(n_steps + 1):
        log_likelihood = evaluate_trial(density, rows, position, position.shape[0])
        for i, term in enumerate(terms):
            vector[i] = _score(rows, term, position.trial[1]) - coef[term] / variance[term]
        solve_upper(upper, vector, True)
        add_scaled(momentum, step if 0 < turn < n_steps else step / 2, vector)
        if turn < n_steps:
            copy(momentum, vector)
            solve_upper(upper, vector, False)
            for i, term in enumerate(terms):
                coef[term] += step * vector[i]
                add_term(rows, term, step * vector[i], position.trial_eta)
    log_ratio -= _energy(coef, variance, terms, momentum)
    accepted = decide(position, coef, log_likelihood, log_ratio, rng)
    tuned = longest * math.exp(rate * (accepted - _TARGET_ACCEPTANCE) / 2)
    position.step_sizes[HAMILTONIAN] = min(tuned, _PATH_LENGTH)


@kernel
def _energy(coef: Floats, variance: Floats, terms: Ints, momentum: Floats) -> float:
    """Minus the log density of the coefficients' prior and of the momentum."""
    total = dot(momentum, momentum)
    for term in terms:
        total += coef[term] ** 2 / variance[term]
    return total / 2


@kernel
def _score(rows: Rows, term: int, slope: Floats) -> float:
    first, second, third = three_factors(rows, term)
    total = 0.0
    for i in range(len(slope)):
        total += slope[i] * (first[i] * second[i] * third[i])
    return total
