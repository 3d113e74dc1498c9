"""Reduce the draws of an attribution, a block of rows and one output at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from bayint.arrays import Floats
from bayint.intervals import draw_blocks, summary_of
from bayint.models.terms import add_up
from bayint.parallel import in_threads
from bayint.shapley.closed_form import Attribution


def all_draws(attribution: Attribution, coef: Floats) -> Floats:
    """Shape (draws, rows, outputs), from `coef` of shape (terms, draws)."""
    result = np.empty((coef.shape[1], attribution.n_rows, len(attribution.terms_of)))

    def store(rows: slice, outputs: Iterator[Floats]) -> Floats:
        for output, draws in enumerate(outputs):
            result[:, rows, output] = draws.T
        return result

    list(_by_block(attribution, coef, store))
    return result


def summaries(attribution: Attribution, coef: Floats, prob: float) -> Floats:
    """Shape (4, rows, outputs): the mean, sd, lower and upper end."""

    def summarize(_: slice, outputs: Iterator[Floats]) -> Floats:
        return np.stack([summary_of(draws, prob) for draws in outputs], axis=-1)

    return np.concatenate(list(_by_block(attribution, coef, summarize)), axis=1)


def mean_absolute(attribution: Attribution, coef: Floats) -> Floats:
    """Shape (outputs, draws): the mean over rows of the absolute value."""

    def add_rows(_: slice, outputs: Iterator[Floats]) -> Floats:
        return np.array([np.abs(draws, out=draws).sum(axis=0) for draws in outputs])

    return add_up(_by_block(attribution, coef, add_rows)) / attribution.n_rows


def _by_block(
    attribution: Attribution, coef: Floats, reduce: Callable[[slice, Iterator[Floats]], Floats]
) -> Iterator[Floats]:
    """`reduce` gets a block's rows and each output's draws, of shape (rows, draws)."""
    coefs = [coef[terms] for terms in attribution.terms_of]

    def of_block(rows: slice) -> Floats:
        pairs = zip(attribution.weights(rows), coefs, strict=True)
        return reduce(rows, (weights.T @ its_coef for weights, its_coef in pairs))

    return in_threads(of_block, draw_blocks(attribution.n_rows, coef.shape[1]))
