"""Draws of outputs, such as each feature's Shapley value, made a block of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from bayint._support.arrays import Floats, Ints
from bayint._support.intervals import side_by_side


class Shape(NamedTuple):
    rows: int
    outputs: int
    draws: int


class Outputs(Protocol):
    @property
    def shape(self) -> Shape: ...

    def block(self, rows: slice) -> Iterator[Floats]:
        """For each output in turn, a new array of shape (rows, draws)."""

    def averaged(self) -> "Outputs":
        """With few draws, whose mean is the posterior mean."""

    def mixed(self, rows: slice, shares: Floats) -> Iterator[Floats]:
        """`shares`, of shape (mixtures, rows), times each array of `block`."""
        return (shares @ draws for draws in self.block(rows))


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

    def mixed(self, rows: slice, shares: Floats) -> Iterator[Floats]:
        for weights, coef in zip(self.source.weights(rows), self._coef_of, strict=True):
            yield shares @ weights.T @ coef

    def averaged(self) -> "Linear":
        return Linear(self.source, self.coef.mean(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Pooled(Outputs):
    """The draws of every imputation, side by side."""

    members: Sequence[Outputs]

    @property
    def shape(self) -> Shape:
        return self.members[0].shape._replace(draws=sum(each.shape.draws for each in self.members))

    def block(self, rows: slice) -> Iterator[Floats]:
        return map(side_by_side, zip(*(each.block(rows) for each in self.members), strict=True))

    def mixed(self, rows: slice, shares: Floats) -> Iterator[Floats]:
        arrays = (each.mixed(rows, shares) for each in self.members)
        return map(side_by_side, zip(*arrays, strict=True))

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
