"""Approaches that part the background into sets, and complete a row from its own set."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from bayint.arrays import Bools, Floats, Ints
from bayint.shapley.estimated.completions import Completions, Conditional, Sets, row_keys
from bayint.shapley.estimated.ctree import TreeGrower


class Interventional:
    """One set: the known columns say nothing of the others."""

    borrows = True

    def __init__(self, background: Floats, weights: Floats) -> None:
        self._background, self._weights, self._keys = background, weights, row_keys(background)

    def given(self, known: Bools, n_samples: int | None, rng: Generator) -> Conditional:
        set_of = self._partition(known)
        sets = self._merged(set_of(self._background), known).limited(n_samples, rng.random())

        def complete(x: Floats) -> Iterator[Completions]:
            yield Completions(known, x, set_of(x), sets, self._background, np.zeros_like(x))

        return complete

    def _partition(self, known: Bools) -> Callable[[Floats], Ints]:
        return lambda x: np.zeros(x.shape[1], dtype=np.int64)

    def _merged(self, set_of: Ints, known: Bools) -> Sets:
        """Rows of a set that agree in the unknown columns are one filling."""
        keys = self._keys[~known].sum(axis=0) + set_of
        _, firsts, copy_of = np.unique(keys, return_index=True, return_inverse=True)
        order = np.lexsort((firsts, set_of[firsts]))
        weights = np.bincount(copy_of, self._weights).astype(np.float64)
        return Sets.exact(set_of[firsts[order]], firsts[order], weights[order])


class Ctree(Interventional):
    """The leaves of a conditional inference tree (Redelmeier, Jullum and Aas 2020)."""

    def __init__(self, background: Floats, weights: Floats, n_levels: Ints) -> None:
        super().__init__(background, weights)
        self._grower = TreeGrower.of(background, n_levels)

    def _partition(self, known: Bools) -> Callable[[Floats], Ints]:
        return self._grower.grow(known).leaves
