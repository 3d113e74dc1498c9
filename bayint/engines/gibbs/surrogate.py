"""Sampling a logistic regression mostly on a Gaussian surrogate of its likelihood.

Pólya-Gamma weights make the regression Gaussian, but each sweep then passes over the rows many
times, and moves little where events are rare. A surrogate is condensed, and has the likelihood's
real curvature. A reversible run of moves on it is a proposal, which the real likelihood accepts by
what it gains beyond the surrogate: the surrogate transition method of Liu (2001), Monte Carlo
Strategies in Scientific Computing. Sweeps with weights remain, as far as proposals fail.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint.engines.gibbs.logistic import try_coef
from bayint.engines.gibbs.regression import Regression, weighted_gram
from bayint.engines.gibbs.running import Sampler, Sweeps
from bayint.engines.records import Likelihood

_LEAST_WEIGHT = 1e-7
_LONGEST_GAP = 8
_HOPELESS = 0.02  # the share of accepted proposals under which none are made after warm-up


class Pace(NamedTuple):
    """How a chain divides its work. Any amounts give the same posterior."""

    weights_every: int  # sweeps from one with Pólya-Gamma weights to the next
    attempts: int  # proposals in each sweep


class Gauge(NamedTuple):
    """Sums over the sweeps since the surrogate was made."""

    moments: Floats  # (3, rows): of eta, the probability p, and p (1 - p)
    tally: Floats  # sweeps, proposals and accepted ones


@dataclass
class State:
    chain: Any
    surrogate: Likelihood
    proposer: Any  # a chain on the surrogate
    pace: Pace
    gauge: Gauge


class OnSurrogate(ABC):
    """Makes each chain's surrogate anew during warm-up, and sets its pace."""

    refits: tuple[float, ...]  # after these shares of the warm-up
    most_attempts: int

    def __init__(self, likelihood: Likelihood, base: Sampler) -> None:
        """`base` is the same model's sampler for given weights."""
        self.likelihood, self.warmup, self.ess_margin = likelihood, base.warmup, base.ess_margin
        self.record_size, self.sweep_cells = base.record_size, base.sweep_cells
        self.unpack = base.unpack

    @abstractmethod
    def _run(self, state: State, rng: Generator, sweeps: Sweeps, out: Floats) -> None: ...

    @abstractmethod
    def _propose_from(self, state: State, surrogate: Likelihood) -> None:
        """Set the state's surrogate and proposer."""

    def _state_of(self, chain: Any) -> State:
        gauge = Gauge(np.zeros((3, self.likelihood.n_rows)), np.zeros(3))
        return State(chain, self.likelihood, chain, Pace(1, 0), gauge)

    def advance(self, state: State, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        first, reviews = sweeps.first, {math.ceil(at * sweeps.warmup) for at in (*self.refits, 1)}
        for stop in sorted({sweeps.stop} | {at for at in reviews if first < at < sweeps.stop}):
            self._run(state, rng, sweeps._replace(first=first, stop=stop), out)
            if first < stop and stop in reviews:
                self._review(state, refit=stop < sweeps.warmup)
            first = stop

    def _review(self, state: State, refit: bool) -> None:
        moments, (n_sweeps, proposed, accepted) = state.gauge
        if refit:
            self._propose_from(
                state, _surrogate_of(self.likelihood, state.chain.regression, moments / n_sweeps)
            )
            state.gauge = Gauge(np.zeros_like(moments), np.zeros(3))
        rate = accepted / proposed if proposed else 0.7 * refit
        attempts = min(self.most_attempts, round(1 / max(rate, _HOPELESS)))
        state.pace = Pace(
            int(np.clip(1.5 * _LONGEST_GAP * rate, 1, _LONGEST_GAP)),
            attempts if rate > _HOPELESS else int(refit),
        )


def _surrogate_of(likelihood: Likelihood, state: Regression, moments: Floats) -> Likelihood:
    """It has the mean slope and curvature of the real rows. Made-up rows stay as they are."""
    (eta, p, curvature), n_rows, n_terms = moments, likelihood.n_rows, len(state.coef)
    weight, working = state.weight.copy(), likelihood.target.copy()
    weight[:n_rows] = np.maximum(curvature, _LEAST_WEIGHT)
    working[:n_rows] = eta + (working[:n_rows] - p) / weight[:n_rows]
    gram = np.empty((n_terms, n_terms))
    weighted_gram(likelihood.columns, np.arange(n_terms), weight, gram)
    cross = np.einsum("tr,r->t", likelihood.columns, weight * working)
    products = np.block([[gram + np.triu(gram, 1).T, cross[:, None]], [cross, weight @ working**2]])
    return Likelihood.condensed(products, n_rows)


@kernel
def add_moments(state: Regression, gauge: Gauge) -> None:
    sums = gauge.moments
    for i in range(sums.shape[1]):
        eta = state.response[i] - state.residual[i]
        p = 1 / (1 + math.exp(-eta))
        sums[0, i] += eta
        sums[1, i] += p
        sums[2, i] += p * (1 - p)
    gauge.tally[0] += 1


@kernel
def try_proposal(
    likelihood: Likelihood,
    state: Regression,
    coef: Floats,
    gain: float,
    gauge: Gauge,
    rng: Generator,
) -> bool:
    """Move to `coef`, which gained so much log-likelihood on the surrogate, if it is accepted."""
    accepted = try_coef(likelihood, state, coef, -gain, rng)
    gauge.tally[1] += 1
    gauge.tally[2] += accepted
    return accepted
