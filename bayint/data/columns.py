"""The kinds of column, as the maths sees them."""

from collections.abc import Hashable
from dataclasses import dataclass

FEW_ROWS = 5  # a figure about fewer participants than this is about them, and is not passed on


@dataclass(frozen=True)
class Numeric:
    """More than two distinct numbers. In arrays it keeps its own units."""

    name: Hashable
    mean: float
    sd: float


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


def rare_levels(column: Column) -> list[int]:
    """The positions of the levels with few rows."""
    counts = column.counts if isinstance(column, Categorical) else ()
    return [position for position, count in enumerate(counts) if count < FEW_ROWS]
