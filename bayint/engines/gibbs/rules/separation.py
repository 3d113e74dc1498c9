"""Moves on the logistic likelihood itself, for terms whose rows have (almost) only one outcome.

The data bound such a coefficient on one side only, so its posterior has the prior's long tail. Out
there, Pólya-Gamma weights move it by tiny steps, and a surrogate's proposals are all refused.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import linalg

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint.engines.gibbs.logistic import log_likelihood, try_affine, try_coef
from bayint.engines.gibbs.regression import Regression, add_scaled
from bayint.engines.gibbs.rules.horseshoe import (
    Horseshoe,
    Scales,
    log_tau_density,
    typical_variance,
)
from bayint.engines.gibbs.steps import propose
from bayint.engines.records import UNPENALIZED_VARIANCE, Likelihood
from bayint.engines.rule_problem import RuleProblem

_DIRECTIONS = _STRETCHES = 3
_SLIDE = 4.0  # the mean step, in sds at the mode


class Slack(NamedTuple):
    """Directions among the linear terms, from the curvature of the linear model's likelihood."""

    loose: Floats  # (directions, linear terms), one sd long: where weights overstate it most
    # (2, rules, linear terms): what makes up for a unit of each rule. The first does so best near
    # the mode. The second exactly undoes it in all but the rule's rows, or in all of those.
    offsets: Floats
    step: float  # for the log of a stretch of everything

    @classmethod
    def of(
        cls, problem: RuleProblem, columns: Floats, weight: Floats, curvature: Floats
    ) -> "Slack":
        """For each real row, its usual Pólya-Gamma `weight` and its `curvature`, p (1 - p)."""
        linear, rules = np.split(columns, [problem.n_linear])
        priors = np.full(problem.n_linear, 1 / UNPENALIZED_VARIANCE)
        overstated, real = (linear * np.append(each, priors) for each in (weight, curvature))
        precision = real @ linear.T
        loose = linalg.eigh(overstated @ linear.T, precision)[1].T[-_DIRECTIONS:]
        best = rules @ np.linalg.solve(precision, -real).T.astype(rules.dtype)
        exact = problem.projection.T.copy()
        # The share of the curvature that lies in each rule's own rows.
        share = (
            problem.length * ((exact - best) @ real[:, : len(weight)].sum(axis=1)) / curvature.sum()
        )
        exact[:, 0] -= (share > 0.5) / problem.length
        step = 2 / math.sqrt(1 + curvature.sum())
        return cls(np.ascontiguousarray(loose), np.array([best, exact], order="C"), step)


@kernel
def slide_linear_terms(
    likelihood: Likelihood, slack: Slack, state: Regression, rng: Generator
) -> None:
    """A random-walk step in each loose direction, such as that of a level without events."""
    for direction in slack.loose:
        coef = state.coef.copy()
        add_scaled(coef, propose(_SLIDE, rng) * rng.standard_exponential(), direction)
        try_coef(likelihood, state, coef, 0.0, rng)


@kernel
def stretch_rules(
    likelihood: Likelihood,
    prior: Horseshoe,
    slack: Slack,
    state: Regression,
    scales: Scales,
    rng: Generator,
) -> None:
    """Multiply a rule's coefficient and its prior sd by c, while the linear terms make up for it.

    The rule is chosen in proportion to its sd. So the ratio holds the half-Cauchy density of the
    log sd, and the chance of choosing the same rule again.
    """
    variance = scales.variance
    for _ in range(_STRETCHES if slack.offsets.size else 0):
        total = 0.0
        for other in range(prior.n_linear, len(variance)):
            total += math.sqrt(variance[other])
        left = total * rng.random()
        for rule in range(prior.n_linear, len(variance)):
            left -= math.sqrt(variance[rule])
            if left < 0:
                break
        c, old, coef = math.exp(propose(1.0, rng)), variance[rule], state.coef.copy()
        if c * c * old > prior.largest_variance:
            continue
        offset = slack.offsets[int(rng.random() < 0.5), rule - prior.n_linear]
        add_scaled(coef, (c - 1) * coef[rule], offset)
        coef[rule] *= c
        typical = typical_variance(prior, scales, rule)
        density = c * (typical + old) / (typical + c * c * old)
        hastings = c * total / (total + (c - 1) * math.sqrt(old))
        if try_coef(likelihood, state, coef, math.log(density * hastings), rng):
            variance[rule] *= c * c


@kernel
def stretch_all(
    likelihood: Likelihood,
    prior: Horseshoe,
    slack: Slack,
    state: Regression,
    scales: Scales,
    rng: Generator,
) -> None:
    """Multiply tau and every coefficient by c, for small tables, which many rules can separate."""
    variance, no_terms = scales.variance, np.empty(0, np.int64)
    current = np.full(1, log_likelihood(likelihood, state, 1.0, 0.0))
    for _ in range(_STRETCHES):
        step, tau = propose(slack.step, rng) * rng.standard_exponential(), scales.sigma_tau[0]
        c = math.exp(step)
        log_ratio = log_tau_density(prior, c * tau) - log_tau_density(prior, tau)
        for i in range(likelihood.n_rows, len(state.residual)):  # linear terms: Jacobian and prior
            log_ratio += step - (c * c - 1) * state.weight[i] * state.residual[i] ** 2 / 2
        for rule in range(prior.n_linear, len(variance)):
            if c * c * variance[rule] > prior.largest_variance:
                log_ratio = -math.inf
        if try_affine(likelihood, state, no_terms, c, 0.0, log_ratio, current, rng):
            scales.sigma_tau[0] *= c
            for rule in range(prior.n_linear, len(variance)):
                variance[rule] *= c * c
