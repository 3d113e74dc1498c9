"""Average outcomes without the bias that shrinkage leaves. docs/effects.md has the method."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from bayint._support.arguments import listing
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, Remedy
from bayint.data.coding import Rows
from bayint.data.imputations import Frames, per_imputation
from bayint.effects.adjustment import adjustment
from bayint.effects.cohort import Cohort
from bayint.effects.exposures import Exposure
from bayint.effects.overlap import ROWS_PER_TERM, check_informed
from bayint.effects.refit import Refit, Refitter, centred_normals
from bayint.effects.scenarios import Scenario, Scenarios
from bayint.families.links import Measure
from bayint.posterior.posterior import Posterior

_ROW_GROUPS = 128  # whose means stand for the rows', in the error of taking them for a population


class CorrectedCohort(Cohort):
    def __init__(
        self,
        posteriors: Sequence[Posterior],
        exposures: Sequence[Exposure],
        data: Frames | None,
        by: Any,
        seed: int,
    ) -> None:
        self._seed = seed
        frames = per_imputation("data", data, len(posteriors))
        with_rows = [p.with_rows(frame) for p, frame in zip(posteriors, frames, strict=True)]
        super().__init__(with_rows, exposures, data, by)

    def _prepare(self) -> None:
        self._refits, self._row_noise = [], []
        for number, (posterior, rows) in enumerate(zip(self.posteriors, self.rows, strict=True)):
            rng = np.random.default_rng([self._seed, number])
            self._refits.append(self._refit(posterior, rows, self.strata.codes[number], rng))
            n_groups = _ROW_GROUPS if np.array_equal(rows.x, posterior.own_rows("").x) else 0
            self._row_noise.append(centred_normals(rng, n_groups, posterior.coef.shape[1]))

    def means(self, scenarios: Sequence[Scenario], measure: Measure | None = None) -> Floats:
        """To first order about the refit. A mean outcome's error is taken on the link scale."""
        link = self.family.link
        on_link = measure is None or not measure.is_ratio
        transform = link.mean if measure is None or on_link else measure.from_eta or np.asarray

        def of_stratum(refit: Refit, x: Floats, row_noise: Floats) -> Floats:
            under = Scenarios(refit.adjusted.terms, refit.coef[:, None], scenarios)
            centre, gradients, by_group = under.linearised(x, transform, len(row_noise))
            errors = refit.deviations(gradients) + by_group @ row_noise
            centre = centre[:, None]
            if not on_link:
                return np.asarray(centre + errors)
            return link.mean(link.eta(centre) + errors / link.slope(centre))

        each = zip(self._refits, self.rows, self.strata.codes, self._row_noise, strict=True)
        return np.dstack(
            [
                np.stack(
                    [of_stratum(r, rows.x[:, codes == k], noise) for k, r in enumerate(refits)], 1
                )
                for refits, rows, codes, noise in each
            ]
        )

    def _refit(
        self, posterior: Posterior, rows: Rows, codes: Ints, rng: np.random.Generator
    ) -> list[Refit]:
        """For each stratum. Strata that differ only in the exposure are refitted together."""
        training, names = posterior.own_rows(""), [column.name for column in posterior.columns]
        chosen = [exposure.predictor for exposure in self.exposures]
        labels = self.strata.labels.drop(columns=[names[j] for j in chosen], errors="ignore")
        pairs, positions = list(combinations(chosen, 2)), _among(training.rows, training.x, rows)
        are_predictors = labels.columns.isin(names).all()
        is_whole = positions is not None and len(positions) == len(training.y)
        pooled = labels.columns.empty or (are_predictors and not is_whole)
        if pooled:
            pairs += [(j, names.index(name)) for j in chosen for name in labels.columns]
        elif positions is None:
            raise InputError(
                f"by= ({listing(labels.columns)}) is no predictor, and the rows of data are not "
                "training rows, so nothing tells how its strata differ. Leave data= out, ",
                Remedy("or pass {corrected} for the model's own figure.", corrected=False),
            )
        adjusted = adjustment(posterior.design.terms, training.x, self.exposures, pairs)
        check_informed(adjusted, training.x, self.exposures, posterior.columns, "")
        refitter = Refitter(posterior, adjusted, rng)
        if pooled or positions is None:
            return [refitter.refit(None)] * len(labels)
        groups = labels.groupby(list(labels.columns), sort=False, dropna=False, observed=True)
        group_of, refits = groups.ngroup().to_numpy(), []
        for group in range(groups.ngroups):
            own = positions[group_of[codes] == group]
            judged = adjusted
            if (
                len(own) < ROWS_PER_TERM * adjusted.free.sum()
            ):  # the covariates then lean on all rows
                judged = adjusted._replace(free=adjusted.own | (adjusted.terms.slots[:, 0] < 0))
            where = f" in the stratum {listing(labels.iloc[np.argmax(group_of == group)])}"
            check_informed(judged, training.x[:, own], self.exposures, posterior.columns, where)
            refits.append(refitter.refit(own))
        return [refits[group] for group in group_of]


def _among(training_rows: Any, training_x: Floats, rows: Rows) -> Ints | None:
    """The positions of the rows among the training rows; None if some are others."""
    if np.array_equal(rows.x, training_x):
        return np.arange(rows.x.shape[1])
    if not (training_rows.index.is_unique and rows.given.index.is_unique):
        return None
    positions: Ints = training_rows.index.get_indexer(rows.given.index)
    same = (positions >= 0).all() and np.array_equal(rows.x, training_x[:, positions])
    return positions if same else None
