"""The exact route: the chains leave the surrogate, which from then on only makes proposals."""

from typing import Any

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.compiled import callback
from bayint.engines.gibbs.exact import Position, Rows, refresh
from bayint.engines.gibbs.model_samplers import model_sampler
from bayint.engines.gibbs.rounds import FittedSurrogate
from bayint.engines.gibbs.running import Sweeps
from bayint.engines.gibbs.surrogate import Surrogate
from bayint.engines.records import Draws
from bayint.families.likelihood import DENSITY, NORMALIZER

_SWEEPS_BEFORE_REFIT, _REFIT_SWEEPS = 30, 50


class ExactSampler:
    """A model's sampler as it moves on the real likelihood. A state gains a `Position`."""

    def __init__(self, fitted: FittedSurrogate) -> None:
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
        self._refit(fitted)

    def _refit(self, fitted: FittedSurrogate) -> None:
        """Fit the surrogate to exact draws, which reach where its own did not."""
        problem, chains = fitted.problem, fitted.chains
        draws = self.unpack(chains.warm(self, _SWEEPS_BEFORE_REFIT + _REFIT_SWEEPS, _REFIT_SWEEPS))
        coef, shapes = draws.coef.reshape(-1, len(problem.terms)), draws.scales.get("shape", 1.0)
        condensed = Surrogate.averaged(problem, coef, float(np.median(shapes))).condensed(problem)
        chains.states, positions = zip(*chains.states, strict=True)
        self._base = model_sampler(problem, condensed, chains)
        self._rows = self._rows._replace(gram=condensed.gram)
        chains.states = list(zip(chains.states, positions, strict=True))

    def advance(self, state: Any, rng: Generator, sweeps: Sweeps, out: Floats) -> None:
        chain, position = state
        self._base.advance_exactly((*self._kernels, self._rows, position), chain, rng, sweeps, out)

    def unpack(self, records: Floats) -> Draws:
        draws = self._base.unpack(records)
        if self._rows.has_shape:
            draws.scales["shape"] = records[..., -1].copy()
        return draws
