"""The Gibbs sampler for linked shrinkage on a Gaussian likelihood. docs/samplers.md has more."""

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.exact import RealLikelihood
from bayint.engines.gibbs.linked.exact import exact_sweeps
from bayint.engines.gibbs.linked.moves import LinkedChain, Moves, move_scales, plan_moves
from bayint.engines.gibbs.regression import Regression, draw_coef_alone, draw_jointly, draw_sigma
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import tuning_rate
from bayint.engines.records import Draws
from bayint.models.linked_prior import UNPENALIZED, LinkedPrior, prior_variances


class LinkedGibbs:
    ess_margin = 1.0

    def __init__(self, prior: LinkedPrior, likelihood: Condensed, draws_sigma: bool) -> None:
        self.likelihood, self.prior, self.draws_sigma = likelihood, prior, draws_sigma
        self.moves = plan_moves(prior)
        n_terms = len(prior.kind)
        self.record_size = n_terms + prior.n_tau + 3
        self.sweep_cells = likelihood.columns.size + 500 * n_terms
        # Drawing all coefficients jointly costs about this many of the other sweeps.
        self.joint_every = 1 + n_terms // 30

    def start(self, rng: Generator) -> LinkedChain:
        tau = np.exp(rng.uniform(-2, 1, self.prior.n_tau))
        scales = self.prior.scales_at(tau, rng.uniform(0.05, 0.95))
        regression = Regression.at(self.likelihood, np.zeros(len(self.prior.kind)))
        return LinkedChain(regression, scales, np.ones(len(self.moves.direction)))

    def advance(self, state: LinkedChain, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        _advance(
            self.likelihood, self.prior, self.moves, self.joint_every, self.draws_sigma,
            state, rng, sweeps, out,
        )  # fmt: skip

    def advance_exactly(
        self, real: RealLikelihood, state: LinkedChain, rng: Generator, sweeps: Sweeps, out: Floats
    ) -> None:
        exact_sweeps(*real, self.likelihood, self.prior, self.moves, state, rng, sweeps, out)

    def original_coef(self, coef: Floats) -> Floats:
        return coef

    def unpack(self, records: Floats) -> Draws:
        coef, scales, sigma = np.split(records, [len(self.prior.kind), -1], axis=2)
        named = {name: scales[..., at] for name, at in self.prior.free_shared_scales().items()}
        named["tau"] = scales[..., : self.prior.n_tau]
        if self.draws_sigma:
            named["sigma"] = sigma[..., 0]
        return Draws(coef, named, {})


@kernel
def _advance(
    likelihood: Condensed,
    prior: LinkedPrior,
    moves: Moves,
    joint_every: int,
    draws_sigma: bool,
    chain: LinkedChain,
    rng: Generator,
    sweeps: Sweeps,
    out: Floats,
) -> None:
    state = chain.regression
    for sweep in range(sweeps.first, sweeps.stop):
        rate = tuning_rate(sweep, sweeps.warmup)
        variance = update_given_sigma(
            likelihood, prior, moves, chain, sweep % joint_every == 0, rate, rng
        )
        if draws_sigma:
            draw_noise(likelihood, prior, state, variance, rng)
        keep_draw(sweeps, sweep, state.coef, chain.scales, state.sigma[0], out)


@large_kernel
def update_given_sigma(
    likelihood: Condensed,
    prior: LinkedPrior,
    moves: Moves,
    chain: LinkedChain,
    jointly: bool,
    rate: float,
    rng: Generator,
) -> Floats:
    """The coefficients, then the scales. Returns the coefficients' prior variances."""
    state = chain.regression
    variance = prior_variances(prior, chain.scales, state.sigma[0])
    if not (jointly and draw_jointly(likelihood, state, variance, np.arange(len(variance)), rng)):
        for term in range(len(variance)):
            draw_coef_alone(likelihood, state, term, variance[term], rng)
    move_scales(likelihood, prior, moves, chain, variance, rate, rng)
    return variance


@kernel
def draw_noise(
    likelihood: Condensed, prior: LinkedPrior, state: Regression, variance: Floats, rng: Generator
) -> None:
    """sigma given the residuals and the penalised coefficients, whose variances it multiplies."""
    sum_of_squares, count = 0.0, likelihood.n_rows
    for residual in state.residual:
        sum_of_squares += residual * residual
    for term in range(len(variance)):
        if prior.kind[term] != UNPENALIZED:
            sum_of_squares += (state.sigma[0] * state.coef[term]) ** 2 / variance[term]
            count += 1
    state.sigma[0] = draw_sigma(sum_of_squares, count, rng)
