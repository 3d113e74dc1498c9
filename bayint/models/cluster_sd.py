"""The sd of the clusters' intercepts, with the coefficients integrated out as in REML.

The engines take it as given. It has a half-Cauchy prior of scale 1: on the link scale or, for a
quadratic family, in sds of the noise.
"""

import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize_scalar

from bayint._support.arrays import Floats, Ints, sample_rows
from bayint.data.columns import Column
from bayint.families.clusters.likelihood import Clustered
from bayint.families.family import UNPENALIZED_VARIANCE
from bayint.families.likelihood import Likelihood
from bayint.models.pilot import fit_pilot
from bayint.terms.factors import linear_factors
from bayint.terms.terms import INTERCEPT, Terms

_FIRST_SD, _SD_BOUNDS = 0.5, (1e-3, 1e3)
_MOST_ROUNDS, _LONGEST_MOVE = 8, 1.5  # in the log sd
_SETTLED = 0.02, 0.5  # a move under either, in the log sd or in its standard errors, is the last
_LARGEST_ERROR = 0.8
_SAMPLE_ROWS = 2000


class SdProfile(NamedTuple):
    """The log posterior density of the log sd, about a fit that was made at the likelihood's."""

    likelihood: Clustered  # tuned at eta
    eta: Floats
    shape: float
    leverage: Floats  # (clusters,): the share of its own mean eta that each decides
    n_fitted: float  # the degrees of freedom that the coefficients take

    @classmethod
    def of(
        cls,
        likelihood: Clustered,
        terms: Terms,
        x: Floats,
        eta: Floats,
        shape: float,
        spread: Floats,
    ) -> "SdProfile":
        """`spread` times itself is the coefficients' covariance, and its last axis holds terms."""
        likelihood = likelihood.tuned(eta, shape)
        weight, shrinkage = likelihood.at(eta, shape)[2], likelihood.shrinkage + 1e-300
        falls = likelihood.falls(likelihood.groups.term_sums(terms, x, weight), weight) @ spread.T
        between = np.vecdot(falls, falls) / likelihood.sd**2
        leverage = between / shrinkage
        if len(level := likelihood.rule.level):  # which the baseline takes up
            leverage += shrinkage / np.bincount(level, shrinkage)[level]
        some = sample_rows(len(eta), _SAMPLE_ROWS)
        within = spread @ terms.evaluate(x[:, some]) - falls[likelihood.rule.codes[some]].T
        n_fitted = between.sum() + np.mean(weight[some] * np.sum(within**2, axis=0)) * len(eta)
        n_fitted = min(n_fitted, len(eta) / 2)
        return cls(likelihood, eta, shape, np.minimum(leverage, 1), n_fitted)

    @property
    def error(self) -> float:
        """Roughly the posterior sd of the log sd."""
        information = 2 * self.likelihood.shrinkage**2 @ (1 - self.leverage)
        return min(1 / math.sqrt(information + 1e-300), _LARGEST_ERROR)

    def kept(self, log_sd: float) -> Floats:
        """How much each cluster's mean says at that sd, beside what it does at the likelihood's."""
        growth = math.exp(2 * log_sd) / self.likelihood.sd**2
        return 1 / (1 + self.likelihood.shrinkage * (growth - 1))

    def density(self, log_sd: float) -> float:
        sd, outcome = math.exp(log_sd), self.likelihood.outcome
        density, slope, _ = self.likelihood.with_sd(sd).at(self.eta, self.shape)
        total = density.sum() - self.leverage @ np.log(self.kept(log_sd)) / 2
        if self.likelihood.family.quadratic:  # with the noise's sd integrated out
            squares = max(slope @ (outcome.y - self.eta), 1e-300)
            total += squares / 2 - (len(slope) - self.n_fitted) / 2 * math.log(squares)
        return float(total + log_sd - math.log1p(sd**2))


def likeliest(density: Callable[[float], float], sd: float, error: float) -> float:
    """The mode of the log sd, near this one."""
    bounds = np.clip(math.log(sd) + _LONGEST_MOVE * np.array([-1, 1]), *np.log(_SD_BOUNDS))
    found = minimize_scalar(lambda at: -density(at), bounds=bounds, options={"xatol": error / 5})
    return float(found.x)


class SdEstimator:
    """Alternates a pilot fit of the main effects with the sd."""

    def __init__(self, columns: Sequence[Column], x: Floats, base: Likelihood, codes: Ints) -> None:
        factors = [factor for own in map(linear_factors, count(), columns) for factor in own]
        self._terms, self._x = Terms.of([INTERCEPT, *((factor,) for factor in factors)]), x
        self._variance = np.append(UNPENALIZED_VARIANCE, np.ones(len(factors)))
        self.likelihood, self.eta = Clustered.of(base, codes, _FIRST_SD), np.zeros(x.shape[1])
        self.fit(beside=self.eta)

    def fit(self, beside: Floats) -> None:
        """Update `likelihood` and `eta`. `beside` is an eta that holds further terms."""
        likelihood, terms, x, start = self.likelihood, self._terms, self._x, None
        for _ in range(_MOST_ROUNDS):
            shifted = likelihood.with_offset(beside)
            pilot = fit_pilot(terms, x, shifted, self._variance, start, tolerance=0.5)
            root = cholesky(pilot.information + np.diag(1 / self._variance), lower=True)
            spread = solve_triangular(root, np.eye(len(terms)), lower=True)
            start, eta = pilot.coef, pilot.eta + beside
            profile = SdProfile.of(likelihood, terms, x, eta, pilot.shape, spread)
            log_sd = likeliest(profile.density, likelihood.sd, profile.error)
            move = abs(log_sd - math.log(likelihood.sd))
            likelihood = profile.likelihood.with_sd(math.exp(log_sd))
            if move < max(_SETTLED[0], _SETTLED[1] * profile.error):
                break
        self.likelihood, self.eta = likelihood.tuned(eta, pilot.shape), eta
