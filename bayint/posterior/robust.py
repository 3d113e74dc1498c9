"""Robust draws: one step after either engine, for noise that the family does not describe.

The scores' variance comes from the rows' residuals, or from those of whole clusters or PSUs. See
docs/methods/robust.md.
"""

from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Bools, Floats, Ints, sample_rows
from bayint._support.parallel import add_up, in_threads
from bayint.data.units import Units
from bayint.engines.records import Draws, Problem, shape_and_dispersion
from bayint.families.likelihood import Likelihood
from bayint.posterior.by_units import draws_by_units
from bayint.posterior.observations import ResidualShape
from bayint.posterior.residuals import Residuals, eta_moments
from bayint.posterior.stretch import Stretch
from bayint.posterior.variance_function import (
    FittedVariance,
    VarianceFunction,
    fit_variance_function,
)
from bayint.terms.terms import Terms

# Chosen by coverage on simulated data: see docs/methods/robust.md.
HALF_TRUST = 0.02  # the leverage at which a row's own residual and the variance function tie
SURPRISE = 6.0  # a squared residual counts in full, as far as it passes this many variances
# An estimated log variance that has variance v widens a 95% interval as exp(this v) would.
_STUDENT = 1.2
_OVERFITTING = 3.0  # the most that choosing terms takes from a squared residual, per leverage
_MOST_ROWS = 20_000


class Robustness(NamedTuple):
    """What a fit keeps of the step."""

    variance: VarianceFunction
    shape: ResidualShape | None  # None for counts
    mean_leverage: float
    mean_ratio: float  # of the variance that was found to the family's


def robust_draws(
    problem: Problem, draws: Draws, units: Units | None
) -> tuple[Floats, Robustness | None]:
    """The stretched coefficients. They and `draws` are on the standardised scale."""
    terms, x, family = problem.terms, problem.x, problem.likelihood.family
    if units and not family.free_variance:
        return draws_by_units(problem, draws, units), None
    likelihood, coef, counts = problem.likelihood, draws.coef, family.counts_events
    if units:
        coef, (likelihood, everyone) = (
            draws_by_units(problem, draws, units),
            _own_noise(problem, draws),
        )
    else:
        everyone = Residuals.of(terms, x, likelihood, draws)
    eta = problem.likelihood.expected_on_link(everyone.eta)
    some = sample_rows(x.shape[1], _MOST_ROWS)
    sample = everyone.of_rows(some)
    fitted = fit_variance_function(terms, x[:, some], eta[some], sample, counts)
    sample_ratio = fitted.function.ratio(terms, x[:, some], eta[some])
    if not units:
        coef = _by_rows(problem, coef, everyone, eta, fitted)
    shape = None
    if not counts:
        eta_variance = sample.eta_variance if units else eta_moments(terms, x[:, some], coef)[1]
        shape = ResidualShape.of(likelihood, some, sample, sample_ratio, eta_variance)
    means = float(everyone.leverage.mean()), float(sample_ratio.mean())
    return coef, Robustness(fitted.function, shape, *means)


def _own_noise(problem: Problem, draws: Draws) -> tuple[Likelihood, Residuals]:
    """Each row's, which a new observation will have: unweighted, and about its cluster's mean."""
    whole, (shape, dispersion) = problem.likelihood, shape_and_dispersion(draws)
    eta = problem.terms.combine(draws.coef.mean(axis=(0, 1)), problem.x)
    likelihood = whole.given_intercepts(eta, shape).weighted(None)
    residuals = Residuals.of(problem.terms, problem.x, likelihood, draws)
    weight = np.maximum(whole.at(eta, shape)[2], 1e-100)
    of_intercepts = dispersion * (weight - whole.score_variances(weight)) / weight**2
    return likelihood, residuals._replace(eta_variance=residuals.eta_variance + of_intercepts)


def _by_rows(
    problem: Problem, coef: Floats, everyone: Residuals, eta: Floats, fitted: FittedVariance
) -> Floats:
    terms, x, counts = problem.terms, problem.x, problem.likelihood.family.counts_events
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
    return stretched(coef, terms, shrunk, x[:, rows], information, information * ratio)


def stretched(
    coef: Floats, terms: Terms, shrunk: Bools, x: Floats, expected: Floats, found: Floats
) -> Floats:
    """Draws whose rows' scores have the variances `found`, in place of those `expected`."""
    stretch = Stretch(coef, shrunk)
    directions = stretch.directions(lambda some: _products(terms, x, some, expected, found)[0])
    return stretch.applied(directions, *_products(terms, x, directions, expected, found))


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
