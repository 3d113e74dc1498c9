"""Reduce the draws of some outputs, a block of rows and one output at a time."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from bayint._support.arrays import Floats, Ints, shares_within
from bayint._support.compiled import kernel
from bayint._support.intervals import draw_blocks, summary_of, tails_exclude_zero
from bayint._support.parallel import in_threads, row_blocks
from bayint.shapley import bands
from bayint.shapley.bands import Tolerance
from bayint.shapley.outputs import Outputs, PosteriorMean

Result = TypeVar("Result")

_LONG_BLOCK_ROWS = 2048  # where the draws of a block are never held whole


class Importance(NamedTuple):
    per_draw: Floats  # (strata, outputs, draws): the mean absolute value
    share_excluding_zero: Floats  # (strata, outputs)
    tail_prob: Floats  # likewise


def all_draws(outputs: Outputs) -> Floats:
    """Shape (draws, rows, outputs)."""
    n_rows, n_outputs, n_draws = outputs.shape
    result = np.empty((n_draws, n_rows, n_outputs))

    def store(rows: slice) -> Floats:
        for output, draws in enumerate(outputs.block(rows)):
            result[:, rows, output] = draws.T
        return result

    list(_by_block(outputs, store))
    return result


def means(outputs: Outputs) -> Floats:
    """Shape (rows, outputs)."""
    return np.asarray(all_draws(PosteriorMean(outputs))[0])


def summaries(outputs: Outputs, prob: float) -> Floats:
    """Shape (4, rows, outputs): the mean, sd, lower and upper end."""

    def summarize(rows: slice) -> Floats:
        return np.stack([summary_of(draws, prob) for draws in outputs.block(rows)], axis=-1)

    return np.concatenate(list(_by_block(outputs, summarize)), axis=1)


def band_summaries(outputs: Outputs, prob: float, tolerance: Tolerance) -> Floats:
    """As `summaries`, but with the ends of each output's simultaneous band."""
    n_rows, n_outputs, n_draws = outputs.shape
    n_outside, result = bands.draws_outside(prob, n_draws), np.empty((4, n_rows, n_outputs))

    def summarize(rows: slice) -> Floats:
        extremes = bands.no_extremes(n_outputs, 1, n_draws=n_draws)
        for at, draws in enumerate(outputs.block(rows)):
            mean, sd, _ = bands.record(draws, tolerance.of(rows, at), extremes[at])
            result[:, rows, at] = mean, sd, *bands.own_ends(draws, n_outside)
        return extremes[:, 0]

    extremes = reduce(np.maximum, _by_block(outputs, summarize))
    return bands.widened(result, tolerance.margin, extremes, n_outside)


def importance(
    outputs: Outputs,
    strata: Ints | None,
    prob: float,
    tolerance: Tolerance | None,
    weights: Floats | None = None,
) -> Importance:
    """Without a `tolerance`, only the mean absolute value; the other figures are then NaN.

    `strata` has shape (imputations, rows). Each imputation's draws are averaged within its own
    strata, and the share is averaged over them all. A stratum's band takes in every row that
    some imputation puts there.
    """
    n_rows, n_outputs, n_draws = outputs.shape
    strata = np.zeros((1, n_rows), dtype=np.int64) if strata is None else strata
    n_strata, span = strata.max() + 1, max(1, n_draws // len(strata))
    shares = np.array([shares_within(codes, weights) for codes in strata])

    def add_rows(rows: slice) -> tuple[Floats, Floats]:
        totals = np.zeros((n_outputs, n_strata, n_draws + 1))  # the last is the share
        extremes = bands.no_extremes(n_outputs, n_strata, n_draws=n_draws if tolerance else 0)
        for at, draws in enumerate(outputs.block(rows)):
            clear = np.full(len(draws), np.nan)
            if tolerance:
                own = bands.record(draws, tolerance.of(rows, at), extremes[at], strata[:, rows])
                clear = tails_exclude_zero(draws, own.minority, prob)
            for k, (codes, share) in enumerate(zip(strata[:, rows], shares[:, rows], strict=True)):
                first = k * span % n_draws  # a posterior mean is one draw, for all imputations
                _add_absolute(draws, first, span, codes, share, clear, totals[at])
        return totals, extremes

    totals, extremes = (each.swapaxes(0, 1) for each in _merged(_by_block(outputs, add_rows)))
    return Importance(
        totals[..., :-1] * (n_draws / span / len(strata)),
        totals[..., -1] / len(strata),
        bands.tail_probabilities(extremes) if tolerance else np.full(totals.shape[:2], np.nan),
    )


def strength(
    outputs: Outputs, tolerance: Tolerance, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """The mean absolute value, of shape (outputs, draws), and each output's tail probability.

    Quicker than `importance` for outputs with few terms or few distinct rows, as pairs are.
    """
    n_rows, n_outputs, n_draws = outputs.shape

    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()

    def add_rows(rows: slice) -> tuple[Floats, Floats]:
        totals = np.zeros((n_outputs, n_draws))
        extremes = bands.no_extremes(n_outputs, 1, n_draws=n_draws)
        for at, kept, multiples, draws in outputs.distinct(rows, shares):
            bands.record(draws, tolerance.of(kept, at), extremes[at])
            totals[at] += multiples @ np.abs(draws, out=draws)
        return totals, extremes[:, 0]

    totals, extremes = _merged(in_threads(add_rows, row_blocks(n_rows, _LONG_BLOCK_ROWS)))
    return totals, bands.tail_probabilities(extremes)


def _merged(blocks: Iterable[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """The sum of the blocks' totals, and the maximum of their extremes."""
    rest = iter(blocks)
    totals, extremes = next(rest)
    for its_totals, its_extremes in rest:
        totals += its_totals
        np.maximum(extremes, its_extremes, out=extremes)
    return totals, extremes


@kernel
def _add_absolute(
    draws: Floats, first: int, span: int, strata: Ints, shares: Floats, last: Floats, totals: Floats
) -> None:
    """Add each row's share of a span of its draws, and of `last`, to its stratum's totals."""
    for row in range(len(draws)):
        values, total = draws[row, first : first + span], totals[strata[row], first:]
        share = shares[row]
        for draw in range(span):
            total[draw] += share * abs(values[draw])
        total[-1] += share * last[row]


def plug_in(outputs: Outputs, strata: Ints | None = None, weights: Floats | None = None) -> Floats:
    """Shape (strata, outputs): the mean absolute value of the posterior means."""
    return importance(PosteriorMean(outputs), strata, np.nan, None, weights).per_draw[..., 0]


def _by_block(outputs: Outputs, of_rows: Callable[[slice], Result]) -> Iterator[Result]:
    return in_threads(of_rows, draw_blocks(outputs.shape.rows, outputs.shape.draws))
