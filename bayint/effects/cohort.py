"""The rows that effects are averaged over, with the posterior of each imputation."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayint._support.arrays import Floats
from bayint._support.intervals import Intervals
from bayint._support.parallel import single_threaded_blas
from bayint.data.coding import Rows
from bayint.data.imputations import Frames, per_imputation
from bayint.data.strata import read_strata
from bayint.effects.adjustment import adjustment
from bayint.effects.exposures import Exposure
from bayint.effects.overlap import ROWS_PER_TERM, check_informed, outside
from bayint.effects.scenarios import Scenario, Scenarios
from bayint.families.links import Measure
from bayint.posterior.posterior import Posterior, read_each

_COLUMNS = "contrast", "measure", "kind", "rows", *Intervals._fields, "outside"


class Cohort:
    """With the model's own, uncorrected outcomes. It refuses exposures without overlap."""

    def __init__(
        self,
        posteriors: Sequence[Posterior],
        exposures: Sequence[Exposure],
        data: Frames | None,
        by: Any = None,
    ) -> None:
        self.posteriors, self.exposures, self.family = posteriors, exposures, posteriors[0].family
        self.rows = read_each(posteriors, "data", data)
        frames = per_imputation("data", data, len(posteriors))
        self.strata = read_strata(
            by, [r.given for r in self.rows] if data is None else frames, _COLUMNS
        )
        # For each exposure, of shape (imputations, contrasts, rows); NaN without the training rows.
        self.outside = [
            np.array(list(map(partial(_outside, each), posteriors, self.rows)))
            for each in exposures
        ]
        with single_threaded_blas():
            self._prepare()

    def _prepare(self) -> None:
        if training := self.posteriors[0].training:
            pairs = list(combinations([exposure.predictor for exposure in self.exposures], 2))
            adjusted = adjustment(
                self.posteriors[0].design.terms, training.x, self.exposures, pairs
            )
            if len(training.y) >= ROWS_PER_TERM * adjusted.free.sum():
                check_informed(adjusted, training.x, self.exposures, training.columns, "")

    def scenarios(self, scenarios: Sequence[Scenario]) -> list[Scenarios]:
        return [Scenarios(p.design.terms, p.coef, scenarios) for p in self.posteriors]

    def means(self, scenarios: Sequence[Scenario], measure: Measure | None = None) -> Floats:
        """Shape (scenarios, strata, draws): the mean outcome, or the mean on a measure's scale."""
        mean = None if self.family.link.is_identity else self.family.link.mean
        transform = mean if measure is None else measure.from_eta
        each = zip(self.scenarios(scenarios), self.rows, self.strata.codes, strict=True)
        return np.dstack(
            [under.averages(rows.x, strata, transform) for under, rows, strata in each]
        )

    def on_scale(
        self, scenarios: Sequence[Scenario], measure: Measure, conditional: bool
    ) -> Floats:
        """A marginal measure averages the outcome first, and a conditional one last."""
        if conditional:
            return self.means(scenarios, measure)
        return marginal(self.means(scenarios), measure)


def _outside(exposure: Exposure, posterior: Posterior, rows: Rows) -> NDArray[Any]:
    if posterior.training is None:
        return np.full((len(exposure.settings) - 1, rows.x.shape[1]), np.nan)
    return outside(exposure, rows.x, posterior.training.x)


def marginal(means: Floats, measure: Measure) -> Floats:
    return means if measure.from_mean is None else measure.from_mean(means)


def kind(conditional: bool) -> str:
    return "conditional" if conditional else "marginal"
