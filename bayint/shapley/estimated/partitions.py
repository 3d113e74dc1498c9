"""Approaches that part the background into sets, and complete a row from its own set."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Bools, Floats, Ints
from bayint.shapley.estimated.completions import (
    Completions,
    Conditional,
    SampleBudget,
    Sets,
    row_keys,
)
from bayint.shapley.estimated.ctree import TreeGrower


class Interventional:
    """One set: the known columns say nothing of the others."""

    borrows = True

    def __init__(self, background: Floats, weights: Floats) -> None:
        self._background, self._weights, self._keys = background, weights, row_keys(background)
        self._unmerged = Sets.exact(_one_set(background), np.arange(len(weights)), weights)

    def given(self, known: Bools, budget: SampleBudget, rng: Generator) -> Conditional:
        set_of, whole = self._partition(known, budget)
        sets = whole.limited(budget, rng.random())

        def complete(x: Floats) -> Iterator[Completions]:
            yield Completions(known, x, set_of(x), sets, self._background, np.zeros_like(x))

        return complete

    def _partition(
        self, known: Bools, budget: SampleBudget
    ) -> tuple[Callable[[Floats], Ints], Sets]:
        """What gives each row's set, and the sets."""
        keys = np.sort(self._keys[~known].sum(axis=0))
        if np.count_nonzero(np.diff(keys)) >= budget.whole:  # it would be sampled even if merged
            return _one_set, self._unmerged
        return _one_set, self._merged(_one_set(self._background), known)

    def _merged(self, set_of: Ints, known: Bools) -> Sets:
        """Rows of a set that agree in the unknown columns are one filling."""
        keys = self._keys[~known].sum(axis=0) + set_of
        _, firsts, copy_of = np.unique(keys, return_index=True, return_inverse=True)
        order = np.lexsort((firsts, set_of[firsts]))
        weights = np.bincount(copy_of, self._weights).astype(np.float64)
        return Sets.exact(set_of[firsts[order]], firsts[order], weights[order])


class Ctree(Interventional):
    """The leaves of a conditional inference tree (Redelmeier, Jullum and Aas 2020).

    A column with missing values is two to the tree: whether it is missing, and its value with the
    median filled in. A row that lacks what no background row lacks is not conditioned on that.

    The tree's tests take no weights, so it is grown on rows that are sampled by their weights. Its
    leaves then hold all rows.
    """

    def __init__(self, background: Floats, weights: Floats, n_levels: Ints) -> None:
        super().__init__(background, weights)
        self._has_gaps = np.asarray(np.isnan(background).any(axis=1))
        self._medians = np.zeros((len(background), 1))
        for column in np.flatnonzero(self._has_gaps):
            if len(present := background[column, ~np.isnan(background[column])]):
                self._medians[column] = np.quantile(present, 0.5, method="lower")
        n_levels = np.append(n_levels, np.zeros(self._has_gaps.sum(), dtype=np.int64))
        sample = background[:, _representative_rows(weights)]
        self._grower = TreeGrower.of(self._with_indicators(sample), n_levels)

    def given(self, known: Bools, budget: SampleBudget, rng: Generator) -> Conditional:
        conditioned_on = super().given
        by_usable = {known.tobytes(): conditioned_on(known, budget, rng)}

        def complete(x: Floats) -> Iterator[Completions]:
            usable = known[:, None] & (self._has_gaps[:, None] | ~np.isnan(x))
            changes = np.flatnonzero(np.diff(usable).any(axis=0)) + 1
            for start, stop in pairwise([0, *changes, x.shape[1]]):
                columns = usable[:, start].copy()
                if columns.tobytes() not in by_usable:
                    by_usable[columns.tobytes()] = conditioned_on(columns, budget, rng)
                for completions in by_usable[columns.tobytes()](x[:, start:stop]):
                    yield replace(completions, known=known)

        return complete

    def _partition(
        self, known: Bools, budget: SampleBudget
    ) -> tuple[Callable[[Floats], Ints], Sets]:
        if not known.any():
            return super()._partition(known, budget)
        tree = self._grower.grow(np.append(known, known[self._has_gaps]))

        def leaves(x: Floats) -> Ints:
            return tree.leaves(self._with_indicators(x))

        return leaves, self._merged(leaves(self._background), known)

    def _with_indicators(self, x: Floats) -> Floats:
        if not self._has_gaps.any():
            return x
        missing = np.isnan(x)
        return np.vstack([np.where(missing, self._medians, x), missing[self._has_gaps]])


def _representative_rows(weights: Floats) -> Ints:
    """A systematic sample of Kish's effective size: every row, if the weights are equal."""
    count = round(1 / float(weights @ weights))
    return np.asarray(np.cumsum(weights).searchsorted((np.arange(count) + 0.5) / count))


def _one_set(x: Floats) -> Ints:
    return np.zeros(x.shape[1], dtype=np.int64)
