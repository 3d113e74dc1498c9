"""Average outcomes without the bias that shrinkage leaves. docs/effects.md has the method."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from bayint._support.arguments import listing
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, Remedy
from bayint.data.coding import Rows
from bayint.data.imputations import per_imputation
from bayint.data.training import Training
from bayint.effects.adjustment import adjustment
from bayint.effects.cohort import Cohort, Question
from bayint.effects.noise import UnitNoise, row_errors
from bayint.effects.overlap import ROWS_PER_TERM, NoOverlapError, check_informed
from bayint.effects.refit import Refit, Refitter
from bayint.effects.scenarios import Scenario, Scenarios
from bayint.families.links import IDENTITY
from bayint.posterior.posterior import Posterior


class CorrectedCohort(Cohort):
    def __init__(self, posteriors: Sequence[Posterior], question: Question, seed: int) -> None:
        self._seed, frames = seed, per_imputation("data", question.data, len(posteriors))
        super().__init__(list(map(Posterior.with_rows, posteriors, frames)), question)

    def _prepare(self) -> None:
        self._refits = []  # by imputation, cause and stratum
        self._noises: list[UnitNoise | None] = []
        for number, posterior in enumerate(self.posteriors):
            rng, causes = np.random.default_rng([self._seed, number]), posterior.causes
            units = posterior.own_rows("").units
            self._noises.append(UnitNoise(units, rng, posterior.coef.shape[1]) if units else None)
            own = self.rows[number], self.strata.codes[number], rng, self._noises[-1]
            self._refits.append(
                [self._refit(c, *own) for c in (causes if self.period else causes[:1])]
            )

    def means(self, scenarios: Sequence[Scenario], on_scale: bool = False) -> Floats:
        """To first order about the refit. A mean outcome's error is taken on a link's scale."""
        link = IDENTITY if on_scale else self.measure.link or self.family.link

        def draws(imputation: int, stratum: int) -> Floats:
            centre, errors = self._linearised(imputation, stratum, scenarios, on_scale)
            # A risk is exactly 0 at the start of follow-up.
            slope = np.maximum(link.slope(centre), np.finfo(float).tiny)
            with np.errstate(divide="ignore"):
                return link.mean(link.eta(centre)[:, None] + errors / slope[:, None])

        strata, imputations = range(len(self.strata.labels)), range(len(self.posteriors))
        return np.dstack([np.stack([draws(m, k) for k in strata], axis=1) for m in imputations])

    def _linearised(
        self, imputation: int, stratum: int, scenarios: Sequence[Scenario], on_scale: bool
    ) -> tuple[Floats, Floats]:
        """Each scenario's mean, and draws of its error. Every call draws the same noise."""
        posterior, x = self.posteriors[imputation], self.rows[imputation].x
        rng = np.random.default_rng([self._seed, imputation, 1 + stratum])
        rows = np.flatnonzero(self.strata.codes[imputation] == stratum)
        shares, noise = self.shares[imputation][rows], self._noises[imputation]
        sds = [np.median(cause.cluster_sd, keepdims=True) for cause in posterior.causes]
        transform = self._transform(on_scale, sds[0])
        refits = [of_cause[stratum] for of_cause in self._refits[imputation]]
        if on_scale:  # a mean over all clusters stays put when their sd moves the coefficients
            refits = [each._replace(noise=each.noise + each.with_sd) for each in refits]
        if self.period:
            by_time = self.by_time[imputation].over_clusters([] if on_scale else sds)
            cohort = x, rows, shares
            values, errors = by_time.linearised(refits, scenarios, *cohort, transform, noise, rng)
        else:
            (refit,) = refits
            under = Scenarios(refit.adjusted.terms, refit.coef[:, None], scenarios)
            values, gradients = under.linearised(x[:, rows], shares, transform)
            errors = refit.deviations(gradients)
        means = values @ shares
        if np.array_equal(x, posterior.own_rows("").x):  # they are a sample of the population
            parts, n_draws = (values - means[:, None]) * shares, errors.shape[1]
            errors += noise.of_rows(parts, rows) if noise else row_errors(parts, rng, n_draws)
        return means, errors

    def _refit(
        self, posterior: Posterior, rows: Rows, codes: Ints, rng: Generator, noise: UnitNoise | None
    ) -> list[Refit]:
        """For each stratum. Strata that differ only in the exposure are refitted together."""
        training, names = posterior.own_rows(""), [column.name for column in posterior.columns]
        chosen = [exposure.predictor for exposure in self.exposures]
        labels = self.strata.labels.drop(columns=[names[j] for j in chosen], errors="ignore")
        pairs, positions = list(self.pairs), _among(training, rows)
        is_whole = positions is not None and len(positions) == len(training.y)
        if labels.columns.empty or (labels.columns.isin(names).all() and not is_whole):
            pairs += [(j, names.index(name)) for j in chosen for name in labels.columns]
            positions = None
        elif positions is None:
            raise InputError(
                f"by= ({listing(labels.columns)}) is no predictor, and the rows of data are not "
                "training rows, so nothing tells how its strata differ. Leave data= out, ",
                Remedy("or pass {corrected} for the model's own figure.", corrected=False),
            )
        adjusted = adjustment(posterior.design.terms, training.x, self.exposures, pairs)
        check_informed(adjusted, training.x, self.exposures, posterior.columns, "")
        refitter = Refitter(posterior, adjusted, rng, noise)
        if positions is None:
            return [refitter.refit(np.arange(len(training.y)), "")] * len(labels)
        groups = labels.groupby(list(labels.columns), sort=False, dropna=False, observed=True)
        group_of, refits = groups.ngroup().to_numpy(), []
        for group in range(groups.ngroups):
            own, judged = positions[group_of[codes] == group], adjusted
            if len(own) < ROWS_PER_TERM * adjusted.free.sum():  # its covariates lean on all rows
                judged = adjusted._replace(free=adjusted.own | (adjusted.terms.slots[:, 0] < 0))
            where = f" in the stratum {listing(labels.iloc[np.argmax(group_of == group)])}"
            check_informed(judged, training.x[:, own], self.exposures, posterior.columns, where)
            is_event = posterior in self.posteriors and self.family.counts_events  # no other cause
            if is_event and not training.y[own].any():
                raise NoOverlapError(f"No row{where} has an event to go by. Merge strata.")
            refits.append(refitter.refit(own, where))
        return [refits[group] for group in group_of]


def _among(training: Training, rows: Rows) -> Ints | None:
    """The positions of the rows among the training rows; None if some are others."""
    if np.array_equal(rows.x, training.x):
        return np.arange(len(training.y))
    if not (training.rows.index.is_unique and rows.given.index.is_unique):
        return None
    positions = training.rows.index.get_indexer(rows.given.index)
    same = (positions >= 0).all() and np.array_equal(rows.x, training.x[:, positions])
    return positions if same else None
