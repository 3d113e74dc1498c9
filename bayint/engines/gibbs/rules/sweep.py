"""The steps of a sweep over the rules, given sigma."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.regression import Regression
from bayint.engines.gibbs.rules.horseshoe import (
    Horseshoe,
    Scales,
    log_proposal_ratio,
    propose_variance,
    typical_variance,
    update_rule,
)
from bayint.engines.gibbs.rules.integrated import Integrated, close_set, open_set
from bayint.engines.gibbs.rules.large import move_tau, resize, swap_with_neighbours
from bayint.engines.gibbs.steps import propose, tune

_MOST_SWAPS = 40  # attempts by one rule in one sweep
# Prior variances, in units of the variance that the data alone would leave to a coefficient:
_LARGE = 5.0  # above this a rule is large, and is integrated out
_LARGE_AMONG_MANY = 20.0  # that threshold rises to this, if very many rules are large
_WIDE = 10.0  # the median of the wide proposal, for rules that looked promising in warm-up
# Numbers of large rules from which the work in a sweep is shared out differently:
_MANY_LARGE, _EVERY_RULE_FROM, _FEWER_RESIZES_FROM = 100, 120, 350
_LONGEST_STRIDE = 4  # sweeps between two updates of a single rule
_MEMORY = 0.03  # the weight of the latest sweep in what warm-up learns


class MoveCounts(NamedTuple):
    """The work in a sweep. Any amounts give the same posterior, which lets tests isolate moves."""

    swaps: float  # attempts, shared among the large rules
    resizes: float = 1.0  # the share of rules for which a new variance is proposed
    tau_steps: int = 1
    redraw: bool = True  # False moves the large coefficients only as far as the scales need


class Tuning(NamedTuple):
    """What a chain learns in warm-up, and keeps fixed after it."""

    wide_chance: Floats  # (terms,): how often a rule's variance comes from the wide proposal
    n_large: Floats  # (1,): the usual number of variances above _LARGE
    step_size: Floats  # (1,), for tau
    n_parts: Floats  # on the exact route, the proposals among which each kind of move is shared


class RuleChain(NamedTuple):
    regression: Regression
    scales: Scales
    tuning: Tuning


@large_kernel
def update_each(
    likelihood: Condensed,
    prior: Horseshoe,
    chain: RuleChain,
    turn: int,
    n_parts: int,
    learn: bool,
    backward: bool,
    rng: Generator,
) -> None:
    """Rules one at a time. With few large rules that is the costly step, so they take turns.

    A sweep's share of the rules is spread over `n_parts` turns.
    """
    variance, tuning = chain.scales.variance, chain.tuning
    wide_chance, n_large = tuning.wide_chance, tuning.n_large
    stride = n_parts * min(_LONGEST_STRIDE, 1 + int(_EVERY_RULE_FROM / (1 + n_large[0])))
    rules = np.arange(prior.n_linear + turn % stride, len(variance), stride)
    for at in range(len(rules)):
        rule = rules[-1 - at if backward else at]
        chance = update_rule(likelihood, prior, chain.regression, chain.scales, rule, backward, rng)
        if learn:
            wide_chance[rule] += _MEMORY * (min(0.5, 3 * chance) - wide_chance[rule])
    if learn:
        count = 0
        for rule in range(prior.n_linear, len(variance)):
            count += variance[rule] > _LARGE * chain.regression.sigma[0] ** 2
        n_large[0] += _MEMORY * (count - n_large[0])


@large_kernel
def update_large(
    likelihood: Condensed,
    prior: Horseshoe,
    counts: MoveCounts,
    chain: RuleChain,
    rate: float,
    backward: bool,
    rng: Generator,
) -> None:
    """Integrate out the linear terms and large rules, move the scales, and draw them jointly."""
    state, scales, (wide_chance, n_large, step_size, _) = (
        chain.regression,
        chain.scales,
        chain.tuning,
    )
    variance, unit = scales.variance, state.sigma[0] ** 2
    # A move costs the square of the number integrated out, so with many there are fewer of both.
    threshold = unit * min(_LARGE * max(1.0, n_large[0] / _MANY_LARGE) ** 1.5, _LARGE_AMONG_MANY)
    threshold = min(threshold, prior.largest_variance)
    share = counts.resizes * min(1.0, (_FEWER_RESIZES_FROM / (1 + n_large[0])) ** 2)

    terms = _large_terms(prior, variance, threshold, rng)
    proposed, capacity = np.zeros(len(variance)), len(terms)
    for rule in range(prior.n_linear, len(variance)):
        if share > 0 and rng.random() < share:
            proposed[rule] = propose_variance(
                typical_variance(prior, scales, rule), _WIDE * unit, wide_chance[rule], rng
            )
            capacity += proposed[rule] > threshold
    group = open_set(likelihood, state, variance, terms, capacity)
    if group.size[0] < 0:
        return

    _swap_all(likelihood, prior, state, scales, group, counts.swaps, threshold, rng)
    for turn in range(len(variance) - prior.n_linear):
        rule = len(variance) - 1 - turn if backward else prior.n_linear + turn
        new, old = proposed[rule], variance[rule]
        if 0 < new < prior.largest_variance and max(new, old) > threshold:
            typical = typical_variance(prior, scales, rule)
            log_ratio = log_proposal_ratio(new, old, typical, _WIDE * unit, wide_chance[rule])
            resize(likelihood, state, scales, group, rule, new, log_ratio, threshold, rng)
    for _ in range(counts.tau_steps):
        step = propose(step_size[0], rng)
        tune(
            step_size,
            0,
            move_tau(likelihood, prior, state, scales, group, step, threshold, rng),
            rate,
        )
    close_set(likelihood, state, group, counts.redraw, rng)


@kernel
def _swap_all(
    likelihood: Condensed,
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
