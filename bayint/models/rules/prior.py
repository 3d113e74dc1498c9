"""The rule ensemble's prior, as both engines take it.

Both sample in changed variables: each rule has its projection on the linear terms taken out, and
is scaled to unit length. That frees the rules from the linear terms, and makes their prior
variances comparable.
"""

from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats


class HorseshoePrior(NamedTuple):
    """The linear terms come first, the intercept among them."""

    projection: Floats  # (linear terms, rules): what is taken out of each changed rule
    length: Floats  # (rules,): what each is divided by
    rule_scale: Floats  # (rules,): the prior scale A_k of each changed rule
    linear_variance: Floats  # (linear terms,); infinite for a flat prior
    # tau's half-Cauchy density is multiplied by (tau / hypot(tau_knee, tau))^tau_power.
    tau_power: float
    tau_knee: float
    largest_sd: float  # the prior is cut off where any changed rule's prior sd passes this

    @property
    def n_linear(self) -> int:
        return len(self.projection)

    def starting_tau(self, rng: np.random.Generator) -> float:
        """A value at which few rules matter."""
        return float(np.exp(rng.uniform(-1, 1)) / (1 + self.rule_scale.sum() / 10))

    def changed_columns(self, columns: Floats) -> Floats:
        """From the terms' values, of shape (terms, rows)."""
        linear, rules = np.split(columns, [self.n_linear])
        return np.vstack([linear, rules / self.length[:, None] - self.projection.T @ linear])

    def original_coef(self, coef: Floats) -> Floats:
        """The last axis holds the changed terms."""
        original = coef / np.append(np.ones(self.n_linear), self.length)
        original[..., : self.n_linear] -= coef[..., self.n_linear :] @ self.projection.T
        return original
