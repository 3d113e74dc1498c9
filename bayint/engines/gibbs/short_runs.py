"""Short runs on the many completed copies of one table, whose posteriors are all much alike."""

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats
from bayint._support.progress import progress_bar
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs import driver
from bayint.engines.gibbs.model_samplers import model_sampler
from bayint.engines.gibbs.rounds import FittedSurrogate, fit_surrogate
from bayint.engines.gibbs.running import Chains
from bayint.engines.gibbs.surrogate import Surrogate
from bayint.engines.records import Diagnose, Draws, Problem, Settings

_ROUGH_WARMUP, _ROUGH_DRAWS = 100, 128


def rough_draws(problem: Problem, rng: Generator) -> Draws:
    """One chain, on any surrogate as it is. It shows how large the coefficients are."""
    with progress_bar("", 0, "sweeps", shown=False) as bar:
        chains = Chains([], [rng], bar)
        if problem.likelihood.family.quadratic:
            sampler = model_sampler(problem, Condensed.of_quadratic(problem), chains)
        else:
            sampler = fit_surrogate(problem, chains).sampler
        return sampler.unpack(
            chains.warm(sampler, max(_ROUGH_WARMUP - chains.done, 0) + _ROUGH_DRAWS, _ROUGH_DRAWS)
        )


def sample_near(
    near: Floats, problem: Problem, settings: Settings, diagnose: Diagnose
) -> driver.Sampled:
    """As `sample_by_gibbs`, given another copy's draws, of shape (draws, terms).

    The surrogate is matched to those, which spares its rounds unless its weights are too uneven.
    """
    if not problem.likelihood.family.quadratic:
        *rngs, rng = map(np.random.default_rng, settings.seed.spawn(settings.chains + 1))
        with progress_bar("", 0, "sweeps", shown=False) as bar:
            fitted = _matched_to(near, problem, Chains([], rngs, bar))
            if sampled := driver.by_resampling(fitted, settings, diagnose, rng):
                return sampled
    return driver.sample_by_gibbs(problem, settings, diagnose)


def _matched_to(near: Floats, problem: Problem, chains: Chains) -> FittedSurrogate:
    terms, x, likelihood = problem.terms, problem.x, problem.likelihood
    mean, typical = terms.combine(np.array([near.mean(axis=0), near[-1]]), x)
    surrogate, shape = Surrogate.tangent(likelihood, mean), likelihood.best_shape(typical)
    if likelihood.couples_rows:
        surrogate = surrogate.matched_coupled(problem, near, shape)
    else:
        sds = [
            np.std(near @ terms.evaluate(x[:, rows]), axis=0) for rows in terms.blocks(len(mean))
        ]
        surrogate = surrogate.matched(likelihood, mean, np.concatenate(sds), shape)
    condensed = surrogate.condensed(problem)
    sampler = model_sampler(problem, condensed, chains)
    return FittedSurrogate(problem, surrogate, condensed, sampler, chains, 0.0, typical)
