"""A short run that shows how large the coefficients are, for a use that needs no more."""

from numpy.random import Generator

from bayint._support.progress import progress_bar
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.model_samplers import model_sampler
from bayint.engines.gibbs.rounds import fit_surrogate
from bayint.engines.gibbs.running import Chains
from bayint.engines.records import Draws, Problem


def rough_draws(problem: Problem, warmup: int, count: int, rng: Generator) -> Draws:
    """One chain. Any surrogate is taken for the real likelihood."""
    with progress_bar("", 0, "sweeps", shown=False) as bar:
        chains = Chains([], [rng], bar)
        if problem.likelihood.family.quadratic:
            sampler = model_sampler(problem, Condensed.of_quadratic(problem), chains)
        else:
            sampler = fit_surrogate(problem, chains).sampler
        return sampler.unpack(chains.warm(sampler, max(warmup - chains.done, 0) + count, count))
