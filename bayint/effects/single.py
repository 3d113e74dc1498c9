"""Tables of one exposure's effect: on average, and for each participant."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import pandas as pd

from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, Remedy
from bayint._support.intervals import Intervals, draw_blocks, side_by_side
from bayint._support.labels import row_index, with_scale
from bayint._support.parallel import in_threads, single_threaded_blas
from bayint._support.scales import Scale
from bayint.data.imputations import shared_cells
from bayint.effects.cohort import Cohort, kind, marginal, stratum_names
from bayint.effects.exposures import contrasts
from bayint.effects.measures import effect_intervals, effect_scale
from bayint.effects.scenarios import Scenarios
from bayint.effects.summaries import Summary, tail_prob_of_differences
from bayint.posterior.posterior import count_draws


class AverageEffects:
    """The draws of each contrast's effect in each stratum, and their tables."""

    @single_threaded_blas()
    def __init__(self, cohort: Cohort, conditional: bool) -> None:
        self._cohort, self._measure, self.strata = cohort, cohort.measure, cohort.strata
        self._conditional = conditional or cohort.measure.only_conditional
        outcomes = cohort.on_scale(cohort.scenarios, self._conditional)
        self._draws = (outcomes[1:] - outcomes[0]).swapaxes(0, 1)  # (strata, contrasts, draws)
        self._scale = effect_scale(cohort.measure, cohort.family, cohort.period)

    def table(self, summary: Summary) -> pd.DataFrame:
        """A line for each stratum and contrast."""
        cohort, codes = self._cohort, self._cohort.strata.codes.ravel()
        beyond = np.hstack([*reduce(np.maximum, cohort.outside)])
        outside = np.array([np.bincount(codes, each) / np.bincount(codes) for each in beyond])
        stratum, contrast = np.indices(self._draws.shape[:2]).reshape(2, -1)
        lines = self._labels(stratum, contrast, self._measure.name).assign(
            rows=np.bincount(codes)[stratum] // len(cohort.rows)
        )
        draws, logs = self._draws[stratum, contrast], self._measure.is_ratio
        table = summary.lines(lines, draws, logs, outside=outside[contrast, stratum])
        return with_scale(table, self._scale)

    def comparisons(self, summary: Summary) -> pd.DataFrame:
        """A line for each contrast in each stratum but the first, against the first."""
        labels, measure = self._cohort.strata.labels, self._measure
        if len(labels) < 2:
            raise InputError(
                Remedy("{compare} needs two or more strata, but ", compare=True),
                Remedy("{by} makes only one.") if labels.shape[1] else Remedy("there is no {by}."),
            )
        differences = self._draws[1:] - self._draws[0]
        relation = "ratio of" if measure.is_ratio else "difference in"
        stratum, contrast = np.indices(differences.shape[:2]).reshape(2, -1)
        name = f"{relation} {measure.name}s"
        lines = self._labels(1 + stratum, contrast, name)
        lines.insert(labels.shape[1], "against", stratum_names(labels)[0])
        draws = differences[stratum, contrast]
        table = summary.lines(lines, draws, measure.is_ratio, tail_prob=self.tail_probs()[contrast])
        brief, full = self._scale
        return with_scale(
            table, Scale(name if measure.is_ratio else brief, f"between strata: {full}")
        )

    def tail_probs(self) -> Floats:
        """For each contrast: whether any two strata differ."""
        return np.array(list(map(tail_prob_of_differences, self._draws.swapaxes(0, 1))))

    def _labels(self, stratum: Ints, contrast: Ints, measure: str) -> pd.DataFrame:
        labels = self._cohort.strata.labels.iloc[stratum].reset_index(drop=True)
        words = pd.Index(contrasts(self._cohort.exposures))[contrast]
        return labels.assign(contrast=words, measure=measure, kind=kind(self._conditional))


def individual_table(cohort: Cohort, prob: float) -> pd.DataFrame:
    """A row for each participant and contrast."""
    (exposure,), measure = cohort.exposures, cohort.measure
    scenarios = cohort.scenarios
    models = [Scenarios(p.design.terms, p.coef, scenarios) for p in cohort.posteriors]

    def differences_in(imputation: int, block: slice) -> Iterable[Floats]:
        x = cohort.rows[imputation].x
        if not cohort.period:
            return models[imputation].differences(x[:, block], measure)
        outcomes = cohort.by_time[imputation].of_rows(scenarios, x, block)
        first, *later = (marginal(each, measure) for each in outcomes)
        return (each - first for each in later)

    def of_block(block: slice) -> Floats:
        differences = [differences_in(imputation, block) for imputation in range(len(models))]
        pooled = map(side_by_side, zip(*differences, strict=True))
        return np.stack([effect_intervals(measure, draws, prob) for draws in pooled], axis=-1)

    given = shared_cells(cohort.rows).given
    n_draws = count_draws(cohort.posteriors)
    figures = np.hstack(list(in_threads(of_block, draw_blocks(len(given), n_draws))))
    row, contrast = np.indices(figures.shape[1:]).reshape(2, -1)
    columns = {
        "row": row_index(given).take(row),
        "value": given.iloc[:, exposure.predictor].array.take(row),
        "contrast": pd.Index(contrasts([exposure]))[contrast],
        "measure": measure.name,
        "kind": kind(conditional=True),
        **dict(zip(Intervals._fields, figures.reshape(3, -1), strict=True)),
        "outside": cohort.outside[0].mean(axis=0)[contrast, row],
    }
    return with_scale(pd.DataFrame(columns), effect_scale(measure, cohort.family, cohort.period))
