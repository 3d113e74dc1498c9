"""A risk, rate or other mean that is a curve in one or more linear predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint.families.links import Link
from bayint.terms.terms import Terms


class LinearPredictor(NamedTuple):
    terms: Terms
    coef: Floats  # (terms, draws)


class Curve(Protocol):
    """From eta to the mean. `last` holds each row's last column, which may be its stratum."""

    def of_draws(self, etas: Floats, last: Floats, draws: Ints) -> Floats:
        """Shape (rows, draws), from `etas` of shape (linear predictors, rows, draws)."""

    def at_centre(self, etas: Floats, last: Floats) -> tuple[Floats, Floats]:
        """For a typical draw: the mean, and its slopes in `etas` of shape (predictors, rows)."""


class InverseLink(NamedTuple):
    link: Link

    def of_draws(self, etas: Floats, last: Floats, draws: Ints) -> Floats:
        return self.link.mean(etas[0])

    def at_centre(self, etas: Floats, last: Floats) -> tuple[Floats, Floats]:
        mean = self.link.mean(etas[0])
        return mean, self.link.slope(mean)[None]


@dataclass(frozen=True, eq=False)
class Mean:
    """Its methods take x of shape (columns, rows), and give shape (outputs, rows)."""

    terms: Terms  # of each linear predictor in turn
    coef: Floats  # (terms, draws)
    owner: Ints  # (terms,): the linear predictor that each belongs to
    curve: Curve

    @classmethod
    def of(cls, predictors: Sequence[LinearPredictor], curve: Curve) -> "Mean":
        terms = Terms.of([term for each in predictors for term in each.terms])
        owner = np.repeat(np.arange(len(predictors)), [len(each.terms) for each in predictors])
        return cls(terms, np.vstack([each.coef for each in predictors]), owner, curve)

    @cached_property
    def spans(self) -> list[slice]:
        """Each linear predictor's terms."""
        ends = np.cumsum(np.bincount(self.owner)).tolist()
        return list(map(slice, [0, *ends], ends))

    @cached_property
    def centre(self) -> Floats:
        """Shape (linear predictors, terms): the posterior mean, and 0 for the others' terms."""
        return np.asarray(self.coef.mean(axis=1) * (self.owner == np.unique(self.owner)[:, None]))

    @cached_property
    def to_draws(self) -> Floats:
        """Shape (draws, 1 + terms): what multiplies the outputs of `tangent` in each draw."""
        return np.column_stack([np.ones(self.coef.shape[1]), self.coef.T - self.centre.sum(axis=0)])

    def draws(self, x: Floats) -> Floats:
        values = self.terms.evaluate(x)
        etas = np.empty((len(self.spans), x.shape[1], self.coef.shape[1]))
        for eta, span in zip(etas, self.spans, strict=True):
            np.matmul(values[span].T, self.coef[span], out=eta)
        return self.curve.of_draws(etas, x[-1], np.arange(self.coef.shape[1])).T

    def tangent(self, x: Floats) -> Floats:
        """The mean at the centre of the posterior, and then its slope in each coefficient."""
        values = self.terms.evaluate(x)
        mean, slopes = self.curve.at_centre(self.centre @ values, x[-1])
        return np.vstack([mean, values * slopes[self.owner]])
