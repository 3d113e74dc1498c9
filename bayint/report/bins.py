"""A feature's Shapley values averaged within groups of participants, none of them small."""

from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.intervals import intervals_of
from bayint.privacy import FEW_ROWS, outlying
from bayint.shapley import reductions
from bayint.shapley.explanation import Explanation

_MOST_BINS, _ROWS_PER_BIN = 20, 20


class Bin(NamedTuple):
    label: str  # of a level
    centre: float  # the mean of a number
    rows: int
    mean: float
    lower: float
    upper: float


def binned(explanation: Explanation, player: int) -> list[Bin]:
    """By level, or in about equal runs of a number. Imputed values are left out."""
    values, levels = explanation.encoded(player), explanation.levels(player)
    rows = np.flatnonzero(np.isfinite(values))
    codes = values[rows].astype(np.int64) if levels else _by_mid_rank(values[rows])
    if len(rows) < FEW_ROWS:
        return []
    names = [*map(str, levels), "other levels"] if levels else []
    if levels:
        merged = _small_levels_joined(codes, len(levels))
    else:
        merged = _dominated_runs_joined(_small_runs_joined(codes), values[rows])
    kept, codes, counts = np.unique(merged, return_inverse=True, return_counts=True)
    draws = reductions.averages(explanation.outputs("total", [(player,)], rows), codes)
    labels = [names[code] if levels else "" for code in kept]
    centres = np.bincount(codes, values[rows]) / counts
    figures = zip(labels, centres, counts, *intervals_of(draws, explanation.prob), strict=True)
    return [Bin(*each) for each in figures]


def _small_levels_joined(codes: Ints, other: int) -> Ints:
    """Leaving them out would not do: the values of all levels average to 0."""
    counts = np.bincount(codes)
    small = (counts < FEW_ROWS) & (counts > 0)
    if 0 < counts[small].sum() < FEW_ROWS:
        small[np.where(counts < FEW_ROWS, len(codes) + 1, counts).argmin()] = True
    return np.where(small[codes], other, codes)


def _small_runs_joined(codes: Ints) -> Ints:
    """Each with the nearest run that is large enough."""
    large = np.flatnonzero(np.bincount(codes) >= FEW_ROWS)
    if not len(large):
        return np.zeros_like(codes)
    return np.asarray(large[np.abs(codes[:, None] - large).argmin(axis=1)])


def _dominated_runs_joined(codes: Ints, values: Floats) -> Ints:
    """Each with its neighbour on the side of the middle, until no few rows dominate a run."""
    runs = np.unique(codes)
    for position, run in enumerate(runs):
        if len(runs) > 1 and outlying(values[codes == run]).any():
            neighbour = runs[position + (1 if position < len(runs) / 2 else -1)]
            return _dominated_runs_joined(np.where(codes == run, neighbour, codes), values)
    return codes


def _by_mid_rank(values: Floats) -> Ints:
    """Equal values share a bin."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    n_bins = np.clip(len(values) // _ROWS_PER_BIN, 2, _MOST_BINS)
    bins = (np.cumsum(counts) - counts / 2) * n_bins / max(1, len(values))
    return np.asarray(bins[position], dtype=np.int64)
