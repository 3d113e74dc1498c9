"""What a model makes of a training table."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bayint.arrays import Floats, Ints
from bayint.data.columns import Column
from bayint.models.contrasts import Report
from bayint.models.families import Family
from bayint.models.terms import Terms
from bayint.samplers.records import Engine


@dataclass(frozen=True, eq=False)
class Design:
    """All that is needed, with the draws, to predict and explain. The intercept comes first."""

    terms: Terms
    parts: dict[str, Ints]  # the terms in each part of a Shapley value
    report: Report
    scale_axes: dict[str, dict[str, Sequence[Hashable]]]  # the labelled axis of each vector scale


class Table(Protocol):
    """The training rows as arrays."""

    @property
    def columns(self) -> tuple[Column, ...]: ...
    @property
    def x(self) -> Floats: ...
    @property
    def y(self) -> Floats: ...


class Plan(NamedTuple):
    design: Design
    engine: Engine


class Model(Protocol):
    def plan(self, table: Table, family: Family, engine: str, seed: np.random.SeedSequence) -> Plan:
        """Choose the terms, and set the named engine up to sample their coefficients."""
