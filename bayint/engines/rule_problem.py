"""The rule ensemble's regression, as both engines take it.

Each rule has its projection on the linear terms taken out, and is scaled to unit length. That is
only a change of variables, which `RuleProblem.original_coef` undoes, but it frees the rules from
the linear terms and makes their prior variances comparable.
"""

from dataclasses import dataclass

import numpy as np

from bayint._support.arrays import Floats
from bayint.engines.records import Likelihood


@dataclass(frozen=True, eq=False)
class RuleProblem:
    """The linear terms come first, the intercept among them."""

    likelihood: Likelihood  # on the changed columns
    projection: Floats  # (linear terms, rules): what was taken out of each changed rule
    length: Floats  # (rules,): what each was divided by
    rule_scale: Floats  # (rules,): A_k, for the changed columns
    correlation: Floats  # (rules, rules), between the changed columns
    # tau's half-Cauchy density is multiplied by (tau / hypot(tau_knee, tau))^tau_power.
    tau_power: float
    tau_knee: float
    largest_sd: float  # the prior is cut off where any changed rule's prior sd passes this

    @property
    def n_linear(self) -> int:
        return len(self.projection)

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        weight: Floats,
        rule_scale: Floats,
        tau_power: float,
        affordable: float,
        largest_spread: float,
    ) -> "RuleProblem":
        """`weight` is the information in each held row. The likelihood's columns are reused.

        tau is pushed up only to where about `affordable` rules escape shrinkage, which is
        tau * sum(A_k * length_k) of them (Piironen and Vehtari 2017). Past that, a small sample
        could not push back, and would be fitted exactly. `largest_spread` bounds a rule's prior sd
        times its weighted sd over the rows.
        """
        columns, root = likelihood.columns, np.sqrt(weight)
        linear, rules = np.split(columns, [len(columns) - len(rule_scale)])
        projection = (rules @ (np.linalg.pinv(linear * root, rcond=1e-10) * root[:, None])).T
        length = np.empty(len(rules))
        for k, rule in enumerate(rules):
            rule -= projection[:, k] @ linear
            length[k] = np.linalg.norm(rule * root)
            rule /= length[k]
        single = np.multiply(rules, root, dtype=np.float32)
        changed = Likelihood.of_rows(likelihood.binomial, columns, likelihood.target)
        return cls(
            likelihood=changed._replace(n_rows=likelihood.n_rows),
            projection=projection / length,
            length=length,
            rule_scale=rule_scale * length,
            correlation=single @ single.T,
            tau_power=tau_power,
            tau_knee=affordable / max(affordable, float(rule_scale @ length)),
            largest_sd=largest_spread * float(np.linalg.norm(root)),
        )

    def starting_tau(self, rng: np.random.Generator) -> float:
        """A value at which few rules matter."""
        return float(np.exp(rng.uniform(-1, 1)) / (1 + self.rule_scale.sum() / 10))

    def original_coef(self, coef: Floats) -> Floats:
        """The last axis holds the terms."""
        original = coef / np.append(np.ones(self.n_linear), self.length)
        original[..., : self.n_linear] -= coef[..., self.n_linear :] @ self.projection.T
        return original
