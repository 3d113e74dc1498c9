"""The Gibbs sampler for the rule ensemble. docs/samplers.md describes a sweep."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint.arrays import Floats, Ints
from bayint.compiled import kernel
from bayint.samplers.gibbs import Schedule, keep_draw
from bayint.samplers.horseshoe import (
    Horseshoe,
    Scales,
    draw_noise,
    log_offer_ratio,
    offer,
    typical_variance,
    update_rule,
)
from bayint.samplers.integrated import Integrated, close_set, open_set
from bayint.samplers.large_rules import move_tau, resize, swap_with_neighbours
from bayint.samplers.records import UNPENALIZED_VARIANCE, Draws, Likelihood
from bayint.samplers.regression import Regression, draw_weights
from bayint.samplers.rule_problem import RuleProblem
from bayint.samplers.steps import propose, tune, tuning_rate

N_NEIGHBOURS = 20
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


class RuleGibbs:
    warmup = 250
    ess_margin = 1.5  # only some rows' Shapley values are monitored

    def __init__(self, problem: RuleProblem) -> None:
        self.problem = problem
        self.likelihood = _in_single_precision(problem)
        scale_squared = np.concatenate([np.zeros(problem.n_linear), problem.rule_scale**2])
        neighbours = _neighbours(problem.correlation, problem.n_linear)
        self.prior = Horseshoe(
            problem.n_linear, problem.tau_power, problem.tau_knee, scale_squared, *neighbours
        )
        # Without a Gram matrix, a swap goes through the rows of every large rule.
        self.effort = Effort(swaps=250.0 if problem.likelihood.binomial else 600.0)
        self.record_size = len(scale_squared) + 2
        self.sweep_cells = self.likelihood.columns.size // 4 + 100 * len(scale_squared)

    def start(self, rng: Generator) -> Chain:
        n_linear, rule_scale = self.prior.n_linear, self.problem.rule_scale
        sigma_tau = np.full(1, self.problem.starting_tau(rng))
        variance = (sigma_tau * rule_scale * rng.standard_cauchy(len(rule_scale))) ** 2
        scales = Scales(np.append(np.full(n_linear, np.inf), variance), np.ones(1), sigma_tau)
        regression = Regression.at_zero(self.likelihood)
        if self.likelihood.binomial:
            regression.weight[-n_linear:] = 1 / UNPENALIZED_VARIANCE
        tuning = Tuning(np.zeros_like(regression.coef), np.ones(1), np.full(1, 0.3))
        return Chain(regression, scales, tuning)

    def advance(
        self, state: Chain, rng: Generator, sweeps: range, schedule: Schedule, out: Floats
    ) -> None:
        _advance(
            self.likelihood, self.prior, self.effort,
            state, rng, sweeps.start, sweeps.stop, schedule, out,
        )  # fmt: skip

    def unpack(self, records: Floats) -> Draws:
        scales = {"tau": records[..., -2].copy()}
        if not self.likelihood.binomial:
            scales["sigma"] = records[..., -1].copy()
        return Draws(self.problem.original_coef(records[..., :-2]), scales, {})


def _in_single_precision(problem: RuleProblem) -> Likelihood:
    """A sweep is as fast as the columns can be read, so they are held as float32.

    For a binomial outcome, the prior of each linear term is appended as a made-up row.
    """
    likelihood, n_linear = problem.likelihood, problem.n_linear
    if likelihood.binomial:
        priors = np.hstack([np.eye(n_linear), -problem.projection]).T
        columns = np.hstack([likelihood.columns, priors], dtype=np.float32)
        target = np.append(likelihood.target, np.zeros(n_linear))
        return likelihood._replace(columns=columns, target=target)
    columns = likelihood.columns.astype(np.float32)
    rounded = columns.astype(np.float64)
    return likelihood._replace(columns=columns, gram=rounded @ rounded.T)


def _neighbours(correlation: Floats, n_linear: int) -> tuple[Ints, Ints]:
    """Two rules are neighbours if either is among the other's most correlated."""
    n_rules = len(correlation)
    near = np.zeros((n_rules, n_rules), dtype=bool)
    if count := min(N_NEIGHBOURS + 1, n_rules):
        nearest = np.argpartition(-np.abs(correlation), count - 1, axis=1)[:, :count]
        np.put_along_axis(near, nearest, True, axis=1)
    near |= near.T
    np.fill_diagonal(near, False)
    rule, other = np.nonzero(near)
    return np.searchsorted(rule, np.arange(-n_linear, n_rules + 1)), other + n_linear


