"""A changing set of terms whose coefficients are integrated out of a regression.

With W = 1 / sigma^2, P = X'WX + diag(1 / variance) = U'U over the members, and z = U'^-1 X'W
residual, any other column x has l = U'^-1 X'W x. What the members leave for it is then its
information, x'Wx - l'l, and its score, x'W residual - l'z. While a set is open, the regression's
residual leaves the members out, and their coefficients are held at 0.

What those coefficients were is kept as their noise, U coef - z, which is standard normal whatever
the variances are. Closing the set with the same noise changes eta only as far as it must.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.regression import (
    Regression,
    add_scaled,
    column_of,
    dot,
    noise_precision,
    precision_root,
    set_coef,
)


class Integrated(NamedTuple):
    size: Ints  # (1,)
    members: Ints  # (capacity,)
    upper: Floats  # (capacity, capacity): U
    z: Floats  # (capacity,)
    noise: Floats  # (capacity,)


@kernel
def open_set(
    likelihood: Condensed, state: Regression, variance: Floats, terms: Ints, capacity: int
) -> Integrated:
    """Integrate `terms` out. The size is -1, and nothing changes, if rounding makes P singular."""
    size = len(terms)
    root, definite = precision_root(likelihood.gram, noise_precision(state), variance, terms)
    members, upper = np.empty(capacity, np.int64), np.empty((capacity, capacity))
    group = Integrated(np.full(1, -1), members, upper, np.empty(capacity), np.zeros(capacity))
    if definite:
        group.size[0] = size
        for i in range(size):
            members[i] = terms[i]
            for j in range(i, size):
                upper[i, j] = root[i, j]
                group.noise[i] += root[i, j] * state.coef[terms[j]]
            set_coef(likelihood, state, terms[i], 0.0)
        project_vector(likelihood, state, group, state.residual, group.z)
        add_scaled(group.noise, -1.0, group.z[:size])
    return group


@kernel
def close_set(
    likelihood: Condensed, state: Regression, group: Integrated, redraw: bool, rng: Generator
) -> None:
    """Set the members' coefficients to U^-1 (z + noise), with fresh noise or their own."""
    size, drawn = group.size[0], group.z
    for i in range(size - 1, -1, -1):
        rest = dot(group.upper[i, i + 1 : size], drawn[i + 1 : size])
        noise = rng.standard_normal() if redraw else group.noise[i]
        drawn[i] = (drawn[i] + noise - rest) / group.upper[i, i]
        set_coef(likelihood, state, group.members[i], drawn[i])


@kernel
def cross_product(likelihood: Condensed, state: Regression, left: int, right: int) -> float:
    """x_left' W x_right."""
    return float(noise_precision(state) * likelihood.gram[left, right])


@kernel
def project_vector(
    likelihood: Condensed, state: Regression, group: Integrated, vector: Floats, link: Floats
) -> None:
    """Write l for any vector over the pseudo-observations."""
    for i in range(group.size[0]):
        link[i] = noise_precision(state) * dot(column_of(likelihood, group.members[i]), vector)
    _solve_forward(group, link)


@kernel
def project_term(
    likelihood: Condensed, state: Regression, group: Integrated, term: int, link: Floats
) -> float:
    """Write l for a term outside the set, and return its information."""
    size = group.size[0]
    for i in range(size):
        link[i] = cross_product(likelihood, state, term, group.members[i])
    _solve_forward(group, link)
    return max(cross_product(likelihood, state, term, term) - dot(link[:size], link), 0.0)


@kernel
def score_of(state: Regression, group: Integrated, column: Floats, link: Floats) -> float:
    return noise_precision(state) * dot(column, state.residual) - dot(
        link[: group.size[0]], group.z
    )


@kernel
def add_to_eta(
    state: Regression, group: Integrated, column: Floats, link: Floats, amount: float
) -> None:
    """Account for adding amount * column to eta."""
    add_scaled(state.residual, -amount, column)
    add_scaled(group.z, -amount, link[: group.size[0]])


@kernel
def push(
    group: Integrated, term: int, link: Floats, precision: float, score: float, noise: float
) -> None:
    """Add a term whose coefficient is 0; `precision` is its information + 1 / variance."""
    size = group.size[0]
    for i in range(size):
        group.upper[i, size] = link[i]
    group.upper[size, size] = math.sqrt(precision)
    group.z[size] = score / group.upper[size, size]
    group.members[size], group.noise[size] = term, noise
    group.size[0] += 1


@kernel
def pop(group: Integrated, position: int) -> float:
    """Remove a member and return its noise: delete its column of U, and rotate to a triangle."""
    size, upper, z, noise = group.size[0] - 1, group.upper, group.z, group.noise
    for i in range(position):
        row, shifted = upper[i, position:size], upper[i, position + 1 :]
        for j in range(len(row)):
            row[j] = shifted[j]
    # `spare` carries the row that is rotated down and finally dropped.
    spare, spare_z, own = upper[position, : size + 1].copy(), z[position], noise[position]
    for i in range(position, size):
        above, below, out = spare[i + 1 :], upper[i + 1, i + 1 :], upper[i, i:size]
        length = math.sqrt(above[0] ** 2 + below[0] ** 2)
        cos, sin = above[0] / length, below[0] / length
        for j in range(len(out)):
            out[j], above[j] = cos * above[j] + sin * below[j], cos * below[j] - sin * above[j]
        z[i], spare_z = cos * spare_z + sin * z[i + 1], cos * z[i + 1] - sin * spare_z
        noise[i], own = cos * own + sin * noise[i + 1], cos * noise[i + 1] - sin * own
        group.members[i] = group.members[i + 1]
    group.size[0] = size
    # Each rotation turns the sign of the dropped row, which `push` would make positive.
    return float(-own if (size - position) % 2 else own)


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
