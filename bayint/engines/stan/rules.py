"""The inputs of `stan/priors/rules.stan`."""

from typing import Any

import numpy as np

from bayint.engines.stan.program import PriorPart
from bayint.models.rules.prior import HorseshoePrior

# A changed rule alone has information of 1 or more, but its near-duplicates leave it little. The
# non-centred form (0) diverges at strong rules; much more than this, and duplicates mix slowly.
_INFORMATION = 0.05


def rules_part(prior: HorseshoePrior) -> PriorPart:
    n_linear, n_rules = prior.projection.shape
    data = {
        "n_linear": n_linear,
        "n_rules": n_rules,
        "linear_precision": 1 / prior.linear_variance,
        "projection": prior.projection,
        "rule_length": prior.length,
        "rule_scale": prior.rule_scale,
        "tau_power": prior.tau_power,
        "tau_knee": prior.tau_knee,
        "largest_sd": prior.largest_sd,
        "information": np.full(n_rules, _INFORMATION),
    }

    def start(rng: np.random.Generator) -> dict[str, Any]:
        return {
            "changed_linear": rng.normal(0, 0.1, n_linear),
            "z": rng.normal(size=n_rules),
            "free_lambda": np.exp(rng.uniform(-1, 1, n_rules)),
            "tau": prior.starting_tau(rng),
            "sigma": 1.0,
            "dispersion": 1.0,
        }

    return PriorPart("rules", data, start, {"tau": ()}, 500, (0.9, 0.99), prior.changed_columns)
