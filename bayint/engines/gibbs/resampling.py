"""From draws on the surrogate to draws of the real posterior."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from bayint._support.arrays import Floats, Ints
from bayint.engines.diagnostics import Diagnostics
from bayint.engines.gibbs.one_sided import largest_one_sided_effect
from bayint.engines.gibbs.rounds import FittedSurrogate, unevenness_of
from bayint.engines.gibbs.surrogate import judge
from bayint.engines.records import Diagnose, Draws
from bayint.families.likelihood import Likelihood

_DEGREES_OF_FREEDOM = 7
_WORTH = 0.3  # the draws that are kept must be worth this share of as many unweighted ones
# From so many rows, the exact route costs as much as dozens of batches. More are then tried, even
# after a poor start, since they dilute the one huge weight that usually causes that.
_MOST_BATCHES, _MANY_ROWS, _MOST_WITH_MANY_ROWS = 4, 3000, 12
# On the link scale. Shrunk to less, an effect is seldom where the surrogate cuts off its tail.
LARGEST_ONE_SIDED = 0.2
# The warm-up's draws can show such an effect before the whole run is spent, but less surely.
_LEAST_WARMUP, _EARLY_MARGIN = 25, 1.25


def resample(
    fitted: FittedSurrogate,
    most_uneven: float,
    warmup: int,
    n_draws: int,
    diagnose: Diagnose,
    rng: Generator,
) -> tuple[Draws, Diagnostics] | None:
    """Judges batches of draws until the resampled ones converge; None once that is hopeless."""
    problem, chains, batches, log_weights = fitted.problem, fitted.chains, [], []
    if not fitted.unevenness < most_uneven:
        return None
    count, likelihood = max(warmup - chains.done, _LEAST_WARMUP), problem.likelihood
    early = fitted.sampler.unpack(chains.warm(fitted.sampler, count, count))
    if largest_one_sided_effect(problem, early) > _EARLY_MARGIN * LARGEST_ONE_SIDED:
        return None
    draws, unweighted = chains.converge(fitted.sampler, 0, n_draws, diagnose)
    if largest_one_sided_effect(problem, draws) > LARGEST_ONE_SIDED:
        return None
    proposal = ShapeProposal.given(likelihood, fitted.typical_eta) if likelihood.has_shape else None
    is_large = problem.x.shape[1] >= _MANY_ROWS
    while True:
        batches.append(draws)
        log_weights.append(_weigh(fitted, proposal, draws, rng))
        pooled = np.hstack(log_weights)
        worth = efficiency(pooled)
        is_promising = is_large or _MOST_BATCHES * worth >= _WORTH
        if not (unevenness_of(pooled) < most_uneven and is_promising):
            return None
        if len(batches) * worth >= _WORTH:
            kept = resampled(batches, pooled, n_draws, rng)
            diagnostics = diagnose(kept)
            if diagnostics.mixed or not unweighted.mixed:
                return kept, diagnostics
        if len(batches) == (_MOST_WITH_MANY_ROWS if is_large else _MOST_BATCHES):
            return None
        draws = chains.more(fitted.sampler, n_draws)


def _weigh(
    fitted: FittedSurrogate, proposal: "ShapeProposal | None", draws: Draws, rng: Generator
) -> Floats:
    """The log weights of a batch, having added any shapes to its draws."""
    fitted.chains.bar.set_description("Sampling: weighing the draws on every row", refresh=False)
    layout = draws.coef.shape[:2]
    shapes, log_weights = np.ones(layout), np.zeros(layout)
    if proposal:
        drawn = proposal.draw(fitted.problem.likelihood, shapes.size, rng)
        shapes, log_weights = np.reshape(drawn, (2, *layout))
        draws.scales["shape"] = shapes
    judged = judge(fitted.problem, fitted.condensed, draws.coef, shapes)
    return log_weights + judged.log_weights


class ShapeProposal(NamedTuple):
    """A t distribution for the log of the family's shape, which the surrogate leaves out.

    The shape is all but independent of the coefficients, so the weights can mend the rest.
    """

    centre: float
    scale: float

    @classmethod
    def given(cls, likelihood: Likelihood, eta: Floats) -> "ShapeProposal":
        centre, step = math.log(likelihood.best_shape(eta)), 0.02
        below, at, above = (likelihood.shape_posterior(eta, centre + k * step) for k in (-1, 0, 1))
        return cls(centre, step / math.sqrt(max(2 * at - below - above, step**2 / 4)))

    def draw(self, likelihood: Likelihood, count: int, rng: Generator) -> tuple[Floats, Floats]:
        """Shapes, and their log weights but for the rows' densities."""
        t = rng.standard_t(_DEGREES_OF_FREEDOM, count)
        shapes = np.exp(self.centre + self.scale * t)
        log_proposal = -(_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(t**2 / _DEGREES_OF_FREEDOM)
        return shapes, np.array([likelihood.of_shape(shape) for shape in shapes]) - log_proposal


def efficiency(log_weights: Floats) -> float:
    """The share of independent draws that these weights are worth (Kish's formula)."""
    weights = softmax(log_weights)
    return float(1 / np.sum(weights**2) / weights.size)


def resampled(batches: list[Draws], log_weights: Floats, count: int, rng: Generator) -> Draws:
    """`count` draws of each chain, out of its batches, in proportion to their weights.

    Each chain keeps to its own draws, in their order. Copies then stand side by side, so that
    R-hat and ESS count what the resampling costs.
    """
    chosen = np.array([_systematic(each, count, rng) for each in log_weights])

    def pick(arrays: list[Floats]) -> Floats:
        whole = np.concatenate(arrays, axis=1) if len(arrays) > 1 else arrays[0]
        return np.asarray(whole[np.arange(len(chosen))[:, None], chosen])

    scales = {name: pick([batch.scales[name] for batch in batches]) for name in batches[0].scales}
    return Draws(pick([batch.coef for batch in batches]), scales, {})


def _systematic(log_weights: Floats, count: int, rng: Generator) -> Ints:
    """Evenly spaced points on the cumulative weights, which adds the least noise."""
    ends = np.cumsum(softmax(log_weights))[:-1]
    return np.searchsorted(ends, (np.arange(count) + rng.random()) / count, "right")
