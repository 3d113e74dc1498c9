"""Integrate each cluster's intercept out, by adaptive Gauss-Hermite quadrature.

The nodes are centred on the intercept's conditional mode, and scaled by the curvature there (Liu
and Pierce 1994, Biometrika 81). docs/methods/clusters-and-surveys.md has the formulas.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint._support.elementary import exp

Density = Callable[[Floats, Floats, float, Floats], None]
_MOST_STEPS, _LONGEST_STEP = 60, 1.0  # of Newton's method for a mode
_LONG_CLUSTER = 16  # rows
_FARTHEST_MODE = 1.0  # in sds, before the last step, where steps cost no pass over the rows


class Quadrature(NamedTuple):
    """The search for the modes starts from those at a reference eta, moved to first order."""

    codes: Ints  # (rows,): each row's cluster; empty if there are none
    bounds: Ints  # (clusters + 1,), if they are long and in order, which is quicker; else empty
    precision: float  # of the intercepts
    nodes: Floats  # of a standard normal variable, the first being 0
    log_weights: Floats  # for an integrand that includes that variable's density
    tolerance: float  # how far from its mode the middle node may lie, in sds of the intercept
    reference: Floats  # (rows,): eta, with the offset
    mode: Floats  # (clusters,), at the reference
    share: Floats  # (rows,): how far its cluster's mode falls when its eta rises by 1
    # The rest is empty unless a baseline hazard is profiled out.
    level: Ints  # (clusters,): those with the same code are linked by the baseline's strata
    events: Floats  # (rows,)

    @classmethod
    def of(cls, codes: Ints, level: Ints, events: Floats) -> "Quadrature":
        zeros, mode = np.zeros(len(codes)), np.zeros(codes.max(initial=-1) + 1)
        is_long = len(codes) > _LONG_CLUSTER * len(mode) and (np.diff(codes) >= 0).all()
        bounds = codes.searchsorted(np.arange(len(mode) + 1 if is_long else 0))
        laplace = np.zeros(1), np.zeros(1), 0.0
        return cls(codes, bounds, 1.0, *laplace, zeros, mode, zeros, level, events)

    def with_nodes(self, count: int) -> "Quadrature":
        """An odd number."""
        nodes, weights = hermegauss(count)
        order = np.argsort(np.abs(nodes))
        log_weights = np.log(weights / weights.sum()) + nodes**2 / 2
        return self._replace(nodes=nodes[order], log_weights=log_weights[order])


NO_CLUSTERS = Quadrature.of(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


@large_kernel
def integrate(
    density: Density,
    y: Floats,
    eta: Floats,
    shape: float,
    rule: Quadrature,
    with_slopes: np.bool_,
    out: Floats,
) -> Floats:
    """As `Family.density`, returning each cluster's intercept. Only the densities' sum counts.

    A row's slope and curvature are their means over its cluster's intercept.
    """
    intercepts = _predicted(rule, eta)
    if len(rule.level):
        total = _with_baseline(density, y, eta, shape, rule, with_slopes, intercepts, out)
    else:
        total = _row_by_row(density, y, eta, shape, rule, with_slopes, intercepts, out)
    log_density = out[0]
    for i in range(len(eta)):
        log_density[i] = 0.0
    log_density[0] = total
    return intercepts


@kernel
def _sums(codes: Ints, values: Floats, count: int) -> Floats:
    sums = np.zeros(count)
    for i in range(len(codes)):
        sums[np.uint32(codes[i])] += values[i]
    return sums


@large_kernel
def _cluster_sums(rule: Quadrature, values: Floats) -> Floats:
    if not len(rule.bounds):
        return _sums(rule.codes, values, len(rule.mode))
    sums = np.empty(len(rule.mode))
    for j in range(len(sums)):
        total, own = 0.0, values[rule.bounds[j] : rule.bounds[j + 1]]
        for i in range(len(own)):
            total += own[i]
        sums[j] = total
    return sums


@kernel
def _predicted(rule: Quadrature, eta: Floats) -> Floats:
    count, changes = len(rule.mode), np.empty(len(eta))
    share, reference = rule.share, rule.reference
    for i in range(len(eta)):
        changes[i] = share[i] * (eta[i] - reference[i])
    falls = _cluster_sums(rule, changes)
    if len(rule.level):  # a change in every eta is taken up by the baseline
        shrinkage = _cluster_sums(rule, rule.share)
        common, sizes = _sums(rule.level, falls, count), _sums(rule.level, shrinkage, count)
        for j in range(count):
            falls[j] -= shrinkage[j] * common[rule.level[j]] / (sizes[rule.level[j]] + 1e-300)
    for j in range(count):
        falls[j] = rule.mode[j] - falls[j]
    return falls


@large_kernel
def _evaluate(
    density: Density,
    y: Floats,
    eta: Floats,
    shape: float,
    codes: Ints,
    intercepts: Floats,
    out: Floats,
) -> None:
    shifted = np.empty(len(eta))
    for i in range(len(eta)):
        shifted[i] = eta[i] + intercepts[np.uint32(codes[i])]
    density(y, shifted, shape, out)


@kernel
def _row_by_row(
    density: Density,
    y: Floats,
    eta: Floats,
    shape: float,
    rule: Quadrature,
    with_slopes: np.bool_,
    modes: Floats,
    out: Floats,
) -> float:
    codes, precision, count = rule.codes, rule.precision, len(modes)
    steps = np.empty(count)
    for turn in range(_MOST_STEPS):
        _evaluate(density, y, eta, shape, codes, modes, out)
        heights, slopes = _cluster_sums(rule, out[0]), _cluster_sums(rule, out[1])
        curvatures, farthest = _cluster_sums(rule, out[2]), 0.0
        for j in range(count):
            slopes[j] -= precision * modes[j]
            curvatures[j] += precision
            steps[j] = slopes[j] / curvatures[j]
            farthest = max(farthest, steps[j] * slopes[j])
        if not farthest > rule.tolerance**2 or turn == _MOST_STEPS - 1:
            break
        for j in range(count):
            modes[j] += min(max(steps[j], -_LONGEST_STEP), _LONGEST_STEP)

    # Each node's weight is relative to the middle one's.
    sds, totals, at_node, other = np.empty(count), np.ones(count), steps, np.empty(out.shape)
    for j in range(count):
        sds[j] = 1 / math.sqrt(curvatures[j])
    for node in range(1, len(rule.nodes)):
        for j in range(count):
            at_node[j] = modes[j] + sds[j] * rule.nodes[node]
        _evaluate(density, y, eta, shape, codes, at_node, other)
        weights = _cluster_sums(rule, other[0])
        constant = rule.log_weights[node] - rule.log_weights[0]
        for j in range(count):
            prior = precision * (modes[j] ** 2 - at_node[j] ** 2) / 2
            weights[j] = exp(constant + weights[j] - heights[j] + prior)
            totals[j] += weights[j]
        for moment in range(1, 3 if with_slopes else 1):
            for i in range(len(eta)):
                out[moment, i] += weights[np.uint32(codes[i])] * other[moment, i]
    for moment in range(1, 3 if with_slopes else 1):
        for i in range(len(eta)):
            out[moment, i] /= totals[np.uint32(codes[i])]
    total = count * rule.log_weights[0]
    for j in range(count):
        total += heights[j] - precision * modes[j] ** 2 / 2
        # One node is Laplace's approximation, which needs the height at the mode itself.
        total += (len(rule.nodes) == 1) * slopes[j] ** 2 / (2 * curvatures[j])
        totals[j] *= sds[j] * math.sqrt(precision)
    return float(total + _sum_of_logs(totals))


@kernel
def _sum_of_logs(values: Floats) -> float:
    """By the logs of their products, which are far fewer."""
    total, product = 0.0, 1.0
    for value in values:
        product *= value
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def _with_baseline(
    density: Density,
    y: Floats,
    eta: Floats,
    shape: float,
    rule: Quadrature,
    with_slopes: np.bool_,
    frailties: Floats,
    out: Floats,
) -> float:
    """Alternate the baseline given the log mean frailties, and those given the baseline.

    Given the baseline, a cluster is one Poisson count. The baseline's level, which that
    alternation would hardly move, gets a Newton step of its own.
    """
    codes, count, total = rule.codes, len(frailties), 0.0
    events, rises = _cluster_sums(rule, rule.events), np.empty(count)
    means, shrinkage = np.empty(count), np.empty(count)
    for _ in range(_MOST_STEPS):
        at_events, n_events = 0.0, 1e-300
        for j in range(count):
            at_events, n_events = at_events + events[j] * frailties[j], n_events + events[j]
        for j in range(count):  # so that the anchor is on eta alone
            rises[j] = frailties[j] - at_events / n_events
        _evaluate(density, y, eta, shape, codes, rises, out)
        expected, total = _cluster_sums(rule, out[2]), 0.0
        for i in range(len(eta)):
            total += out[0, i]
        total += _of_counts(events, expected, frailties, rule, rises)
        for j in range(count):
            information = expected[j] * exp(rises[j])
            shrinkage[j] = information / (information + rule.precision)
            means[j] = (events[j] - information) / rule.precision  # of u, where the pulls balance
        pulls, sizes = _sums(rule.level, means, count), _sums(rule.level, shrinkage, count)
        moved = 0.0
        for j in range(count):
            lift = pulls[rule.level[j]] / (sizes[rule.level[j]] + 1e-300)
            total += rule.precision * means[j] * lift / 2
            frailties[j] += rises[j] - shrinkage[j] * lift
            rises[j] += (1 - shrinkage[j]) * lift
            moved += expected[j] * rises[j] ** 2 + lift**2
        if not moved > rule.tolerance**2:
            break
    for j in range(count * with_slopes):
        rises[j] = exp(rises[j]) - 1
    for i in range(len(eta) * with_slopes):
        more = out[2, i] * rises[np.uint32(codes[i])]
        out[1, i], out[2, i] = out[1, i] - more, out[2, i] + more
    return total


@large_kernel
def _of_counts(
    events: Floats, expected: Floats, at: Floats, rule: Quadrature, rises: Floats
) -> float:
    """For counts with those means where u = at: their log integral over u, beside their density.

    It writes the log of each conditional mean of exp(u - at) to `rises`.
    """
    precision, count, modes, at_mode = rule.precision, len(at), at.copy(), expected.copy()
    for _ in range(_MOST_STEPS):
        far = 0
        for j in range(count):
            slope = events[j] - at_mode[j] - precision * modes[j]
            step = slope / (at_mode[j] + precision)
            far += step * slope > min(rule.tolerance, _FARTHEST_MODE) ** 2
            modes[j] += min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
            at_mode[j] = expected[j] * exp(modes[j] - at[j])
        if not far:
            break
    sds, totals, gain = np.empty(count), np.zeros(count), 0.0
    for j in range(count):
        sds[j], rises[j] = 1 / math.sqrt(at_mode[j] + precision), 0.0
    for node in range(len(rule.nodes)):
        z, log_weight = rule.nodes[node], rule.log_weights[node]
        for j in range(count):
            step = sds[j] * z
            growth, prior = exp(step), precision * step * (modes[j] + step / 2)
            weight = exp(log_weight + events[j] * step - at_mode[j] * (growth - 1) - prior)
            totals[j] += weight
            rises[j] += weight * growth
    for j in range(count):
        gain += events[j] * (modes[j] - at[j]) - (at_mode[j] - expected[j])
        gain -= precision * modes[j] ** 2 / 2
        rises[j] = modes[j] - at[j] + math.log(rises[j] / totals[j])
        totals[j] *= sds[j] * math.sqrt(precision)
    return gain + _sum_of_logs(totals)


@kernel
def log_likelihoods(
    density: Density, y: Floats, mean: Floats, distances: Floats, shapes: Floats, rule: Quadrature
) -> Floats:
    """For each draw, from its etas' distances from `mean`, of shape (draws, rows)."""
    eta, out, found = np.empty(len(mean)), np.empty((3, len(mean))), np.empty(len(distances))
    for draw in range(len(distances)):
        distance = distances[draw]
        for i in range(len(mean)):
            eta[i] = mean[i] + distance[i]
        integrate(density, y, eta, shapes[draw], rule, np.bool_(False), out)
        found[draw] = out[0, 0]
    return found
