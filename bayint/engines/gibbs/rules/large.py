"""Metropolis moves with the linear terms and every large rule integrated out.

A rule is large if its prior variance is above a threshold; its coefficient plays no part in that.
Near-duplicate rules can take over from each other only when the others are free to adjust.
"""

import math

import numpy as np
from numpy.random import Generator

from bayint._support.compiled import kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.regression import Regression, column_of, dot, noise_precision
from bayint.engines.gibbs.rules.horseshoe import (
    Horseshoe,
    Scales,
    draw_coef,
    log_evidence_ratio,
    log_tau_density,
    typical_variance,
)
from bayint.engines.gibbs.rules.integrated import (
    Integrated,
    add_to_eta,
    cross_product,
    pop,
    project_term,
    project_vector,
    push,
    score_of,
)
from bayint.engines.gibbs.steps import accepts


@kernel
def swap_with_neighbours(
    likelihood: Condensed,
    prior: Horseshoe,
    state: Regression,
    scales: Scales,
    group: Integrated,
    position: int,
    attempts: int,
    threshold: float,
    rng: Generator,
) -> None:
    """Propose to exchange a large rule's variance with that of a small neighbour, so many times.

    Both coefficients are integrated out. Being neighbours is mutual, so the Hastings ratio is
    that of the two rules' numbers of neighbours. The large one ends last in the set.
    """
    variance, coef = scales.variance, state.coef
    start = prior.neighbour_start
    rule = group.members[position]
    noise = pop(group, position)
    link, other_link = np.empty(group.size[0]), np.empty(group.size[0])
    information = project_term(likelihood, state, group, rule, link)
    score = score_of(state, group, column_of(likelihood, rule), link)
    for _ in range(attempts if start[rule + 1] > start[rule] else 0):
        count = start[rule + 1] - start[rule]
        other = prior.neighbours[start[rule] + int(rng.random() * count)]
        large, small = variance[rule], variance[other]
        if small > threshold:
            continue
        other_information = project_term(likelihood, state, group, other, other_link)
        shared = cross_product(likelihood, state, rule, other) - dot(link, other_link)
        # The scores that they would have with the other's coefficient at 0 too.
        free_score = score + shared * coef[other]
        other_score = score_of(state, group, column_of(likelihood, other), other_link)
        other_score += other_information * coef[other]

        kept = _pair(large, information, free_score, small, other_information, other_score, shared)
        swapped = _pair(
            large, other_information, other_score, small, information, free_score, shared
        )
        mine, theirs = typical_variance(prior, scales, rule), typical_variance(prior, scales, other)
        odds = (mine + large) * (theirs + small) / ((mine + small) * (theirs + large))
        hastings = count / (start[other + 1] - start[other])
        if accepts(swapped[0] - kept[0] + math.log(odds * hastings), rng):
            add_to_eta(state, group, column_of(likelihood, other), other_link, -coef[other])
            coef[other], coef[rule] = 0.0, draw_coef(small, swapped[1], swapped[2], rng)
            add_to_eta(state, group, column_of(likelihood, rule), link, coef[rule])
            variance[other], variance[rule] = large, small
            information, score = other_information, other_score - shared * coef[rule]
            rule, link, other_link = other, other_link, link
            noise *= math.copysign(1.0, shared)
    push(group, rule, link, information + 1 / variance[rule], score, noise)


@kernel
def _pair(
    variance: float,
    information: float,
    score: float,
    second_variance: float,
    second_information: float,
    second_score: float,
    shared: float,
) -> tuple[float, float, float]:
    """The log evidence of two rules, and the information and score that the first leaves."""
    overlap = shared * variance / (1 + variance * information)
    left_information = max(second_information - overlap * shared, 0.0)
    left_score = second_score - overlap * score
    evidence = log_evidence_ratio(variance, 0.0, information, score)
    evidence += log_evidence_ratio(second_variance, 0.0, left_information, left_score)
    return evidence, left_information, left_score


@kernel
def resize(
    likelihood: Condensed,
    state: Regression,
    scales: Scales,
    group: Integrated,
    rule: int,
    proposed: float,
    log_ratio: float,
    threshold: float,
    rng: Generator,
) -> None:
    """Accept or refuse a new variance, by which a rule may join or leave the set.

    `log_ratio` holds the prior and the Hastings ratio.
    """
    variance, coef, column = scales.variance, state.coef, column_of(likelihood, rule)
    was_large = variance[rule] > threshold
    if was_large:
        position = 0
        while group.members[position] != rule:
            position += 1
        noise = pop(group, position)
    else:
        noise = rng.standard_normal()
    link = np.empty(group.size[0])
    information = project_term(likelihood, state, group, rule, link)
    score = score_of(state, group, column, link) + information * coef[rule]
    if accepts(log_ratio + log_evidence_ratio(proposed, variance[rule], information, score), rng):
        variance[rule] = proposed

    is_large = variance[rule] > threshold
    if is_large != was_large:
        held = 0.0 if is_large else draw_coef(variance[rule], information, score, rng)
        add_to_eta(state, group, column, link, held - coef[rule])
        coef[rule] = held
    if is_large:
        push(group, rule, link, information + 1 / variance[rule], score, noise)


@kernel
def move_tau(
    likelihood: Condensed,
    prior: Horseshoe,
    state: Regression,
    scales: Scales,
    group: Integrated,
    step: float,
    threshold: float,
    rng: Generator,
) -> bool:
    """Multiply tau by c = exp(step), while large variances stay and small rules follow.

    Small coefficients are multiplied by c, and small variances v by c^2 / d, where
    d = 1 + (c^2 - 1) v / threshold. That keeps them small, and the step -step undoes it.
    """
    variance, coef, c = scales.variance, state.coef, math.exp(step)
    small_eta, link = np.empty(len(state.residual)), np.empty(group.size[0])
    for i in range(len(small_eta)):
        small_eta[i] = likelihood.target[i] - state.residual[i]
    project_vector(likelihood, state, group, small_eta, link)
    information = noise_precision(state) * dot(small_eta, small_eta) - dot(link, link)
    log_ratio = (c - 1) * (score_of(state, group, small_eta, link) - (c - 1) * information / 2)

    tau = scales.sigma_tau[0] / state.sigma[0]
    log_ratio += log_tau_density(prior, c * tau) - log_tau_density(prior, tau)
    growth = (c * c - 1) / threshold
    for rule in range(prior.n_linear, len(coef)):  # the priors and the Jacobian
        typical, v = typical_variance(prior, scales, rule), variance[rule]
        if v > threshold:
            log_ratio += math.log(c * (typical + v) / (c * c * typical + v))
        else:
            log_ratio += math.log((typical + v) / (typical * (1 + growth * v) + v))
            log_ratio -= growth * coef[rule] ** 2 / 2
    if not accepts(log_ratio, rng):
        return False

    scales.sigma_tau[0] *= c
    add_to_eta(state, group, small_eta, link, c - 1)
    for rule in range(prior.n_linear, len(coef)):
        if variance[rule] <= threshold:
            variance[rule] *= c * c / (1 + growth * variance[rule])
            coef[rule] *= c
    return True
