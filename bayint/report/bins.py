"""A feature's Shapley values averaged within groups of participants, none of them small."""

from typing import NamedTuple

import numpy as np

from bayint.arrays import Floats, Ints
from bayint.data.columns import FEW_ROWS
from bayint.intervals import intervals_of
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
    large = np.bincount(codes)[codes] >= FEW_ROWS
    rows = rows[large]
    if not len(rows):
        return []
    kept, codes, counts = np.unique(codes[large], return_inverse=True, return_counts=True)
    draws = reductions.averages(explanation.outputs("total", [(player,)], rows), codes)
    labels = [str(levels[code]) if levels else "" for code in kept]
    centres = np.bincount(codes, values[rows]) / counts
    figures = zip(labels, centres, counts, *intervals_of(draws, explanation.prob), strict=True)
    return [Bin(*each) for each in figures]


def _by_mid_rank(values: Floats) -> Ints:
    """Equal values share a bin."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    n_bins = np.clip(len(values) // _ROWS_PER_BIN, 2, _MOST_BINS)
    bins = (np.cumsum(counts) - counts / 2) * n_bins / max(1, len(values))
    return np.asarray(bins[position], dtype=np.int64)
