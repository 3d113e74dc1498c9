"""Simultaneous bands over the explained rows, and the tail probability that goes with them.

A row's band is its mean, plus or minus q of its sds. q is a quantile of the largest standardised
deviation over the rows in each draw (Ruppert, Wand and Carroll 2003, section 6.5), so it assumes no
shape for the posterior. A shrinkage posterior is skewed, and a symmetric band could then miss one
end of a row's own interval, so the band is widened to hold that interval too.

Of D draws, c beyond a limit stand for a probability of (1 + c) / (1 + D), which is never 0. Band
and probability come from the same counts, so they agree exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint._support.errors import InputError

_RELATIVE_ROUNDING = 1e-12  # an sd below this share of the mean is rounding error


class Tolerance(NamedTuple):
    """The errors of computation, which the posterior knows nothing of."""

    rounding: float  # a row with a smaller sd is the same in every draw
    margin: Floats  # (rows, outputs): how far each value may be off. It is added to the band

    def of(self, rows: Ints | slice, output: int) -> "Tolerance":
        return Tolerance(self.rounding, np.array(self.margin[rows, output]))


class RowFigures(NamedTuple):
    mean: Floats
    sd: Floats
    minority: Floats  # the number of draws that do not have the commoner sign


def no_extremes(*shape: int, n_draws: int) -> Floats:
    """Shape (*shape, 2, draws + 1): what `record` keeps of the rows, which merges by maximum.

    Line 0 has each draw's largest standardised deviation. Line 1 has, for each count of draws in
    the minority, the most sds by which a row with that count lies away from 0.
    """
    return np.zeros((*shape, 2, n_draws + 1))


def record(
    draws: Floats, tolerance: Tolerance, extremes: Floats, strata: Ints | None = None
) -> RowFigures:
    """Add one output's rows, of shape (rows, draws), to the extremes of their strata.

    `extremes` has a first axis of strata, and `strata` has shape (imputations, rows).
    """
    strata = np.zeros((1, len(draws)), dtype=np.int64) if strata is None else strata.copy()
    return RowFigures(*_record(draws, *tolerance, strata, extremes))


@kernel
def _record(
    draws: Floats, rounding: float, margin: Floats, strata: Ints, extremes: Floats
) -> Floats:
    figures = np.empty((3, len(draws)))
    for row in range(len(draws)):
        values = draws[row]
        mean, sd, minority = _moments(values)
        figures[0, row], figures[1, row], figures[2, row] = mean, sd, minority
        varies = sd > rounding + _RELATIVE_ROUNDING * abs(mean)
        distance = (abs(mean) - margin[row]) / sd if abs(mean) > margin[row] else 0.0
        for imputation, stratum in enumerate(strata[:, row]):
            if imputation and stratum == strata[0, row]:
                continue
            deviations, distances = extremes[stratum, 0], extremes[stratum, 1]
            distances[minority] = max(distances[minority], distance)
            if varies:
                per_sd = 1 / sd
                for draw in range(len(values)):
                    deviations[draw] = max(deviations[draw], abs(values[draw] - mean) * per_sd)
    return figures


@kernel
def _moments(values: Floats) -> tuple[float, float, int]:
    """`RowFigures` in one pass. Measuring from the first draw keeps the sum of squares precise."""
    n_draws, origin = len(values), values[0]
    total = squares = 0.0
    above = below = 0
    for draw in range(n_draws):
        value = values[draw]
        total += value - origin
        squares += (value - origin) ** 2
        above += value > 0
        below += value < 0
    variance = max(squares - total**2 / n_draws, 0.0) / (n_draws - 1)
    return origin + total / n_draws, math.sqrt(variance), n_draws - max(above, below)


def tail_probabilities(extremes: Floats) -> Floats:
    """For each set of extremes, the smallest 1 - level at which some row's band leaves out 0."""
    n_draws = extremes.shape[-1] - 1

    def fewest_beyond(deviations: Floats, distances: Floats) -> int:
        minority = np.flatnonzero(distances)
        beyond = n_draws - np.sort(deviations[:n_draws]).searchsorted(distances[minority])
        return int(np.maximum(beyond, 2 * minority).min(initial=n_draws))

    counts = [fewest_beyond(*each) for each in extremes.reshape(-1, 2, n_draws + 1)]
    return np.asarray((1 + np.reshape(counts, extremes.shape[:-2])) / (1 + n_draws))


def is_clear(tail_prob: Floats, prob: float) -> Floats:
    """1 or 0: whether the band of this probability leaves out 0. NaN stays NaN."""
    # Rounded, as 1 - 0.95 exceeds 0.05 in floating point.
    return np.asarray(np.heaviside(np.round(1 - prob - tail_prob, 12), 0))


def draws_outside(prob: float, n_draws: int) -> int:
    """The number of draws that reach or pass the edge of the band."""
    count = int(is_clear(np.arange(1, n_draws + 1) / (1 + n_draws), prob).sum())
    if not count:
        raise InputError(
            f"A simultaneous {100 * prob:g}% band needs at least {1 / (1 - prob):,.0f} draws, "
            f"but there are {n_draws:,}. Use more draws, or a lower prob."
        )
    return count


def own_ends(draws: Floats, n_outside: int) -> Floats:
    """Shape (2, rows): each row's own interval, rounded outwards to draws. Reorders `draws`."""
    rank = (n_outside - 1) // 2
    draws.partition(rank, axis=1)
    lower = draws[:, rank].copy()
    draws.partition(-rank - 1, axis=1)
    return np.array([lower, draws[:, -rank - 1]])


def widened(summaries: Floats, margin: Floats, extremes: Floats, n_outside: int) -> Floats:
    """The mean, sd and `own_ends`, of shape (4, rows, outputs), with the band's ends instead."""
    mean, sd, lower, upper = summaries
    reach = np.sort(extremes[:, 0, :-1])[:, -n_outside] * sd + margin
    return np.array([mean, sd, np.minimum(lower, mean - reach), np.maximum(upper, mean + reach)])
