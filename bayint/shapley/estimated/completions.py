"""Rows completed for a coalition: the known columns are their own, and the others filled in.

A row's completions lie together, in REPLICATES batches whose spread gives the Monte Carlo error.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.compiled import kernel
from bayint.shapley.estimated.coalitions import REPLICATES


class SampleBudget(NamedTuple):
    """How many completions a row gets for one coalition."""

    samples: int  # whole batches of pairs
    whole: int  # a set of background rows up to this size is not sampled

    @classmethod
    def of(cls, n_samples: int, weight: float = 1.0) -> "SampleBudget":
        """The error is least if samples are shared out by each coalition's weight."""
        samples = 2 * REPLICATES * math.ceil(n_samples * weight / (2 * REPLICATES))
        return cls(samples, max(samples, n_samples))


EVERY_ROW = SampleBudget.of(2**40)


class Sets(NamedTuple):
    """Weighted sets of fillings, which several rows may share."""

    bounds: Ints  # (sets + 1,)
    fillings: Ints  # for each member, its position among the background's rows, or the samples
    weights: Floats  # they add up to 1 in each set
    unsampled: Floats  # (sets,): the share of its population that a set leaves out

    @classmethod
    def exact(cls, set_of: Ints, fillings: Ints, weights: Floats) -> "Sets":
        """`set_of` must be sorted."""
        bounds = np.append(0, np.cumsum(np.bincount(set_of)))
        weights = weights / np.bincount(set_of, weights)[set_of]
        return cls(bounds, fillings, weights, np.zeros(len(bounds) - 1))

    def limited(self, budget: SampleBudget, start: float) -> "Sets":
        """A systematic sample of each large set; `start` is uniform on (0, 1)."""
        return Sets(*_sample_sets(self, budget.samples, budget.whole, start))

    def matrix(self, n_fillings: int) -> sparse.csr_array:
        shape = len(self.unsampled), n_fillings
        return sparse.csr_array((self.weights, self.fillings, self.bounds), shape)


class Margins(NamedTuple):
    """For each column, its values at evenly spaced normal scores from -reach to reach."""

    values: Floats
    reach: float


UNCHANGED = Margins(np.empty((0, 0)), 0.0)


