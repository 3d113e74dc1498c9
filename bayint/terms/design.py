"""What a model makes of a training table."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from bayint._support.arrays import Bools, Floats, Ints
from bayint.data.columns import Column
from bayint.terms.contrasts import TermTable
from bayint.terms.terms import Terms


class Part(NamedTuple):
    """A share of the model: some terms, with coefficients `matrix @ coef`."""

    terms: Ints
    matrix: sparse.csr_array  # (all terms, all terms)

    @classmethod
    def of_terms(cls, terms: Ints, n_terms: int) -> "Part":
        """These terms, as they are."""
        entries = np.ones(len(terms)), (terms, terms)
        return cls(terms, sparse.csr_array(entries, shape=(n_terms, n_terms)))


def main_and_interaction(terms: Terms) -> dict[str, Part]:
    """The terms of one predictor, and those of several."""
    order = np.array([len(set(row) - {-1}) for row in terms.predictors.tolist()])
    return {
        "main": Part.of_terms(np.flatnonzero(order == 1), len(terms)),
        "interaction": Part.of_terms(np.flatnonzero(order > 1), len(terms)),
    }


@dataclass(frozen=True, eq=False)
class Design:
    """All that is needed, with the draws, to predict and explain. The intercept comes first."""

    terms: Terms
    parts: dict[str, Part]  # they add up to the model without its intercept
    table: TermTable
    shrunk: Bools  # for each term, whether its prior pulls it towards 0
    scale_axes: Mapping[str, Mapping[str, Sequence[Hashable]]]  # each vector scale's labelled axis
    interchangeable: bool = False  # terms stand in for each other, so only their sums converge


class Table(Protocol):
    """The predictors of the training rows."""

    @property
    def columns(self) -> tuple[Column, ...]: ...
    @property
    def x(self) -> Floats: ...
    @property
    def thinly_imputed(self) -> tuple[int, ...]: ...
    @property
    def weights(self) -> Floats | None: ...
    @property
    def unit_codes(self) -> Ints | None: ...
    def counted(self, predictor: int) -> tuple[Floats, Floats | None]: ...
