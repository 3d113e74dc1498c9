"""The kinds of column, as the maths sees them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from bayint._support.arrays import Bools, Floats

FEW_ROWS = 5  # a figure about fewer participants than this is about them, and is not passed on


@dataclass(frozen=True)
class Numeric:
    """More than two distinct numbers. In arrays it keeps its own units."""

    name: Hashable
    mean: float
    sd: float

    @classmethod
    def of(cls, name: Hashable, values: Floats) -> "Numeric":
        """Described by its values in the training rows."""
        return cls(name, float(values.mean()), float(values.std(ddof=1)))


@dataclass(frozen=True)
class Categorical:
    """Two or more levels, the first being the reference. In arrays, a level's position."""

    name: Hashable
    levels: tuple[Hashable, ...]
    counts: tuple[int, ...]


@dataclass(frozen=True)
class Constant:
    """One value in the training rows, so that no term uses it. In arrays, zero."""

    name: Hashable


Column = Numeric | Categorical | Constant


def rare_rows(column: Column, values: Floats) -> Bools:
    """The rows in a level with few rows, or among few that differ from a number's usual value."""
    if isinstance(column, Categorical):
        return (np.array(column.counts) < FEW_ROWS).take(values.astype(np.intp))
    apart: Bools = values != np.median(values[: 2 * FEW_ROWS + 1])
    return apart if apart.sum() < FEW_ROWS else np.zeros_like(apart)
