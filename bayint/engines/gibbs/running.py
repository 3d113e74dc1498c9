"""Run Gibbs chains on threads, in short bursts, thinning more until they converge."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from dataclasses import dataclass
from threading import Event
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint._support.parallel import thread_pool
from bayint.engines.diagnostics import MIN_ESS_PER_CHAIN, Diagnostics
from bayint.engines.records import Diagnose, Draws

_BURST_SECONDS = 0.05  # a kernel cannot be interrupted, so it must return this often
_THINNING_CAPS = (8, 256)  # for the costliest and the cheapest sweeps
_SETTLED_R_HAT = 1.1
# One rare excursion can make the ESS of a short run far too low, so a run grows by steps.
_MOST_GROWTH = 3
_CELLS_PER_DRAW = 20_000_000  # between those caps, the work allowed for one kept draw


class Sweeps(NamedTuple):
    """Those from `first` to before `stop`, counted from 0.

    Steps are tuned until `warmup`. From `kept_from`, every `thin`-th is kept.
    """

    first: int
    stop: int
    warmup: int
    kept_from: int
    thin: int


@kernel
def keep_draw(
    sweeps: Sweeps, sweep: int, coef: Floats, scales: Floats, dispersion: float, out: Floats
) -> None:
    """If this sweep is kept, write its record: coefficients, scales, and sigma or the shape."""
    count = sweep + 1 - sweeps.kept_from
    if count > 0 and count % sweeps.thin == 0:
        record = out[count // sweeps.thin - 1]
        for i in range(len(coef)):
            record[i] = coef[i]
        for i in range(len(scales)):
            record[len(coef) + i] = scales[i]
        record[-1] = dispersion


class Sampler(Protocol):
    """Sweeps of a chain on one posterior."""

    ess_margin: float  # a run is extended until its ESS is this many times the least allowed
    sweep_cells: int  # the array cells that a sweep goes through, as a measure of its cost
    record_size: int  # the numbers kept per draw

    def advance(self, state: Any, rng: np.random.Generator, sweeps: Sweeps, out: Floats) -> None:
        """Run these sweeps, writing kept draws to `out`, of shape (draws, record_size)."""

    def unpack(self, records: Floats) -> Draws:
        """Name the parts of an array of shape (chains, draws, record_size)."""


@dataclass
class Chains:
    """Each chain's state and randomness. They may pass from one sampler to another."""

    states: Sequence[Any]
    rngs: Sequence[np.random.Generator]
    bar: Any
    done: int = 0  # sweeps by each
    thin: int = 1

    def warm(self, sampler: Sampler, count: int, n_kept: int) -> Floats:
        """Run so many sweeps of warm-up, and return the records of the last few."""
        records = np.empty((len(self.rngs), n_kept, sampler.record_size))
        stop = self.done + count
        self._advance(sampler, Sweeps(self.done, stop, stop, stop - n_kept, 1), records)
        return records

    def converge(
        self, sampler: Sampler, warmup: int, n_draws: int, diagnose: Diagnose
    ) -> tuple[Draws, Diagnostics]:
        """A run that has not converged is made longer and thinned more, up to a cap."""
        records = np.empty((len(self.rngs), n_draws, sampler.record_size))
        most_thinning = int(np.clip(_CELLS_PER_DRAW // sampler.sweep_cells, *_THINNING_CAPS))
        warmup, self.thin = self.done + warmup, 1
        while True:
            stop = warmup + self.thin * n_draws
            self._advance(sampler, Sweeps(self.done, stop, warmup, warmup, self.thin), records)
            draws = sampler.unpack(records)
            diagnostics = diagnose(draws)
            growth = _extension(diagnostics, n_draws, sampler.ess_margin)
            if growth == 1 or self.thin >= most_thinning:
                return draws, diagnostics
            if diagnostics.r_hat < _SETTLED_R_HAT:
                thin = math.ceil(self.thin * min(growth, _MOST_GROWTH))
                kept = np.arange(thin, self.thin * n_draws + 1, thin) // self.thin - 1
                records[:, : len(kept)] = records[:, kept]
            else:  # the chains may still have been on their way, so all that was warm-up
                warmup, thin = stop, math.ceil(self.thin * max(growth, 2))
            self.thin = thin
            self.bar.set_description("Sampling on, to converge", refresh=False)

    def more(self, sampler: Sampler, n_draws: int) -> Draws:
        """The next draws, thinned as the last were."""
        records = np.empty((len(self.rngs), n_draws, sampler.record_size))
        stop = self.done + self.thin * n_draws
        self._advance(sampler, Sweeps(self.done, stop, 0, self.done, self.thin), records)
        return sampler.unpack(records)

    def _advance(self, sampler: Sampler, sweeps: Sweeps, records: Floats) -> None:
        stop, reached = Event(), [sweeps.first] * len(self.rngs)

        def run(chain: int) -> None:
            burst = 1
            while reached[chain] < sweeps.stop and not stop.is_set():
                part = sweeps._replace(
                    first=reached[chain], stop=min(reached[chain] + burst, sweeps.stop)
                )
                began = time.perf_counter()
                sampler.advance(self.states[chain], self.rngs[chain], part, records[chain])
                seconds = time.perf_counter() - began
                burst = max(1, int(burst * min(8, _BURST_SECONDS / (seconds + 1e-9))))
                reached[chain] = part.stop

        self.bar.total = sweeps.stop * len(reached)
        # Compile on the main thread, where Ctrl-C arrives.
        sampler.advance(self.states[0], self.rngs[0], sweeps._replace(stop=0), records[0])
        with thread_pool() as pool:
            try:
                running = {pool.submit(run, chain) for chain in range(len(reached))}
                while running:
                    finished, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    self.bar.update(sum(reached) - self.bar.n)
            finally:
                stop.set()
        self.done = sweeps.stop


def _extension(diagnostics: Diagnostics, n_draws: int, margin: float) -> float:
    """How many times longer the next run should be; 1 if there is no point in another."""
    ess, wanted = diagnostics.ess / diagnostics.chains, margin * MIN_ESS_PER_CHAIN
    enough = diagnostics.mixed and ess >= min(wanted, n_draws / 2)
    too_few_draws = n_draws < 2 * MIN_ESS_PER_CHAIN and ess >= n_draws / 4
    if enough or too_few_draws or not math.isfinite(ess):
        return 1
    return float(np.clip(1.1 * wanted / ess, 1.25, 8))
