"""Factors: real-valued functions of one predictor, from which every term is built."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import helmert

from bayint._support.arrays import Floats
from bayint.data.columns import Categorical, Column, Constant, Numeric


class Factor(ABC):
    """Subclasses are frozen dataclasses, so that equal factors are evaluated once."""

    predictor: int  # the position of the column that it reads

    @abstractmethod
    def __call__(self, values: Floats) -> Floats:
        """Evaluate at that column's encoded values."""

    @classmethod
    def evaluate_all(cls, factors: Sequence[Self], values: Floats) -> Floats:
        """Shape (factors, rows), for factors of one kind on one predictor."""
        return np.array([factor(values) for factor in factors])


@dataclass(frozen=True)
class Standardized(Factor):
    """(x - mean) / sd."""

    predictor: int
    mean: float
    sd: float

    def __call__(self, values: Floats) -> Floats:
        return (values - self.mean) / self.sd


@dataclass(frozen=True)
class ByLevel(Factor):
    """A number for each level of a category."""

    predictor: int
    numbers: tuple[float, ...]

    def __call__(self, values: Floats) -> Floats:
        if len(self.numbers) == 2:  # linear, for Shapley values that take the column as normal
            return (1 - values) * self.numbers[0] + values * self.numbers[1]
        return np.array(self.numbers)[values.astype(np.intp)]


def linear_factors(predictor: int, column: Column) -> list[Factor]:
    """The coded columns of a predictor, each with mean 0 in the training rows, outliers apart."""
    match column:
        case Numeric():
            return [Standardized(predictor, column.mean, column.sd)]
        case Categorical():
            return [ByLevel(predictor, tuple(row.tolist())) for row in contrasts(column)]
        case Constant():
            return []


def contrasts(column: Categorical) -> Floats:
    """Shape (levels - 1, levels): orthogonal and of equal length, then centred.

    Equal lengths make a prior with one scale symmetric in the levels. Two levels get -1 and +1.
    """
    n_levels = len(column.levels)
    uncentred: Floats = -np.sqrt(n_levels) * helmert(n_levels)
    means: Floats = np.average(uncentred, axis=1, weights=column.sizes, keepdims=True)
    return uncentred - means
