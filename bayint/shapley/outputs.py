"""Draws of outputs, such as each feature's Shapley value, made a block of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.intervals import draw_blocks, side_by_side


class Shape(NamedTuple):
    rows: int
    outputs: int
    draws: int


class Distinct(NamedTuple):
    """Rows of one output, each standing for all rows whose draws are a multiple of its own."""

    output: int
    rows: Ints
    multiples: Floats  # for each, the sum of those multiples' absolute values
    draws: Floats  # (rows, draws)


class Outputs(Protocol):
    @property
    def shape(self) -> Shape: ...

    def block(self, rows: slice) -> Iterator[Floats]:
        """For each output in turn, a new array of shape (rows, draws)."""

    def averaged(self) -> "Outputs":
        """With few draws, whose mean is the posterior mean."""

    def distinct(self, rows: slice, shares: Floats) -> Iterator[Distinct]:
        """The rows in small pieces, without those that are known to add nothing.

        `shares` has every row's weight in a sum.
        """
        every = np.arange(rows.start, rows.stop)
        for piece in draw_blocks(len(every), self.shape.draws):
            shifted = slice(rows.start + piece.start, rows.start + piece.stop)
            for output, draws in enumerate(self.block(shifted)):
                yield Distinct(output, every[piece], shares[shifted], draws)


class Weights(Protocol):
    """What each term's coefficient is multiplied by, for each output and row."""

    @property
    def n_rows(self) -> int: ...
    @property
    def terms_of(self) -> list[Ints]: ...

    def weights(self, rows: slice) -> Iterator[Floats]:
        """For each output in turn, shape (its terms, rows)."""


@dataclass(frozen=True, eq=False)
class Linear(Outputs):
    """Outputs that are linear in the coefficients, of shape (terms, draws)."""

    source: Weights
    coef: Floats

    @property
    def shape(self) -> Shape:
        return Shape(self.source.n_rows, len(self.source.terms_of), self.coef.shape[1])

    @cached_property
    def _coef_of(self) -> list[Floats]:
        return [self.coef[terms] for terms in self.source.terms_of]

    def block(self, rows: slice) -> Iterator[Floats]:
        for weights, coef in zip(self.source.weights(rows), self._coef_of, strict=True):
            yield weights.T @ coef

    def distinct(self, rows: slice, shares: Floats) -> Iterator[Distinct]:
        for output, weights in enumerate(self.source.weights(rows)):
            kept, multiples = _proportional(weights, shares[rows])
            for piece in draw_blocks(len(kept), self.shape.draws):
                draws = weights[:, kept[piece]].T @ self._coef_of[output]
                yield Distinct(output, rows.start + kept[piece], multiples[piece], draws)

    def averaged(self) -> "Linear":
        return Linear(self.source, self.coef.mean(axis=1, keepdims=True))


def _proportional(weights: Floats, shares: Floats) -> tuple[Ints, Floats]:
    """The largest of each set of proportional columns, and the set's size in multiples of it.

    Equal rows so come down to one, as do all the rows of a pair that has a single term.
    """
    sizes = np.abs(weights).max(axis=0, initial=0)
    order = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    if not len(order):
        return order, np.empty(0)
    directions = np.ascontiguousarray(weights[:, order].T) / sizes[order, None]
    directions *= np.copysign(1, directions[:, :1])
    as_bytes = directions.view(f"V{directions[0].nbytes}").ravel()
    _, firsts, set_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    return order[firsts], np.bincount(set_of, (shares * sizes)[order]) / sizes[order[firsts]]


@dataclass(frozen=True, eq=False)
class Pooled(Outputs):
    """The draws of every imputation, side by side."""

    members: Sequence[Outputs]

    @property
    def shape(self) -> Shape:
        return self.members[0].shape._replace(draws=sum(each.shape.draws for each in self.members))

    def block(self, rows: slice) -> Iterator[Floats]:
        return map(side_by_side, zip(*(each.block(rows) for each in self.members), strict=True))

    def distinct(self, rows: slice, shares: Floats) -> Iterator[Distinct]:
        # Rows that are proportional in one imputation are not so in another.
        if len(self.members) > 1:
            return super().distinct(rows, shares)
        return self.members[0].distinct(rows, shares)

    def averaged(self) -> "Pooled":
        return Pooled([member.averaged() for member in self.members])


class PosteriorMean(Outputs):
    """The mean of the draws, as a single one."""

    def __init__(self, outputs: Outputs) -> None:
        self._averaged = outputs.averaged()

    @property
    def shape(self) -> Shape:
        return self._averaged.shape._replace(draws=1)

    def block(self, rows: slice) -> Iterator[Floats]:
        return (draws.mean(axis=1, keepdims=True) for draws in self._averaged.block(rows))

    def averaged(self) -> "PosteriorMean":
        return self