@kernel
def _advance(
    likelihood: Likelihood,
    prior: Horseshoe,
    effort: Effort,
    chain: Chain,
    rng: Generator,
    first_sweep: int,
    last_sweep: int,
    schedule: Schedule,
    out: Floats,
) -> None:
    state, scales = chain.regression, chain.scales
    for sweep in range(first_sweep, last_sweep):
        rate = tuning_rate(sweep, schedule.warmup)
        if likelihood.binomial:
            draw_weights(likelihood, state, rng)
        _update_each(likelihood, prior, chain, sweep, rate > 0, rng)
        _update_large(likelihood, prior, effort, chain, rate, rng)
        if not likelihood.binomial:
            draw_noise(likelihood, prior, state, scales, rng)
        tau = np.full(1, scales.sigma_tau[0] / scales.sigma[0])
        keep_draw(schedule, sweep, state.coef, tau, scales.sigma[0], out)


@kernel
def _update_each(
    likelihood: Likelihood, prior: Horseshoe, chain: Chain, sweep: int, learn: bool, rng: Generator
) -> None:
    """Rules one at a time. With few large rules that is the costly step, so they take turns."""
    variance, boost, crowd = chain.scales.variance, chain.tuning.boost, chain.tuning.crowd
    stride = min(4, 1 + int(120 / (1 + crowd[0])))
    for rule in range(prior.n_linear + sweep % stride, len(variance), stride):
        chance = update_rule(likelihood, prior, chain.regression, chain.scales, rule, rng)
        if learn:
            boost[rule] += _MEMORY * (min(0.5, 3 * chance) - boost[rule])
    if learn:
        count = 0
        for rule in range(prior.n_linear, len(variance)):
            count += variance[rule] > _LARGE * chain.scales.sigma[0] ** 2
        crowd[0] += _MEMORY * (count - crowd[0])


@kernel
def _update_large(
    likelihood: Likelihood,
    prior: Horseshoe,
    effort: Effort,
    chain: Chain,
    rate: float,
    rng: Generator,
) -> None:
    """Integrate out the linear terms and large rules, move the scales, and draw them jointly."""
    state, scales, (boost, crowd, step_size) = chain.regression, chain.scales, chain.tuning
    variance, unit = scales.variance, scales.sigma[0] ** 2
    # A move costs the square of the number integrated out, so a crowd gets fewer of both.
    threshold = unit * min(_LARGE * max(1.0, crowd[0] / 100) ** 1.5, _LARGE_IN_A_CROWD)
    share = effort.resizes * min(1.0, (350 / (1 + crowd[0])) ** 2)

    terms = _large_terms(prior, variance, threshold, rng)
    offers, capacity = np.zeros(len(variance)), len(terms)
    for rule in range(prior.n_linear, len(variance)):
        if rng.random() < share:
            offers[rule] = offer(
                typical_variance(prior, scales, rule), _WIDE * unit, boost[rule], rng
            )
            capacity += offers[rule] > threshold
    group = open_set(likelihood, state, variance, terms, capacity)
    if group.size[0] < 0:
        return

    _swap_all(likelihood, prior, state, scales, group, effort.swaps, threshold, rng)
    for rule in range(prior.n_linear, len(variance)):
        new, old = offers[rule], variance[rule]
        if new > 0 and max(new, old) > threshold:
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
