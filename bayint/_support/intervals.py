"""Posterior means and equal-tailed intervals, without sorting the draws."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint._support.parallel import row_blocks

SUMMARY_COLUMNS = ("mean", "sd", "lower", "upper")
_BLOCK_CELLS = 500_000


class Intervals(NamedTuple):
    mean: Floats
    lower: Floats
    upper: Floats


def intervals_of(draws: Floats, prob: float) -> Intervals:
    """Summarise each row of `draws`, reordering it in place."""
    return Intervals(draws.mean(axis=1), *equal_tails(draws, prob))


def equal_tails(draws: Floats, prob: float) -> tuple[Floats, Floats]:
    """The two quantiles of each row, as `np.quantile` defines them. Reorders rows in place.

    NumPy partitions at one position with vector instructions, but not at several. One draw is a
    point estimate, which has no interval.
    """
    if draws.shape[1] == 1:
        return np.full(len(draws), np.nan), np.full(len(draws), np.nan)
    fraction, rank = math.modf((1 - prob) / 2 * (draws.shape[1] - 1))
    outside = int(rank) + 1  # the draws at or beyond each quantile
    draws.partition(outside, axis=1)
    outer, inner = draws[:, :outside].max(axis=1), draws[:, outside]
    lower = outer + fraction * (inner - outer)
    draws.partition(-outside - 1, axis=1)
    outer, inner = draws[:, -outside:].min(axis=1), draws[:, -outside - 1]
    return lower, outer + fraction * (inner - outer)


def excludes_zero(lower: Floats, upper: Floats) -> Floats:
    """1 or 0 for each interval; NaN where there is none."""
    return np.asarray(np.heaviside(np.maximum(lower, -upper), 0))


def tails_exclude_zero(draws: Floats, minority: Floats, prob: float) -> Floats:
    """`excludes_zero` of `equal_tails`, from counts of signs wherever those settle it.

    `minority` counts each row's draws that do not have the commoner sign.
    """
    outside = int((1 - prob) / 2 * (draws.shape[1] - 1)) + 1
    excluded = (minority < outside).astype(np.float64)
    unsettled = minority == outside
    if unsettled.any():
        excluded[unsettled] = excludes_zero(*equal_tails(draws[unsettled], prob))
    return excluded


@kernel
def mean_and_sd(draws: Floats) -> Floats:
    """Shape (2, rows), without the copy of the draws that `np.std` makes."""
    n_rows, n_draws = draws.shape
    result = np.empty((2, n_rows))
    for row in range(n_rows):
        values = draws[row]
        total = squares = 0.0
        for draw in range(n_draws):
            total += values[draw]
        mean = total / n_draws
        for draw in range(n_draws):
            squares += (values[draw] - mean) ** 2
        result[0, row], result[1, row] = mean, math.sqrt(squares / (n_draws - 1))
    return result


def summary_of(draws: Floats, prob: float) -> Floats:
    """Shape (4, rows): the `SUMMARY_COLUMNS` of each row of `draws`, which is reordered."""
    return np.vstack([mean_and_sd(draws), *equal_tails(draws, prob)])


def side_by_side(draws: Sequence[Floats]) -> Floats:
    """Pool each imputation's array of shape (rows, draws), without copying a single one."""
    return np.hstack(draws) if len(draws) > 1 else draws[0]


def draw_blocks(n_rows: int, n_draws: int) -> list[slice]:
    """Runs of rows whose draws fit in the processor's cache."""
    return row_blocks(n_rows, int(np.clip(_BLOCK_CELLS // n_draws, 16, 2048)))
