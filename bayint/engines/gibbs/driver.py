"""The Gibbs engine's routes, each for every model. docs/samplers.md has more.

A quadratic likelihood is condensed and sampled as it is. Any other gets a surrogate, whose draws
are resampled by their weights; if those are too uneven, the chains go on by exact moves.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import callback
from bayint._support.progress import progress_bar
from bayint.engines.condensed import Condensed
from bayint.engines.diagnostics import Diagnostics
from bayint.engines.gibbs.exact import Position, Rows, refresh
from bayint.engines.gibbs.linked.blocks import LinkedInBlocks, gains_from_blocks
from bayint.engines.gibbs.linked.sampler import LinkedGibbs
from bayint.engines.gibbs.regression import Regression
from bayint.engines.gibbs.resampling import ShapeProposal, efficiency, resampled
from bayint.engines.gibbs.rules.sampler import RuleGibbs
from bayint.engines.gibbs.running import Chains, Sweeps
from bayint.engines.gibbs.surrogate import Judgement, Surrogate, judge
from bayint.engines.records import Diagnose, Draws, Problem, Settings
from bayint.families.likelihood import DENSITY, NORMALIZER
from bayint.models.linked_prior import LinkedPrior
from bayint.models.pilot import fit_pilot

WARMUP = 250
_EXACT_WARMUP = 150
# A round of fitting the surrogate lets the chains settle, then keeps at least so many draws.
_SETTLING_SWEEPS, _ROUND_SWEEPS, _ROUND_DRAWS = 15, 25, 128
_MOST_ROUNDS = 20
_GOOD_ENOUGH = 0.45  # the sd of the log weights, under which no further round is made
_PROGRESS = 0.8  # nor if a round leaves more than this share of it
# The sd of the log weights past which they are not tried. The exact route costs little on few rows,
# and it alone follows the long tails that they give.
FEW_ROWS, UNEVEN_ON_FEW_ROWS, UNEVEN = 1000, 0.6, 1.3
_WORTH = 0.3  # the draws that are kept must be worth this share of as many unweighted ones
_MOST_BATCHES = 4

ModelSampler = LinkedGibbs | RuleGibbs
Sampled = tuple[Draws, Diagnostics]


def sample_by_gibbs(problem: Problem, settings: Settings, diagnose: Diagnose) -> Sampled:
    *rngs, rng = map(np.random.default_rng, settings.seed.spawn(settings.chains + 1))
    warmup = WARMUP if settings.warmup is None else int(settings.warmup)
    with progress_bar("Sampling", 0, "sweeps", settings.progress) as bar:
        chains, y = Chains([], rngs, bar), problem.likelihood.outcome.y
        if problem.likelihood.family.quadratic:
            condensed = Condensed.of(problem.terms.cross_products(problem.x, y), len(y))
            sampler = _sampler(problem, condensed, chains)
            return _by("condensed", chains.converge(sampler, warmup, settings.draws, diagnose))
        fitted = _OnSurrogate(problem, chains, rng)
        if fitted.unevenness < (UNEVEN_ON_FEW_ROWS if len(y) < FEW_ROWS else UNEVEN) and (
            sampled := fitted.resample(max(warmup - chains.done, 0), settings.draws, diagnose)
        ):
            return _by("resampled", sampled)
        warmup = _EXACT_WARMUP if settings.warmup is None else warmup
        return _by("exact", chains.converge(_Exact(fitted), warmup, settings.draws, diagnose))


def _by(route: str, sampled: Sampled) -> Sampled:
    return sampled[0], replace(sampled[1], route=route)


def _sampler(problem: Problem, likelihood: Condensed, chains: Chains) -> ModelSampler:
    """The prior's sampler for this likelihood, on which the chains start or go on."""
    prior, draws_sigma = problem.plan.prior, problem.likelihood.family.quadratic
    sampler: ModelSampler
    if isinstance(prior, LinkedPrior):
        kind = LinkedInBlocks if gains_from_blocks(prior) else LinkedGibbs
        sampler = kind(prior, likelihood, draws_sigma)
    else:
        sampler = RuleGibbs(prior, likelihood, draws_sigma)
    chains.states = [
        state._replace(regression=Regression.at(sampler.likelihood, state.regression.coef))
        for state in chains.states
    ] or [sampler.start(rng) for rng in chains.rngs]
    return sampler


