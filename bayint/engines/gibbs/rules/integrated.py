"""A changing set of terms whose coefficients are integrated out of a regression.

With P = X'WX + diag(1 / variance) = U'U over the members, and z = U'^-1 X'W residual, any other
column x has l = U'^-1 X'W x. What the members leave for it is then its information,
x'Wx - l'l, and its score, x'W residual - l'z. While a set is open, the regression's residual leaves
the members out, and their coefficients are held at 0.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint.engines.gibbs.lapack import cholesky
from bayint.engines.gibbs.regression import Regression, add_scaled, dot, weighted_dot, weighted_gram
from bayint.engines.records import Likelihood


class Integrated(NamedTuple):
    size: Ints  # (1,)
    members: Ints  # (capacity,)
    upper: Floats  # (capacity, capacity): U
    z: Floats  # (capacity,)


@kernel
def open_set(
    likelihood: Likelihood, state: Regression, variance: Floats, terms: Ints, capacity: int
) -> Integrated:
    """Integrate `terms` out. The size is -1, and nothing changes, if rounding makes P singular."""
    size = len(terms)
    precision = np.empty((size, size))
    if len(likelihood.gram):
        for i in range(size):
            for j in range(i, size):
                precision[i, j] = state.weight[0] * likelihood.gram[terms[i], terms[j]]
    else:
        weighted_gram(likelihood.columns, terms, state.weight, precision)
    for i in range(size):
        precision[i, i] += 1 / variance[terms[i]]
    members, upper = np.empty(capacity, np.int64), np.empty((capacity, capacity))
    group = Integrated(np.full(1, -1), members, upper, np.empty(capacity))
    if cholesky(precision):
        group.size[0] = size
        for i in range(size):
            members[i] = terms[i]
            for j in range(i, size):
                upper[i, j] = precision[i, j]
            add_scaled(state.residual, state.coef[terms[i]], likelihood.columns[terms[i]])
            state.coef[terms[i]] = 0.0
        project_vector(likelihood, state, group, state.residual, group.z)
    return group


@kernel
def close_set(likelihood: Likelihood, state: Regression, group: Integrated, rng: Generator) -> None:
    """Draw the members' coefficients jointly, as U^-1 (z + noise)."""
    size, drawn = group.size[0], group.z
    for i in range(size - 1, -1, -1):
        rest = dot(group.upper[i, i + 1 : size], drawn[i + 1 : size])
        drawn[i] = (drawn[i] + rng.standard_normal() - rest) / group.upper[i, i]
        state.coef[group.members[i]] = drawn[i]
        add_scaled(state.residual, -drawn[i], likelihood.columns[group.members[i]])


@kernel
def cross_product(likelihood: Likelihood, state: Regression, left: int, right: int) -> float:
    """x_left' W x_right."""
    if len(likelihood.gram):
        return float(state.weight[0] * likelihood.gram[left, right])
    return weighted_dot(state.weight, likelihood.columns[left], likelihood.columns[right])


@kernel
def project_vector(
    likelihood: Likelihood, state: Regression, group: Integrated, vector: Floats, link: Floats
) -> None:
    """Write l for any vector over the rows."""
    for i in range(group.size[0]):
        link[i] = weighted_dot(state.weight, likelihood.columns[group.members[i]], vector)
    _solve_forward(group, link)


@kernel
def project_term(
    likelihood: Likelihood, state: Regression, group: Integrated, term: int, link: Floats
) -> float:
    """Write l for a term outside the set, and return its information."""
    size = group.size[0]
    if len(likelihood.gram):
        for i in range(size):
            link[i] = state.weight[0] * likelihood.gram[group.members[i], term]
    else:
        _cross_products(likelihood.columns, state.weight, term, group.members[:size], link)
    _solve_forward(group, link)
    return max(cross_product(likelihood, state, term, term) - dot(link[:size], link), 0.0)


@kernel
def score_of(state: Regression, group: Integrated, column: Floats, link: Floats) -> float:
    return weighted_dot(state.weight, column, state.residual) - dot(link[: group.size[0]], group.z)


@kernel
def add_to_eta(
    state: Regression, group: Integrated, column: Floats, link: Floats, amount: float
) -> None:
    """Account for adding amount * column to eta."""
    add_scaled(state.residual, -amount, column)
    add_scaled(group.z, -amount, link[: group.size[0]])


@kernel
def push(group: Integrated, term: int, link: Floats, precision: float, score: float) -> None:
    """Add a term whose coefficient is 0; `precision` is its information + 1 / variance."""
    size = group.size[0]
    for i in range(size):
        group.upper[i, size] = link[i]
    group.upper[size, size] = math.sqrt(precision)
    group.z[size] = score / group.upper[size, size]
    group.members[size] = term
    group.size[0] += 1


@kernel
def pop(group: Integrated, position: int) -> None:
    """Remove a member: delete its column of U, and rotate the rows back to a triangle."""
    size, upper, z = group.size[0] - 1, group.upper, group.z
    for i in range(position):
        row, shifted = upper[i, position:size], upper[i, position + 1 :]
        for j in range(len(row)):
            row[j] = shifted[j]
    # `spare` carries the row that is rotated down and finally dropped.
    spare, spare_z = upper[position, : size + 1].copy(), z[position]
    for i in range(position, size):
        above, below, out = spare[i + 1 :], upper[i + 1, i + 1 :], upper[i, i:size]
        length = math.sqrt(above[0] ** 2 + below[0] ** 2)
        cos, sin = above[0] / length, below[0] / length
        for j in range(len(out)):
            out[j], above[j] = cos * above[j] + sin * below[j], cos * below[j] - sin * above[j]
        z[i], spare_z = cos * spare_z + sin * z[i + 1], cos * z[i + 1] - sin * spare_z
        group.members[i] = group.members[i + 1]
    group.size[0] = size


@kernel
def _cross_products(columns: Floats, weight: Floats, term: int, others: Ints, out: Floats) -> None:
    """In single precision, which is several times faster, and ample for a binary outcome."""
    weighted = np.empty(len(weight), np.float32)
    for row in range(len(weight)):
        weighted[row] = weight[row] * columns[term, row]
    for i, other in enumerate(others):
        total = np.float32(0)
        for row in range(len(weight)):
            total += weighted[row] * columns[other, row]
        out[i] = total


@kernel
def _solve_forward(group: Integrated, vector: Floats) -> None:
    """Overwrite `vector` with U'^-1 vector. Four rows at a time keep the long loop vectorised."""
    size, upper = group.size[0], group.upper
    for start in range(0, size, 4):
        stop = min(start + 4, size)
        for i in range(start, stop):
            for j in range(start, i):
                vector[i] -= upper[j, i] * vector[j]
            vector[i] /= upper[i, i]
        if stop < size:
            a, b, c, d = vector[start], vector[start + 1], vector[start + 2], vector[start + 3]
            for i in range(np.uint64(stop), np.uint64(size)):  # unsigned: no check for wrapping
                first_two = a * upper[start, i] + b * upper[start + 1, i]
                vector[i] -= first_two + c * upper[start + 2, i] + d * upper[start + 3, i]
