"""The variance of the scores between independent units, and the draws that follow from it.

Each unit is left out in turn, to first order, as in the CR3 sandwich (Bell and McCaffrey 2002,
Survey Methodology 28). docs/methods/clusters-and-surveys.md has the method.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.parallel import in_threads
from bayint.data.units import Units
from bayint.engines.records import Draws, Problem, shape_and_dispersion
from bayint.families.clusters.groups import RowGroups, renumbered
from bayint.families.likelihood import Likelihood
from bayint.families.survival.baseline import Baseline
from bayint.models.pilot import LEAST_CURVATURE, information_at
from bayint.posterior.stretch import Stretch
from bayint.terms.design import Design
from bayint.terms.terms import Terms

_INFORMED = 0.002  # the data's precision over the prior's, under which a direction is left alone
_RUN_ROWS = 2048
# (I - H)^-1 is summed as a series. Cutting it short bounds it where one unit decides a direction.
_SERIES_TERMS, _SERIES_TOLERANCE = 8, 0.01
_DECISIVE = 0.5  # the leverage, summed over directions, from which a unit may decide one
# A row's doubt is its leverage and, for events, half of its eta's variance. Beyond so many times
# the usual doubt it counts, and at this much more the family's variance is added in full.
_USUAL_DOUBTS, _FULL_DOUBT = 3.0, 0.33


class UnitScores(NamedTuple):
    """Their variance is deviations' deviations + fallback. The last axes are whitened ones."""

    totals: Floats  # (groups, axes): minus how far leaving each out moves the coefficients
    deviations: Floats  # of those, as from `Units.deviations`
    fallback: Floats  # the family's own variance, where too few units or events show another

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        terms: Terms,
        x: Floats,
        eta: Floats,
        noise: tuple[float, float],
        axes: Floats,
        units: Units,
        rows: Ints,
    ) -> "UnitScores":
        """For a likelihood of those training `rows`, with the family's shape and dispersion.

        `axes`, of shape (axes, terms), are orthonormal under the posterior's precision.
        """
        shape, dispersion = noise
        _, slope, weight = likelihood.at(eta, shape)
        weight = np.maximum(weight, LEAST_CURVATURE)
        influence = likelihood.influence(terms, x, eta, slope, weight)
        present, codes = renumbered(units.groups.codes[rows])
        single, sampling_weights = (axes / np.sqrt(dispersion)).astype("f4"), likelihood.weights

        def of_run(run: Ints) -> tuple[Floats, Floats]:
            own = codes[run] - codes[run[0]]
            totals, roots = np.zeros((own[-1] + 1, len(terms))), []
            for block in terms.blocks(len(run)):
                scores, block_roots = influence(run[block])
                starts = np.flatnonzero(np.diff(own[block], prepend=-1))
                totals[own[block][starts]] += np.add.reduceat(scores, starts, axis=1).T
                roots.append(block_roots.T.astype("f4") @ single.T)
            whole, totals = np.vstack(roots), totals @ axes.T / dispersion
            leverage = np.vecdot(whole, whole)
            doubt = leverage * (1 + likelihood.family.counts_events / (2 * weight[run]))
            doubt = np.clip((doubt - _USUAL_DOUBTS * np.median(doubt)) / _FULL_DOUBT, 0, 1)
            doubted = whole[doubt > 0] * (doubt * np.sqrt(sampling_weights[run]))[doubt > 0, None]
            fallback, cuts = doubted.T @ doubted, np.flatnonzero(np.diff(own)) + 1
            sizes = np.bincount(own, leverage)
            for total, its_roots, size in zip(totals, np.split(whole, cuts), sizes, strict=True):
                total[:] = _left_out(total, its_roots)
                if size > _DECISIVE:
                    fallback += _decided(its_roots)
            return totals, fallback

        totals, fallback = np.zeros((len(units.groups), len(axes))), np.zeros((len(axes),) * 2)
        runs = RowGroups(codes).runs(_RUN_ROWS)
        for run, (own, its_fallback) in zip(runs, in_threads(of_run, runs), strict=True):
            totals[present[codes[run[0]] : codes[run[-1]] + 1]] = own
            fallback += its_fallback
        # Leaving out has made up for the fitted mean, as does the divisor of the design's variance.
        return cls(totals, units.deviations(totals) * np.sqrt(1 - 1 / len(totals)), fallback)


