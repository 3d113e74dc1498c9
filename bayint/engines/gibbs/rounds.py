"""Fit the surrogate to the posterior, in rounds that are also the chains' first warm-up."""

from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.model_samplers import ModelSampler, model_sampler, take_over
from bayint.engines.gibbs.running import Chains
from bayint.engines.gibbs.surrogate import Judgement, Surrogate, judge
from bayint.engines.records import Problem
from bayint.models.pilot import fit_pilot

# A round lets the chains settle, then keeps at least so many sweeps and so many draws.
_FIRST_SETTLING_SWEEPS, _SETTLING_SWEEPS, _ROUND_SWEEPS, _ROUND_DRAWS = 45, 15, 25, 128
_MOST_ROUNDS = 20
_GOOD_ENOUGH = 0.45  # the sd of the log weights, under which no further round is made
_PROGRESS = 0.8  # nor if a round leaves more than this share of it
_NEAR = 10.0  # above this the rounds go on, with or without progress
_SETBACK = 2.0  # a round that multiplies it by more is undone


class FittedSurrogate(NamedTuple):
    problem: Problem
    surrogate: Surrogate
    condensed: Condensed
    sampler: ModelSampler  # on `condensed`
    chains: Chains
    unevenness: float  # the sd of the log weights in the last round
    typical_eta: Floats  # (rows,): as far from eta's mean as a draw is, for fitting a shape


def fit_surrogate(problem: Problem, chains: Chains) -> FittedSurrogate:
    """Each round samples on the surrogate, judges the draws, and matches it to them."""
    likelihood, centre, previous = problem.likelihood, _rough_eta(problem), None
    surrogate = Surrogate.tangent(likelihood, centre)
    n_kept = max(_ROUND_SWEEPS, _ROUND_DRAWS // len(chains.rngs))
    noise = np.random.default_rng(0).normal(size=len(centre))
    for _ in range(_MOST_ROUNDS):
        condensed = surrogate.condensed(problem)
        sampler = model_sampler(problem, condensed, chains)
        settling = _SETTLING_SWEEPS if chains.done else _FIRST_SETTLING_SWEEPS
        coef = sampler.unpack(chains.warm(sampler, settling + n_kept, n_kept)).coef
        shapes = np.full(coef.shape[:2], surrogate.shape)
        judged = judge(problem, condensed, coef, shapes)
        unevenness, typical = unevenness_of(judged.log_weights), judged.mean + judged.sd * noise
        if likelihood.couples_rows and likelihood.has_shape:  # `judged` then has no sd
            typical = problem.terms.combine(coef[0, -1], problem.x)
        fitted = FittedSurrogate(
            problem, surrogate, condensed, sampler, chains, unevenness, typical
        )
        if previous and not unevenness < _SETBACK * previous.unevenness:
            # Rows without events can all lose their weight at once, which leaves their eta free.
            take_over(previous.sampler, chains)
            chains.warm(previous.sampler, _FIRST_SETTLING_SWEEPS, 1)
            return previous
        centre, arrived = _towards(problem, centre, judged, surrogate.shape)
        stalled = previous and unevenness > _PROGRESS * previous.unevenness
        if unevenness < _GOOD_ENOUGH or stalled:
            break
        if arrived:
            previous = fitted if unevenness < _NEAR else None
            shape = likelihood.best_shape(typical)
            if likelihood.couples_rows:
                surrogate = surrogate.matched_coupled(problem, coef.reshape(shapes.size, -1), shape)
            else:
                surrogate = surrogate.matched(likelihood, judged.mean, judged.sd, shape)
        else:
            previous, surrogate = None, Surrogate.tangent(likelihood, centre)
    return fitted


def _rough_eta(problem: Problem) -> Floats:
    """The model's own pilot fit, or one of the terms that have a single factor."""
    if problem.plan.rough_eta is not None:
        return problem.plan.rough_eta
    simple = problem.terms.subset((problem.terms.slots >= 0).sum(axis=1) <= 1)
    return fit_pilot(simple, problem.x, problem.likelihood, 1.0, tolerance=1.0).eta


def unevenness_of(log_weights: Floats) -> float:
    """The sd of the log weights, judged from above: a few draws of next to no weight do no harm."""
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
