"""Updates of sigma, which multiplies the prior sd of every penalised coefficient too."""

import math

from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.regression import Regression, add_scaled, column_of, copy, dot, draw_sigma
from bayint.engines.gibbs.steps import accepts, propose
from bayint.families.gaussian import SIGMA_PRIOR_SCALE, SIGMA_PRIOR_SHAPE
from bayint.models.linked_prior import UNPENALIZED, LinkedPrior

_ROWS_PER_TERM = 2  # with fewer, the coefficients hold sigma more tightly than the rows do


@large_kernel
def draw_noise(
    likelihood: Condensed, prior: LinkedPrior, state: Regression, variance: Floats, rng: Generator
) -> None:
    """sigma given the residuals and the penalised coefficients."""
    relative = variance.copy()  # to sigma^2
    sum_of_squares = dot(state.residual, state.residual)
    count = likelihood.n_rows - prior.sigma_power
    for term in range(len(variance)):
        if prior.kind[term] != UNPENALIZED:
            relative[term] /= state.sigma[0] ** 2
            sum_of_squares += state.coef[term] ** 2 / relative[term]
            count += 1
    state.sigma[0] = draw_sigma(sum_of_squares, count, rng)
    if likelihood.n_rows < _ROWS_PER_TERM * len(variance):
        _move_with_coefs(likelihood, prior, state, relative, rng)


@kernel
def _move_with_coefs(
    likelihood: Condensed, prior: LinkedPrior, state: Regression, relative: Floats, rng: Generator
) -> None:
    """Multiply sigma by c, and a coefficient by c to the power of its prior's share in it."""
    step, old = propose(1.5 / math.sqrt(likelihood.n_rows), rng), state.sigma[0]
    new, coef, residual = old * math.exp(step), state.coef.copy(), state.residual.copy()
    log_ratio = (prior.sigma_power - likelihood.n_rows - 2 * SIGMA_PRIOR_SHAPE) * step
    for term in range(len(coef)):
        if prior.kind[term] != UNPENALIZED:
            share = 1 / (1 + likelihood.gram[term, term] * relative[term])
            coef[term] *= math.exp(share * step)
            add_scaled(residual, state.coef[term] - coef[term], column_of(likelihood, term))
            squares = (state.coef[term] / old) ** 2 - (coef[term] / new) ** 2
            log_ratio += (share - 1) * step + squares / (2 * relative[term])
    log_ratio += (SIGMA_PRIOR_SCALE + dot(state.residual, state.residual) / 2) / old**2
    log_ratio -= (SIGMA_PRIOR_SCALE + dot(residual, residual) / 2) / new**2
    if accepts(log_ratio, rng):
        state.sigma[0] = new
        copy(coef, state.coef)
        copy(residual, state.residual)
