"""The linked shrinkage prior, as both engines take it."""

import math
from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel

UNPENALIZED, MAIN, BEND, INTERACTION = range(4)  # the kinds of term
LOWEST_SHARED_SCALE = 0.01  # tau_curve, tau_int ~ Uniform(this, 1)


class LinkedPrior(NamedTuple):
    """Its scales form one vector: a tau for each predictor, tau_curve, tau_int, then group sds.

    Terms that bend come in groups. A group's sd is half-Cauchy, and `median_sd` gives its median.
    """

    kind: Ints  # (terms,)
    first: Ints  # (terms,): the tau of a term's first predictor; unused if unpenalised
    second: Ints  # (terms,): that of its second, or of the first again
    group: Ints  # (terms,); unused unless the term bends
    relative_variance: Floats  # (terms,): within the group; or the whole, if unpenalised
    n_tau: int
    additive: bool
    interaction_scale: float  # the fixed value of tau_int, or NaN
    group_taus: Ints  # (groups, 2): the first and second of each one's terms
    group_link: float  # what multiplies the link of those taus
    # Added to the linked variances, so that no effect at the edge of detection is shrunk away.
    main_floor: float
    group_floor: float
    tau_median: float  # of its half-Cauchy prior
    sigma_power: int  # sigma's prior density is multiplied by sigma to this power
    tail_precision: float  # the prior is multiplied by exp(-this s^2 / 2) for each tau and group sd

    @property
    def n_scales(self) -> int:
        return self.n_tau + 2 + len(self.group_taus)

    def free_shared_scales(self) -> dict[str, int]:
        """The positions of tau_curve and tau_int, if they are estimated."""
        free = {}
        if BEND in self.kind:
            free["tau_curve"] = self.n_tau
        if INTERACTION in self.kind and np.isnan(self.interaction_scale):
            free["tau_int"] = self.n_tau + 1
        return free

    def scales_at(self, tau: Floats | float, shared: float) -> Floats:
        """With each group's sd at its median."""
        tau_int = shared if np.isnan(self.interaction_scale) else self.interaction_scale
        scales = np.append(np.broadcast_to(tau, self.n_tau), [shared, tau_int])
        return np.append(scales, median_sds(self, scales))


@kernel
def _link(prior: LinkedPrior, first: int, second: int, scales: Floats) -> float:
    left, right = scales[first], scales[second]
    return float((left * left + right * right) / 2 if prior.additive else left * right)


@kernel
def median_sd(prior: LinkedPrior, group: int, scales: Floats) -> float:
    linked = _link(prior, prior.group_taus[group, 0], prior.group_taus[group, 1], scales)
    variance = prior.group_link * linked + prior.group_floor
    return math.sqrt(scales[prior.n_tau] * variance)


@kernel
def median_sds(prior: LinkedPrior, scales: Floats) -> Floats:
    sds = np.empty(len(prior.group_taus))
    for group in range(len(sds)):
        sds[group] = median_sd(prior, group, scales)
    return sds


@kernel
def prior_variance(prior: LinkedPrior, term: int, scales: Floats, sigma: float) -> float:
    kind = prior.kind[term]
    if kind == UNPENALIZED:
        return float(prior.relative_variance[term])
    if kind == BEND:
        sd = scales[prior.n_tau + 2 + prior.group[term]]
        return float((sigma * sd) ** 2 * prior.relative_variance[term])
    linked = _link(prior, prior.first[term], prior.second[term], scales)
    if kind == MAIN:
        return sigma**2 * (linked + prior.main_floor)
    return float(sigma**2 * linked * scales[prior.n_tau + 1])


@kernel
def prior_variances(prior: LinkedPrior, scales: Floats, sigma: float) -> Floats:
    variance = np.empty(len(prior.kind))
    for term in range(len(variance)):
        variance[term] = prior_variance(prior, term, scales, sigma)
    return variance
