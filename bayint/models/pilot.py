"""The one rough fit: penalised maximum likelihood, by iteratively reweighted least squares."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayint._support.arrays import Floats
from bayint.families.likelihood import Likelihood
from bayint.terms.terms import Terms

LEAST_CURVATURE = 1e-10  # keeps the working outcome of a row finite
_MOST_HALVINGS = 40
_ROUGH = 0.5  # the tolerance from which single precision will do
_JITTER = 1e-12  # of the diagonal, for terms that are collinear and all but unpenalised


class Pilot(NamedTuple):
    coef: Floats
    eta: Floats  # (rows,), without the offset
    slope: Floats  # (rows,), of the log-likelihood in eta: y less its mean, under a canonical link
    shape: float  # 1 for a family that has none
    information: Floats  # (terms, terms): X'WX, before the last step
    gradient: Floats  # (terms,), of the parabola with that curvature, at `coef`
    converged: bool


def information_at(
    terms: Terms, x: Floats, likelihood: Likelihood, eta: Floats, shape: float
) -> Floats:
    """Shape (terms, terms): minus the log-likelihood's second derivatives, for sigma = 1."""
    return _moments(terms, x, likelihood, eta, likelihood.at(eta, shape))[0]


def _moments(
    terms: Terms,
    x: Floats,
    likelihood: Likelihood,
    eta: Floats,
    at_eta: Floats,
    rough: bool = False,
) -> tuple[Floats, Floats]:
    """The information and the score."""
    weight = np.maximum(at_eta[2], LEAST_CURVATURE)
    products = terms.cross_products(
        x, at_eta[1] / weight, weight, rough and likelihood.tolerates_rounding
    )
    information = products[:-1, :-1]
    if likelihood.couples_rows:
        information = information + likelihood.coupling(terms, x, eta, weight)[:-1, :-1]
    return information, products[-1, :-1]


def fit_pilot(
    terms: Terms,
    x: Floats,
    likelihood: Likelihood,
    prior_variance: Floats | float,
    start: Floats | None = None,
    most_steps: int = 50,
    tolerance: float = 1e-6,
) -> Pilot:
    """The mode under independent normal priors, for sigma = 1.

    It has converged when a step would gain less than `tolerance` in log density.
    """
    variance = np.broadcast_to(prior_variance, len(terms))
    penalty = 1 / variance
    if start is None and terms.is_costly(x.shape[1]) and not likelihood.family.quadratic:
        start, first = np.zeros(len(terms)), terms.straight | (terms.slots[:, 0] < 0)
        if not first.all():  # the main effects alone take the first steps far more cheaply
            few = terms.subset(first)
            start[first] = fit_pilot(few, x, likelihood, variance[first], tolerance=5.0).coef
    coef = np.zeros(len(terms)) if start is None else start
    eta = np.zeros(x.shape[1]) if start is None else terms.combine(coef, x)
    for _ in range(most_steps):
        shape = likelihood.best_shape(eta)
        at_eta = likelihood.at(eta, shape)
        information, score = _moments(terms, x, likelihood, eta, at_eta, rough=tolerance >= _ROUGH)
        density, gradient = at_eta[0], score - penalty * coef
        precision = information + np.diag(penalty + _JITTER * np.diag(information))
        step = cho_solve(cho_factor(precision), gradient)
        shift, before = terms.combine(step, x), density.sum() - penalty @ coef**2 / 2
        converged = likelihood.family.quadratic or bool(step @ gradient < 2 * tolerance)
        for _ in range(_MOST_HALVINGS):  # with a log link, a whole step can overshoot by far
            density, slope, _ = likelihood.at(eta + shift, shape)
            if converged or density.sum() - penalty @ (coef + step) ** 2 / 2 > before:
                break
            step, shift = step / 2, shift / 2
        coef, eta = coef + step, eta + shift
        if converged:
            break
    gradient = score - information @ step
    return Pilot(coef, eta, slope, shape, information, gradient, converged)
