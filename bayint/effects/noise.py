"""Draws of the error in a sum over the training rows, by their independent units."""

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint.data.units import Units

_ROW_GROUPS = 128  # dealt at random, so that their sums are independent in any order of rows
_DISTINCT_DRAWS = 1000  # of their error, which is a small part of an effect's


def centred_normals(rng: Generator, count: int, n_draws: int) -> Floats:
    """Shape (count, draws), each row with mean 0, to add no Monte Carlo error to a mean."""
    normals = rng.normal(size=(count, n_draws))
    return np.asarray(normals - normals.mean(axis=1, keepdims=True))


def row_errors(contributions: Floats, rng: Generator, n_draws: int) -> Floats:
    """Shape (sums, draws), from independent rows' centred contributions, as (sums, rows)."""
    dealt = np.array_split(rng.permutation(contributions.shape[1]), _ROW_GROUPS)
    groups = [contributions[:, rows].sum(axis=1) for rows in dealt]
    errors = np.transpose(groups) @ centred_normals(rng, _ROW_GROUPS, min(n_draws, _DISTINCT_DRAWS))
    errors = errors.take(np.arange(n_draws), axis=1, mode="wrap")
    return np.asarray(errors - errors.mean(axis=1, keepdims=True))


class UnitNoise:
    """A normal multiplier for each unit and draw.

    Every stratum, cause and part of an error shares them, since their rows share units.
    """

    def __init__(self, units: Units, rng: Generator, n_draws: int) -> None:
        self.units = units
        count = len(units.deviations(np.zeros((len(units.groups), 1))))
        self._normals = centred_normals(rng, count, n_draws)

    def of_deviations(self, deviations: Floats, rows: Ints) -> Floats:
        """Shape (sums, draws), with the degrees of freedom of those rows' units."""
        scales = self.units.student_scales(self._normals.shape[1], rows)
        return np.asarray(deviations.T @ self._normals * scales)

    def of_rows(self, contributions: Floats, rows: Ints) -> Floats:
        """The same, from the contributions of those rows, of shape (sums, rows)."""
        totals = self.units.totals(contributions.T, rows)
        return self.of_deviations(self.units.deviations(totals), rows)
