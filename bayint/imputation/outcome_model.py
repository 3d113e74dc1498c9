"""What the outcome says of a missing value: the fitted model, made cheap enough to redraw often.

A short run of the real sampler shows which terms matter, and how large they are. Those then get
normal priors of that size, and each update draws them from a normal approximation.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.linalg import cholesky, solve_triangular

from bayint._support.arrays import Floats, Ints
from bayint.engines.diagnostics import Diagnostics
from bayint.engines.gibbs.driver import sample_by_gibbs
from bayint.engines.records import Draws, Problem, Settings
from bayint.families.family import UNPENALIZED_VARIANCE
from bayint.imputation.noise import Noise
from bayint.models.pilot import LEAST_CURVATURE, fit_pilot
from bayint.terms.terms import Terms

_PILOT_WARMUP, _PILOT_DRAWS = 100, 100
_MOST_TERMS = 300
_WIDENING = 1, 2
_UNRESOLVED = 0.05  # a term is left out if the data's precision is under this share of the prior's
_SAMPLE_ROWS = 2000
_JITTER = 1e-10  # of the diagonal, for collinear terms


def unjudged(draws: Draws) -> Diagnostics:
    """For a run that is not to be made longer, unless Stan diverged."""
    divergences = int(np.sum(draws.sample_stats.get("diverging", 0)))
    return Diagnostics(1.0, np.inf, divergences, len(draws.coef))


class OutcomeModel:
    """For one cause. `eta` is that of the latest draw, for the rows as they are now imputed."""

    def __init__(self, problem: Problem, scores: list[Floats], rng: Generator) -> None:
        """`scores` holds each column's, and is kept current by the chain."""
        self._likelihood, x = problem.likelihood, problem.x
        seed = np.random.SeedSequence(rng.integers(2**63))
        settings = Settings(1, _PILOT_DRAWS, _PILOT_WARMUP, seed, progress=False)
        draws, _ = sample_by_gibbs(problem, settings, unjudged)
        coef, self.dispersion = draws.coef[0], float(np.mean(draws.scales.get("sigma", 1.0)) ** 2)
        mean, shape = coef.mean(axis=0), float(np.median(draws.scales.get("shape", 1.0)))
        variance = _WIDENING[0] * coef.var(axis=0) + _WIDENING[1] * mean**2
        shrunk = problem.plan.design.shrunk
        variance[~shrunk] += UNPENALIZED_VARIANCE * self.dispersion

        curvature = self._likelihood.at(problem.terms.combine(mean, x), shape)[2] / self.dispersion
        stride = 1 + len(curvature) // _SAMPLE_ROWS
        resolved = (
            variance * stride * (problem.terms.evaluate(x[:, ::stride]) ** 2 @ curvature[::stride])
        )
        least = np.sort(resolved[shrunk])[-_MOST_TERMS:].min(initial=np.inf)
        kept = ~shrunk | (resolved >= max(least, _UNRESOLVED))
        self._terms, self._variance, self._mode = (
            problem.terms.subset(kept),
            variance[kept],
            mean[kept],
        )
        self._parts: dict[int, tuple[Terms, Terms, Floats, Ints]] = {}
        self._noise = Noise(scores) if self._likelihood.family.quadratic else None
        self.update(x, rng, most_steps=20)

    def update(self, x: Floats, rng: Generator, most_steps: int = 1) -> None:
        """Draw the parameters, given the completed rows."""
        likelihood, variance = self._likelihood, self._variance / self.dispersion
        pilot = fit_pilot(self._terms, x, likelihood, variance, self._mode, most_steps, 1.0)
        precision = pilot.information + np.diag(1 / variance + _JITTER * np.diag(pilot.information))
        noise = solve_triangular(cholesky(precision), rng.standard_normal(len(variance)))
        self._mode, self._shape = pilot.coef, pilot.shape
        self._coef = pilot.coef + np.sqrt(self.dispersion) * noise
        self.eta = self._terms.combine(self._coef, x)
        _, slope, curvature = likelihood.at(self.eta, self._shape)
        self._rows = likelihood
        if given_baseline := likelihood.given_baseline():  # which is held at its estimate
            log_baseline = np.log(np.maximum(curvature, LEAST_CURVATURE)) - self.eta
            self._rows = given_baseline.with_offset(log_baseline)
        if self._noise:
            self._noise.update(self.eta, slope, rng, most_steps)
        family = likelihood.family
        if family.free_variance and not likelihood.has_shape:
            found = slope @ slope / curvature.mean() / rng.chisquare(len(slope))
            self.dispersion = found if family.quadratic else max(found, 1.0)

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
        density, slope, _ = repeated.at(eta.ravel(), self._shape).reshape(3, *eta.shape)
        if self._noise:
            return self._noise.log_density(slope, eta, rows, predictor, scores)
        return np.asarray(density / self.dispersion)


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
