"""The inputs of the rule ensemble's programs in `stan/`."""

from typing import Any

import numpy as np

from bayint.engines.rule_problem import RuleProblem
from bayint.engines.stan.running import Program

# A changed rule alone has information of 1 or more, but its near-duplicates leave it little. The
# non-centred form (0) diverges at strong rules; much more than this, and duplicates mix slowly.
_INFORMATION = 0.05


def rule_program(problem: RuleProblem) -> Program:
    likelihood, n_linear = problem.likelihood, problem.n_linear
    n_rules = len(problem.rule_scale)
    data = {
        "n_rows": likelihood.n_rows,
        "n_held": len(likelihood.target),
        "n_linear": n_linear,
        "n_rules": n_rules,
        "x": likelihood.columns.T,
        "y": likelihood.target.astype(int) if likelihood.binomial else likelihood.target,
        "projection": problem.projection,
        "rule_length": problem.length,
        "rule_scale": problem.rule_scale,
        "tau_power": problem.tau_power,
        "tau_knee": problem.tau_knee,
        "largest_sd": problem.largest_sd,
        "information": np.full(n_rules, _INFORMATION),
    }

    def start(rng: np.random.Generator) -> dict[str, Any]:
        return {
            "changed_linear": rng.normal(0, 0.1, n_linear),
            "z": rng.normal(size=n_rules),
            "free_lambda" if likelihood.binomial else "lambda": np.exp(rng.uniform(-1, 1, n_rules)),
            "tau": problem.starting_tau(rng),
            "sigma_squared": 1.0,
        }

    scales: dict[str, tuple[int, ...]] = {"tau": ()}
    if not likelihood.binomial:
        scales["sigma"] = ()
    name = "rules_binomial" if likelihood.binomial else "rules_gaussian"
    return Program(name, data, start, scales, warmup=500, target_acceptances=(0.9, 0.99))
