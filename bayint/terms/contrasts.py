"""Coefficients restated in a reader's terms: per unit, and each level against a reference."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayint._support.arrays import Floats, Ints
from bayint.data.columns import Categorical, Column, Numeric
from bayint.terms.factors import contrasts


class Reading(NamedTuple):
    """Labelled effects of a run of terms: effects = matrix @ their coefficients."""

    labels: list[str]
    matrix: Floats

    def crossed_with(self, other: "Reading") -> "Reading":
        """For the product of each of these terms with each of the other's."""
        matrix = np.kron(self.matrix, other.matrix).astype(np.float64)
        return Reading(self._crossed_labels(other), matrix)

    def along_terms(self, other: "Reading") -> "Reading":
        """For the product of each of these terms with the other's in the same position."""
        matrix = (self.matrix[:, None] * other.matrix).reshape(-1, self.matrix.shape[1])
        return Reading(self._crossed_labels(other), matrix)

    def _crossed_labels(self, other: "Reading") -> list[str]:
        return [f"{left} × {right}" for left in self.labels for right in other.labels]


INTERCEPT_READING = Reading(["intercept"], np.ones((1, 1)))


def linear_reading(column: Column) -> Reading:
    """Reads the coefficients of `linear_factors`."""
    if isinstance(column, Numeric):
        return Reading([str(column.name)], np.array([[1 / column.sd]]))
    if isinstance(column, Categorical):
        reference, *others = column.levels
        by_level = contrasts(column).T
        labels = [f"{column.name} ({level} vs {reference})" for level in others]
        return Reading(labels, by_level[1:] - by_level[0])
    return Reading([], np.empty((0, 0)))


class Ranking(NamedTuple):
    """For a model whose last terms are rules, too many to list."""

    spread: Floats  # (terms,): the sd of what each effect multiplies
    support: Floats  # (rules,): the share of rows where each holds


class Bend(NamedTuple):
    """A row that is no sum of coefficients, but the length of `root @ coef[terms]`."""

    row: int
    terms: Ints
    root: Floats

    @classmethod
    def of(cls, row: int, terms: Ints, mean_squares: Floats) -> "Bend":
        """From the matrix of the quadratic form."""
        squares, directions = np.linalg.eigh(mean_squares)
        kept, used = squares > 1e-10 * squares[-1], np.diag(mean_squares) != 0
        return cls(row, terms[used], (directions[np.ix_(used, kept)] * np.sqrt(squares[kept])).T)


@dataclass(frozen=True, eq=False)
class TermTable:
    """The labelled rows of a fit's table of terms."""

    labels: tuple[str, ...]
    matrix: sparse.csr_array  # (rows, terms)
    ranking: Ranking | None = None
    bends: tuple[Bend, ...] = ()

    @classmethod
    def of(cls, readings: Sequence[Reading]) -> "TermTable":
        labels = distinct_labels(label for reading in readings for label in reading.labels)
        first, *rest = (reading.matrix for reading in readings)
        # One sparse array among the blocks makes the result one, in every version of SciPy.
        return cls(labels, sparse.block_diag([sparse.coo_array(first), *rest], format="csr"))

    @property
    def own_terms(self) -> Ints:
        """For each row, a term on its predictors. The rows but the bends follow the first terms."""
        bends = {bend.row: bend.terms[0] for bend in self.bends}
        plain = count()
        return np.array([bends[r] if r in bends else next(plain) for r in range(len(self.labels))])

    def effects(self, coef: Floats, chosen: Ints | None = None) -> Floats:
        """Shape (rows, chains, draws), from `coef` of shape (chains, draws, terms)."""
        rows = np.arange(len(self.labels)) if chosen is None else chosen
        by_term = np.ascontiguousarray(coef.reshape(-1, coef.shape[2]).T)
        flat: Floats = self.matrix[rows] @ by_term
        for row, terms, root in self.bends:
            if row in rows:
                flat[rows == row] = np.linalg.norm(root @ by_term[terms], axis=0)
        return flat.reshape(-1, *coef.shape[:2])


def distinct_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """A column may be named like another term."""
    seen: Counter[str] = Counter()
    found = []
    for label in labels:
        seen[label] += 1
        found.append(label if seen[label] == 1 else f"{label} #{seen[label]}")
    return tuple(found)
