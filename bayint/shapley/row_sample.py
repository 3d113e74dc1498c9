"""A sample of very many rows, on which the draws of a mean over them are found.

Each such mean is then scaled, so that it is exact for the posterior mean values of all the rows.
"""

from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats, Ints

MOST_ROWS = 30_000  # up to here, every row is used
_SAMPLED_ROWS, _LEAST_IN_STRATUM = 10_000, 2000


class RowSample(NamedTuple):
    rows: Ints
    weights: Floats  # how much of the population each stands for

    @classmethod
    def of(cls, means: Floats, weights: Floats | None, strata: Ints | None) -> "RowSample":
        """From the posterior mean values, of shape (rows, features), and strata as in `importance`.

        A row is likelier the further out any of its values lies, so that rare levels and long
        tails, where a feature may matter for only a few, are nearly all taken.
        """
        weights, sizes = np.ones(len(means)) if weights is None else weights, np.abs(means)
        typical = np.average(sizes, axis=0, weights=weights) + np.finfo(float).tiny
        interest = weights * (1 + (sizes / typical).max(axis=1))
        chances = _SAMPLED_ROWS * interest / interest.sum()
        for codes in () if strata is None else strata:
            within = interest / (np.bincount(codes, interest)[codes] + np.finfo(float).tiny)
            chances = np.maximum(chances, _LEAST_IN_STRATUM * within)
        rows = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
        return cls(rows, weights[rows] / np.minimum(chances[rows], 1))


def scaled(per_draw: Floats, whole: Floats, sampled: Floats) -> Floats:
    """A sample's mean in each draw, given that of the posterior means in all rows and in it."""
    return (
        per_draw * np.divide(whole, sampled, out=np.ones_like(whole), where=sampled > 0)[..., None]
    )
