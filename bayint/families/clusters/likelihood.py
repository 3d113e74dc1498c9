"""The likelihood of clustered rows, given the sd of their intercepts.

When eta changes, the intercepts' modes take up part of that. So the curvature is the rows' own,
less a part of rank one for each cluster, and the engines treat it as they do Cox's.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.compiled import callback
from bayint._support.parallel import add_up, in_threads, row_blocks
from bayint.families.clusters.groups import RowGroups, renumbered
from bayint.families.clusters.quadrature import Quadrature, integrate, log_likelihoods
from bayint.families.likelihood import DENSITY, Influence, Likelihood, TermValues
from bayint.families.survival.baseline import Baseline

_NODE_COUNTS = 3, 5, 7, 11, 15, 21, 31
# In the log-likelihood, over the root of the number of clusters. Estimates then err by under a
# tenth of their standard errors.
_QUADRATURE_ERROR = 0.01
_FINE, _COARSE = 1e-3, 0.3  # tolerances for the modes: for one eta, and for each of many draws
_PROBES, _PROBE_ERROR = 16, 0.07  # an error of that sd moves no estimate by more of its own
# A quadratic family's noise may be far under eta's unit, and one step finds its modes exactly.
_EXACT = 1e-10
_SD_STEP = 1.05  # over which the slopes' change is measured
_RUN_ROWS, _RUN_CELLS, _MOST_DRAWS = 1024, 16_000_000, 1000


@dataclass(frozen=True, eq=False)
class _Centred:
    """Terms less a value for each cluster. The last row of its x holds the clusters."""

    terms: TermValues
    shifts: Floats  # (clusters, terms)

    def evaluate(self, x: Floats) -> Floats:
        return np.asarray(self.terms.evaluate(x[:-1]) - self.shifts[x[-1].astype(np.intp)].T)

    def blocks(self, n_rows: int) -> list[slice]:
        return self.terms.blocks(n_rows)

    def __len__(self) -> int:
        return len(self.terms)


@dataclass(frozen=True, eq=False)
class Clustered(Likelihood):
    """For a quadratic family, eta and the intercepts are in sds of the noise."""

    base: Likelihood  # of the rows, given the intercepts
    groups: RowGroups
    rule: Quadrature

    couples_rows: ClassVar[bool] = True

    @classmethod
    def of(cls, base: Likelihood, codes: Ints, sd: float) -> "Clustered":
        level, events = np.empty(0, np.int64), np.empty(0)
        if base.baseline_strata is not None:
            level, events = _linked_by_strata(codes, base.baseline_strata), base.outcome.y
        rule = Quadrature.of(codes, level, events)._replace(tolerance=_COARSE)
        rule = rule.with_nodes(1 if base.family.quadratic else _NODE_COUNTS[1])
        return cls(base.family, base.outcome, base, RowGroups(codes), rule).with_sd(sd)

    @property
    def sd(self) -> float:
        return float(self.rule.precision**-0.5)

    def with_sd(self, sd: float) -> Self:
        return replace(self, rule=self.rule._replace(precision=float(sd) ** -2))

    def tuned(self, eta: Floats, shape: float) -> Self:
        """With the modes at this eta as the reference, and as few nodes as are accurate there."""
        out, modes = self.integrated(eta, shape)
        share = out[2] / (self.groups.sums(out[2]) + self.rule.precision)[self.rule.codes]
        rule = self.rule._replace(reference=eta + self.outcome.offset, mode=modes, share=share)
        if self.family.quadratic:
            return replace(self, rule=rule)
        options = [replace(self, rule=rule.with_nodes(count)) for count in _NODE_COUNTS]
        value, allowed = options[0].at(eta, shape)[0, 0], _QUADRATURE_ERROR * math.sqrt(len(modes))
        for option, finer in pairwise(options):
            coarse, value = value, finer.at(eta, shape)[0, 0]
            if abs(coarse - value) < allowed:
                return option
        return options[-1]

    def integrated(self, eta: Floats, shape: float) -> tuple[Floats, Floats]:
        """What `at` gives, and each cluster's likeliest intercept; or its log mean frailty."""
        out = np.empty((3, len(eta)))
        rule = self.rule._replace(tolerance=_EXACT if self.family.quadratic else _FINE)
        density, eta = callback(self.family.density, DENSITY), eta + self.outcome.offset
        if len(rule.level):  # without the anchor
            eta -= rule.events @ eta / max(rule.events.sum(), 1)
        return out, integrate(density, self.kernel_input, eta, float(shape), rule, np.True_, out)

    def at(self, eta: Floats, shape: float) -> Floats:
        return self.integrated(eta, shape)[0]

    @property
    def kernel_input(self) -> Floats:
        return self.base.kernel_input

    @property
    def quadrature(self) -> Quadrature:
        return self.rule

    @property
    def tolerates_rounding(self) -> bool:
        return bool(self.shrinkage.max() < 0.999)

    @property
    def baseline_strata(self) -> Ints | None:
        return self.base.baseline_strata

    @property
    def stan_data(self) -> dict[str, Any]:
        """Stan draws the intercepts themselves."""
        return self.base.stan_data | {
            "n_clusters": len(self.groups),
            "cluster": self.rule.codes + 1,
            "cluster_sd": self.sd,
            "intercept_sd": self.sd * np.sqrt(1 - self.shrinkage),
        }

    @cached_property
    def shrinkage(self) -> Floats:
        """At the reference: how much of each cluster's mean residual its intercept takes up."""
        return self.groups.sums(self.rule.share)

    def progress(self, sd: Floats | float) -> Floats:
        """The relative change in what the clusters' means say, from this sd to those.

        The scores change about in proportion. Unlike the log sd, it is bounded.
        """
        shrinkage = np.average(self.shrinkage, weights=self.shrinkage + 1e-300) + 1e-12
        kept = 1 / (1 + shrinkage * ((sd / self.sd) ** 2 - 1))
        return np.asarray((kept - 1) / np.maximum(kept, 1))

    def slopes_in_progress(self, eta: Floats, shape: float) -> Floats:
        """How each row's slope changes with `progress`."""
        stepped = self.with_sd(self.sd * _SD_STEP)
        change = stepped.at(eta, shape)[1] - self.at(eta, shape)[1]
        return np.asarray(change / self.progress(stepped.sd))

    def mean_intercepts(self, slope: Floats) -> Floats:
        """Given the rows, whose slopes balance the prior's pull on each."""
        return self.groups.sums(slope) / self.rule.precision

    def subset(self, rows: Ints | Bools) -> Self:
        (present, codes), old = renumbered(self.rule.codes[rows]), self.rule
        new = Clustered.of(self.base.subset(rows), codes, self.sd)
        rule = new.rule.with_nodes(len(old.nodes))._replace(
            tolerance=old.tolerance,
            reference=old.reference[rows],
            mode=old.mode[present],
            share=old.share[rows],
        )
        return replace(self, outcome=new.outcome, base=new.base, groups=new.groups, rule=rule)

    def with_offset(self, extra: Floats) -> Self:
        base = self.base.with_offset(extra)
        return replace(self, outcome=base.outcome, base=base)

    def given_intercepts(self, eta: Floats, shape: float) -> Likelihood:
        return self.base.with_offset(self.integrated(eta, shape)[1][self.rule.codes])

    def expected_curvature(self, eta: Floats, shape: float) -> Floats:
        return np.asarray(self.at(eta, shape)[2])

    def score_variances(self, curvature: Floats) -> Floats:
        return curvature * (1 - curvature / self._precisions(curvature)[self.rule.codes])

    def information_shares(self, x: Floats, curvature: Floats) -> Floats:
        totals = self.groups.sums(curvature)
        lost = np.average(totals / self._precisions(curvature), weights=totals)
        return np.asarray(1 - lost * self.groups.shares_between(x, curvature))

    def row_weights(self, eta: Floats, shape: float) -> Floats:
        return self.given_intercepts(eta, shape).row_weights(eta, shape)

    def bounding_rows(self, side: int) -> Bools:
        return self.base.bounding_rows(side)

    def curved(
        self, eta: Floats, shape: float, columns: Floats, weight: Floats | None = None
    ) -> Floats:
        weight = self.at(eta, shape)[2] if weight is None else weight
        falls = self.falls(self.groups.sums(weight[:, None] * columns), weight)
        within = columns - falls[self.rule.codes]
        return self.given_intercepts(eta, shape).curved(eta, shape, within, weight)

    def falls(self, sums: Floats, weight: Floats) -> Floats:
        """How far each intercept falls when eta rises by a column, of shape (clusters, columns).

        `sums` has the columns' sums in each cluster, weighted by the rows' curvature.
        """
        precisions = self._precisions(weight)
        falls, shrinkage = sums / precisions[:, None], 1 - self.rule.precision / precisions
        if len(self.rule.level):
            falls -= shrinkage[:, None] * self._common(falls, shrinkage)[self.rule.level]
        return np.asarray(falls)

    def coupling(self, terms: TermValues, x: Floats, eta: Floats, weight: Floats) -> Floats:
        sums = self.groups.term_sums(terms, x, weight)
        sums = np.column_stack([sums, self.groups.sums(weight * eta)])
        precisions = self._precisions(weight)

        def of_block(clusters: slice) -> Floats:
            root = sums[clusters] / np.sqrt(precisions[clusters, None])
            return np.asarray(-(root.T @ root))

        coupling = add_up(in_threads(of_block, terms.blocks(len(sums))))
        if not len(self.rule.level):
            return coupling
        # The baseline is profiled out of what the intercepts leave, and takes up the common level.
        shrinkage = 1 - self.rule.precision / precisions
        common = self._common(sums / precisions[:, None], shrinkage)
        sizes = np.bincount(self.rule.level, shrinkage * (precisions - self.rule.precision))
        falls, frailties = self.falls(sums, weight), self.integrated(eta, 1.0)[1]
        # What is left is shifted, so that the events' mean, and with it the anchor, stays as it is.
        shift, totals = self._at_events(falls), precisions - self.rule.precision
        cross = np.outer(sums.sum(axis=0) - totals @ falls + totals.sum() * shift / 2, shift)
        falls -= shift
        of_eta, frailties = falls[:, -1], frailties - self._at_events(frailties)
        base = self.base.with_offset((frailties + of_eta)[self.rule.codes])
        within, eta = _Centred(terms, falls[:, :-1]), eta - of_eta[self.rule.codes]
        coupling += base.coupling(within, self._with_codes(x), eta, weight)
        return np.asarray(coupling + cross + cross.T + (common.T * sizes) @ common)

    def influence(
        self, terms: TermValues, x: Floats, eta: Floats, slope: Floats, weight: Floats
    ) -> Influence:
        """That of the terms within the clusters, and of what the intercepts take up."""
        falls, codes = self.falls(self.groups.term_sums(terms, x, weight), weight), self.rule.codes
        base = self.given_intercepts(eta, 1.0) if len(self.rule.level) else self.base
        within = base.influence(_Centred(terms, falls), self._with_codes(x), eta, slope, weight)
        kept = 1 / (1 + np.sqrt(self._precisions(weight) / self.rule.precision))

        def of_rows(rows: Ints) -> tuple[Floats, Floats]:
            (scores, roots), between = within(rows), falls[codes[rows]].T
            roots += between * (kept[codes[rows]] * np.sqrt(weight[rows]))
            return scores + between * slope[rows], roots

        return of_rows

    def of_draws(self, terms: TermValues, x: Floats, coef: Floats, shapes: Floats) -> Floats:
        """The product is in single precision, but only of each draw's distance from their mean."""
        centre, density = coef.mean(axis=0), callback(self.family.density, DENSITY)
        distances = (coef - centre).astype(np.float32)
        quick, constant = self._quick(terms, x, coef, shapes)
        runs = [np.arange(x.shape[1])] if len(self.rule.level) else self.groups.runs(_RUN_ROWS)

        def of_part(part: tuple[Ints, slice]) -> Floats:
            rows, draws = part
            own = quick if len(self.rule.level) else quick.subset(rows)
            mean, moves = own.outcome.offset.copy(), np.empty((len(coef[draws]), len(rows)), "f4")
            for block in terms.blocks(len(rows)):
                values = terms.evaluate(x[:, rows[block]])
                mean[block] += centre @ values
                np.matmul(distances[draws], values.astype(np.float32), out=moves[:, block])
            return log_likelihoods(density, own.kernel_input, mean, moves, shapes[draws], own.rule)

        sizes = [min(max(_RUN_CELLS // len(rows), 1), _MOST_DRAWS) for rows in runs]
        pairs = zip(runs, sizes, strict=True)
        parts = [(rows, draws) for rows, size in pairs for draws in row_blocks(len(coef), size)]
        total = np.full(len(coef), constant)
        for (_, draws), found in zip(parts, in_threads(of_part, parts), strict=True):
            total[draws] += found
        return total

    def baseline_levels(self, weight: Floats) -> tuple[Ints, Floats]:
        level, of_rows = self.base.baseline_levels(weight)[0], self.rule.level[self.rule.codes]
        level[self.baseline_strata] = of_rows
        kept = (self.rule.precision / self._precisions(weight))[self.rule.codes]
        return level, np.bincount(of_rows, weight * kept).astype(np.float64)

    def _quick(
        self, terms: TermValues, x: Floats, coef: Floats, shapes: Floats
    ) -> tuple[Self, float]:
        """With the cheapest rule that, on a few of these draws, errs by a constant; and that."""
        some = np.linspace(0, len(coef) - 1, _PROBES).astype(np.intp)
        centre, density = coef.mean(axis=0), callback(self.family.density, DENSITY)
        etas = _combined(terms, np.vstack([centre, coef[some] - centre]), x)
        inputs = (
            self.kernel_input,
            etas[0] + self.outcome.offset,
            etas[1:].astype("f4"),
            shapes[some],
        )
        accurate = log_likelihoods(density, *inputs, self.rule)
        for count in (1, *_NODE_COUNTS)[bool(len(self.rule.level)) :]:
            rule = self.rule.with_nodes(count)._replace(tolerance=np.inf)
            if count > len(self.rule.nodes):
                break
            if (errors := accurate - log_likelihoods(density, *inputs, rule)).std() < _PROBE_ERROR:
                return replace(self, rule=rule), float(errors.mean())
        return self, 0.0

    def completed(
        self, terms: TermValues, x: Floats, coef: Floats, rng: Generator
    ) -> tuple[Floats, Baseline | None]:
        """The baseline of a typical cluster, with the frailties moving as the coefficients do."""
        if not len(self.rule.level):
            return coef, None
        centre = coef.mean(axis=0)
        eta = _combined(terms, centre, x)
        (_, _, weight), frailties = self.integrated(eta, 1.0)
        falls = self.falls(self.groups.term_sums(terms, x, weight), weight)
        base = self.base.with_offset((frailties + falls @ centre)[self.rule.codes])
        return base.completed(_Centred(terms, falls), self._with_codes(x), coef, rng)

    def _precisions(self, weight: Floats) -> Floats:
        """Of each intercept, given its rows."""
        return self.groups.sums(weight) + self.rule.precision

    def _common(self, falls: Floats, shrinkage: Floats) -> Floats:
        """Shape (levels, columns): the part of a rise in eta that the baseline takes up."""
        levels = RowGroups(self.rule.level)
        return np.asarray(levels.sums(falls) / (levels.sums(shrinkage)[:, None] + 1e-300))

    def _at_events(self, values: Floats) -> Floats:
        """The mean over the events, of values for each cluster."""
        events = self.groups.sums(self.rule.events)
        return np.asarray(events @ values / max(events.sum(), 1))

    def _with_codes(self, x: Floats) -> Floats:
        return np.vstack([x, self.rule.codes])


def _combined(terms: TermValues, coef: Floats, x: Floats) -> Floats:
    """As `Terms.combine`, which a likelihood's `TermValues` need not have."""
    blocks = in_threads(lambda rows: coef @ terms.evaluate(x[:, rows]), terms.blocks(x.shape[1]))
    return np.concatenate(list(blocks), axis=-1)


def _linked_by_strata(codes: Ints, strata: Ints) -> Ints:
    """For each cluster, a code that it shares with all that a chain of strata links it to."""
    n_clusters = codes.max() + 1
    size = n_clusters + strata.max() + 1
    links = sparse.coo_array((np.ones(len(codes)), (codes, n_clusters + strata)), (size, size))
    return renumbered(connected_components(links, directed=False)[1][:n_clusters])[1]
