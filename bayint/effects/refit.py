"""Fit the free terms again without shrinkage, beside each posterior draw of all the others."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.parallel import add_up, in_threads
from bayint.effects.adjustment import Adjustment
from bayint.effects.noise import UnitNoise, centred_normals
from bayint.engines.records import shape_and_dispersion
from bayint.families.clusters.likelihood import Clustered
from bayint.families.likelihood import Likelihood
from bayint.models.pilot import LEAST_CURVATURE, fit_pilot
from bayint.models.unpenalized import weak_variances
from bayint.posterior.by_units import UnitScores
from bayint.posterior.posterior import Posterior
from bayint.posterior.residuals import MOST_LEVERAGE

# Of how a covariate's coefficient in a stratum differs from the whole table's, on the link scale or
# in sds of the noise. It counts as a few rows, so that a small stratum still has an answer.
_STRATUM_VARIANCE = 0.25
_FEW = 0.5  # the share of an exposure's information past which a residual says nothing
_MOST_ODDS = 9.0  # of a leverage that is judged from draws, which the robust step has stretched


class Refit(NamedTuple):
    """In the data's units. A draw is coef + spread, with `noise` - `pull` @ spread on the free."""

    adjusted: Adjustment
    rows: Ints  # of the training rows
    where: str  # those in words, unless they are all
    coef: Floats  # (terms,)
    spread: Floats  # (terms, draws): the posterior's, about its mean
    pull: Floats  # (free terms, terms): how the free terms make up for a change in any other
    noise: Floats  # (free terms, draws)
    with_sd: Floats | float  # likewise: how they move with the draws of the clusters' sd

    def deviations(self, gradients: Floats) -> Floats:
        """Shape (functions, draws), for linear functions of shape (functions, terms)."""
        on_free = gradients[:, self.adjusted.free]
        return np.asarray((gradients - on_free @ self.pull) @ self.spread + on_free @ self.noise)