def _left_out(score: Floats, roots: Floats) -> Floats:
    """(I - H)^-1 score, for a unit's share H = roots' roots of the precision."""
    total, term = score.copy(), score.astype(roots.dtype)
    for _ in range(_SERIES_TERMS - 1):
        term = (roots @ term) @ roots
        if (size := term @ term) > total @ total:  # rounding, or a rough share, passes the whole
            break
        total += term
        if size < _SERIES_TOLERANCE**2 * (total @ total):
            break
    return total


def _decided(roots: Floats) -> Floats:
    """H^4: all of the unit's share where it decides alone, and so has no residual; else little."""
    if len(roots) < roots.shape[1]:
        return np.asarray(roots.T @ np.linalg.matrix_power(roots @ roots.T, 3) @ roots)
    return np.asarray(np.linalg.matrix_power(roots.T @ roots, 4))


class InformedDirections:
    """Those of the coefficients that the data inform, as `axes` for `UnitScores`."""

    def __init__(
        self,
        coef: Floats,
        design: Design,
        x: Floats,
        likelihood: Likelihood,
        noise: tuple[float, float],
    ) -> None:
        """On the standardised scale, with the family's shape and dispersion."""
        terms, (shape, dispersion) = design.terms, noise
        self.eta, self._stretch = (
            terms.combine(coef.mean(axis=(0, 1)), x),
            Stretch(coef, design.shrunk),
        )
        self._rows = likelihood, terms, x, self.eta, noise
        information = information_at(terms, x, likelihood, self.eta, shape) / dispersion
        directions = self._stretch.directions(lambda some: some @ information)
        sizes, rotation = np.linalg.eigh(directions @ information @ directions.T)
        informed = sizes >= min(_INFORMED, sizes[-1])
        self._directions, self._lengths = (
            rotation.T[informed] @ directions,
            np.sqrt(1 + sizes[informed]),
        )
        self._curved, self.axes = (
            self._directions @ information,
            self._directions / self._lengths[:, None],
        )

    def scores(self, units: Units) -> UnitScores:
        return UnitScores.of(*self._rows, self.axes, units, np.arange(len(self.eta)))

    def stretched(self, scores: UnitScores) -> Floats:
        variance = scores.deviations.T @ scores.deviations + scores.fallback
        variance *= np.outer(self._lengths, self._lengths)
        return self._stretch.applied(self._directions, self._curved, variance)


def draws_by_units(problem: Problem, draws: Draws, units: Units) -> Floats:
    """The stretched coefficients, with t tails. They and `draws` are on the standardised scale."""
    design, noise = problem.plan.design, shape_and_dispersion(draws)
    informed = InformedDirections(draws.coef, design, problem.x, problem.likelihood, noise)
    coef, mean = informed.stretched(informed.scores(units)), draws.coef.mean(axis=(0, 1))
    scales = units.student_scales(coef[..., 0].size).reshape(*coef.shape[:2], 1)
    return np.asarray(mean + scales * (coef - mean))


def baseline_by_units(
    problem: Problem, draws: Draws, baseline: Baseline, units: Units | None, rng: Generator
) -> Baseline:
    """With the further error in its level that comes from clusters, or from a survey's design.

    The baseline's own draws have that of independent events. Without `units`, the model is trusted.
    """
    likelihood, mean = problem.likelihood, draws.coef.mean(axis=(0, 1))
    _, slope, weight = likelihood.at(problem.terms.combine(mean, problem.x), 1.0)
    level, information = likelihood.baseline_levels(weight)
    assert likelihood.baseline_strata is not None
    of_rows, n_draws = level[likelihood.baseline_strata], baseline.increments.shape[1]
    variance, scales = 1 / np.maximum(information, LEAST_CURVATURE), np.ones(n_draws)
    if units:
        by_level = slope[:, None] * (of_rows[:, None] == np.arange(len(information)))
        found = np.sum(units.deviations(units.totals(by_level)) ** 2, axis=0) * variance**2
        # A level that few units share shows too little of its variance.
        variance = np.maximum(found, variance)
        scales = units.student_scales(n_draws)
    own = 1 / np.maximum(np.bincount(of_rows, weight, len(variance)), LEAST_CURVATURE)
    further = np.maximum(variance[:, None] * scales**2 - own[:, None], 0)
    further[own > 1] = 0  # without events, the baseline's own draws are far wider
    errors = np.sqrt(further) * rng.normal(size=further.shape)
    factors = np.exp(errors[baseline.of_pieces(level)])
    return replace(baseline, increments=baseline.increments * factors)
