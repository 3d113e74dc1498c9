"""Permutation tests of each input's independence from a multivariate response, in one node.

A numeric column is one coordinate, and a nominal column one indicator for each level in the node.
With g the input's coordinates and h the response's, T = sum_i g_i h_i' has, over permutations of
the n rows, covariance Sgg (x) Shh / (n - 1), where S holds centred sums of products (Hothorn,
Hornik and Zeileis 2006). So its quadratic form needs no Kronecker product:

    c = (n - 1) trace(Sgg^+ Sgh Shh^+ Shg),    c ~ chi-square(rank Sgg * rank Shh).
"""

import math
from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel

_COLLINEAR = 1e-8  # a response with less of its variance left unexplained adds nothing to the rank
_CONVERGED = 1e-14


class Table(NamedTuple):
    """The columns of one coalition, responses first."""

    x: Floats  # (columns, rows)
    n_levels: Ints  # 0 for a numeric column
    scales: Floats  # one over each column's range, so that squares neither overflow nor vanish
    n_responses: int


class Node(NamedTuple):
    """Some rows of a table. Column j has coordinates first[j]:first[j + 1]; none if constant."""

    first: Ints
    coded: Floats  # (columns, the node's rows): the centred value, or the level's coordinate
    levels: Ints  # (coordinates,): the level that each indicates
    totals: Floats  # (coordinates,): the level's rows; 0 for a numeric column
    squares: Floats  # (coordinates,): the sum of squares, not centred for a level
    products: Floats  # (coordinates, response coordinates): S


@kernel
def summarise(table: Table, rows: Ints) -> Node:
    n_columns, capacity = len(table.x), 0
    for column in range(n_columns):
        capacity += max(table.n_levels[column], 1)
    first, levels = np.zeros(n_columns + 1, np.int64), np.zeros(capacity, np.int64)
    totals, squares = np.zeros(capacity), np.zeros(capacity)
    coded = np.empty((n_columns, len(rows)))
    for column in range(n_columns):
        values, start, n_levels = table.x[column], first[column], table.n_levels[column]
        if n_levels == 0:
            squares[start] = _centre(values, rows, table.scales[column], coded[column])
            first[column + 1] = start + (squares[start] > 0)
        else:
            stop = _number_levels(values, rows, n_levels, start, levels, totals, coded[column])
            for coordinate in range(start, stop):
                squares[coordinate] = totals[coordinate]
            first[column + 1] = stop

    products = np.zeros((first[n_columns], first[table.n_responses]))
    for response in range(table.n_responses):
        for column in range(response, n_columns):
            if first[column] < first[column + 1] and first[response] < first[response + 1]:
                _add_products(first, coded, column, response, products)
    for j in range(len(products)):
        for k in range(min(j + 1, products.shape[1])):
            products[j, k] -= totals[j] * totals[k] / len(rows)
            if j < products.shape[1]:
                products[k, j] = products[j, k]
    return Node(first, coded, levels, totals, squares, products)


@kernel
def _centre(values: Floats, rows: Ints, scale: float, centred: Floats) -> float:
    """Fill `centred` and return its sum of squares, which is exactly 0 for a constant."""
    origin, total, squares = values[rows[0]], 0.0, 0.0  # an offset goes before anything is summed
    for i in range(len(rows)):
        centred[i] = (values[rows[i]] - origin) * scale
        total += centred[i]
    mean = total / len(rows)
    for i in range(len(rows)):
        centred[i] -= mean
        squares += centred[i] * centred[i]
    return squares


@kernel
def _number_levels(
    values: Floats, rows: Ints, n_levels: int, start: int, levels: Ints, totals: Floats,
    coded: Floats,
) -> int:  # fmt: skip
    """Give the levels that occur the coordinates from `start` on, and return the next free one."""
    counts, coordinate_of = np.zeros(n_levels), np.zeros(n_levels)
    for i in range(len(rows)):
        coded[i] = values[rows[i]]
        counts[int(coded[i])] += 1
    stop = start
    for level in range(n_levels):
        if 0 < counts[level] < len(rows):
            coordinate_of[level], levels[stop], totals[stop] = stop, level, counts[level]
            stop += 1
    for i in range(len(rows)):
        coded[i] = coordinate_of[int(coded[i])]
    return stop


