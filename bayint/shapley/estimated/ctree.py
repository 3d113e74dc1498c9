"""Conditional inference trees (Hothorn, Hornik and Zeileis 2006) of some columns on the others.

A node splits on the input least likely to be independent of the responses, if that is significant.
The split maximises the two-sample statistic of any one response coordinate h, which for m of the
node's n rows on one side is, up to a constant,

    max_h (sum of h over those rows, centred)^2 / (Shh m (n - m)).

These are the trees of R's `partykit::ctree` with `splitstat = "maximum"`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.compiled import kernel
from bayint.shapley.estimated.permutation_tests import Node, Table, log_p_values, summarise

MAX_EXHAUSTIVE_LEVELS = 10
_ALPHA, _MIN_SPLIT, _MIN_LEAF = 0.05, 20, 7
_MIN_SHARE = 0.01  # of a node's rows in each child, which also bounds the depth
_INPUTS_TRIED = 2  # the best input may have no split that leaves enough rows on both sides
_TIE = 1e-9  # relative; closer than this is rounding, which would depend on the units


class Tree(NamedTuple):
    """Nodes in breadth-first order. A nominal split lists the levels of its smaller child."""

    columns: Ints  # the input that each node splits, or -1 at a leaf
    targets: Ints  # the left child, which the right one follows; at a leaf, its number
    first_cut: Ints  # a node's cuts are first_cut[node]:first_cut[node + 1]
    cuts: Floats  # the largest value that goes left, or the sorted levels that do
    nominal: Bools  # for each column

    def leaves(self, x: Floats) -> Ints:
        """The leaf of each row of x, of shape (columns, rows); only the inputs are read."""
        if x.ndim != 2 or len(x) != len(self.nominal):
            raise ValueError(f"x must have shape ({len(self.nominal)}, rows), not {x.shape}.")
        return _descend(self, np.ascontiguousarray(x, dtype=np.float64))


@dataclass(frozen=True, eq=False)
class TreeGrower:
    """What the trees of all coalitions share. Any number of threads may grow from one."""

    x: Floats
    n_levels: Ints
    scales: Floats
    orders: Ints  # (columns, rows): the rows, sorted by each column

    @classmethod
    def of(cls, x: Floats, n_levels: Ints) -> Self:
        """x is (columns, rows), with levels as their positions; n_levels is 0 where numeric."""
        x = np.ascontiguousarray(x, dtype=np.float64)
        nominal = n_levels > 0
        # Kernels do not check their indices.
        if x.size == 0 or not np.isfinite(x).all():
            raise ValueError("A tree needs at least one row, and finite values.")
        if ((x[nominal] < 0) | (x[nominal] >= n_levels[nominal, None])).any():
            raise ValueError("A nominal column must hold positions from 0 to n_levels - 1.")
        scales = 1 / np.maximum(np.ptp(x, axis=1), np.finfo(np.float64).tiny)
        # Two levels give the same tests and splits as the numbers 0 and 1, which are faster.
        n_levels = np.where(n_levels > 2, n_levels, 0).astype(np.int64)
        return cls(x, n_levels, scales, np.argsort(x, axis=1, kind="stable"))

    def grow(self, known: Bools) -> Tree:
        """The tree whose inputs are the known columns and whose responses are the rest."""
        if known.shape != self.n_levels.shape:
            raise ValueError(f"known must have shape {self.n_levels.shape}, not {known.shape}.")
        columns = np.argsort(known, kind="stable")
        n_responses = len(known) - int(np.count_nonzero(known))
        table = Table(self.x[columns], self.n_levels[columns], self.scales[columns], n_responses)
        orders = self.orders[columns[n_responses:]]
        split_on, targets, first_cut, cuts = _grow(table, orders, _ALPHA, _MIN_SPLIT, _MIN_LEAF)
        return Tree(
            np.where(split_on < 0, -1, columns[split_on]),
            targets.copy(),  # the views would keep the room for the largest possible tree
            first_cut.copy(),
            cuts.copy(),
            self.n_levels > 0,
        )


@kernel
def _descend(tree: Tree, x: Floats) -> Ints:
    columns, targets, first_cut, cuts, nominal = tree
    leaves = np.zeros(x.shape[1], np.int64)
    for row in range(len(leaves)):
        node = 0
        while columns[node] >= 0:
            column = columns[node]
            start, stop = first_cut[node], first_cut[node + 1]
            node = targets[node] + _goes_right(x[column, row], nominal[column], cuts, start, stop)
        leaves[row] = targets[node]
    return leaves


@kernel
def _goes_right(value: float, nominal: bool, cuts: Floats, start: int, stop: int) -> bool:
    if not nominal:
        return bool(value > cuts[start])
    while stop - start > 1:
        middle = (start + stop) // 2
        if cuts[middle] <= value:
            start = middle
        else:
            stop = middle
    return bool(value != cuts[start])


@kernel
def _grow(
    table: Table, orders: Ints, alpha: float, min_split: int, min_leaf: int
) -> tuple[Ints, Ints, Ints, Floats]:
    """A node owns the same stretch of each input's `orders`, which stays sorted as it is split."""
    n_rows = table.x.shape[1]
    capacity = 2 * (n_rows // min_leaf) + 2
    columns, targets = np.zeros(capacity, np.int64), np.zeros(capacity, np.int64)
    starts, stops = np.zeros(capacity, np.int64), np.zeros(capacity, np.int64)
    first_cut, scratch = np.zeros(capacity, np.int64), np.zeros(n_rows, np.int64)
    goes_right = np.zeros(n_rows, np.int64)
    # No split has more cuts than its smaller child has rows, and a row is in few smaller children.
    cuts = np.empty(n_rows * int(math.log(n_rows) / math.log(2) + 1))
    stops[0] = n_rows
    index, n_nodes, n_leaves = 0, 1, 0
    while index < n_nodes:
        start, stop, cut = starts[index], stops[index], first_cut[index]
        column, n_cuts = -1, 0
        if stop - start >= max(min_split, 2 * min_leaf) and len(orders) > 0:
            min_child = max(min_leaf, math.ceil((stop - start) * _MIN_SHARE))
            column, n_cuts = _split(
                table, orders, start, stop, alpha, min_child, scratch, cuts[cut:]
            )
        columns[index], first_cut[index + 1] = column, cut + n_cuts
        if column < 0:
            targets[index] = n_leaves
            n_leaves += 1
        else:
            values, nominal, middle = table.x[column], table.n_levels[column] > 0, stop
            for i in range(start, stop):
                row = orders[0, i]
                goes_right[row] = _goes_right(values[row], nominal, cuts, cut, cut + n_cuts)
                middle -= goes_right[row]
            for position in range(len(orders)):
                _partition(orders[position][start:stop], goes_right, scratch)
            targets[index] = n_nodes
            starts[n_nodes], stops[n_nodes] = start, middle
            starts[n_nodes + 1], stops[n_nodes + 1] = middle, stop
            n_nodes += 2
        index += 1
    return columns[:index], targets[:index], first_cut[: index + 1], cuts[: first_cut[index]]


@kernel
def _partition(rows: Ints, goes_right: Ints, scratch: Ints) -> None:
    """Stable, and without a branch, which would be mispredicted half of the time."""
    n_right = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i - n_right] = scratch[n_right] = row
        n_right += goes_right[row]
    for i in range(n_right):
        rows[len(rows) - n_right + i] = scratch[i]


