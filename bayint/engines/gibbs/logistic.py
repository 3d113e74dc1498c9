"""Metropolis moves on the logistic likelihood itself, with the Pólya-Gamma weights integrated out.

The weights pin down eta in rows whose outcome is nearly certain, although those rows say little.
With rare events or separation, the level and spread of eta then move slowly; these moves free
them. The weights must be drawn afresh afterwards.
"""

import math

from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.gibbs.regression import Regression, copy, move_to
from bayint.engines.gibbs.steps import accepts
from bayint.engines.records import UNPENALIZED_VARIANCE, Likelihood

_ROWS_PER_LOG = 512  # a product of this many factors of at most 2 cannot overflow


@kernel
def log_likelihood(
    likelihood: Likelihood, state: Regression, stretch: float, shift: float
) -> float:
    """At stretch * eta + shift."""
    y, response, residual = likelihood.target, state.response, state.residual
    total = 0.0
    for start in range(0, likelihood.n_rows, _ROWS_PER_LOG):
        product = 1.0
        for i in range(start, min(start + _ROWS_PER_LOG, likelihood.n_rows)):
            margin = (2 * y[i] - 1) * (stretch * (response[i] - residual[i]) + shift)
            total += min(margin, 0.0)
            product *= 1 + math.exp(-abs(margin))
        total -= math.log(product)
    return total


@large_kernel
def try_coef(
    likelihood: Likelihood, state: Regression, coef: Floats, log_ratio: float, rng: Generator
) -> bool:
    """Propose `coef`. `log_ratio` holds all but the rows, real and made-up."""
    moved = Regression(state.coef.copy(), state.response, state.residual.copy(), state.weight)
    move_to(likelihood, moved, coef)
    log_ratio += log_likelihood(likelihood, moved, 1.0, 0.0)
    log_ratio -= log_likelihood(likelihood, state, 1.0, 0.0)
    for i in range(likelihood.n_rows, len(state.residual)):
        log_ratio += state.weight[i] * (state.residual[i] ** 2 - moved.residual[i] ** 2) / 2
    if not accepts(log_ratio, rng):
        return False
    copy(moved.residual, state.residual)
    copy(coef, state.coef)
    return True


@kernel
def try_affine(
    likelihood: Likelihood,
    state: Regression,
    unpenalized: Ints,
    stretch: float,
    shift: float,
    log_ratio: float,
    current: Floats,
    rng: Generator,
) -> bool:
    """Propose to multiply every coefficient by `stretch`, then add `shift` to the intercept.

    The caller stretches the prior sd of the penalised coefficients too, which cancels their
    Jacobian, and passes what that does to the log prior in `log_ratio`. `unpenalized` lists the
    other terms, the intercept first. `current[0]` is the log-likelihood, kept up to date.
    """
    coef = state.coef
    for term in unpenalized:
        moved = stretch * coef[term] + (shift if term == 0 else 0.0)
        log_ratio += math.log(stretch) + (coef[term] ** 2 - moved**2) / (2 * UNPENALIZED_VARIANCE)
    proposed = log_likelihood(likelihood, state, stretch, shift)
    if not accepts(log_ratio + proposed - current[0], rng):
        return False
    current[0] = proposed
    for term in range(len(coef)):
        coef[term] *= stretch
    coef[0] += shift
    for i in range(len(state.residual)):
        eta = state.response[i] - state.residual[i]
        state.residual[i] = state.response[i] - (stretch * eta + shift)
    return True
