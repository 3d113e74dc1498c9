"""The Gibbs sampler for the rule ensemble with a binomial outcome."""

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint.engines.gibbs.regression import (
    Regression,
    copy,
    dot,
    draw_weights,
    move_to,
    set_residual,
)
from bayint.engines.gibbs.rules.horseshoe import Horseshoe, Scales
from bayint.engines.gibbs.rules.sampler import RuleGibbs
from bayint.engines.gibbs.rules.separation import (
    Slack,
    slide_linear_terms,
    stretch_all,
    stretch_rules,
)
from bayint.engines.gibbs.rules.sweep import Chain, Effort, Tuning, update_each, update_large
from bayint.engines.gibbs.running import Sweeps, keep_draw
from bayint.engines.gibbs.steps import FORWARD, tuning_rate
from bayint.engines.gibbs.surrogate import (
    Gauge,
    OnSurrogate,
    Pace,
    State,
    add_moments,
    try_proposal,
)
from bayint.engines.records import UNPENALIZED_VARIANCE, Likelihood
from bayint.engines.rule_problem import RuleProblem

_SWAPS_WITH_WEIGHTS = 0.4  # without a Gram matrix, a swap goes through the rows of every large rule
_TAU_EVERY = 3
# A step of tau multiplies the residuals' rounding error, which a later proposal does not undo.
_REFRESH_EVERY = 32
SURROGATE_ROWS = 2500


class RuleLogistic(OnSurrogate):
    most_attempts = 3

    def __init__(self, problem: RuleProblem, weight: Floats, curvature: Floats) -> None:
        """The last two come from the linear model, as `Slack` takes them."""
        rows, n_linear = problem.likelihood, problem.n_linear
        # The prior of each linear term is appended as a made-up row.
        priors = np.hstack([np.eye(n_linear), -problem.projection]).T
        likelihood = rows._replace(
            columns=np.hstack([rows.columns, priors], dtype=np.float32),
            target=np.append(rows.target, np.zeros(n_linear)),
            extent=rows.extent + n_linear,
        )
        # Weights cost more with the rows, and move less with rare events. A surrogate takes a
        # second to make, which is lost on a small, balanced table.
        balance = 4 * rows.target.mean() * (1 - rows.target.mean())
        self.refits = (0.15, 0.5) if rows.n_rows >= SURROGATE_ROWS * balance else ()
        self._base = RuleGibbs(problem, likelihood)
        self._slack = Slack.of(problem, likelihood.columns, weight, curvature)
        super().__init__(likelihood, self._base)

    def start(self, rng: Generator) -> State:
        chain = self._base.start(rng)
        chain.regression.weight[self.likelihood.n_rows :] = 1 / UNPENALIZED_VARIANCE
        return self._state_of(chain)

    def _run(self, state: State, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        _advance(
            self.likelihood, state.surrogate, self._base.prior, self._base.effort, self._slack,
            state.pace, state.chain, state.proposer, state.gauge, rng, sweeps, out,
        )  # fmt: skip

    def _propose_from(self, state: State, surrogate: Likelihood) -> None:
        state.surrogate = surrogate.in_single_precision()
        scales, tuning = (
            map(np.copy, each) for each in (state.chain.scales, state.proposer.tuning)
        )
        state.proposer = Chain(Regression.at_zero(surrogate), Scales(*scales), Tuning(*tuning))


@kernel
def _advance(
    likelihood: Likelihood,
    surrogate: Likelihood,
    prior: Horseshoe,
    effort: Effort,
    slack: Slack,
    pace: Pace,
    chain: Chain,
    proposer: Chain,
    gauge: Gauge,
    rng: Generator,
    sweeps: Sweeps,
    out: Floats,
) -> None:
    """Each kind of move is a proposal of its own: most change few rules, and so are cheap to judge.

    A proposal must be reversible, so it runs over the rules forward or backward at random.
    """
    state, scales, residual = chain.regression, chain.scales, proposer.regression.residual
    with_weights = Effort(_SWAPS_WITH_WEIGHTS * effort.swaps, effort.resizes, effort.tau_steps)
    for sweep in range(sweeps.first, sweeps.stop):
        rate = tuning_rate(sweep, sweeps.warmup)
        if sweep % _REFRESH_EVERY == 0:
            set_residual(likelihood, state)
            set_residual(surrogate, proposer.regression)
        if sweep % pace.weights_every == 0:
            draw_weights(likelihood, state, rng)
            update_each(
                likelihood, prior, chain, sweep // pace.weights_every, rate > 0, FORWARD, rng
            )
            update_large(likelihood, prior, with_weights, chain, rate, FORWARD, rng)
        for step in range(_first_step(sweep, pace), 2 * pace.attempts + 1):
            move_to(surrogate, proposer.regression, state.coef)
            copy(scales.variance, proposer.scales.variance)
            copy(scales.sigma_tau, proposer.scales.sigma_tau)
            before, backward = dot(residual, residual), rng.random() < 0.5
            if step == 0:
                update_each(surrogate, prior, proposer, sweep, rate > 0, backward, rng)
            else:
                update_large(
                    surrogate, prior, _one_kind(effort, step), proposer, rate, backward, rng
                )
            gain = (before - dot(residual, residual)) / 2
            if try_proposal(likelihood, state, proposer.regression.coef, gain, gauge, rng):
                copy(proposer.scales.variance, scales.variance)
                copy(proposer.scales.sigma_tau, scales.sigma_tau)
        slide_linear_terms(likelihood, slack, state, rng)
        stretch_rules(likelihood, prior, slack, state, scales, rng)
        stretch_all(likelihood, prior, slack, state, scales, rng)
        if rate > 0:
            add_moments(state, gauge)
        keep_draw(sweeps, sweep, state.coef, scales.sigma_tau, 1.0, out)


@kernel
def _first_step(sweep: int, pace: Pace) -> int:
    """Step -1 moves tau, which changes every rule, and so is taken seldom."""
    return 1 if pace.attempts == 0 else -int(sweep % _TAU_EVERY == 1)


@kernel
def _one_kind(effort: Effort, step: int) -> Effort:
    """Tau; or else swaps and resizes in turn."""
    if step < 0:
        return Effort(0.0, 0.0, effort.tau_steps)
    return Effort(effort.swaps * (step % 2), effort.resizes * (1 - step % 2), 0)
