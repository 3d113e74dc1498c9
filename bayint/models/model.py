"""What a model is given, and what it makes of that."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from bayint._support.arrays import Floats
from bayint.data.columns import Column
from bayint.families.likelihood import Likelihood
from bayint.models.linked_prior import LinkedPrior
from bayint.models.rules.prior import HorseshoePrior
from bayint.terms.design import Design, Table


class Plan(NamedTuple):
    design: Design
    prior: LinkedPrior | HorseshoePrior
    rough_eta: Floats | None = None  # (rows,), from a pilot fit, if the model needed one
    # As coded, if that differs. Were both kept, subtracting their means would give a far value.
    columns: tuple[Column, ...] | None = None
    cluster_sd: float = 0.0  # a first estimate, if rows are clustered; see `cluster_sd.py`


class Model(Protocol):
    @property
    def is_published(self) -> bool:
        """Whether it is the model of its paper, which by default gets no robust step."""

    def plan(self, table: Table, likelihood: Likelihood, seed: np.random.SeedSequence) -> Plan:
        """Choose the terms and their prior."""

    def least_terms(self, columns: Sequence[Column]) -> int:
        """The number of terms that are there whatever the outcome."""