@dataclass(frozen=True, eq=False)
class Completions:
    """An unknown value is source[column, filling] + shifts[column, row], through the margins."""

    known: Bools
    x: Floats  # (columns, rows)
    set_of: Ints  # (rows,)
    sets: Sets
    source: Floats  # (columns, fillings)
    shifts: Floats  # (columns, rows)
    margins: Margins = UNCHANGED

    @cached_property
    def ends(self) -> Ints:
        """The number of completions up to and with each row."""
        bounds = self.sets.bounds
        return (bounds[1:] - bounds[:-1])[self.set_of].cumsum()

    @property
    def size(self) -> int:
        return int(self.ends[-1])

    def pieces(self, capacity: int) -> Iterator["Completions"]:
        """Runs of rows with about so many completions."""
        if self.size <= capacity:
            yield self
            return
        stops = np.flatnonzero(np.diff(self.ends // capacity, append=-1)) + 1
        for rows in map(slice, np.append(0, stops), stops):
            x, shifts = self.x[:, rows], self.shifts[:, rows]
            yield replace(self, x=x, set_of=self.set_of[rows], shifts=shifts)

    def fill(self, out: Floats, start: int) -> None:
        """Write to out[:, start:], for `out` of shape (columns, room)."""
        x, shifts = np.ascontiguousarray(self.x), np.ascontiguousarray(self.shifts)
        _fill(self.known, x, self.set_of, self.sets, self.source, shifts, self.margins, out, start)

    def filled(self) -> Floats:
        """Shape (columns, completions)."""
        out = np.empty((len(self.known), self.size))
        self.fill(out, 0)
        return out

    def averages(self, values: Floats, start: int) -> tuple[Floats, Floats]:
        """Of values[:, start:]: means of shape (outputs, rows), and their deviations by batch."""
        batches = _batch_sums(values, start, self.set_of, self.sets)
        means = batches.sum(axis=0)
        factor = np.sqrt(self.sets.unsampled[self.set_of] / (REPLICATES - 1))
        return means, (REPLICATES * batches - means) * factor


Conditional = Callable[[Floats], Iterator[Completions]]  # for successive runs of the rows x


class Approach(Protocol):
    borrows: bool  # the fillings are background rows

    def given(self, known: Bools, budget: SampleBudget, rng: Generator) -> Conditional: ...


def row_keys(x: Floats) -> Ints:
    """Shape (columns, rows). Two rows agree in some columns if their sums over those agree."""
    keys = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, size=x.shape)
    codes = np.array([np.unique(values, return_inverse=True)[1] for values in x])
    return np.take_along_axis(keys, codes, axis=1)


@kernel
def _sample_sets(
    sets: Sets, samples: int, whole: int, start: float
) -> tuple[Ints, Ints, Floats, Floats]:
    bounds, unsampled = np.zeros(len(sets.bounds), np.int64), np.zeros(len(sets.unsampled))
    room = len(sets.fillings) if whole >= samples else samples * len(unsampled)
    fillings, weights = np.empty(room, np.int64), np.empty(room)
    for each in range(len(unsampled)):
        member, past, base = sets.bounds[each], sets.bounds[each + 1], bounds[each]
        size = past - member
        if size <= whole:
            for i in range(size):
                fillings[base + i] = sets.fillings[member + i]
                weights[base + i] = sets.weights[member + i]
            bounds[each + 1] = base + size
            continue
        squares = 0.0
        for i in range(member, past):
            squares += sets.weights[i] ** 2
        # Only with equal weights is no row drawn twice.
        unsampled[each] = 1 - samples / size if size * squares < 1 + 1e-9 else 1.0
        reached = sets.weights[member]
        for i in range(samples):
            while reached < (i + start) / samples and member < past - 1:
                member += 1
                reached += sets.weights[member]
            place = base + i % REPLICATES * (samples // REPLICATES) + i // REPLICATES
            fillings[place], weights[place] = sets.fillings[member], 1 / samples
        bounds[each + 1] = base + samples
    return bounds, fillings[: bounds[-1]], weights[: bounds[-1]], unsampled


@kernel
def _fill(
    known: Bools,
    x: Floats,
    set_of: Ints,
    sets: Sets,
    source: Floats,
    shifts: Floats,
    margins: Margins,
    out: Floats,
    start: int,
) -> None:
    for column in range(len(known)):
        at, gathered, held = start, np.empty(0), -1
        for row in range(len(set_of)):
            fillings = sets.fillings[sets.bounds[set_of[row]] : sets.bounds[set_of[row] + 1]]
            run = out[column, at : at + len(fillings)]
            at += len(fillings)
            if known[column]:
                for i in range(len(run)):
                    run[i] = x[column, row]
                continue
            if held != set_of[row]:
                gathered, held = np.empty(len(run)), set_of[row]
                for i in range(len(run)):
                    gathered[i] = source[column, fillings[i]]
            if margins.reach > 0:
                _through_margin(
                    gathered, shifts[column, row], margins.values[column], margins.reach, run
                )
            else:
                shift = shifts[column, row]
                for i in range(len(run)):
                    run[i] = gathered[i] + shift


@kernel
def _through_margin(scores: Floats, shift: float, table: Floats, reach: float, out: Floats) -> None:
    last = len(table) - 1
    rate, top = last / (2 * reach), last - 1e-6
    for i in range(len(out)):
        position = min(max((scores[i] + shift + reach) * rate, 0.0), top)
        below = np.uint32(position)
        low = table[below]
        out[i] = low + (position - below) * (table[below + np.uint32(1)] - low)


@kernel
def _batch_sums(values: Floats, start: int, set_of: Ints, sets: Sets) -> Floats:
    """Weighted sums, of shape (batches, outputs, rows)."""
    sums = np.empty((REPLICATES, len(values), len(set_of)))
    for output in range(len(values)):
        at = start
        for row in range(len(set_of)):
            first = sets.bounds[set_of[row]]
            size = sets.bounds[set_of[row] + 1] - first
            for batch in range(REPLICATES):
                low, high = batch * size // REPLICATES, (batch + 1) * size // REPLICATES
                weights, run = (
                    sets.weights[first + low : first + high],
                    values[output, at + low : at + high],
                )
                total = 0.0
                for i in range(len(run)):
                    total += weights[i] * run[i]
                sums[batch, output, row] = total
            at += size
    return sums
