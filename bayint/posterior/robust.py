"""Robust draws: one step after either engine, for noise that the family does not describe.

With V the posterior covariance and H the likelihood's curvature, V H V is the part of V that comes
from the noise, and the rest is the prior's. The draws are stretched about their mean, so that this
part becomes the sandwich V J V, where J is the variance of the scores. See docs/methods/robust.md.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, orth, solve_triangular

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.parallel import add_up, in_threads
from bayint.engines.records import Draws, Problem
from bayint.posterior.observations import ResidualShape
from bayint.posterior.residuals import Residuals, eta_moments
from bayint.posterior.variance_function import VarianceFunction, fit_variance_function
from bayint.terms.terms import Terms

# Chosen by coverage on simulated data: see docs/methods/robust.md.
HALF_TRUST = 0.02  # the leverage at which a row's own residual and the variance function tie
SURPRISE = 6.0  # a squared residual counts in full, as far as it passes this many variances
PRIOR_OVER_POSTERIOR = 6.0  # a shrunk term's prior variance, over the mean square of its draws
# An estimated log variance that has variance v widens a 95% interval as exp(this v) would.
_STUDENT = 1.2
_OVERFITTING = 3.0  # the most that choosing terms takes from a squared residual, per leverage
_MOST_ROWS = 20_000
_MOST_DIRECTIONS, _DIRECTIONS_PER_TERM, _SPARE_DIRECTIONS = 500, 2, 30
_VAGUE = 1e4  # an unshrunk term's prior variance, over the mean square of its draws


class Robustness(NamedTuple):
    """What a fit keeps of the step."""

    variance: VarianceFunction
    shape: ResidualShape | None  # None for counts
    mean_leverage: float
    mean_ratio: float  # of the variance that was found to the family's


def robust_draws(problem: Problem, draws: Draws) -> tuple[Floats, Robustness]:
    """The stretched coefficients. They and `draws` are on the standardised scale."""
    terms, x, likelihood = problem.terms, problem.x, problem.likelihood
    everyone, counts = Residuals.of(terms, x, likelihood, draws), likelihood.family.counts_events
    eta, some = (
        likelihood.expected_on_link(everyone.eta),
        slice(None, None, -(-x.shape[1] // _MOST_ROWS)),
    )
    sample = everyone.of_rows(some)
    fitted = fit_variance_function(terms, x[:, some], eta[some], sample, counts)
    sample_ratio = fitted.function.ratio(terms, x[:, some], eta[some])

    rows, multiple = _telling_rows(everyone)
    chosen, at = everyone.of_rows(rows), (terms, x[:, rows], eta[rows])
    smooth = fitted.function.ratio(*at) * np.exp(_STUDENT * np.minimum(fitted.uncertainty(*at), 1))
    # Terms that were chosen on these rows leave residuals too small. Rare counts may, by chance.
    least = 0.05 if counts else max(1 - _OVERFITTING * everyone.leverage.mean(), 0.05)
    own = chosen.standardized**2 / np.clip(np.mean(everyone.standardized**2), least, 1)
    # A residual says little of the variance where few rows, or few events, decide the fit.
    doubt = chosen.leverage + counts * chosen.eta_variance / 2
    smooth += np.maximum(own - SURPRISE * smooth, 0)
    ratio = (doubt * smooth + HALF_TRUST * own) / (doubt + HALF_TRUST)
    shrunk, information = problem.plan.design.shrunk, multiple * chosen.information
    coef = stretched(draws.coef, terms, shrunk, x[:, rows], information, information * ratio)

    shape = None
    if not counts:
        _, eta_variance = eta_moments(terms, x[:, some], coef)
        shape = ResidualShape.of(likelihood, some, sample, sample_ratio, eta_variance)
    means = float(everyone.leverage.mean()), float(sample_ratio.mean())
    return coef, Robustness(fitted.function, shape, *means)


def stretched(
    coef: Floats, terms: Terms, shrunk: Bools, x: Floats, expected: Floats, found: Floats
) -> Floats:
    """Draws whose rows' scores have the variances `found`, in place of those `expected`.

    In a basis where V = I, they are multiplied by the symmetric root of I + J - H. That is done
    only in the directions that the data inform, which are few even if the terms are many.
    """
    flat = coef.reshape(-1, len(terms))
    mean = flat.mean(axis=0)
    distances = flat - mean
    squares = mean**2 + np.mean(distances**2, axis=0)
    prior = np.maximum(squares * np.where(shrunk, PRIOR_OVER_POSTERIOR, _VAGUE), 1e-300)
    n_informed = np.sum(np.where(shrunk, mean**2 / prior * PRIOR_OVER_POSTERIOR, 1))
    count = int(min(_DIRECTIONS_PER_TERM * n_informed + _SPARE_DIRECTIONS, _MOST_DIRECTIONS))
    directions = np.diag(np.sqrt(prior))
    if 2 * count < len(terms):  # H pulls any draws into the span of its leading eigenvectors
        some = distances[np.linspace(0, len(flat) - 1, min(count, len(flat))).astype(int)]
        pulled, _ = _products(terms, x, some, expected, found)
        directions = orth((pulled * np.sqrt(prior)).T, 1e-9).T * np.sqrt(prior)
    curved, scores = _products(terms, x, directions, expected, found)
    curvature = curved @ directions.T
    root = cholesky(curvature + np.diag(1 + 1e-10 * np.diag(curvature)), lower=True)
    half = solve_triangular(root, scores - curvature, lower=True)
    changes, axes = np.linalg.eigh(solve_triangular(root, half.T, lower=True))
    axes = solve_triangular(root.T, axes).T
    # Each axis is read off the draws by the posterior's precision, so that the others stay put.
    reading, writing = axes @ (curved + directions / prior), axes @ directions
    writing *= np.sqrt(np.maximum(1 + changes, 0))[:, None] - 1
    return np.asarray((flat + distances @ reading.T @ writing).reshape(coef.shape))


def _products(
    terms: Terms, x: Floats, directions: Floats, expected: Floats, found: Floats
) -> tuple[Floats, Floats]:
    """D H and D J D', for directions D of shape (directions, terms)."""

    def of_block(rows: slice) -> Floats:
        values = terms.evaluate(x[:, rows])
        along = directions @ values
        scores = along * np.sqrt(found[rows])
        return np.hstack([(along * expected[rows]) @ values.T, scores @ scores.T])

    both = add_up(in_threads(of_block, terms.blocks(x.shape[1])))
    return both[:, : len(terms)], both[:, len(terms) :]


def _telling_rows(residuals: Residuals) -> tuple[Ints, Floats]:
    """Of many rows, a sample in proportion to their influence; and how many each stands for."""
    influence = residuals.leverage * (1 + residuals.standardized**2)
    if len(influence) <= _MOST_ROWS:
        return np.arange(len(influence)), np.ones(len(influence))
    chances = np.minimum(_MOST_ROWS * influence / influence.sum(), 1)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return rows, 1 / chances[rows]