class _OnSurrogate:
    """Fits the surrogate to the posterior in rounds, which are the chains' first warm-up."""

    def __init__(self, problem: Problem, chains: Chains, rng: Generator) -> None:
        self.problem, self.chains, self._rng = problem, chains, rng
        likelihood, centre = problem.likelihood, _rough_eta(problem)
        self.surrogate, self.unevenness = Surrogate.tangent(likelihood, centre), np.inf
        n_kept = max(_ROUND_SWEEPS, _ROUND_DRAWS // len(chains.rngs))
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            self.condensed = self.surrogate.condensed(problem)
            self.sampler = _sampler(problem, self.condensed, chains)
            settling = _SETTLING_SWEEPS * (1 if chains.done else 3)
            draws = self.sampler.unpack(chains.warm(self.sampler, settling + n_kept, n_kept))
            judged = self._judge(draws, np.full(draws.coef.shape[:2], self.surrogate.shape))
            before, self.unevenness = self.unevenness, _spread(judged.log_weights)
            noise = np.random.default_rng(0).normal(size=len(centre))
            self._typical_eta = judged.mean + judged.sd * noise
            centre, arrived = _towards(problem, centre, judged, self.surrogate.shape)
            stalled = arrived and _PROGRESS * before < self.unevenness < len(problem.terms)
            if self.unevenness < _GOOD_ENOUGH or stalled or not rounds_left:
                break
            if arrived:
                shape = likelihood.best_shape(self._typical_eta)
                self.surrogate = self.surrogate.matched(likelihood, judged.mean, judged.sd, shape)
            else:
                self.surrogate = Surrogate.tangent(likelihood, centre)

    def resample(self, warmup: int, n_draws: int, diagnose: Diagnose) -> Sampled | None:
        """Judges batches of draws until the resampled ones converge; None if they do not."""
        draws, unweighted = self.chains.converge(self.sampler, warmup, n_draws, diagnose)
        weigh, batches, log_weights = self._weigher(), [], []
        while True:
            batches.append(draws)
            log_weights.append(weigh(draws))
            pooled, last = np.hstack(log_weights), len(batches) == _MOST_BATCHES
            if len(batches) * efficiency(pooled) >= _WORTH:
                kept = resampled(batches, pooled, n_draws, self._rng)
                diagnostics = diagnose(kept)
                if diagnostics.mixed or not unweighted.mixed:
                    return kept, diagnostics
            if last:
                return None
            draws = self.chains.more(self.sampler, n_draws)

    def _weigher(self) -> Callable[[Draws], Floats]:
        """What gives the log weights of a batch, having added any shapes to its draws."""
        likelihood = self.problem.likelihood
        if not likelihood.has_shape:
            return lambda draws: self._judge(draws, np.ones(draws.coef.shape[:2])).log_weights
        proposal = ShapeProposal.given(likelihood, self._typical_eta)

        def weigh(draws: Draws) -> Floats:
            drawn = proposal.draw(likelihood, draws.coef[..., 0].size, self._rng)
            draws.scales["shape"], log_weights = np.reshape(drawn, (2, *draws.coef.shape[:2]))
            return np.asarray(log_weights + self._judge(draws, draws.scales["shape"]).log_weights)

        return weigh

    def _judge(self, draws: Draws, shapes: Floats) -> Judgement:
        coef = draws.coef.reshape(shapes.size, -1)
        judged = judge(self.problem, self.surrogate, coef, shapes.ravel())
        return judged._replace(log_weights=judged.log_weights.reshape(shapes.shape))


def _rough_eta(problem: Problem) -> Floats:
    """The model's own pilot fit, or one of the terms that have a single factor."""
    if problem.plan.rough_eta is not None:
        return problem.plan.rough_eta
    simple = problem.terms.subset((problem.terms.slots >= 0).sum(axis=1) <= 1)
    return fit_pilot(simple, problem.x, problem.likelihood, 1.0, tolerance=1.0).eta


def _spread(log_weights: Floats) -> float:
    """Their sd, judged from above: a few draws of next to no weight do no harm."""
    median, upper = np.quantile(log_weights, [0.5, 0.95])
    return float(upper - median) / 1.645


def _towards(
    problem: Problem, centre: Floats, judged: Judgement, shape: float
) -> tuple[Floats, bool]:
    """The draws' mean eta, and True; or, if that overshoots, the best point on the way there."""
    steps = 0.5 ** np.arange(12)

    def fit_at(step: float) -> float:
        return float(problem.likelihood.at(centre + step * (judged.mean - centre), shape)[0].sum())

    if fit_at(1) > fit_at(0.5) - len(problem.terms):  # the prior may cost that much
        return judged.mean, True
    return centre + max(steps, key=fit_at) * (judged.mean - centre), False


class _Exact:
    """A model's sampler as it moves on the real likelihood. A state gains a `Position`."""

    def __init__(self, fitted: _OnSurrogate) -> None:
        problem, self._base = fitted.problem, fitted.sampler
        family, n_rows = problem.likelihood.family, problem.x.shape[1]
        self._rows = Rows.of(problem, fitted.condensed.gram)
        self._kernels = callback(family.density, DENSITY), callback(family.normalizer, NORMALIZER)
        self.ess_margin, self.record_size = self._base.ess_margin, self._base.record_size
        self.sweep_cells = self._base.sweep_cells + n_rows * len(problem.terms) // 4
        states = []
        for state in fitted.chains.states:
            coef = self._base.original_coef(state.regression.coef)
            states.append((state, position := Position.at(coef, fitted.surrogate.shape, n_rows)))
            refresh(self._kernels[0], self._rows, position)
        fitted.chains.states, fitted.chains.done = states, 0

    def advance(self, state: Any, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        chain, position = state
        self._base.advance_exactly((*self._kernels, self._rows, position), chain, rng, sweeps, out)

    def unpack(self, records: Floats) -> Draws:
        draws = self._base.unpack(records)
        if self._rows.has_shape:
            draws.scales["shape"] = records[..., -1].copy()
        return draws