class Refitter:
    """For one imputation, with its training rows."""

    def __init__(
        self, posterior: Posterior, adjusted: Adjustment, rng: Generator, noise: UnitNoise | None
    ) -> None:
        training = posterior.own_rows("")
        self._x, self._likelihood, self._adjusted = training.x, posterior.likelihood, adjusted
        self._unit_noise, self._sd_ratios = noise, posterior.relative_cluster_sd
        self._rng, outcome = rng, self._likelihood.outcome
        coef = np.pad(posterior.coef, ((0, len(adjusted.terms) - len(posterior.coef)), (0, 0)))
        mean = coef.mean(axis=1)
        self._spread = coef - mean[:, None]
        mean[0] -= outcome.centre
        self._mean = mean / outcome.unit  # like all that follows, on the standardised scale
        self._dispersion = shape_and_dispersion(posterior.draws)[1] / outcome.unit**2
        robust = posterior.robust
        leverage, ratio = (robust.mean_leverage, robust.mean_ratio) if robust else (0.0, 1.0)
        self._other_leverage = max(leverage - adjusted.free.sum() / len(training.y), 0.0)
        eta, variance = posterior.training_eta
        self._eta = (eta - outcome.centre) / outcome.unit
        # Times a row's weight, this is about h / (1 - h) for its leverage h in the whole model.
        self._leverage_odds = variance / outcome.unit**2 / (self._dispersion * ratio)
        self._leverage_odds /= 1 - leverage

    def refit(self, rows: Ints, where: str) -> Refit:
        """On the rows of the stratum that `where` names, or on all."""
        terms, free, own = self._adjusted
        x, refitted = self._x[:, rows], terms.subset(free)
        variance, replaced = weak_variances(refitted, self._likelihood.family), free
        if where:
            replaced = own
            variance[1:][~own[free][1:]] = _STRATUM_VARIANCE
        coef = np.where(replaced, 0, self._mean)
        start = np.where(replaced, self._mean, 0)[free]
        offset = self._eta[rows] - refitted.combine(start, x)
        likelihood = self._likelihood.subset(rows).with_offset(offset)
        pilot = fit_pilot(refitted, x, likelihood, variance, start, tolerance=1e-3)
        coef[free] += pilot.coef
        weight = np.maximum(likelihood.expected_curvature(pilot.eta, pilot.shape), LEAST_CURVATURE)

        def cross_products(block: slice) -> Floats:
            values = terms.evaluate(x[:, block])
            return (values[free] * weight[block]) @ values.T

        crossed = add_up(in_threads(cross_products, terms.blocks(x.shape[1])))
        if likelihood.couples_rows:
            crossed += likelihood.coupling(terms, x, pilot.eta, weight)[:-1, :-1][free]
        precision = crossed[:, free] + np.diag(1 / variance)
        covariance, outcome = np.linalg.inv(precision), self._likelihood.outcome
        sandwich = np.diag(self._dispersion / variance)  # the prior's part
        noise = np.zeros((len(variance), self._spread.shape[1]))
        if self._unit_noise:
            root = np.linalg.cholesky(precision / self._dispersion)
            shape, axes = (pilot.shape, self._dispersion), np.linalg.inv(root)
            units = self._unit_noise.units
            found = UnitScores.of(likelihood, refitted, x, pilot.eta, shape, axes, units, rows)
            noise = axes.T @ self._unit_noise.of_deviations(found.deviations, rows)
            sandwich += self._dispersion**2 * root @ found.fallback @ root.T
        elif likelihood.family.free_variance:
            variances = self._score_variances(likelihood, rows, precision, pilot.slope, weight)
            sandwich += refitted.cross_products(x, variances, variances)[:-1, :-1]
        else:
            sandwich += crossed[:, free]
        normals = centred_normals(self._rng, len(sandwich), self._spread.shape[1])
        noise = outcome.unit * (noise + _root(covariance @ sandwich @ covariance) @ normals)
        with_sd: Floats | float = 0.0
        if isinstance(likelihood, Clustered) and not likelihood.family.link.is_identity:
            score = refitted.sums(likelihood.slopes_in_progress(pilot.eta, pilot.shape)[None], x)[0]
            with_sd = np.outer(covariance @ score, likelihood.progress(self._sd_ratios))
        coef *= outcome.unit
        coef[0] += outcome.centre
        spread = np.where(replaced[:, None], 0, self._spread)
        return Refit(
            self._adjusted, rows, where, coef, spread, covariance @ crossed, noise, with_sd
        )

    def _score_variances(
        self, likelihood: Likelihood, rows: Ints, precision: Floats, score: Floats, weight: Floats
    ) -> Floats:
        """Each row's squared score, made larger for its leverage, as in the HC2 sandwich.

        That is the row's own in the whole model, whose products may follow a small group's noise.
        Where few rows carry an exposure, it is raised as a t distribution with their degrees of
        freedom would raise it. Where very few do, the family's variance takes its place.
        """
        terms, free, own = self._adjusted
        refitted, order = terms.subset(free), np.argsort(own[free], kind="stable")
        whitening = np.linalg.inv(np.linalg.cholesky(precision[np.ix_(order, order)]))
        x, n_own = self._x[:, rows], own.sum()

        def leverages(block: slice) -> Floats:
            squares = (whitening @ refitted.evaluate(x[:, block])[order]) ** 2 * weight[block]
            return np.array([squares.sum(axis=0), squares[-n_own:].sum(axis=0)])

        leverage, share = np.hstack(list(in_threads(leverages, refitted.blocks(len(score)))))
        of_free = 1 / (1 - np.minimum(leverage, MOST_LEVERAGE))
        of_all = 1 + np.minimum(weight * self._leverage_odds[rows], _MOST_ODDS)
        squares, expected = score**2 * np.maximum(of_all, of_free), self._dispersion * weight
        leverage = np.minimum(leverage + self._other_leverage, MOST_LEVERAGE)
        if likelihood.family.counts_events:  # it is the events that must not be few
            share *= 1 + 0.5 / weight
            expected *= max(squares.sum() / weight.sum(), 1)
        share = np.minimum(share, _FEW)
        doubt = np.maximum(share / _FEW, leverage) ** 2
        return np.asarray((1 - doubt) * squares / (1 - share) ** 3 + doubt * expected)


def _root(covariance: Floats) -> Floats:
    squares, directions = np.linalg.eigh(covariance)
    return np.asarray((directions * np.sqrt(np.maximum(squares, 0))) @ directions.T)
