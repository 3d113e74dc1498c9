"""What a model is given, and what it makes of that."""

from typing import NamedTuple, Protocol

import numpy as np

from bayint._support.arrays import Floats
from bayint.families.likelihood import Likelihood
from bayint.models.linked_prior import LinkedPrior
from bayint.models.rules.prior import HorseshoePrior
from bayint.terms.design import Design, Table


class Plan(NamedTuple):
    design: Design
    prior: LinkedPrior | HorseshoePrior
    rough_eta: Floats | None = None  # (rows,), from a pilot fit, if the model needed one


class Model(Protocol):
    def plan(self, table: Table, likelihood: Likelihood, seed: np.random.SeedSequence) -> Plan:
        """Choose the terms and their prior."""
