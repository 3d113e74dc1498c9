"""The Gibbs sampler for linked shrinkage with a Gaussian outcome. docs/samplers.md has more."""

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint.engines.gibbs.linked.moves import Chain, Moves, move_scales, plan_moves
from bayint.engines.gibbs.regression import Regression, draw_all_coefs, draw_each_coef, draw_sigma
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import FORWARD, tuning_rate
from bayint.engines.records import Draws, Likelihood
from bayint.models.linked_prior import UNPENALIZED, LinkedPrior, prior_variances


class LinkedGibbs:
    warmup = 250
    ess_margin = 1.0

    def __init__(self, likelihood: Likelihood, prior: LinkedPrior) -> None:
        self.likelihood, self.prior = likelihood, prior
        self.moves = plan_moves(prior)
        n_terms = len(prior.kind)
        self.record_size = n_terms + prior.n_tau + 3
        self.sweep_cells = likelihood.columns.size + 500 * n_terms
        # Drawing all coefficients jointly costs about this many of the other sweeps.
        self.joint_every = 1 + n_terms // 30

    def start(self, rng: Generator) -> Chain:
        tau = np.exp(rng.uniform(-2, 1, self.prior.n_tau))
        scales = self.prior.scales_at(tau, rng.uniform(0.05, 0.95))
        step_sizes = np.ones(len(self.moves.direction) + 2)
        return Chain(Regression.at_zero(self.likelihood), scales, np.ones(1), step_sizes)

    def advance(self, state: Chain, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        _advance(self.likelihood, self.prior, self.moves, self.joint_every, state, rng, sweeps, out)

    def unpack(self, records: Floats) -> Draws:
        coef, scales, sigma = np.split(records, [len(self.prior.kind), -1], axis=2)
        named = {name: scales[..., at] for name, at in self.prior.free_shared_scales().items()}
        named["tau"] = scales[..., : self.prior.n_tau]
        if not self.likelihood.binomial:
            named["sigma"] = sigma[..., 0]
        return Draws(coef, named, {})


@kernel
def _advance(
    likelihood: Likelihood,
    prior: LinkedPrior,
    moves: Moves,
    joint_every: int,
    chain: Chain,
    rng: Generator,
    sweeps: Sweeps,
    out: Floats,
) -> None:
    for sweep in range(sweeps.first, sweeps.stop):
        rate = tuning_rate(sweep, sweeps.warmup)
        variance = update_given_weights(
            likelihood, prior, moves, chain, sweep % joint_every == 0, rate, rng
        )
        draw_noise(likelihood, prior, chain, variance, rng)
        keep_draw(sweeps, sweep, chain.regression.coef, chain.scales, chain.sigma[0], out)


@kernel
def update_given_weights(
    likelihood: Likelihood,
    prior: LinkedPrior,
    moves: Moves,
    chain: Chain,
    jointly: bool,
    rate: float,
    rng: Generator,
) -> Floats:
    """The coefficients, then the scales. Returns the coefficients' prior variances."""
    state, information = chain.regression, np.empty(len(prior.kind))
    variance = prior_variances(prior, chain.scales, chain.sigma[0])
    if not (jointly and draw_all_coefs(likelihood, state, variance, information, rng)):
        draw_each_coef(likelihood, state, variance, information, FORWARD, rng)
    move_scales(likelihood, prior, moves, chain, variance, information, rate, FORWARD, rng)
    return variance


@kernel
def draw_noise(
    likelihood: Likelihood, prior: LinkedPrior, chain: Chain, variance: Floats, rng: Generator
) -> None:
    """sigma given the residuals and the penalised coefficients, whose variances it multiplies."""
    state = chain.regression
    sum_of_squares, count = 0.0, likelihood.n_rows
    for residual in state.residual:
        sum_of_squares += residual * residual
    for term in range(len(variance)):
        if prior.kind[term] != UNPENALIZED:
            sum_of_squares += (chain.sigma[0] * state.coef[term]) ** 2 / variance[term]
            count += 1
    chain.sigma[0] = draw_sigma(sum_of_squares, count, rng)
    state.weight[:] = 1 / chain.sigma[0] ** 2
