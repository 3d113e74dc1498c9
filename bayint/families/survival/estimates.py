"""What the follow-up says without a model: Aalen-Johansen's curve, and the concordance."""

from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint.families.follow_up import FollowUp


class Curve(NamedTuple):
    """A cumulative incidence at some times."""

    risk: Floats
    variance: Floats

    @classmethod
    def of_steps(cls, at_risk: Floats, events: Floats, endings: Floats) -> "Curve":
        """After each step, from its numbers at risk, with the event, and ended by any cause.

        The variance is by the delta method. With one cause it is Greenwood's.
        """
        at_risk = np.maximum(at_risk, 1)
        alive = np.cumprod(np.append(1, 1 - endings / at_risk))[:-1]
        risk = np.cumsum(alive * events / at_risk)
        of_all = endings / (at_risk * np.maximum(at_risk - endings, 1))
        shared = alive * events / at_risk**2
        own = alive * shared * (1 - events / at_risk)
        # The sum over steps j of (risk - risk_j)^2 of_all - 2 (risk - risk_j) shared + own.
        variance = risk**2 * np.cumsum(of_all) - 2 * risk * np.cumsum(risk * of_all + shared)
        variance += np.cumsum(risk**2 * of_all + 2 * risk * shared + own)
        return cls(risk, np.maximum(variance, 0))


def number_at_risk(follow_up: FollowUp, times: Floats, weights: Floats | None = None) -> Floats:
    """Everyone who enters at 0 is at risk at time 0, as is a row that ends as it enters."""

    def passed(moments: Floats) -> Floats:
        order = np.argsort(moments)
        sizes = np.ones(len(order)) if weights is None else weights[order]
        return np.asarray(np.append(0, np.cumsum(sizes))[moments[order].searchsorted(times)])

    return passed(_entries(follow_up)) - passed(follow_up.time)


def aalen_johansen(
    follow_up: FollowUp, times: Floats, since: float = -np.inf, weights: Floats | None = None
) -> Curve:
    """The risk of the event by these times, of someone alive at `since`.

    Without competing causes it is one less Kaplan-Meier's estimate.
    """
    ended = (follow_up.cause > 0) & (follow_up.time > since)
    steps, which = np.unique(follow_up.time[ended], return_inverse=True)
    sizes = np.ones(len(which)) if weights is None else weights[ended]
    counts = np.bincount(which, sizes * follow_up.y[ended]), np.bincount(which, sizes)
    curve = Curve.of_steps(
        *np.array([number_at_risk(follow_up, steps, weights), *counts], np.float64)
    )
    return Curve(*(np.append(0, each)[steps.searchsorted(times, "right")] for each in curve))


def concordance(follow_up: FollowUp, hazard: Floats, weights: Floats | None = None) -> float:
    """Harrell's C: how often an event had a higher hazard than another row that was then at risk.

    Only rows of one stratum are compared, and not events at the same time. A tie counts half.
    """
    ranks, n_rows = np.unique(hazard, return_inverse=True)[1], len(hazard)
    # A row joins the risk set at its entry and leaves it at its time. At one time, the events
    # leave (0), then are compared (1), and then the other rows leave (2) or join (3).
    is_event, entry = follow_up.cause == 1, _entries(follow_up)
    rows = np.concatenate([np.arange(n_rows), np.arange(n_rows), np.flatnonzero(is_event)])
    times = np.concatenate([entry, follow_up.time, follow_up.time[is_event]])
    actions = np.concatenate([np.full(n_rows, 3), 2 * ~is_event, np.full(is_event.sum(), 1)])
    order = np.lexsort([actions, times, follow_up.stratum[rows]])
    changes = np.array([-1, 0, -1, 1])[actions[order]]
    sizes = np.ones(len(rows)) if weights is None else weights[rows[order]]
    concordant, pairs = _count_pairs(ranks[rows[order]], changes, sizes, n_rows)
    return float(concordant / pairs) if pairs else np.nan


@kernel
def _count_pairs(ranks: Ints, changes: Ints, sizes: Floats, n_ranks: int) -> tuple[float, float]:
    """Each change adds a rank to a Fenwick tree or removes it; a change of 0 compares it."""
    tree, equal = np.zeros(n_ranks + 1), np.zeros(n_ranks)
    size, concordant, pairs = 0.0, 0.0, 0.0
    for at in range(len(ranks)):
        rank, change, own = ranks[at], changes[at] * sizes[at], sizes[at]
        if change:
            size, node = size + change, rank + 1
            equal[rank] += change
            while node <= n_ranks:
                tree[node] += change
                node += node & -node
        else:
            concordant, pairs, node = concordant + own * equal[rank] / 2, pairs + own * size, rank
            while node > 0:
                concordant += own * tree[node]
                node -= node & -node
    return concordant, pairs


def _entries(follow_up: FollowUp) -> Floats:
    entry = follow_up.entry
    return np.where((entry == 0) | (entry == follow_up.time), np.nextafter(entry, -1), entry)
