"""The horseshoe prior, and the updates of one rule given all the others.

A rule's coefficient is N(0, variance), where variance = typical * lambda^2, lambda is
half-Cauchy(0, 1), and typical = (sigma tau A)^2 is the median.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.regression import (
    Regression,
    dot,
    draw_sigma,
    score_and_information,
    set_coef,
)
from bayint.engines.gibbs.steps import accepts


class Horseshoe(NamedTuple):
    n_linear: int
    tau_power: float  # see HorseshoePrior
    tau_knee: float
    largest_variance: float
    scale_squared: Floats  # (terms,): A^2; unused for linear terms
    neighbour_start: Ints  # (terms + 1,): a term's neighbours lie from its start to the next
    neighbours: Ints


class Scales(NamedTuple):
    """One chain's scales."""

    variance: Floats  # (terms,); infinite for linear terms
    sigma_tau: Floats  # (1,)


@kernel
def typical_variance(prior: Horseshoe, scales: Scales, rule: int) -> float:
    return float(scales.sigma_tau[0] ** 2 * prior.scale_squared[rule])


@kernel
def propose_variance(typical: float, wide: float, wide_chance: float, rng: Generator) -> float:
    """A draw from the prior or, with `wide_chance`, from the same law with median `wide`."""
    median = wide if rng.random() < wide_chance else typical
    return median * math.tan(math.pi / 2 * (1 - rng.random())) ** 2


@kernel
def log_proposal_ratio(
    new: float, old: float, typical: float, wide: float, wide_chance: float
) -> float:
    """The prior ratio times the Hastings ratio of `propose_variance`."""
    gain = wide_chance * math.sqrt(wide / typical)
    at_old = 1 - wide_chance + gain * (typical + old) / (wide + old)
    return math.log(at_old / (1 - wide_chance + gain * (typical + new) / (wide + new)))


@kernel
def log_evidence_ratio(new: float, old: float, information: float, score: float) -> float:
    """Between two prior variances, with the coefficient integrated out."""
    wide_new, wide_old = 1 + new * information, 1 + old * information
    return (math.log(wide_old / wide_new) + score**2 * (new - old) / (wide_new * wide_old)) / 2


@kernel
def draw_coef(variance: float, information: float, score: float, rng: Generator) -> float:
    """N(score / precision, 1 / precision), with precision = information + 1 / variance."""
    conditional = variance / (1 + variance * information)
    return conditional * score + math.sqrt(conditional) * rng.standard_normal()


@kernel
def update_rule(
    likelihood: Condensed,
    prior: Horseshoe,
    state: Regression,
    scales: Scales,
    rule: int,
    backward: bool,
    rng: Generator,
) -> float:
    """Its variance with its coefficient integrated out; the coefficient; the variance given that.

    The first proposes from the prior or, if the data favour the rule, around their estimate. The
    last suits a strong rule, and comes first if `backward`.
    Returns a rough chance that the rule is large, for tuning.
    """
    typical = typical_variance(prior, scales, rule)
    if backward:
        _draw_variance(prior, state, scales, rule, rng)
    score, information = score_and_information(likelihood, state, rule)
    score += information * state.coef[rule]
    wide, wide_chance = (score / information) ** 2, 0.5 * (score**2 > 4 * information)
    variance, proposed = scales.variance[rule], propose_variance(typical, wide, wide_chance, rng)
    log_ratio = log_evidence_ratio(proposed, variance, information, score)
    if wide_chance > 0:
        log_ratio += log_proposal_ratio(proposed, variance, typical, wide, wide_chance)
    if accepts(log_ratio, rng) and proposed < prior.largest_variance:
        variance = scales.variance[rule] = proposed

    set_coef(likelihood, state, rule, draw_coef(variance, information, score, rng))

    if not backward:
        _draw_variance(prior, state, scales, rule, rng)
    z_squared = min(score**2 / information, 100.0)
    odds = math.sqrt(typical * information) * math.exp(z_squared / 2) / (1 + z_squared)
    return odds / (1 + odds)


@kernel
def _draw_variance(
    prior: Horseshoe, state: Regression, scales: Scales, rule: int, rng: Generator
) -> None:
    """Given the coefficient: the pair of inverse gamma draws of Makalic and Schmidt (2016)."""
    rate = 1 / typical_variance(prior, scales, rule) + 1 / scales.variance[rule]
    auxiliary = rng.standard_exponential() / rate
    drawn = (auxiliary + state.coef[rule] ** 2 / 2) / rng.standard_exponential()
    if drawn < prior.largest_variance:
        scales.variance[rule] = drawn


@kernel
def log_tau_density(prior: Horseshoe, tau: float) -> float:
    """The prior density of log tau, up to a constant."""
    away_from_zero = prior.tau_power * math.log(tau / math.hypot(prior.tau_knee, tau))
    return math.log(tau / (1 + tau * tau)) + away_from_zero


@kernel
def draw_noise(
    likelihood: Condensed, prior: Horseshoe, state: Regression, scales: Scales, rng: Generator
) -> None:
    """sigma with sigma * tau held: proposed from the residuals, and judged by tau's prior."""
    sigma = draw_sigma(dot(state.residual, state.residual), likelihood.n_rows, rng)
    held = scales.sigma_tau[0]
    if accepts(
        log_tau_density(prior, held / sigma) - log_tau_density(prior, held / state.sigma[0]), rng
    ):
        state.sigma[0] = sigma
