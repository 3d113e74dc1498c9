"""A regression tree on binned predictors (Breiman et al. 1984), split from the bins' totals.

That needs no sorting, so it takes one pass over a node's rows for each predictor that is tried.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.models.rules.trees import Split

# The columns of a node. Its rows lie from START to before STOP. Those whose bin of FEATURE has a
# rank up to CUT go to the node LEFT, and the others to the next one. A leaf has LEFT = 0.
FEATURE, CUT, LEFT, START, STOP, DEPTH = range(6)


class Binned(NamedTuple):
    codes: NDArray[Any]  # (features, rows): each row's bin
    ranks: Ints  # (features, most bins): each bin's place in the order along which a tree splits


class Limits(NamedTuple):
    n_tried: int  # features at each node, at random; more, until one of them varies there
    least_leaf: int  # rows
    depth: int


class Tree(NamedTuple):
    binned: Binned
    nodes: Ints  # (nodes, 6), the root first
    means: Floats  # (nodes,), of the outcome

    @classmethod
    def grown(cls, binned: Binned, rows: Ints, y: Floats, limits: Limits, rng: Generator) -> "Tree":
        """`y` holds an outcome for each of `rows`, which may repeat."""
        nodes, y = np.zeros((2 * (len(rows) // limits.least_leaf) + 1, 6), np.int64), y.copy()
        nodes = nodes[: _grow(binned, rows.copy(), y, limits, nodes, rng)]
        ends = nodes[:, [START, STOP]]
        means = np.diff(np.append(0, y.cumsum())[ends]) / np.diff(ends)
        return cls(binned, nodes, means.ravel())

    def predict(self, rows: Ints) -> Floats:
        leaves = np.empty_like(rows)
        _find_leaves(self.binned, self.nodes, rows, leaves)
        return self.means[leaves]

    def splits(self, node: int = 0) -> Split | None:
        feature, cut, left = self.nodes[node, :START].tolist()
        return Split(feature, cut, self.splits(left), self.splits(left + 1)) if left else None


@kernel
def _grow(
    binned: Binned, rows: Ints, y: Floats, limits: Limits, nodes: Ints, rng: Generator
) -> int:
    """Fill `nodes` from zeros, and count them. `rows` and `y` are put in the leaves' order."""
    nodes[0, STOP], n_nodes, at = len(rows), 1, 0
    while at < n_nodes:
        node, at = nodes[at], at + 1
        its_rows, its_y = rows[node[START] : node[STOP]], y[node[START] : node[STOP]]
        if node[DEPTH] == limits.depth or len(its_rows) < 2 * limits.least_leaf:
            continue
        if _choose_split(binned, its_rows, its_y, limits, node, rng):
            left, right = nodes[n_nodes], nodes[n_nodes + 1]
            left[START], right[STOP] = node[START], node[STOP]
            left[STOP] = right[START] = node[START] + _partition(binned, its_rows, its_y, node)
            left[DEPTH] = right[DEPTH] = node[DEPTH] + 1
            node[LEFT], n_nodes = n_nodes, n_nodes + 2
    return n_nodes


@large_kernel
def _choose_split(
    binned: Binned, rows: Ints, y: Floats, limits: Limits, node: Ints, rng: Generator
) -> bool:
    """Write the split that takes most from the sum of squares; False if there is none."""
    n_features, n_bins = binned.ranks.shape
    untried, best, any_varies = np.arange(n_features), 0.0, False
    for turn in range(n_features):
        if turn >= limits.n_tried and any_varies:
            break
        pick = turn + int(rng.random() * (n_features - turn))
        feature, untried[pick] = untried[pick], untried[turn]
        codes, ranks = binned.codes[feature], binned.ranks[feature]
        counts, totals, total = np.zeros(n_bins), np.zeros(n_bins), 0.0
        for i in range(len(rows)):
            rank = ranks[codes[rows[i]]]
            counts[rank] += 1
            totals[rank] += y[i]
            total += y[i]
        n_left, left_total, last = 0.0, 0.0, 0
        for rank in range(n_bins):
            if counts[rank] > 0:
                n_right, any_varies = len(rows) - n_left, any_varies or n_left > 0
                if min(n_left, n_right) >= limits.least_leaf:
                    gain = (left_total - total * n_left / len(rows)) ** 2 / (n_left * n_right)
                    if gain > best:  # the cut goes halfway through any empty bins
                        best, node[FEATURE], node[CUT] = gain, feature, (last + rank) // 2
                n_left, left_total, last = n_left + counts[rank], left_total + totals[rank], rank
    return best > 0


@kernel
def _goes_left(binned: Binned, node: Ints, row: int) -> bool:
    return bool(binned.ranks[node[FEATURE], binned.codes[node[FEATURE], row]] <= node[CUT])


@large_kernel
def _partition(binned: Binned, rows: Ints, y: Floats, node: Ints) -> int:
    """Put those that go left first, and count them. Always exchanging spares a branch."""
    n_left = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[n_left], y[i], y[n_left] = rows[n_left], row, y[n_left], y[i]
        n_left += _goes_left(binned, node, row)
    return n_left


@kernel
def _find_leaves(binned: Binned, nodes: Ints, rows: Ints, leaves: Ints) -> None:
    for i in range(len(rows)):
        at = 0
        while nodes[at, LEFT]:
            at = nodes[at, LEFT] + 1 - _goes_left(binned, nodes[at], rows[i])
        leaves[i] = at
