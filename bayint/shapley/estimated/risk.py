"""The risk by some time, which depends on every cause's model and baseline."""

from collections.abc import Sequence

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint.families.survival.incidence import Incidence, final_risk
from bayint.shapley.estimated.means import LinearPredictor, Mean
from bayint.terms.factors import ByLevel
from bayint.terms.terms import Terms

_STEP = 1e-6  # in eta, for a slope
_LEAST_LEVEL = 1e-200  # of a cumulative hazard, which is 0 at the start of follow-up


def risk_of(
    causes: Sequence[LinearPredictor], incidence: Incidence, n_strata: int, n_columns: int
) -> Mean:
    """`incidence` has one time. With several strata, the last of the columns is the stratum.

    How far each baseline lies above its usual level goes into eta, so that the tangent follows it.
    """
    increments = [incidence.steps(stratum)[0] for stratum in range(n_strata)]
    levels = np.maximum([each.sum(axis=0) for each in increments], _LEAST_LEVEL)
    levels /= np.exp(np.log(levels).mean(axis=2, keepdims=True))  # (strata, causes, draws)
    indicators = [
        (ByLevel(n_columns - 1, tuple(row)),) if n_strata > 1 else ()
        for row in np.eye(n_strata).tolist()
    ]
    with_levels = [
        LinearPredictor(Terms.of([*terms, *indicators]), np.vstack([coef, np.log(level)]))
        for (terms, coef), level in zip(causes, levels.swapaxes(0, 1), strict=True)
    ]
    return Mean.of(with_levels, _Risk(list(map(np.divide, increments, levels))))


class _Risk:
    """A `Curve`, from each stratum's increments of shape (steps, causes, draws)."""

    def __init__(self, increments: Sequence[Floats]) -> None:
        self._increments = increments
        self._typical = [each.mean(axis=2, keepdims=True) for each in increments]

    def of_draws(self, etas: Floats, last: Floats, draws: Ints) -> Floats:
        increments = [each.take(draws, axis=2) for each in self._increments]
        return final_risk(etas.swapaxes(0, 1), increments, self._strata(last))

    def at_centre(self, etas: Floats, last: Floats) -> tuple[Floats, Floats]:
        strata, n_causes = self._strata(last), len(etas)
        nudged = etas + _STEP * np.eye(1 + n_causes, n_causes, -1)[..., None]
        risks = np.empty((1 + n_causes, len(last)))
        for stratum, typical in enumerate(self._typical):  # rows take the place of draws
            rows = np.flatnonzero(strata == stratum)
            increments, own = typical.repeat(len(rows), axis=2), nudged.take(rows, axis=2)
            risks[:, rows] = final_risk(own, [increments], np.zeros(len(risks), np.int64))
        return risks[0], (risks[1:] - risks[0]) / _STEP

    def _strata(self, last: Floats) -> Ints:
        return np.asarray(last * (len(self._increments) > 1), dtype=np.int64)
