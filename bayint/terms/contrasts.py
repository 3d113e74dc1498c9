"""Coefficients restated in a reader's terms: per unit, and each level against a reference."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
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
        labels = [f"{left} × {right}" for left in self.labels for right in other.labels]
        return Reading(labels, np.kron(self.matrix, other.matrix).astype(np.float64))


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


@dataclass(frozen=True, eq=False)
class Report:
    """One labelled effect for each term."""

    labels: tuple[str, ...]
    matrix: sparse.csr_array  # (terms, terms)
    ranking: Ranking | None = None

    @classmethod
    def of(cls, readings: Sequence[Reading]) -> "Report":
        seen: Counter[str] = Counter()
        labels = []
        for label in (label for reading in readings for label in reading.labels):
            seen[label] += 1  # a column may be named like another term
            labels.append(label if seen[label] == 1 else f"{label} #{seen[label]}")
        first, *rest = (reading.matrix for reading in readings)
        # One sparse array among the blocks makes the result one, in every version of SciPy.
        return cls(tuple(labels), sparse.block_diag([sparse.coo_array(first), *rest], format="csr"))

    def effects(self, coef: Floats, chosen: Ints | None = None) -> Floats:
        """Shape (terms, chains, draws), from `coef` of shape (chains, draws, terms)."""
        matrix = self.matrix if chosen is None else self.matrix[chosen]
        flat: Floats = matrix @ coef.reshape(-1, coef.shape[2]).T
        return flat.reshape(-1, *coef.shape[:2])
