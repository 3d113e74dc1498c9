"""The steps of a sweep over the rules, given the weights of the rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.gibbs.regression import Regression
from bayint.engines.gibbs.rules.horseshoe import (
    Horseshoe,
    Scales,
    log_offer_ratio,
    offer,
    typical_variance,
    update_rule,
)
from bayint.engines.gibbs.rules.integrated import Integrated, close_set, open_set
from bayint.engines.gibbs.rules.large import move_tau, resize, swap_with_neighbours
from bayint.engines.gibbs.steps import propose, tune
from bayint.engines.records import Likelihood

_MOST_SWAPS = 40  # attempts by one rule in one sweep
# Prior variances, in units of the variance that the data alone would leave to a coefficient:
_LARGE = 5.0  # from which a rule is integrated out...
_LARGE_IN_A_CROWD = 20.0  # ...when that would be very many
_WIDE = 10.0  # the median of what a promising rule is offered
_MEMORY = 0.03  # the weight of the latest sweep in what warm-up learns


class Effort(NamedTuple):
    """The work in a sweep. Any amounts give the same posterior, which lets tests isolate moves."""

    swaps: float  # attempts, shared among the large rules
    resizes: float = 1.0  # the share of rules that are offered a new variance
    tau_steps: int = 1


class Tuning(NamedTuple):
    """What a chain learns in warm-up, and keeps fixed after it."""

    boost: Floats  # (terms,): how often a rule is offered a wide variance
    crowd: Floats  # (1,): the usual number of variances above _LARGE
    step_size: Floats  # (1,), for tau


class Chain(NamedTuple):
    regression: Regression
    scales: Scales
    tuning: Tuning


@large_kernel
def update_each(
    likelihood: Likelihood,
    prior: Horseshoe,
    chain: Chain,
    sweep: int,
    learn: bool,
    backward: bool,
    rng: Generator,
) -> None:
    """Rules one at a time. With few large rules that is the costly step, so they take turns."""
    variance, boost, crowd = chain.scales.variance, chain.tuning.boost, chain.tuning.crowd
    stride = min(4, 1 + int(120 / (1 + crowd[0])))
    rules = np.arange(prior.n_linear + sweep % stride, len(variance), stride)
    for turn in range(len(rules)):
        rule = rules[-1 - turn if backward else turn]
        chance = update_rule(likelihood, prior, chain.regression, chain.scales, rule, backward, rng)
        if learn:
            boost[rule] += _MEMORY * (min(0.5, 3 * chance) - boost[rule])
    if learn:
        count = 0
        for rule in range(prior.n_linear, len(variance)):
            count += variance[rule] > _LARGE * chain.scales.sigma[0] ** 2
        crowd[0] += _MEMORY * (count - crowd[0])


@large_kernel
def update_large(
    likelihood: Likelihood,
    prior: Horseshoe,
    effort: Effort,
    chain: Chain,
    rate: float,
    backward: bool,
    rng: Generator,
) -> None:
    """Integrate out the linear terms and large rules, move the scales, and draw them jointly."""
    state, scales, (boost, crowd, step_size) = chain.regression, chain.scales, chain.tuning
    variance, unit = scales.variance, scales.sigma[0] ** 2
    # A move costs the square of the number integrated out, so a crowd gets fewer of both.
    threshold = unit * min(_LARGE * max(1.0, crowd[0] / 100) ** 1.5, _LARGE_IN_A_CROWD)
    threshold = min(threshold, prior.largest_variance)
    share = effort.resizes * min(1.0, (350 / (1 + crowd[0])) ** 2)

    terms = _large_terms(prior, variance, threshold, rng)
    offers, capacity = np.zeros(len(variance)), len(terms)
    for rule in range(prior.n_linear, len(variance)):
        if share > 0 and rng.random() < share:
            offers[rule] = offer(
                typical_variance(prior, scales, rule), _WIDE * unit, boost[rule], rng
            )
            capacity += offers[rule] > threshold
    group = open_set(likelihood, state, variance, terms, capacity)
    if group.size[0] < 0:
        return

    _swap_all(likelihood, prior, state, scales, group, effort.swaps, threshold, rng)
    for turn in range(len(variance) - prior.n_linear):
        rule = len(variance) - 1 - turn if backward else prior.n_linear + turn
        new, old = offers[rule], variance[rule]
        if 0 < new < prior.largest_variance and max(new, old) > threshold:
            typical = typical_variance(prior, scales, rule)
            log_ratio = log_offer_ratio(new, old, typical, _WIDE * unit, boost[rule])
            resize(likelihood, state, scales, group, rule, new, log_ratio, threshold, rng)
    for _ in range(effort.tau_steps):
        step = propose(step_size[0], rng)
        tune(
            step_size,
            0,
            move_tau(likelihood, prior, state, scales, group, step, threshold, rng),
            rate,
        )
    close_set(likelihood, state, group, rng)


@kernel
def _swap_all(
    likelihood: Likelihood,
    prior: Horseshoe,
    state: Regression,
    scales: Scales,
    group: Integrated,
    attempts: float,
    threshold: float,
    rng: Generator,
) -> None:
    """Share the attempts out by prior sd, which is valid because swaps keep those sds."""
    total = 0.0
    for rule in group.members[prior.n_linear : group.size[0]]:
        total += math.sqrt(scales.variance[rule])
    for position in range(group.size[0] - 1, prior.n_linear - 1, -1):
        due = attempts * math.sqrt(scales.variance[group.members[position]]) / total
        count = min(int(due + rng.random()), _MOST_SWAPS)
        if count > 0:
            swap_with_neighbours(
                likelihood, prior, state, scales, group, position, count, threshold, rng
            )


@kernel
def _large_terms(prior: Horseshoe, variance: Floats, threshold: float, rng: Generator) -> Ints:
    """The linear terms, then the large rules in random order, which makes a scan of swaps valid."""
    terms, count = np.empty(len(variance), np.int64), 0
    for term in range(len(variance)):
        if variance[term] > threshold:
            place = count
            if term >= prior.n_linear:
                place = prior.n_linear + int(rng.random() * (count + 1 - prior.n_linear))
            terms[count] = terms[place]
            terms[place] = term
            count += 1
    return terms[:count]
