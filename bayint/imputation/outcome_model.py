"""What the outcome says of a missing value: the fitted model, made cheap enough to redraw often.

A short run of the real sampler shows which terms matter, and how large they are. Those then get
normal priors of that size, and each update draws them from a normal approximation.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.linalg import cholesky, solve_triangular

from bayint._support.arrays import Bools, Floats, Ints, sample_rows
from bayint.engines.gibbs.short_runs import rough_draws
from bayint.engines.records import Problem, shape_and_dispersion
from bayint.families.clusters.likelihood import Clustered
from bayint.families.family import UNPENALIZED_VARIANCE
from bayint.families.likelihood import Likelihood
from bayint.imputation.clusters import Intercepts
from bayint.imputation.noise import Noise
from bayint.models.pilot import LEAST_CURVATURE, fit_pilot
from bayint.terms.terms import Terms

_MOST_TERMS = 300
_WIDENING = 2  # a prior's variance is that of the draws, plus so many times their squared mean
_UNRESOLVED = 0.05  # a term is left out if the data's precision is under this share of the prior's
_SAMPLE_ROWS = 2000
_JITTER = 1e-10  # of the diagonal, for collinear terms
_FIRST_STEPS = 20


class OutcomeModel:
    """For one cause. `eta` is that of the latest draw, for the rows as they are now imputed.

    It includes any clusters' intercepts.
    """

    def __init__(self, problem: Problem, scores: list[Floats], rng: Generator) -> None:
        """`scores` holds each column's, and is kept current by the chain."""
        likelihood, x = problem.likelihood, problem.x
        self._base, self.intercepts = likelihood, None
        if isinstance(likelihood, Clustered):
            self._base, self.intercepts = likelihood.base, Intercepts(likelihood)
        draws = rough_draws(problem, rng)
        mean, self._dispersion = draws.coef[0].mean(axis=0), shape_and_dispersion(draws)[1]
        variance = draws.coef[0].var(axis=0) + _WIDENING * mean**2
        variance[~problem.plan.design.shrunk] += UNPENALIZED_VARIANCE * self._dispersion
        kept = _resolved_terms(problem, mean, variance / self._dispersion)
        self._terms = problem.terms.subset(kept)
        self._variance, self._mode = variance[kept], mean[kept]
        self._parts: dict[int, tuple[Terms, Terms, Floats, Ints]] = {}
        self._noise = Noise(scores, likelihood.weights) if likelihood.family.quadratic else None
        self.refit(x, _FIRST_STEPS)
        self.draw(x, rng, _FIRST_STEPS)

    def refit(self, x: Floats, most_steps: int = 1) -> None:
        """The normal approximation, given the completed rows."""
        likelihood = self.intercepts.likelihood if self.intercepts else self._base
        variance = self._variance / self._dispersion
        pilot = fit_pilot(self._terms, x, likelihood, variance, self._mode, most_steps, 1.0)
        precision = pilot.information + np.diag(1 / variance + _JITTER * np.diag(pilot.information))
        self._mode, self._shape, self._root = pilot.coef, pilot.shape, cholesky(precision)

    def draw(self, x: Floats, rng: Generator, noise_steps: int = 1) -> None:
        """The coefficients, any intercepts, and the noise."""
        error = solve_triangular(self._root, rng.standard_normal(len(self._mode)))
        self._coef = self._mode + np.sqrt(self._dispersion) * error
        self.eta, base, shape = self._terms.combine(self._coef, x), self._base, self._shape
        likeliest = self.intercepts.likeliest(self.eta, shape) if self.intercepts else 0 * self.eta
        self._rows = _independent_rows(base, self.eta + likeliest)
        if self.intercepts:
            noise = shape, self._dispersion
            self.eta += self.intercepts.draw(self._rows, self.eta, likeliest, noise, rng)
        _, slope, curvature = self._rows.at(self.eta, shape)
        residual = slope / base.weights
        if self._noise:
            self._noise.update(self.eta, residual, rng, noise_steps)
        if base.family.free_variance and not base.has_shape:
            found = slope @ residual / curvature.sum() * base.n_rows / rng.chisquare(base.n_rows)
            self._dispersion = found if base.family.quadratic else max(found, 1.0)

    def eta_at(self, predictor: int, x: Floats, rows: Ints) -> Callable[[Floats], Floats]:
        """From some values of the predictor to these rows' eta at each, of shape (values, rows)."""
        if predictor not in self._parts:
            self._parts[predictor] = _split(self._terms, predictor)
        own, others, membership, positions = self._parts[predictor]
        multipliers = (membership * self._coef[positions]) @ others.evaluate(x[:, rows])
        rest = self.eta[rows] - np.sum(own.evaluate(x[:, rows]) * multipliers, axis=0)

        def at(values: Floats) -> Floats:
            factors = own.evaluate(np.broadcast_to(values, (len(x), len(values))))
            return np.asarray(rest + factors.T @ multipliers)

        return at

    def log_likelihood(self, eta: Floats, rows: Ints, predictor: int, scores: Floats) -> Floats:
        """Up to a constant for each row. It and `eta` have shape (the predictor's bins, rows)."""
        repeated = self._rows.subset(np.tile(rows, len(eta)))
        weighted = repeated.at(eta.ravel(), self._shape).reshape(3, *eta.shape)
        density, slope = weighted[:2] / self._base.weights[rows]  # a row is one participant
        if self._noise:
            return self._noise.log_density(slope, eta, rows, predictor, scores)
        return np.asarray(density / self._dispersion)


def _resolved_terms(problem: Problem, mean: Floats, variance: Floats) -> Bools:
    """The unshrunk ones, and those of which the data say most beside a prior of this variance."""
    terms, x, likelihood = problem.terms, problem.x, problem.likelihood
    eta, shrunk = terms.combine(mean, x), problem.plan.design.shrunk
    curvature = likelihood.at(eta, likelihood.best_shape(eta))[2]
    some = sample_rows(len(eta), _SAMPLE_ROWS)
    resolved = variance * (terms.evaluate(x[:, some]) ** 2 @ curvature[some]) * len(eta) / len(some)
    least = np.sort(resolved[shrunk])[-_MOST_TERMS:].min(initial=np.inf)
    return np.asarray(~shrunk | (resolved >= max(least, _UNRESOLVED)))


def _independent_rows(likelihood: Likelihood, eta: Floats) -> Likelihood:
    """With any baseline hazard held at its estimate for this eta."""
    if (given_baseline := likelihood.given_baseline()) is None:
        return likelihood
    expected = np.maximum(likelihood.at(eta, 1.0)[2], LEAST_CURVATURE)
    return given_baseline.with_offset(np.log(expected) - eta)


def _split(terms: Terms, predictor: int) -> tuple[Terms, Terms, Floats, Ints]:
    """The terms that hold the predictor, each as its own factors times the others.

    Returns the distinct own parts; each term's other part; which own part each has, as a matrix of
    shape (own parts, those terms); and the terms' positions.
    """
    positions = np.flatnonzero(terms.involving([predictor]))
    slots, is_own = terms.slots[positions], terms.predictors[positions] == predictor
    own, which = np.unique(np.sort(np.where(is_own, slots, -1)), axis=0, return_inverse=True)
    parts = (Terms(terms.factors, each).compacted() for each in (own, np.where(is_own, -1, slots)))
    return next(parts), next(parts), np.eye(len(own))[:, which.ravel()], positions
