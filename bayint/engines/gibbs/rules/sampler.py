"""The Gibbs sampler for the rule ensemble with a Gaussian outcome. docs/samplers.md has more."""

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint.engines.gibbs.regression import Regression
from bayint.engines.gibbs.rules.horseshoe import Horseshoe, Scales, draw_noise
from bayint.engines.gibbs.rules.sweep import Chain, Effort, Tuning, update_each, update_large
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import FORWARD, tuning_rate
from bayint.engines.records import Draws, Likelihood
from bayint.engines.rule_problem import RuleProblem

N_NEIGHBOURS = 20


class RuleGibbs:
    warmup = 250
    ess_margin = 1.5  # only some rows' Shapley values are monitored

    def __init__(self, problem: RuleProblem, likelihood: Likelihood | None = None) -> None:
        self.problem = problem
        self.likelihood = likelihood or problem.likelihood.in_single_precision()
        scale_squared = np.concatenate([np.zeros(problem.n_linear), problem.rule_scale**2])
        neighbours = _neighbours(problem.correlation, problem.n_linear)
        bounds = problem.tau_power, problem.tau_knee, problem.largest_sd**2
        self.prior = Horseshoe(problem.n_linear, *bounds, scale_squared, *neighbours)
        self.effort = Effort(swaps=600.0)
        self.record_size = len(scale_squared) + 2
        self.sweep_cells = self.likelihood.columns.size // 4 + 100 * len(scale_squared)

    def start(self, rng: Generator) -> Chain:
        n_linear, rule_scale = self.prior.n_linear, self.problem.rule_scale
        sigma_tau = np.full(1, self.problem.starting_tau(rng))
        variance = (sigma_tau * rule_scale * rng.standard_cauchy(len(rule_scale))) ** 2
        variance = np.minimum(variance, self.prior.largest_variance / 2)
        scales = Scales(np.append(np.full(n_linear, np.inf), variance), np.ones(1), sigma_tau)
        regression = Regression.at_zero(self.likelihood)
        tuning = Tuning(np.zeros_like(regression.coef), np.ones(1), np.full(1, 0.3))
        return Chain(regression, scales, tuning)

    def advance(self, state: Chain, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        _advance(self.likelihood, self.prior, self.effort, state, rng, sweeps, out)

    def unpack(self, records: Floats) -> Draws:
        scales = {"tau": records[..., -2].copy()}
        if not self.likelihood.binomial:
            scales["sigma"] = records[..., -1].copy()
        return Draws(self.problem.original_coef(records[..., :-2]), scales, {})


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
    sweeps: Sweeps,
    out: Floats,
) -> None:
    state, scales = chain.regression, chain.scales
    for sweep in range(sweeps.first, sweeps.stop):
        rate = tuning_rate(sweep, sweeps.warmup)
        update_each(likelihood, prior, chain, sweep, rate > 0, FORWARD, rng)
        update_large(likelihood, prior, effort, chain, rate, FORWARD, rng)
        draw_noise(likelihood, prior, state, scales, rng)
        tau = np.full(1, scales.sigma_tau[0] / scales.sigma[0])
        keep_draw(sweeps, sweep, state.coef, tau, scales.sigma[0], out)
