"""Run Gibbs chains on threads, in short bursts, thinning more until they converge."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from threading import Event
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint._support.parallel import thread_pool
from bayint._support.progress import progress_bar
from bayint.engines.diagnostics import MIN_ESS_PER_CHAIN, Diagnostics
from bayint.engines.records import Diagnose, Draws, Settings

_BURST_SECONDS = 0.05  # a kernel cannot be interrupted, so it must return this often
_THINNING_CAPS = (8, 256)  # for the costliest and the cheapest sweeps
_SETTLED_R_HAT = 1.1
_CELLS_PER_DRAW = 20_000_000  # between those caps, the work allowed for one kept draw


class Sweeps(NamedTuple):
    """Those from `first` to before `stop`. From 0, after `warmup`, every `thin`-th is kept."""

    first: int
    stop: int
    warmup: int
    thin: int


@kernel
def keep_draw(
    sweeps: Sweeps, sweep: int, coef: Floats, scales: Floats, sigma: float, out: Floats
) -> None:
    """If this sweep is kept, write its record to `out`: the coefficients, the scales, sigma."""
    count = sweep + 1 - sweeps.warmup
    if count > 0 and count % sweeps.thin == 0:
        record = out[count // sweeps.thin - 1]
        for i in range(len(coef)):
            record[i] = coef[i]
        for i in range(len(scales)):
            record[len(coef) + i] = scales[i]
        record[-1] = sigma


class Sampler(Protocol):
    """One model's Gibbs sampler."""

    warmup: int  # the default, in sweeps
    ess_margin: float  # a run is extended until its ESS is this many times the least allowed
    sweep_cells: int  # the array cells that a sweep goes through, as a measure of its cost
    record_size: int  # the numbers kept per draw

    def start(self, rng: np.random.Generator) -> Any:
        """A new chain's state."""

    def advance(self, state: Any, rng: np.random.Generator, sweeps: Sweeps, out: Floats) -> None:
        """Run these sweeps, writing kept draws to `out`, of shape (draws, record_size)."""

    def unpack(self, records: Floats) -> Draws:
        """Name the parts of an array of shape (chains, draws, record_size)."""


def run_gibbs(
    sampler: Sampler, settings: Settings, diagnose: Diagnose
) -> tuple[Draws, Diagnostics]:
    """A run that has not converged is made longer and thinned more, up to a cap."""
    rngs = [np.random.default_rng(seed) for seed in settings.seed.spawn(settings.chains)]
    chains = [(sampler.start(rng), rng) for rng in rngs]
    records = np.empty((settings.chains, settings.draws, sampler.record_size))
    warmup = sampler.warmup if settings.warmup is None else int(settings.warmup)
    sweeps = Sweeps(0, warmup + settings.draws, warmup, 1)
    most_thinning = int(np.clip(_CELLS_PER_DRAW // sampler.sweep_cells, *_THINNING_CAPS))
    with progress_bar("Sampling", 0, "sweeps", settings.progress) as bar:
        # Compile on the main thread, where Ctrl-C arrives.
        sampler.advance(*chains[0], sweeps._replace(stop=0), records[0])
        while True:
            bar.total = sweeps.stop * settings.chains
            _advance_all(sampler, chains, sweeps, records, bar)
            draws = sampler.unpack(records)
            diagnostics = diagnose(draws)
            longer = min(
                _extension(diagnostics, settings.draws, sampler.ess_margin),
                math.ceil(most_thinning / sweeps.thin),
            )
            if longer == 1:
                return draws, diagnostics
            if diagnostics.r_hat < _SETTLED_R_HAT:
                records[:, : settings.draws // longer] = records[:, longer - 1 :: longer]
            else:  # the chains may still have been on their way, so all that was warm-up
                warmup = sweeps.stop
            thin = sweeps.thin * longer
            sweeps = Sweeps(sweeps.stop, warmup + thin * settings.draws, warmup, thin)


def _extension(diagnostics: Diagnostics, n_draws: int, margin: float) -> int:
    """How many times longer the next run should be; 1 if there is no point in another."""
    ess, wanted = diagnostics.ess / diagnostics.chains, margin * MIN_ESS_PER_CHAIN
    enough = diagnostics.mixed and ess >= min(wanted, n_draws / 2)
    too_few_draws = n_draws < 2 * MIN_ESS_PER_CHAIN and ess >= n_draws / 4
    if enough or too_few_draws or not math.isfinite(ess):
        return 1
    return int(np.clip(math.ceil(1.4 * wanted / ess), 2, 8))


def _advance_all(
    sampler: Sampler,
    chains: Sequence[tuple[Any, np.random.Generator]],
    sweeps: Sweeps,
    records: Floats,
    bar: Any,
) -> None:
    stop = Event()
    reached = [sweeps.first] * len(chains)

    def run(chain: int) -> None:
        burst = 1
        while reached[chain] < sweeps.stop and not stop.is_set():
            part = sweeps._replace(
                first=reached[chain], stop=min(reached[chain] + burst, sweeps.stop)
            )
            began = time.perf_counter()
            sampler.advance(*chains[chain], part, records[chain])
            seconds = time.perf_counter() - began
            burst = max(1, int(burst * min(8, _BURST_SECONDS / (seconds + 1e-9))))
            reached[chain] = part.stop

    with thread_pool() as pool:
        try:
            running = {pool.submit(run, chain) for chain in range(len(chains))}
            while running:
                finished, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                bar.update(sum(reached) - bar.n)
        finally:
            stop.set()
