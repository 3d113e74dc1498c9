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


def group_errors(values: Floats, n_groups: int) -> Floats:
    """Shape (quantities, groups): what each group of rows adds to the error of a mean over all."""
    centred = (values - values.mean(axis=1, keepdims=True)) / values.shape[1]
    sums = [centred[:, group::n_groups].sum(axis=1) for group in range(n_groups)]
    return np.reshape(sums, (n_groups, len(values))).T


class Scenarios:
    """The terms that no scenario touches are evaluated once for all of them."""

    def __init__(self, terms: Terms, coef: Floats, scenarios: Sequence[Scenario]) -> None:
        touched = terms.involving([setting.predictor for each in scenarios for setting in each])
        self._order = np.argsort(np.argsort(touched, kind="stable"))  # from others, then touched
        self._touched, self._touched_coef = terms.subset(touched), coef[touched]
        self._others, self._other_coef = terms.subset(~touched), coef[~touched]
        self._scenarios, self._n_draws = scenarios, coef.shape[1]

    def averages(self, x: Floats, strata: Ints, transform: Transform) -> Floats:
        """Shape (scenarios, strata, draws): each stratum's mean of the transformed eta."""
        sizes = np.bincount(strata)[:, None]

        def shares(rows: slice) -> Floats:
            return np.asarray((strata[rows] == np.arange(len(sizes))[:, None]) / sizes)

        if transform is np.asarray:  # the mean of eta follows from the means of the terms
            blocks = self._others.blocks(x.shape[1])

            def mean_terms(rows: slice) -> Floats:
                weights = shares(rows)
                others = weights @ self._others.evaluate(x[:, rows]).T
                return np.array(
                    [np.hstack([others, weights @ each]) for each in self._values(x[:, rows])]
                )

            coef = np.vstack([self._other_coef, self._touched_coef])
            return add_up(in_threads(mean_terms, blocks)) @ coef

        def of_block(rows: slice) -> Floats:
            weights = shares(rows)
            return np.array([weights @ transform(eta) for eta in self._etas(x[:, rows])])

        return add_up(in_threads(of_block, draw_blocks(x.shape[1], self._n_draws)))

    def linearised(self, x: Floats, transform: Transform) -> tuple[Floats, Floats]:
        """For one draw, by scenario: each row's transformed eta, and their mean's gradient."""
        values = np.empty((len(self._scenarios), x.shape[1]))

        def of_block(rows: slice) -> Floats:
            others, sums = self._others.evaluate(x[:, rows]), []
            shared = self._other_coef[:, 0] @ others
            for scenario, touched in enumerate(self._values(x[:, rows])):
                eta = shared + touched @ self._touched_coef[:, 0]
                values[scenario, rows], slope = transform(eta), np.ones(len(eta))
                if transform is not np.asarray:
                    slope = (transform(eta + _STEP) - transform(eta - _STEP)) / (2 * _STEP)
                sums.append(np.append(others @ slope, slope @ touched))
            return np.array(sums)

        sums = add_up(in_threads(of_block, self._others.blocks(x.shape[1])))
        return values, sums[:, self._order] / x.shape[1]

    def differences(self, x: Floats, measure: Measure) -> Iterator[Floats]:
        """Each later scenario minus the first, on the measure's scale; shape (rows, draws)."""
        if measure.from_eta is None:
            before, *later = self._values(x)
            return ((after - before) @ self._touched_coef for after in later)
        outcomes = map(measure.from_eta, self._etas(x))
        reference = next(outcomes)
        return (outcome - reference for outcome in outcomes)

    def _etas(self, x: Floats) -> Iterator[Floats]:
        others = self._others.evaluate(x).T @ self._other_coef
        return (values @ self._touched_coef + others for values in self._values(x))

    def _values(self, x: Floats) -> Iterator[Floats]:
        """The touched terms in each scenario, of shape (rows, terms)."""
        return (self._touched.evaluate(changed(x, each)).T for each in self._scenarios)
