"""The linear predictor of every row and draw, with some predictors set or shifted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.intervals import draw_blocks
from bayint._support.parallel import add_up, in_threads
from bayint.families.links import Measure, Transform
from bayint.terms.terms import Terms


class Setting(NamedTuple):
    predictor: int
    value: float  # encoded
    shifts: bool = False  # add the value to each row's own


Scenario = tuple[Setting, ...]


_STEP = 1e-5  # in eta, for a transform's slope


def changed(x: Floats, scenario: Scenario) -> Floats:
    copy = x.copy()
    for predictor, value, shifts in scenario:
        copy[predictor] = x[predictor] + value if shifts else value
    return copy


class _Touched:
    """Terms that the scenarios change. Under each, a term is a constant times one of a `basis`.

    A predictor that is set makes its factors constants, so that however many values it is set to,
    only the rest of each term is evaluated on the rows, and only once.
    """

    def __init__(self, terms: Terms, scenarios: Sequence[Scenario]) -> None:
        predictors = {tuple(setting.predictor for setting in each) for each in scenarios}
        self._terms, self._evaluated = terms, scenarios
        self.constants = np.ones((len(scenarios), len(terms)))
        self.positions = np.arange(self.constants.size).reshape(self.constants.shape)
        if len(predictors) == 1 and not any(s.shifts for each in scenarios for s in each):
            (chosen,) = map(list, predictors)
            is_set = np.isin(terms.predictors, chosen)
            points = np.zeros((1 + max(chosen), len(scenarios)))
            points[chosen] = np.transpose([[s.value for s in each] for each in scenarios])
            set_part = Terms(terms.factors, np.where(is_set, terms.slots, -1)).compacted()
            rests = -np.sort(-np.where(is_set, -1, terms.slots), axis=1)
            rests, positions = np.unique(rests, axis=0, return_inverse=True)
            self._terms, self._evaluated = Terms(terms.factors, rests).compacted(), [()]
            self.constants = set_part.evaluate(points).T
            self.positions = np.tile(positions.ravel(), (len(scenarios), 1))

    def basis(self, x: Floats) -> Floats:
        """Shape (basis, rows)."""
        return np.vstack([self._terms.evaluate(changed(x, each)) for each in self._evaluated])

    def coefficients(self, coef: Floats) -> Floats:
        """Shape (scenarios, basis), from one coefficient for each term."""
        size, pairs = (
            len(self._terms) * len(self._evaluated),
            zip(self.positions, self.constants, strict=True),
        )
        return np.array([np.bincount(at, constants * coef, size) for at, constants in pairs])

    def sums(self, weights: Floats, basis: Floats) -> Floats:
        """Shape (scenarios, terms), with each scenario's own weights of the rows."""
        return self.constants * np.take_along_axis(weights @ basis.T, self.positions, axis=1)

    def values(self, x: Floats) -> Iterator[Floats]:
        """In each scenario, of shape (rows, terms)."""
        basis = self.basis(x)
        return (basis[at].T * c for at, c in zip(self.positions, self.constants, strict=True))


class Scenarios:
    """The terms that no scenario touches are evaluated once for all of them."""

    def __init__(self, terms: Terms, coef: Floats, scenarios: Sequence[Scenario]) -> None:
        touched = terms.involving([setting.predictor for each in scenarios for setting in each])
        self._order = np.argsort(np.argsort(touched, kind="stable"))  # from others, then touched
        self._touched, self._touched_coef = (
            _Touched(terms.subset(touched), scenarios),
            coef[touched],
        )
        self._others, self._other_coef = terms.subset(~touched), coef[~touched]
        self._scenarios, self._n_draws, self._terms = scenarios, coef.shape[1], terms

    def averages(self, x: Floats, strata: Ints, row_shares: Floats, transform: Transform) -> Floats:
        """Shape (scenarios, strata, draws): each stratum's mean of the transformed eta."""
        labels = np.arange(strata.max() + 1)[:, None]

        def shares(rows: slice) -> Floats:
            return np.asarray((strata[rows] == labels) * row_shares[rows])

        if transform is np.asarray:  # the mean of eta follows from the means of the terms
            blocks = self._others.blocks(x.shape[1])

            def mean_terms(rows: slice) -> Floats:
                weights = shares(rows)
                others = weights @ self._others.evaluate(x[:, rows]).T
                return np.array(
                    [
                        np.hstack([others, weights @ each])
                        for each in self._touched.values(x[:, rows])
                    ]
                )

            coef = np.vstack([self._other_coef, self._touched_coef])
            return add_up(in_threads(mean_terms, blocks)) @ coef

        def of_block(rows: slice) -> Floats:
            weights = shares(rows)
            return np.array([weights @ transform(eta) for eta in self._etas(x[:, rows])])

        return add_up(in_threads(of_block, draw_blocks(x.shape[1], self._n_draws)))

    def linearised(self, x: Floats, shares: Floats, transform: Transform) -> tuple[Floats, Floats]:
        """For one draw, by scenario: each row's transformed eta, and their mean's gradient."""
        values = np.empty((len(self._scenarios), x.shape[1]))

        def of_block(rows: slice) -> Floats:
            parts = self._parts(x[:, rows])
            eta = self._one_draw(*parts)
            values[:, rows], slopes = transform(eta), np.ones_like(eta)
            if transform is not np.asarray:
                slopes = (transform(eta + _STEP) - transform(eta - _STEP)) / (2 * _STEP)
            return self._sums(slopes * shares[rows], *parts)

        return values, add_up(in_threads(of_block, self._terms.blocks(x.shape[1])))

    def etas(self, x: Floats) -> Floats:
        """Shape (scenarios, rows), for one draw."""
        found = in_threads(
            lambda rows: self._one_draw(*self._parts(x[:, rows])), self._terms.blocks(x.shape[1])
        )
        return np.hstack(list(found))

    def sums(self, weights: Floats, x: Floats) -> Floats:
        """Shape (scenarios, sets, terms): the terms' values summed with each set of weights."""

        def of_block(rows: slice) -> Floats:
            parts = self._parts(x[:, rows])
            return np.stack([self._sums(w, *parts) for w in weights[..., rows].swapaxes(0, 1)], 1)

        return add_up(in_threads(of_block, self._terms.blocks(x.shape[1])))

    def differences(self, x: Floats, measure: Measure) -> Iterator[Floats]:
        """Each later scenario minus the first, on the measure's scale; shape (rows, draws)."""
        if measure.from_eta is None:
            before, *later = self._touched.values(x)
            return ((after - before) @ self._touched_coef for after in later)
        outcomes = map(measure.from_eta, self._etas(x))
        reference = next(outcomes)
        return (outcome - reference for outcome in outcomes)

    def _etas(self, x: Floats) -> Iterator[Floats]:
        others = self._others.evaluate(x).T @ self._other_coef
        return (values @ self._touched_coef + others for values in self._touched.values(x))

    def _parts(self, x: Floats) -> tuple[Floats, Floats]:
        return self._others.evaluate(x), self._touched.basis(x)

    def _one_draw(self, others: Floats, basis: Floats) -> Floats:
        on_basis = self._touched.coefficients(self._touched_coef[:, 0])
        return np.asarray(self._other_coef[:, 0] @ others + on_basis @ basis)

    def _sums(self, weights: Floats, others: Floats, basis: Floats) -> Floats:
        return np.hstack([weights @ others.T, self._touched.sums(weights, basis)])[:, self._order]
