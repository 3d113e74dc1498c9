"""Shapley values of the risk by some time, which depends on every cause's model and baseline."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint.families.survival.incidence import Incidence, final_risk
from bayint.shapley.estimated.response import Response
from bayint.terms.terms import Terms

_STEP = 1e-6  # in eta, for a slope


class Cause(NamedTuple):
    terms: Terms
    coef: Floats  # (terms, draws)


class RiskResponse(Response):
    """`incidence` has one time. With several strata, the last row of any x is the stratum.

    The tangent is in each cause's coefficients, and in the level of its baseline in each stratum.
    """

    noise = 0.05  # which widens an interval by a thousandth

    def __init__(
        self,
        causes: Sequence[Cause],
        incidence: Incidence,
        n_strata: int,
        background: Floats,
        weights: Floats,
    ) -> None:
        self._causes, self._background, self._weights = causes, background, weights
        self._means = [cause.coef.mean(axis=1) for cause in causes]
        self._increments = [incidence.steps(stratum)[0] for stratum in range(n_strata)]
        self._typical = [each.mean(axis=2, keepdims=True) for each in self._increments]
        levels = np.stack([each.sum(axis=0) for each in self._increments], axis=1)
        typical = np.maximum(levels.mean(axis=2, keepdims=True), np.finfo(float).tiny)
        self._offsets_by_cause = [
            np.vstack([cause.coef - mean[:, None], level / usual - 1]).T
            for cause, mean, level, usual in zip(causes, self._means, levels, typical, strict=True)
        ]
        self._offsets = np.hstack(self._offsets_by_cause)

    def _thinned(self, draws: slice) -> Self:
        thinned = copy(self)
        thinned._causes = [Cause(terms, coef[:, draws]) for terms, coef in self._causes]
        thinned._increments = [np.ascontiguousarray(each[..., draws]) for each in self._increments]
        thinned._offsets_by_cause = [each[draws] for each in self._offsets_by_cause]
        thinned._offsets = self._offsets[draws]
        return thinned

    def _strata(self, x: Floats) -> Ints:
        return np.asarray(x[-1] * (len(self._increments) > 1), dtype=np.int64)

    def _whole(self, x: Floats) -> Floats:
        etas = self._etas([terms.evaluate(x) for terms, _ in self._causes])
        return final_risk(etas, self._increments, self._strata(x)).T

    def _etas(self, values: Sequence[Floats]) -> Floats:
        """Shape (rows, causes, draws), from the values of each cause's terms."""
        etas = np.empty((values[0].shape[1], len(values), len(self._offsets)))
        for at, (own, cause) in enumerate(zip(values, self._causes, strict=True)):
            np.matmul(own.T, cause.coef, out=etas[:, at])
        return etas

    def _at_mean(self, values: Sequence[Floats], x: Floats) -> tuple[Floats, Floats]:
        """The risk at the posterior mean, and its slope in each cause's eta."""
        strata, n_causes = self._strata(x), len(values)
        etas = np.array([mean @ each for mean, each in zip(self._means, values, strict=True)])
        nudged = etas + _STEP * np.eye(1 + n_causes, n_causes, -1)[..., None]
        risks = np.empty((1 + n_causes, x.shape[1]))
        for stratum in np.unique(strata):  # rows take the place of draws
            rows = strata == stratum
            increments = self._typical[stratum].repeat(rows.sum(), axis=2)
            risks[:, rows] = final_risk(nudged[..., rows], [increments], np.zeros(len(risks), int))
        return risks[0], (risks[1:] - risks[0]) / _STEP

    def _tangent(self, x: Floats) -> Floats:
        values = [terms.evaluate(x) for terms, _ in self._causes]
        in_stratum = self._strata(x) == np.arange(len(self._increments))[:, None]
        risk, slopes = self._at_mean(values, x)
        tangent, row = np.empty((1 + self._offsets.shape[1], x.shape[1])), 1
        tangent[0] = risk
        for own, slope in zip(values, slopes, strict=True):
            for part in (own, in_stratum):
                np.multiply(part, slope, out=tangent[row : row + len(part)])
                row += len(part)
        return tangent

    def _rest(self, x: Floats) -> Floats:
        values, strata = [terms.evaluate(x) for terms, _ in self._causes], self._strata(x)
        etas, (risk, slopes) = self._etas(values), self._at_mean(values, x)
        rest = final_risk(etas, self._increments, strata)
        for at, (own, mean, slope) in enumerate(zip(values, self._means, slopes, strict=True)):
            eta, levels = etas[:, at], self._offsets_by_cause[at].T[len(own) :]
            eta += levels[strata] if len(levels) > 1 else levels
            eta *= slope[:, None]
            rest -= eta
            risk -= slope * (mean @ own)
        rest -= risk[:, None]
        return rest.T
