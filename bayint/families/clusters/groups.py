"""Sums over groups of rows, such as clusters, in one pass over the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.parallel import in_threads
from bayint.families.likelihood import TermValues


@dataclass(frozen=True, eq=False)
class RowGroups:
    codes: Ints  # (rows,): each row's group. Every code up to the largest occurs

    @cached_property
    def order(self) -> Ints:
        """The rows, group by group."""
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def bounds(self) -> Ints:
        """Shape (groups + 1,): where each group starts in that order, and the last one ends."""
        return np.append(0, np.cumsum(np.bincount(self.codes)))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def sums(self, values: Floats) -> Floats:
        """Over the first axis, of rows."""
        return np.add.reduceat(values[self.order], self.bounds[:-1])

    def term_sums(self, terms: TermValues, x: Floats, weight: Floats) -> Floats:
        """Shape (groups, terms)."""

        def of_block(block: slice) -> tuple[int, Floats]:
            rows = self.order[block]
            starts = np.flatnonzero(np.diff(self.codes[rows], prepend=-1))
            values = terms.evaluate(x[:, rows])
            values *= weight[rows]
            return self.codes[rows[0]], np.add.reduceat(values, starts, axis=1).T

        sums = np.zeros((len(self), len(terms)))
        for first, part in in_threads(of_block, terms.blocks(len(self.codes))):
            sums[first : first + len(part)] += part
        return sums

    def shares_between(self, x: Floats, weight: Floats) -> Floats:
        """Roughly how much of the variance of two predictors' product lies between the groups.

        The shape is (predictors + 1, predictors + 1), and the last position stands for none.
        """
        totals, between = self.sums(weight), np.ones(len(x) + 1)
        for j, values in enumerate(x):
            centred = values - np.average(values, weights=weight)
            between[j] = np.sum(self.sums(weight * centred) ** 2 / totals)
            between[j] /= max(weight @ centred**2, 1e-300)
        return np.outer(between, between)

    def runs(self, least_rows: int) -> list[Ints]:
        """All rows, in runs of whole groups that have about so many rows, or one larger group."""
        wanted = np.arange(least_rows, len(self.codes), least_rows)
        cuts = np.unique(self.bounds[self.bounds.searchsorted(wanted)])
        return np.split(self.order, cuts[cuts < len(self.codes)])


def renumbered(codes: Ints) -> tuple[Ints, Ints]:
    """The codes that occur, and each entry's position among those."""
    present, positions = np.unique(codes, return_inverse=True)
    return present, positions.astype(np.int64)
