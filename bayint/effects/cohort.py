"""The rows that effects are averaged over, with the posterior of each imputation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.intervals import Intervals
from bayint.data.imputations import Frames, per_imputation
from bayint.data.strata import read_strata
from bayint.effects.exposures import Exposure
from bayint.effects.scenarios import Scenario, Scenarios
from bayint.families.links import Measure
from bayint.posterior.posterior import Posterior, read_each

_COLUMNS = "contrast", "measure", "kind", "rows", *Intervals._fields, "shrunk", "shrunk_covariates"


class Cohort:
    def __init__(self, posteriors: Sequence[Posterior], data: Frames | None, by: Any = None):
        self.posteriors, self.family = posteriors, posteriors[0].family
        self.rows = read_each(posteriors, "data", data)
        frames = per_imputation("data", data, len(posteriors))
        self.strata = read_strata(
            by, [r.given for r in self.rows] if data is None else frames, _COLUMNS
        )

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

    def shrinkage(self, *exposures: Exposure) -> dict[str, str]:
        """Columns that say what the prior shrinks towards 0."""
        chosen = [exposure.predictor for exposure in exposures]
        parts: dict[str, None] = {}
        covariates = set()
        for design in (posterior.design for posterior in self.posteriors):
            predictors = design.terms.predictors
            touched = design.shrunk & design.terms.involving(chosen)
            parts |= {
                name: None for name, part in design.parts.items() if touched[part.terms].any()
            }
            alone = design.shrunk & ((predictors >= 0).sum(axis=1) == 1)
            covariates |= set(predictors[alone, 0].tolist()) - set(chosen)
        names = [str(self.posteriors[0].columns[j].name) for j in sorted(covariates)]
        return {
            "shrunk": f"{' and '.join(parts)} terms" if parts else "none",
            "shrunk_covariates": ", ".join(names) or "none",
        }


def marginal(means: Floats, measure: Measure) -> Floats:
    return means if measure.from_mean is None else measure.from_mean(means)


def kind(conditional: bool) -> str:
    return "conditional" if conditional else "marginal"
