"""Draw a group's sd with its coefficients integrated out, and then those coefficients jointly.

In the right basis, a group's coefficients are independent under both the prior and the likelihood.
The evidence for an sd s is then a sum over a few numbers:

    sum_a [ score_a^2 s^2 / (sigma^2 (1 + s^2 size_a)) - log(1 + s^2 size_a) ] / 2
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel, large_kernel
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.linked.moves import LinkedChain, half_cauchy
from bayint.engines.gibbs.regression import add_scaled, column_of, dot, set_coef
from bayint.engines.gibbs.steps import accepts, propose
from bayint.models.linked_prior import BEND, LinkedPrior, median_sd

_STEP_SIZES = 2.0, 0.5, 2.0, 1.0  # of log s: its posterior may be wide, or narrow


class Groups(NamedTuple):
    """Each one's terms are a run."""

    first: Ints  # (groups,)
    n_terms: Ints
    bases: Floats  # each group's, flattened: a row is the coefficients for 1 in one direction
    sizes: Floats  # (terms,): the squared length over the rows of each direction

    @classmethod
    def of(cls, prior: LinkedPrior, gram: Floats) -> "Groups":
        bends = np.flatnonzero(prior.kind == BEND)
        _, first, count = np.unique(prior.group[bends], return_index=True, return_counts=True)
        bases, sizes = [np.empty(0)], np.zeros(len(gram))
        for run in map(slice, bends[first], bends[first] + count):
            sd = np.sqrt(prior.relative_variance[run])
            sizes[run], directions = np.linalg.eigh(gram[run, run] * sd * sd[:, None])
            bases.append((directions.T * sd).ravel())
        return cls(bends[first], count, np.concatenate(bases), np.maximum(sizes, 0))


@large_kernel
def draw_groups(
    likelihood: Condensed, prior: LinkedPrior, groups: Groups, chain: LinkedChain, rng: Generator
) -> None:
    state, sigma, used = chain.regression, chain.regression.sigma[0], 0
    vector, scores = np.empty(len(state.coef)), np.empty(len(state.coef))
    for group, first in enumerate(groups.first):
        count, at = groups.n_terms[group], prior.n_tau + 2 + group
        basis = groups.bases[used : used + count * count].reshape(count, count)
        sizes, stop, used = groups.sizes[first : first + count], first + count, used + count * count
        for term in range(first, stop):  # the scores, were the group's coefficients 0
            own = dot(likelihood.gram[term, first:stop], state.coef[first:stop])
            vector[term - first] = (dot(column_of(likelihood, term), state.residual) + own) / sigma
        for a in range(count):
            scores[a] = dot(basis[a], vector)
        median = median_sd(prior, group, chain.scales)
        sd = chain.scales[at] = _draw_sd(prior, chain.scales[at], median, scores, sizes, rng)
        vector[:count] = 0.0
        for a in range(count):
            variance = sd * sd / (1 + sd * sd * sizes[a])
            drawn = variance * scores[a] + math.sqrt(variance) * rng.standard_normal()
            add_scaled(vector, sigma * drawn, basis[a])
        for term in range(first, stop):
            set_coef(likelihood, state, term, vector[term - first])


@kernel
def _draw_sd(
    prior: LinkedPrior, sd: float, median: float, scores: Floats, sizes: Floats, rng: Generator
) -> float:
    current = _log_density(prior, sd, median, scores, sizes)
    for step_size in _STEP_SIZES:
        new = sd * math.exp(propose(step_size, rng))
        proposed = _log_density(prior, new, median, scores, sizes)
        if accepts(proposed - current, rng):
            sd, current = new, proposed
    return sd


@kernel
def _log_density(
    prior: LinkedPrior, sd: float, median: float, scores: Floats, sizes: Floats
) -> float:
    """Of log sd. `scores` are in units of sigma."""
    total = -prior.tail_precision * sd * sd
    for a, size in enumerate(sizes):
        widening = 1 + sd * sd * size
        total += (sd * scores[a]) ** 2 / widening - math.log(widening)
    return total / 2 + math.log(half_cauchy(sd / median))
