"""The Gibbs sampler for the rule ensemble on a Gaussian likelihood (docs/methods/samplers.md)."""

from typing import Any

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.exact import RealLikelihood
from bayint.engines.gibbs.regression import Regression
from bayint.engines.gibbs.rules.exact import N_KINDS, exact_sweeps
from bayint.engines.gibbs.rules.horseshoe import Horseshoe, Scales, draw_noise
from bayint.engines.gibbs.rules.sweep import (
    MoveCounts,
    RuleChain,
    Tuning,
    update_each,
    update_large,
)
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import FORWARD, tuning_rate
from bayint.engines.records import Draws
from bayint.models.rules.prior import HorseshoePrior

N_NEIGHBOURS = 20
_SWAPS = 600.0  # attempts in a sweep
_WHOLE: Any = np.int64(1)  # parts of a sweep; a literal would compile a kernel a second time


class RuleGibbs:
    ess_margin = 1.5  # only some rows' Shapley values are monitored

    def __init__(self, prior: HorseshoePrior, likelihood: Condensed, draws_sigma: bool) -> None:
        self.prior, self.draws_sigma, n_linear = prior, draws_sigma, prior.n_linear
        self.likelihood = _in_changed_variables(prior, likelihood)
        scale_squared = np.concatenate([np.zeros(n_linear), prior.rule_scale**2])
        neighbours = _neighbours(self.likelihood.gram[n_linear:, n_linear:], n_linear)
        bounds = prior.tau_power, prior.tau_knee, prior.largest_sd**2
        self.horseshoe = Horseshoe(n_linear, *bounds, scale_squared, *neighbours)
        self.counts = MoveCounts(swaps=_SWAPS)
        self.record_size = len(scale_squared) + 2
        self.sweep_cells = self.likelihood.columns.size // 4 + 100 * len(scale_squared)

    def start(self, rng: Generator) -> RuleChain:
        n_linear, rule_scale = self.prior.n_linear, self.prior.rule_scale
        sigma_tau = np.full(1, self.prior.starting_tau(rng))
        variance = (sigma_tau * rule_scale * rng.standard_cauchy(len(rule_scale))) ** 2
        variance = np.minimum(variance, self.horseshoe.largest_variance / 2)
        scales = Scales(np.append(np.full(n_linear, np.inf), variance), sigma_tau)
        regression = Regression.at(self.likelihood, np.zeros(len(scales.variance)))
        tuning = Tuning(
            np.zeros_like(regression.coef), np.ones(1), np.full(1, 0.3), np.ones(N_KINDS)
        )
        return RuleChain(regression, scales, tuning)

    def advance(self, state: RuleChain, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        _advance(
            self.likelihood, self.horseshoe, self.counts, self.draws_sigma, state, rng, sweeps, out
        )

    def advance_exactly(
        self, real: RealLikelihood, state: RuleChain, rng: Generator, sweeps: Sweeps, out: Floats
    ) -> None:
        model = self.likelihood, self.prior, self.horseshoe, self.counts
        exact_sweeps(*real, *model, state, rng, sweeps, out)

    def original_coef(self, coef: Floats) -> Floats:
        return self.prior.original_coef(coef)

    def unpack(self, records: Floats) -> Draws:
        scales = {"tau": records[..., -2].copy()}
        if self.draws_sigma:
            scales["sigma"] = records[..., -1].copy()
        return Draws(self.prior.original_coef(records[..., :-2]), scales, {})


def _in_changed_variables(prior: HorseshoePrior, likelihood: Condensed) -> Condensed:
    """In single precision, since a sweep is as fast as the columns can be read.

    The linear terms' prior is not independent in these variables, so it is held as one more
    pseudo-observation for each.
    """
    n_linear, n_terms = prior.n_linear, len(likelihood.columns)
    priors = np.eye(n_terms, n_linear) / np.sqrt(prior.linear_variance)
    columns = prior.changed_columns(np.hstack([priors, likelihood.columns])).astype(np.float32)
    extent = n_linear + np.maximum(likelihood.extent, likelihood.extent[:n_linear].max())
    rounded, target = columns.astype(np.float64), np.append(np.zeros(n_linear), likelihood.target)
    return Condensed(columns, target, extent, rounded @ rounded.T, likelihood.n_rows)


def _neighbours(gram: Floats, n_linear: int) -> tuple[Ints, Ints]:
    """Two rules are neighbours if either is among the other's most correlated."""
    n_rules, length = len(gram), np.sqrt(np.diag(gram)).astype(np.float32)
    near = np.zeros((n_rules, n_rules), dtype=bool)
    if count := min(N_NEIGHBOURS + 1, n_rules):
        distance = np.abs(gram, dtype=np.float32) / -length
        nearest = np.argpartition(distance, count - 1, axis=1)[:, :count]
        np.put_along_axis(near, nearest, True, axis=1)
    near |= near.T
    np.fill_diagonal(near, False)
    rule, other = np.nonzero(near)
    return np.searchsorted(rule, np.arange(-n_linear, n_rules + 1)), other + n_linear


@kernel
def _advance(
    likelihood: Condensed,
    prior: Horseshoe,
    counts: MoveCounts,
    draws_sigma: bool,
    chain: RuleChain,
    rng: Generator,
    sweeps: Sweeps,
    out: Floats,
) -> None:
    state, scales = chain.regression, chain.scales
    for sweep in range(sweeps.first, sweeps.stop):
        rate = tuning_rate(sweep, sweeps.warmup)
        update_each(likelihood, prior, chain, sweep, _WHOLE, rate > 0, FORWARD, rng)
        update_large(likelihood, prior, counts, chain, rate, FORWARD, rng)
        if draws_sigma:
            draw_noise(likelihood, prior, state, scales, rng)
        tau = np.full(1, scales.sigma_tau[0] / state.sigma[0])
        keep_draw(sweeps, sweep, state.coef, tau, state.sigma[0], out)
