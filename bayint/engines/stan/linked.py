"""The inputs of the linked shrinkage programs in `stan/`."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from bayint._support.arrays import Floats
from bayint.engines.records import SIGMA_PRIOR_SCALE, Likelihood
from bayint.engines.stan.running import Program
from bayint.models.linked_prior import UNPENALIZED, LinkedPrior, prior_variances

_PILOT_ROUNDS = 20
_PILOT_SHARED_SCALE = 0.1


class Pilot(NamedTuple):
    """A rough fit. It sets where chains start and how Stan scales coefficients, not the model."""

    information: Floats  # (terms,): the precision that the data give a coefficient
    score: Floats  # (terms,): that precision times the data's estimate
    tau: Floats
    sigma: float


def linked_program(likelihood: Likelihood, prior: LinkedPrior) -> Program:
    pilot = _fit_pilot(likelihood, prior)
    free = prior.free_shared_scales()
    data = {
        "n_rows": likelihood.n_rows,
        "n_held": len(likelihood.target),
        "n_terms": len(prior.kind),
        "x": likelihood.columns.T,
        "y": likelihood.target.astype(int) if likelihood.binomial else likelihood.target,
        "n_tau": prior.n_tau,
        "kind": prior.kind,
        "first": prior.first + 1,
        "second": prior.second + 1,
        "additive": int(prior.additive),
        "free_tau_curve": int("tau_curve" in free),
        "free_tau_int": int("tau_int" in free),
        "interaction_scale": np.nan_to_num(prior.interaction_scale, nan=1.0),
        "information": pilot.information,
        "score": pilot.score,
    }

    def start(rng: np.random.Generator) -> dict[str, Any]:
        return {
            "z": rng.normal(size=len(prior.kind)),
            "tau": pilot.tau * np.exp(rng.uniform(-1, 1, prior.n_tau)),
            "sigma_squared": pilot.sigma**2,
            **{name: rng.uniform(0.02, 0.5, 1) for name in free},
        }

    scales = dict.fromkeys(free, ()) | {"tau": (prior.n_tau,)}
    if not likelihood.binomial:
        scales["sigma"] = ()
    name = "linked_binomial" if likelihood.binomial else "linked_gaussian"
    return Program(name, data, start, scales, warmup=400, target_acceptances=(0.8, 0.95, 0.99))


def _fit_pilot(likelihood: Likelihood, prior: LinkedPrior) -> Pilot:
    """Alternate a Newton step on the coefficients with an EM-like step on the scales."""
    x, y = likelihood.columns, likelihood.target
    coef, sigma, tau = np.zeros(len(x)), 1.0, np.full(prior.n_tau, 0.5)
    shrunk = prior.kind != UNPENALIZED
    owners = np.concatenate([prior.first[shrunk], prior.second[shrunk]])
    for _ in range(_PILOT_ROUNDS):
        variance = prior_variances(prior, prior.scales_at(tau, _PILOT_SHARED_SCALE), sigma)
        if likelihood.binomial:
            risk = expit(coef @ x)
            # The floor keeps Newton's method from overshooting when classes separate.
            gram = (x * np.maximum(risk * (1 - risk), 0.002)) @ x.T
            score = x @ (y - risk) + gram @ coef
        else:
            gram, score = likelihood.gram / sigma**2, x @ y / sigma**2
        precision = gram + np.diag(1 / variance + 1e-10 * np.diag(gram))
        covariance = cho_solve(cho_factor(precision), np.eye(len(x)))
        coef, spread = covariance @ score, np.diag(covariance)
        from_data = np.clip(1 - spread / variance, 0, 1)
        if not likelihood.binomial:
            spare_rows = max(likelihood.n_rows - from_data.sum(), 1)
            sigma = np.sqrt((np.sum((y - coef @ x) ** 2) + 2 * SIGMA_PRIOR_SCALE) / spare_rows)
        # One made-up term that agrees with the current tau keeps it from collapsing to 0.
        seen, expected = (
            1 + np.bincount(owners, np.tile(share[shrunk], 2), prior.n_tau) / 2
            for share in (coef**2 / variance, from_data)
        )
        tau = tau * np.sqrt((seen + 0.5) / (expected + tau**2 / (1 + tau**2)))
    information = np.diag(gram)
    return Pilot(information, (information + 1 / variance) * coef, tau, float(sigma))
