"""Reduce the draws of some outputs, a block of rows and one output at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from bayint.arrays import Floats, Ints
from bayint.compiled import kernel
from bayint.intervals import draw_blocks, summary_of, tails_exclude_zero
from bayint.models.terms import add_up
from bayint.parallel import in_threads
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


def importance(outputs: Outputs, strata: Ints | None, prob: float) -> tuple[Floats, Floats]:
    """Within each row's stratum: the mean absolute value, of shape (strata, outputs, draws), and
    the share of rows whose interval excludes 0, of shape (strata, outputs).
    """
    n_rows, n_outputs, n_draws = outputs.shape
    strata = np.zeros(n_rows, dtype=np.int64) if strata is None else strata
    sizes = np.bincount(strata)

    def add_rows(rows: slice) -> Floats:
        totals = np.zeros((n_outputs, len(sizes), n_draws + 1))
        for total, draws in zip(totals, outputs.block(rows), strict=True):
            _add_absolute(draws, strata[rows], total)
            if n_draws > 1:
                total[:, -1] = np.bincount(
                    strata[rows], tails_exclude_zero(draws, prob), len(sizes)
                )
        return totals

    averages = add_up(_by_block(outputs, add_rows)).swapaxes(0, 1) / sizes[:, None, None]
    return averages[..., :-1], averages[..., -1] if n_draws > 1 else averages[..., -1] * np.nan


@kernel
def _add_absolute(draws: Floats, strata: Ints, totals: Floats) -> None:
    for row in range(len(draws)):
        values, total = draws[row], totals[strata[row]]
        for draw in range(len(values)):
            total[draw] += abs(values[draw])


def plug_in(outputs: Outputs, strata: Ints | None = None) -> Floats:
    """Shape (strata, outputs): the mean absolute value of the posterior means."""
    return importance(PosteriorMean(outputs), strata, prob=0)[0][..., 0]


def _by_block(outputs: Outputs, reduce: Callable[[slice], Floats]) -> Iterator[Floats]:
    return in_threads(reduce, draw_blocks(outputs.shape.rows, outputs.shape.draws))
