"""The kinds of column, as the maths sees them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.far_values import usual_range
from bayint.privacy import FEW_ROWS, centre_and_scale, power_of_two


@dataclass(frozen=True)
class Numeric:
    """More than two distinct numbers. In arrays it keeps its own units."""

    name: Hashable
    mean: float
    sd: float
    has_far_values: bool = False  # which may be missing codes

    @classmethod
    def of(cls, name: Hashable, values: Floats, weights: Floats | None = None) -> "Numeric":
        """By its training values, without any few that would dominate the mean and sd."""
        ordered = np.sort(values)
        far = usual_range(ordered) != (ordered[0], ordered[-1])
        return cls(name, *centre_and_scale(values, weights), far)

    def describes(self, values: Floats, weights: Floats | None = None) -> bool:
        """Whether these can be its training values."""
        # Format 1 kept the plain mean and sd, also where a few rows dominate them.
        found = np.array([centre_and_scale(values, weights), (values.mean(), values.std(ddof=1))])
        return bool(np.isclose(found, [self.mean, self.sd], 1e-12, 1e-6 * self.sd).all(1).any())


@dataclass(frozen=True)
class Categorical:
    """Two or more levels, the first being the reference. In arrays, a level's position."""

    name: Hashable
    levels: tuple[Hashable, ...]
    counts: tuple[int, ...]
    weighted_counts: tuple[float, ...] = ()  # in a survey

    @property
    def sizes(self) -> Floats:
        """Of the levels in the population, in any unit."""
        return np.array(self.weighted_counts or self.counts, dtype=np.float64)

    def describes(self, values: Floats, weights: Floats | None = None) -> bool:
        """Whether these can be its encoded training values."""
        if weights is not None:
            sizes = _weighted_counts(values, weights)
            return sizes.shape == self.sizes.shape and np.allclose(sizes, self.sizes)
        return np.array_equal(
            np.bincount(values.astype(np.intp), None, len(self.counts)), self.counts
        )


@dataclass(frozen=True)
class Constant:
    """One value in the training rows, so that no term uses it. In arrays, zero."""

    name: Hashable


Column = Numeric | Categorical | Constant


def in_population(column: Column, values: Floats, weights: Floats | None) -> Column:
    """The column, as its encoded values describe it with these weights."""
    if weights is None or isinstance(column, Constant):
        return column
    values, weights = values[~np.isnan(values)], weights[~np.isnan(values)]
    if isinstance(column, Numeric):
        return Numeric.of(column.name, values, weights)
    return replace(column, weighted_counts=tuple(_weighted_counts(values, weights).tolist()))


def _weighted_counts(values: Floats, weights: Floats) -> Floats:
    """They are saved, so that of a rare level is only a magnitude."""
    sizes = np.bincount(values.astype(np.intp), weights).astype(np.float64)
    return np.where(np.bincount(values.astype(np.intp)) < FEW_ROWS, power_of_two(sizes), sizes)


def numbers_of_levels(columns: Sequence[Column]) -> list[int]:
    """How many levels each has: 0 for a number, and 1 for a constant."""
    return [
        len(column.levels) if isinstance(column, Categorical) else int(isinstance(column, Constant))
        for column in columns
    ]