@kernel
def _split(
    table: Table, orders: Ints, start: int, stop: int, alpha: float, min_child: int,
    positions: Ints, cuts: Floats,
) -> tuple[int, int]:  # fmt: skip
    """The column to split, or -1, and the number of `cuts` written.

    Among the k inputs that vary, one is significant if 1 - (1 - p)^k < alpha.
    """
    rows = orders[0][start:stop]
    node = summarise(table, rows)
    log_p = log_p_values(node, table.n_responses)
    n_tests = 0
    for column in range(len(log_p)):
        n_tests += log_p[column] < np.inf
    log_level = math.log(-math.expm1(math.log1p(-alpha) / max(n_tests, 1)))
    for _ in range(_INPUTS_TRIED):
        best = 0
        for column in range(len(log_p)):
            if log_p[column] <= log_p[best] * (1 - _TIE):
                best = column
        if not log_p[best] < log_level:
            break
        if table.n_levels[best] > 0:
            n_cuts = _split_levels(node, best, min_child, cuts)
        else:
            for i in range(len(rows)):
                positions[rows[i]] = i
            order = orders[best - table.n_responses][start:stop]
            n_cuts = _split_values(table, node, best, order, positions, min_child, cuts)
        if n_cuts > 0:
            return best, n_cuts
        log_p[best] = np.inf
    return -1, 0


