"""The rows that move a fit far more than others like them would."""

import numpy as np

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.far_values import usual_range
from bayint.checks.groups import LEVEL
from bayint.checks.left_out import LeftOut
from bayint.data.columns import Numeric
from bayint.data.training import Training

_MOVES, _HIGH_LEVERAGE = 1.0, 0.5
_MOST_APART, _TAIL_ROWS = 10, 40
_LEAST_TAIL_INDEX = 0.15  # about that of normal residuals; ties would otherwise make it 0


def influential_rows(left_out: LeftOut) -> Ints:
    """Their positions, the most influential first.

    Such a row moves some estimate by over a posterior sd, and either its residual stands apart from
    the tail of the others, or it has more influence than all other rows together. Or the fit has
    bent to meet it, which hides its residual, and its outcome or a predictor stands apart.
    """
    influence, expected = left_out.influence, left_out.expected
    # With rare events, the tail holds only events: all of those stand apart from the other rows.
    n_tail = min(_TAIL_ROWS, int(left_out.effective_rows // 5))
    unusual = influence**2 > influence @ influence / 2
    unusual[_apart(np.abs(left_out.pearson), n_tail, LEVEL)] = True
    far = _has_far_value(left_out.training)
    far[_apart(np.abs(expected - np.median(expected)), n_tail, LEVEL)] = True
    is_met = left_out.leverage > _HIGH_LEVERAGE
    found = np.flatnonzero(unusual & (influence > _MOVES) | far & is_met)
    return found[np.argsort(-influence[found])]


def _has_far_value(training: Training) -> Bools:
    far = np.zeros(len(training.y), dtype=bool)
    for column, values in zip(training.columns, training.x, strict=True):
        if isinstance(column, Numeric) and column.has_far_values:
            low, high = usual_range(np.sort(values))
            far |= (values < low) | (values > high)
    return far


def _apart(sizes: Floats, n_tail: int, level: float) -> Ints:
    """The positions of the largest sizes, down to the last gap that the tail cannot explain.

    In a Pareto tail, the gaps between the ordered logs, each times its rank, are independent and
    exponential. So heavy-tailed noise raises no more alarms than normal noise does.
    """
    n_top = min(_MOST_APART, n_tail // 3)
    if not n_top:
        return np.empty(0, dtype=np.int64)
    largest = np.argpartition(-sizes, n_tail)[: n_tail + 1]
    largest = largest[np.argsort(-sizes[largest])]
    ranks = np.arange(1, n_tail + 1)
    gaps = -ranks * np.diff(np.log(np.maximum(sizes[largest], np.finfo(float).tiny)))
    rest, index = n_tail - n_top, max(float(gaps[n_top:].mean()), _LEAST_TAIL_INDEX)
    p_values = (1 + gaps[:n_top] / (rest * index)) ** -rest
    shares = 1 / ranks[:n_top] / np.sum(1 / ranks[:n_top])  # of the level: one outlier is likeliest
    return largest[: ranks[:n_top][p_values < level * shares].max(initial=0)]
