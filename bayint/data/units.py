"""The independent units of a study, which are clusters or a survey's PSUs, and its weights."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaincinv

from bayint._support.arrays import Floats, Ints
from bayint.data.survey import Survey
from bayint.families.clusters.groups import RowGroups, renumbered
from bayint.families.family import even_shares

LEAST_DEGREES_OF_FREEDOM = 3  # with fewer, a t distribution has no variance
MOST_GROUPS = 1000  # their totals give a standard error to 2%


@dataclass(frozen=True)
class Grouping:
    """What a fit keeps of its units. It holds no label."""

    cluster: Hashable | None
    survey: Survey | None
    n_units: int  # that have a row
    sizes: tuple[int, ...]  # the units in each stratum that has a row, also those without one
    n_outside: int = 0  # rows outside the subset, or of weight 0
    effective_rows: int = 0  # as many rows of equal weight would say as much

    @property
    def degrees_of_freedom(self) -> int:
        return self.n_units - len(self.sizes)

    @property
    def unit_name(self) -> str:
        if self.survey is None:
            return "cluster"
        return "row" if self.survey.psu is None else "PSU"

    @property
    def columns(self) -> list[Hashable]:
        return self.survey.design_columns if self.survey else [self.cluster]


class _Merged(NamedTuple):
    groups: RowGroups
    stratum: Ints  # (groups,)
    sizes: Ints  # (strata,): their groups, also those without a row


@dataclass(frozen=True, eq=False)
class Units:
    """Variances come from the totals of groups: the units or, if they are many, runs of them."""

    grouping: Grouping
    codes: Ints  # (rows,): each row's unit
    stratum: Ints  # (rows,)
    weights: Floats | None = None  # (rows,), adding up to `effective_rows`
    labels: tuple[Hashable, ...] = ()  # of clusters

    @classmethod
    def weighted(cls, grouping: Grouping, codes: Ints, stratum: Ints, weights: Floats) -> "Units":
        """Weights of any scale get Kish's, at which the likelihood says about as much as they."""
        weights = weights / weights.max()
        effective = round(weights.sum() ** 2 / (weights @ weights))
        # Rounded, so that weights of another scale give the very same draws.
        weights = (weights * (effective / weights.sum())).astype(np.float32).astype(np.float64)
        return cls(replace(grouping, effective_rows=effective), codes, stratum, weights)

    def subset(self, rows: Ints) -> "Units":
        """Some rows, within the whole design."""
        present, codes = renumbered(self.codes[rows])
        strata, stratum = renumbered(self.stratum[rows])
        grouping = replace(self.grouping, n_units=len(present))
        if self.weights is None:
            labels = tuple(self.labels[unit] for unit in present)
            return Units(replace(grouping, sizes=(len(present),)), codes, stratum, None, labels)
        grouping = replace(grouping, sizes=tuple(grouping.sizes[each] for each in strata))
        return Units.weighted(grouping, codes, stratum, self.weights[rows])

    @property
    def groups(self) -> RowGroups:
        return self._merged.groups

    def totals(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Shape (groups, columns), from the values of those rows, of shape (rows, columns)."""
        codes = self.groups.codes[rows]
        cells, shape = (codes, np.arange(len(codes))), (len(self.groups), len(codes))
        return np.asarray(sparse.csr_array((np.ones(len(codes)), cells), shape) @ values)

    def deviations(self, totals: Floats) -> Floats:
        """A matrix D, for which D'D is the design's variance of the sum of the groups' totals.

        Each is taken from its stratum's mean, in which a group without rows counts as 0. One that
        is alone in its stratum is taken from 0, the mean of all, which errs on the wide side.
        """
        _, stratum, sizes = self._merged
        means = RowGroups(stratum).sums(totals) * np.where(sizes > 1, 1 / sizes, 0)[:, None]
        inflation, absent = sizes / np.maximum(sizes - 1, 1), sizes - np.bincount(stratum)
        found = np.vstack(
            [
                (totals - means[stratum]) * np.sqrt(inflation)[stratum, None],
                (-means * np.sqrt(inflation * absent)[:, None])[absent > 0],
            ]
        )
        if len(found) <= 2 * MOST_GROUPS:
            return found
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(found))  # of very many strata
        return RowGroups(np.arange(len(found)) % MOST_GROUPS).sums(found * signs[:, None])

    def standard_errors(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Of the sum of each column of `values`, by the design."""
        return np.asarray(np.linalg.norm(self.deviations(self.totals(values, rows)), axis=0))

    def student_scales(self, n_draws: int, rows: Ints | slice = slice(None)) -> Floats:
        """What turns each draw's normal error into a t, with those rows' degrees of freedom."""
        n_units, n_strata = (
            np.count_nonzero(np.bincount(c[rows])) for c in (self.codes, self.stratum)
        )
        half = np.clip(n_units - n_strata, LEAST_DEGREES_OF_FREEDOM, MOST_GROUPS) / 2
        return np.asarray(np.sqrt(half / gammaincinv(half, even_shares(n_draws))))

    @cached_property
    def _merged(self) -> _Merged:
        """The units of a stratum are dealt out at random, those without rows among them."""
        sizes = np.array(self.grouping.sizes)
        stratum = np.empty(self.grouping.n_units, np.int64)
        stratum[self.codes] = self.stratum
        if (per_group := -(-sizes.sum() // MOST_GROUPS)) == 1:
            return _Merged(RowGroups(self.codes), stratum, sizes)
        counts = np.maximum(-(-sizes // per_group), np.minimum(sizes, 2))
        group, firsts = np.empty_like(stratum), np.cumsum(counts) - counts
        members, rng = RowGroups(stratum), np.random.default_rng(0)
        for at, units in enumerate(np.split(members.order, members.bounds[1:-1])):
            group[units] = firsts[at] + rng.permutation(sizes[at])[: len(units)] % counts[at]
        present, group = renumbered(group)
        of_groups = np.cumsum(counts).searchsorted(present, "right")
        return _Merged(RowGroups(group[self.codes]), of_groups, counts)
