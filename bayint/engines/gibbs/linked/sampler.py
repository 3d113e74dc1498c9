"""The Gibbs sampler for linked shrinkage on a Gaussian likelihood (docs/methods/samplers.md)."""

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.exact import RealLikelihood
from bayint.engines.gibbs.linked.exact import exact_sweeps
from bayint.engines.gibbs.linked.groups import Groups, draw_groups
from bayint.engines.gibbs.linked.moves import LinkedChain, Moves, move_scales, plan_moves
from bayint.engines.gibbs.linked.noise import draw_noise
from bayint.engines.gibbs.regression import (
    Regression,
    draw_coef_alone,
    draw_jointly,
    terms_above,
)
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import tuning_rate
from bayint.engines.records import Draws
from bayint.models.linked_prior import BEND, LinkedPrior, prior_variances

_LARGE = 0.2  # a term is large if the data give it this many times the precision of its prior
# The cube of the number drawn jointly that costs as much as the rest of a sweep: for each cell of
# the columns, and for none.
_JOINT_COST, _FREE_JOINT_COST = 20, 100_000


class LinkedGibbs:
    ess_margin = 1.0

    def __init__(self, prior: LinkedPrior, likelihood: Condensed, draws_sigma: bool) -> None:
        self.likelihood, self.prior, self.draws_sigma = likelihood, prior, draws_sigma
        self.moves, self.groups = plan_moves(prior), Groups.of(prior, likelihood.gram)
        n_terms = len(prior.kind)
        self.record_size = n_terms + prior.n_tau + 3
        self.sweep_cells = likelihood.columns.size + 500 * n_terms

    def start(self, rng: Generator) -> LinkedChain:
        tau = self.prior.tau_median * np.exp(rng.uniform(-2, 1, self.prior.n_tau))
        scales = self.prior.scales_at(tau, rng.uniform(0.05, 0.95))
        regression = Regression.at(self.likelihood, np.zeros(len(self.prior.kind)))
        return LinkedChain(regression, scales, np.ones(len(self.moves.direction)))

    def advance(self, state: LinkedChain, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        _advance(
            self.likelihood, self.prior, self.moves, self.groups, self.draws_sigma,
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
    groups: Groups,
    draws_sigma: bool,
    chain: LinkedChain,
    rng: Generator,
    sweeps: Sweeps,
    out: Floats,
) -> None:
    state = chain.regression
    for sweep in range(sweeps.first, sweeps.stop):
        rate = tuning_rate(sweep, sweeps.warmup)
        draw_groups(likelihood, prior, groups, chain, rng)
        variance = prior_variances(prior, chain.scales, state.sigma[0])
        draw_coefs(likelihood, prior, state, variance, sweep, rng)
        move_scales(likelihood, prior, moves, 0, moves.n_linked, chain, variance, rate, rng)
        if draws_sigma:
            draw_noise(likelihood, prior, state, variance, rng)
        keep_draw(sweeps, sweep, state.coef, chain.scales[: prior.n_tau + 2], state.sigma[0], out)


@large_kernel
def draw_coefs(
    likelihood: Condensed,
    prior: LinkedPrior,
    state: Regression,
    variance: Floats,
    sweep: int,
    rng: Generator,
) -> None:
    """The large ones jointly, which copes with collinearity, and the others one at a time.

    If the joint draw costs more than the rest of a sweep, it is made only in some. Terms that bend
    have had their turn with their group.
    """
    threshold = _LARGE * state.sigma[0] ** 2
    large = terms_above(likelihood.gram, variance, threshold)
    every = 1 + len(large) ** 3 // (_JOINT_COST * likelihood.columns.size + _FREE_JOINT_COST)
    jointly = sweep % every == 0 and draw_jointly(likelihood, state, variance, large, rng)
    for term in range(len(variance)):
        done = jointly and likelihood.gram[term, term] * variance[term] > threshold
        if not (done or prior.kind[term] == BEND):
            draw_coef_alone(likelihood, state, term, variance[term], rng)
