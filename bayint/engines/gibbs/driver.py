"""The Gibbs engine's routes, each for every model. docs/methods/samplers.md has more.

A quadratic likelihood is condensed and sampled as it is. Any other gets a surrogate, whose draws
are resampled by their weights; if those are too uneven, the chains go on by exact moves.
"""

from dataclasses import replace

import numpy as np

from bayint._support.progress import progress_bar
from bayint.engines.condensed import Condensed
from bayint.engines.diagnostics import Diagnostics
from bayint.engines.gibbs.exact_sampler import ExactSampler
from bayint.engines.gibbs.model_samplers import model_sampler
from bayint.engines.gibbs.resampling import resample
from bayint.engines.gibbs.rounds import FittedSurrogate, fit_surrogate
from bayint.engines.gibbs.running import Chains
from bayint.engines.records import Diagnose, Draws, Problem, Settings

WARMUP = 250
_EXACT_WARMUP = 120
# The sd of the log weights past which they are not used. The exact route costs little on few rows,
# and it alone follows the long tails that they give.
FEW_ROWS, UNEVEN_ON_FEW_ROWS, UNEVEN = 1000, 0.6, 1.3

Sampled = tuple[Draws, Diagnostics]


def sample_by_gibbs(problem: Problem, settings: Settings, diagnose: Diagnose) -> Sampled:
    *rngs, rng = map(np.random.default_rng, settings.seed.spawn(settings.chains + 1))
    with progress_bar("Sampling", 0, "sweeps", settings.progress) as bar:
        chains = Chains([], rngs, bar)
        if problem.likelihood.family.quadratic:
            sampler = model_sampler(problem, Condensed.of_quadratic(problem), chains)
            warmup = _warmup(settings, WARMUP)
            return _by("condensed", chains.converge(sampler, warmup, settings.draws, diagnose))
        fitted = fit_surrogate(problem, chains)
        if sampled := by_resampling(fitted, settings, diagnose, rng):
            return sampled
        bar.set_description("Sampling, by the slower exact route", refresh=False)
        warmup = _warmup(settings, _EXACT_WARMUP)
        return _by("exact", chains.converge(ExactSampler(fitted), warmup, settings.draws, diagnose))


def by_resampling(
    fitted: FittedSurrogate, settings: Settings, diagnose: Diagnose, rng: np.random.Generator
) -> Sampled | None:
    """None if the surrogate's weights are too uneven."""
    limit = UNEVEN_ON_FEW_ROWS if fitted.problem.x.shape[1] < FEW_ROWS else UNEVEN
    sampled = resample(fitted, limit, _warmup(settings, WARMUP), settings.draws, diagnose, rng)
    return sampled and _by("resampled", sampled)


def _warmup(settings: Settings, default: int) -> int:
    return default if settings.warmup is None else int(settings.warmup)


def _by(route: str, sampled: Sampled) -> Sampled:
    return sampled[0], replace(sampled[1], route=route)
