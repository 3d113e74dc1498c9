"""Which sampler a model's prior gets."""

from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.linked.blocks import LinkedInBlocks, gains_from_blocks
from bayint.engines.gibbs.linked.sampler import LinkedGibbs
from bayint.engines.gibbs.regression import Regression
from bayint.engines.gibbs.rules.sampler import RuleGibbs
from bayint.engines.gibbs.running import Chains
from bayint.engines.records import Problem
from bayint.models.linked_prior import LinkedPrior

ModelSampler = LinkedGibbs | RuleGibbs


def model_sampler(problem: Problem, likelihood: Condensed, chains: Chains) -> ModelSampler:
    """The prior's sampler for this likelihood, on which the chains start or go on."""
    prior, draws_sigma = problem.plan.prior, problem.likelihood.family.quadratic
    sampler: ModelSampler
    if isinstance(prior, LinkedPrior):
        kind = LinkedInBlocks if gains_from_blocks(prior) else LinkedGibbs
        sampler = kind(prior, likelihood, draws_sigma)
    else:
        sampler = RuleGibbs(prior, likelihood, draws_sigma)
    take_over(sampler, chains)
    return sampler


def take_over(sampler: ModelSampler, chains: Chains) -> None:
    """Start the chains, or give them their residuals under this sampler's likelihood."""
    chains.states = [
        state._replace(regression=Regression.at(sampler.likelihood, state.regression.coef))
        for state in chains.states
    ] or [sampler.start(rng) for rng in chains.rngs]