@kernel
def _split_values(
    table: Table, node: Node, column: int, order: Ints, positions: Ints, min_child: int,
    cuts: Floats,
) -> int:  # fmt: skip
    """Write the best threshold, if there is one; positions[row] is the row's place in `node`."""
    values, first, coded = table.x[column], node.first, node.coded
    n_rows, width = len(order), node.products.shape[1]
    sums, means, precisions = np.zeros(width), np.zeros(width), np.zeros(width)
    for k in range(width):
        means[k], precisions[k] = node.totals[k] / n_rows, 1 / node.products[k, k]
    best = 0.0
    for n_left in range(1, n_rows - min_child + 1):
        row = order[n_left - 1]
        for response in range(table.n_responses):
            n_coordinates = first[response + 1] - first[response]
            if n_coordinates == 1:
                sums[first[response]] += coded[response, positions[row]]
            elif n_coordinates > 1:
                sums[int(coded[response, positions[row]])] += 1
        if n_left >= min_child and values[row] < values[order[n_left]]:
            sizes = n_left * (n_rows - n_left)
            for k in range(width):
                excess = sums[k] - n_left * means[k]
                if excess * excess * precisions[k] > best * sizes * (1 + _TIE):
                    best, cuts[0] = excess * excess * precisions[k] / sizes, values[row]
    return int(best > 0)


@kernel
def _split_levels(node: Node, column: int, min_child: int, cuts: Floats) -> int:
    """Write the levels of the best split's smaller child, and return how many they are."""
    start, stop = node.first[column], node.first[column + 1]
    counts, chosen = node.totals[start:stop], np.zeros(stop - start, np.int64)
    n_rows, sums = node.coded.shape[1], np.zeros(stop - start)
    best = 0.0
    for k in range(node.products.shape[1]):
        for level in range(len(sums)):
            sums[level] = node.products[start + level, k] / math.sqrt(node.products[k, k])
        if len(sums) <= MAX_EXHAUSTIVE_LEVELS:
            best = _try_all_subsets(sums, counts, n_rows, min_child, best, chosen)
        else:
            best = _try_sorted_levels(sums, counts, n_rows, min_child, best, chosen)
    n_chosen, n_cuts = 0.0, 0
    for level in range(len(sums)):
        n_chosen += chosen[level] * counts[level]
    # Of equal children the first level's counts as larger, whichever side the search called chosen.
    smaller = 2 * n_chosen + chosen[0] <= n_rows
    for level in range(len(sums)):
        if chosen[level] == smaller:
            cuts[n_cuts] = node.levels[start + level]
            n_cuts += 1
    return n_cuts


@kernel
def _two_sample(total: float, n_left: float, n_rows: int, min_child: int) -> float:
    n_right = n_rows - n_left
    return total * total / (n_left * n_right) if min(n_left, n_right) >= min_child else 0.0


@kernel
def _try_all_subsets(
    sums: Floats, counts: Floats, n_rows: int, min_child: int, best: float, chosen: Ints
) -> float:
    """Return the larger of `best` and the best subset's statistic, marking that one in `chosen`."""
    for subset in range(2, 1 << len(sums), 2):  # the first level stays out
        total, n_left = 0.0, 0.0
        for level in range(len(sums)):
            total += (subset >> level & 1) * sums[level]
            n_left += (subset >> level & 1) * counts[level]
        statistic = _two_sample(total, n_left, n_rows, min_child)
        if statistic > best * (1 + _TIE):
            best = statistic
            for level in range(len(sums)):
                chosen[level] = subset >> level & 1
    return best


@kernel
def _try_sorted_levels(
    sums: Floats, counts: Floats, n_rows: int, min_child: int, best: float, chosen: Ints
) -> float:
    """The same among cuts of the levels sorted by their mean.

    The best of all subsets is one of those (Fisher 1958), unless `min_child` rules it out.
    """
    order, means = np.zeros(len(sums), np.int64), np.zeros(len(sums))
    for level in range(len(sums)):  # an insertion sort, since numba's own is slow to compile
        mean, place = sums[level] / counts[level], level
        while place > 0 and means[place - 1] - mean > _TIE * abs(mean):
            order[place], means[place] = order[place - 1], means[place - 1]
            place -= 1
        order[place], means[place] = level, mean
    total, n_left, last = 0.0, 0.0, -1
    for place in range(len(order)):
        total += sums[order[place]]
        n_left += counts[order[place]]
        statistic = _two_sample(total, n_left, n_rows, min_child)
        if statistic > best * (1 + _TIE):
            best, last = statistic, place
    if last >= 0:
        for place in range(len(order)):
            chosen[order[place]] = place <= last
    return best
