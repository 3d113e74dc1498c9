"""The inputs of `stan/priors/linked.stan`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from bayint._support.arrays import Floats
from bayint.engines.records import Problem
from bayint.engines.stan.program import PriorPart
from bayint.families.gaussian import SIGMA_PRIOR_SCALE
from bayint.models.linked_prior import BEND, UNPENALIZED, LinkedPrior, prior_variances
from bayint.models.pilot import fit_pilot

_PILOT_ROUNDS = 20
_PILOT_SHARED_SCALE = 0.1


class _Guess(NamedTuple):
    """A rough fit. It sets where chains start and how Stan scales coefficients, not the model."""

    information: Floats  # (terms,): the precision that the data give a coefficient
    score: Floats  # (terms,): that precision times the data's estimate
    tau: Floats
    lambdas: Floats  # each group's sd over its median
    sigma: float
    shape: float


def linked_part(prior: LinkedPrior, problem: Problem) -> PriorPart:
    guess = _guess(prior, problem)
    free = prior.free_shared_scales()
    data = {
        "n_tau": prior.n_tau,
        "kind": prior.kind,
        "first": prior.first + 1,
        "second": prior.second + 1,
        "n_groups": len(prior.group_taus),
        "group": prior.group + 1,
        "relative_variance": prior.relative_variance,
        "group_taus": prior.group_taus + 1,
        "group_link": prior.group_link,
        "main_floor": prior.main_floor,
        "group_floor": prior.group_floor,
        "tau_median": prior.tau_median,
        "sigma_power": prior.sigma_power,
        "tail_precision": prior.tail_precision,
        "additive": int(prior.additive),
        "free_tau_curve": int("tau_curve" in free),
        "free_tau_int": int("tau_int" in free),
        "interaction_scale": np.nan_to_num(prior.interaction_scale, nan=1.0),
        "information": guess.information,
        "score": guess.score,
    }

    def start(rng: np.random.Generator) -> dict[str, Any]:
        return {
            "z": rng.normal(size=len(prior.kind)),
            "tau": guess.tau * np.exp(rng.uniform(-1, 1, prior.n_tau)),
            "lambda": guess.lambdas * np.exp(rng.uniform(-0.5, 0.5, len(guess.lambdas))),
            "sigma": guess.sigma,
            "dispersion": max(guess.shape**-0.5, 0.01),
            **{name: rng.uniform(0.02, 0.5, 1) for name in free},
        }

    scales = dict.fromkeys(free, ()) | {"tau": (prior.n_tau,)}
    return PriorPart("linked", data, start, scales, 400, (0.8, 0.95, 0.99))


def _guess(prior: LinkedPrior, problem: Problem) -> _Guess:
    """Alternate a Newton step on the coefficients with an EM-like step on the scales."""
    likelihood, n_rows = problem.likelihood, problem.likelihood.n_rows
    sigma, tau, pilot = 1.0, np.full(prior.n_tau, prior.tau_median / 2), None
    shrunk, quadratic = prior.kind != UNPENALIZED, likelihood.family.quadratic
    bends, lambdas = prior.kind == BEND, np.ones(len(prior.group_taus))
    linked = shrunk & ~bends
    owners = np.concatenate([prior.first[linked], prior.second[linked]])
    for _ in range(_PILOT_ROUNDS):
        scales = prior.scales_at(tau, _PILOT_SHARED_SCALE)
        scales[prior.n_tau + 2 :] *= lambdas
        variance = prior_variances(prior, scales, sigma)
        if pilot is None or not quadratic:  # whose one parabola serves every round
            start = None if pilot is None else pilot.coef
            pilot = fit_pilot(problem.terms, problem.x, likelihood, variance, start, most_steps=1)
            score = pilot.information @ pilot.coef + pilot.gradient
        gram = pilot.information / sigma**2
        precision = gram + np.diag(1 / variance + 1e-10 * np.diag(gram))
        covariance = cho_solve(cho_factor(precision), np.eye(len(gram)))
        coef = covariance @ score / sigma**2 if quadratic else pilot.coef
        from_data = np.clip(1 - np.diag(covariance) / variance, 0, 1)
        if quadratic:
            y, spare_rows = likelihood.outcome.y, max(n_rows - from_data.sum(), 1)
            total = likelihood.at(0 * y, 1.0)[1] @ y  # its sum of squares, as the likelihood has it
            squares = abs(total - coef @ (2 * score - pilot.information @ coef))
            sigma = float(np.sqrt((squares + 2 * SIGMA_PRIOR_SCALE) / spare_rows))
        shares = coef**2 / variance, from_data
        tau = prior.tau_median * _rescaled(
            tau / prior.tau_median,
            *(np.bincount(owners, np.tile(s[linked], 2), len(tau)) / 2 for s in shares),
        )
        lambdas = _rescaled(
            lambdas, *(np.bincount(prior.group[bends], s[bends], len(lambdas)) for s in shares)
        )
    assert pilot is not None
    information = np.diag(gram)
    return _Guess(
        information, (information + 1 / variance) * coef, tau, lambdas, float(sigma), pilot.shape
    )


def _rescaled(scale: Floats, seen: NDArray[Any], expected: NDArray[Any]) -> Floats:
    """A half-Cauchy scale, given its terms' squares over their variances and what those should be.

    One pseudo-term that agrees with the scale keeps it from collapsing to 0.
    """
    return np.asarray(scale * np.sqrt((seen + 1.5) / (expected + 1 + scale**2 / (1 + scale**2))))
