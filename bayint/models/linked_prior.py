"""The linked shrinkage prior, as both engines take it."""

from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint.families.family import UNPENALIZED_VARIANCE

UNPENALIZED, MAIN, CURVE, INTERACTION = range(4)  # the kinds of term
LOWEST_SHARED_SCALE = 0.01  # tau_curve, tau_int ~ Uniform(this, 1)


class LinkedPrior(NamedTuple):
    """Its scales form one vector: a tau for each predictor, then tau_curve, then tau_int."""

    kind: Ints  # (terms,)
    first: Ints  # (terms,): the tau of a term's first predictor; unused if unpenalised
    second: Ints  # (terms,): that of its second, or of the first again
    n_tau: int
    additive: bool
    interaction_scale: float  # the fixed value of tau_int, or NaN

    def free_shared_scales(self) -> dict[str, int]:
        """The positions of tau_curve and tau_int, if they are estimated."""
        free = {}
        if CURVE in self.kind:
            free["tau_curve"] = self.n_tau
        if INTERACTION in self.kind and np.isnan(self.interaction_scale):
            free["tau_int"] = self.n_tau + 1
        return free

    def scales_at(self, tau: Floats | float, shared: float) -> Floats:
        tau_int = shared if np.isnan(self.interaction_scale) else self.interaction_scale
        return np.append(np.broadcast_to(tau, self.n_tau), [shared, tau_int])


@kernel
def prior_variance(prior: LinkedPrior, term: int, scales: Floats, sigma: float) -> float:
    kind = prior.kind[term]
    if kind == UNPENALIZED:
        return UNPENALIZED_VARIANCE
    first, second = scales[prior.first[term]], scales[prior.second[term]]
    linked = (first * first + second * second) / 2 if prior.additive else first * second
    shared = 1.0 if kind == MAIN else scales[prior.n_tau + (kind == INTERACTION)]
    return float(sigma * sigma * linked * shared)


@kernel
def prior_variances(prior: LinkedPrior, scales: Floats, sigma: float) -> Floats:
    variance = np.empty(len(prior.kind))
    for term in range(len(variance)):
        variance[term] = prior_variance(prior, term, scales, sigma)
    return variance