@kernel
def _add_products(first: Ints, coded: Floats, column: int, response: int, products: Floats) -> None:
    """Sum the products of two columns' coordinates, without writing out any indicator."""
    g, h, j, k = coded[column], coded[response], first[column], first[response]
    g_nominal, h_nominal = first[column + 1] > j + 1, first[response + 1] > k + 1
    if g_nominal and h_nominal:
        for i in range(len(g)):
            products[int(g[i]), int(h[i])] += 1
    elif g_nominal:
        for i in range(len(g)):
            products[int(g[i]), k] += h[i]
    elif h_nominal:
        for i in range(len(g)):
            products[j, int(h[i])] += g[i]
    else:
        total = 0.0
        for i in range(len(g)):
            total += g[i] * h[i]
        products[j, k] = total


@kernel
def _whiten(products: Floats, whitened: Floats) -> int:
    """Fill whitened with W, where W W' = Sgh Shh^+ Shg, and return the rank of Shh.

    This is a pivoted Cholesky factor of Shh, continued to the inputs' rows. Shg lies in the span
    of Shh, so leaving out collinear responses gives what the Moore-Penrose inverse would.
    """
    width = products.shape[1]
    explained = np.zeros(width)  # the share of each response's variance, which has no units
    for rank in range(width):
        pivot = 0
        for k in range(width):
            if explained[k] < explained[pivot]:
                pivot = k
        if explained[pivot] > 1 - _COLLINEAR:
            return rank
        scale = 1 / math.sqrt((1 - explained[pivot]) * products[pivot, pivot])
        for j in range(len(products)):
            if j >= width or explained[j] < 1:
                residual = products[j, pivot]
                for k in range(rank):
                    residual -= whitened[j, k] * whitened[pivot, k]
                whitened[j, rank] = residual * scale
                if j < width:
                    explained[j] += whitened[j, rank] * whitened[j, rank] / products[j, j]
        explained[pivot] = 1
    return int(width)


@kernel
def log_p_values(node: Node, n_responses: int) -> Floats:
    """For each column, log P(chi-square > c); infinite for responses and for constants.

    One over `squares` is a generalised inverse of Sgg, for either kind of input.
    """
    n_columns, n_rows = node.coded.shape
    whitened = np.empty((len(node.products), node.products.shape[1]))
    rank = _whiten(node.products, whitened)
    log_p = np.zeros(n_columns)
    for column in range(n_columns):
        start, stop = node.first[column], node.first[column + 1]
        log_p[column] = np.inf
        if column >= n_responses and start < stop and rank > 0:
            trace = 0.0
            for j in range(start, stop):
                for k in range(rank):
                    trace += whitened[j, k] * whitened[j, k] / node.squares[j]
            degrees = rank * max(stop - start - 1, 1)
            log_p[column] = log_chi_square_tail((n_rows - 1) * trace, degrees)
    return log_p


@kernel
def log_chi_square_tail(statistic: float, degrees: int) -> float:
    """log Q(a, z), the regularised upper incomplete gamma at a = degrees / 2, z = statistic / 2.

    By a power series below the mean and Legendre's continued fraction above, which stays accurate
    long after the probability itself would be 0.
    """
    a, z = degrees / 2, statistic / 2
    if not z > 0:
        return 0.0
    log_front = a * math.log(z) - z - math.lgamma(a)
    step = 0
    if z < a + 1:
        total = term = 1 / a
        while term > _CONVERGED * total:
            step += 1
            term *= z / (a + step)
            total += term
        return math.log1p(-total * math.exp(log_front))
    fraction = upper = z + 1 - a
    lower, change = 0.0, 0.0
    while abs(change - 1) > _CONVERGED:  # Lentz's recurrence
        step += 1
        numerator, denominator = step * (a - step), z + 1 - a + 2 * step
        upper, lower = denominator + numerator / upper, 1 / (denominator + numerator * lower)
        change = upper * lower
        fraction *= change
    return log_front - math.log(fraction)
