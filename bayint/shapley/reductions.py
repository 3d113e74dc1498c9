"""Reduce the draws of some outputs, a block of rows and one output at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint._support.intervals import draw_blocks, summary_of, tails_exclude_zero
from bayint._support.parallel import add_up, in_threads, row_blocks
from bayint.shapley.outputs import Outputs, PosteriorMean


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


def averages(outputs: Outputs, strata: Ints) -> Floats:
    """Shape (strata, draws): the mean of a single output within each row's stratum."""
    sizes = np.bincount(strata)[:, None]

    def add_rows(rows: slice) -> Floats:
        members = strata[rows] == np.arange(len(sizes))[:, None]
        return next(outputs.mixed(rows, members / sizes))

    return add_up(in_threads(add_rows, row_blocks(len(strata), 2048)))


def importance(outputs: Outputs, strata: Ints | None, prob: float | None) -> tuple[Floats, Floats]:
    """The mean absolute value, of shape (strata, outputs, draws), and the share of rows whose
    interval excludes 0, of shape (strata, outputs); that is NaN without a `prob`.

    `strata` has shape (imputations, rows). Each imputation's draws are averaged within its own
    strata, and a figure that pools the draws is averaged over them all.
    """
    n_rows, n_outputs, n_draws = outputs.shape
    strata = np.zeros((1, n_rows), dtype=np.int64) if strata is None else strata
    n_strata, span = strata.max() + 1, max(1, n_draws // len(strata))
    shares = np.array([1 / np.bincount(codes)[codes] for codes in strata])

    def add_rows(rows: slice) -> Floats:
        totals = np.zeros((n_outputs, n_strata, n_draws + 1))  # the last is the share
        for total, draws in zip(totals, outputs.block(rows), strict=True):
            clear = tails_exclude_zero(draws, prob) if prob else np.full(len(draws), np.nan)
            for k, (codes, share) in enumerate(zip(strata[:, rows], shares[:, rows], strict=True)):
                first = k * span % n_draws  # a posterior mean is one draw, for all imputations
                _add_absolute(draws, first, span, codes, share, clear, total)
        return totals

    totals = add_up(_by_block(outputs, add_rows)).swapaxes(0, 1)
    return totals[..., :-1] * (n_draws / span / len(strata)), totals[..., -1] / len(strata)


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


def plug_in(outputs: Outputs, strata: Ints | None = None) -> Floats:
    """Shape (strata, outputs): the mean absolute value of the posterior means."""
    return importance(PosteriorMean(outputs), strata, None)[0][..., 0]


def _by_block(outputs: Outputs, reduce: Callable[[slice], Floats]) -> Iterator[Floats]:
    return in_threads(reduce, draw_blocks(outputs.shape.rows, outputs.shape.draws))
