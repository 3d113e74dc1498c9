"""Tables of one exposure's effect: on average, and for each participant."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayint._support.arrays import Floats
from bayint._support.intervals import Intervals, draw_blocks, side_by_side
from bayint._support.labels import row_index, with_scale
from bayint._support.parallel import in_threads, single_threaded_blas
from bayint.data.imputations import shared_cells
from bayint.effects.cohort import Cohort, kind, marginal
from bayint.effects.exposures import Exposure
from bayint.effects.measures import effect_intervals, effect_scale
from bayint.effects.scenarios import Scenarios
from bayint.posterior.posterior import count_draws


@single_threaded_blas()
def average_table(cohort: Cohort, conditional: bool, prob: float) -> pd.DataFrame:
    """A row for each stratum and contrast."""
    (exposure,), measure, codes = cohort.exposures, cohort.measure, cohort.strata.codes.ravel()
    conditional |= measure.only_conditional
    outside = [
        np.bincount(codes, each) / np.bincount(codes) for each in np.hstack([*cohort.outside[0]])
    ]
    outcomes = cohort.on_scale([(setting,) for setting in exposure.settings], conditional)
    differences = (outcomes[1:] - outcomes[0]).swapaxes(0, 1)
    stratum, contrast = np.indices(differences.shape[:2]).reshape(2, -1)
    columns = {
        "contrast": _contrasts(exposure)[contrast],
        "measure": measure.name,
        "kind": kind(conditional),
        "rows": np.bincount(codes)[stratum] // len(cohort.rows),
        **effect_intervals(measure, differences.reshape(len(stratum), -1), prob)._asdict(),
        "outside": np.array(outside)[contrast, stratum],
    }
    labels = cohort.strata.labels.iloc[stratum].reset_index(drop=True)
    table = pd.concat([labels, pd.DataFrame(columns)], axis=1)
    return with_scale(table, effect_scale(measure, cohort.family, cohort.period))


def individual_table(cohort: Cohort, prob: float) -> pd.DataFrame:
    """A row for each participant and contrast."""
    (exposure,), measure = cohort.exposures, cohort.measure
    scenarios = [(setting,) for setting in exposure.settings]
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
        "contrast": _contrasts(exposure)[contrast],
        "measure": measure.name,
        "kind": kind(conditional=True),
        **dict(zip(Intervals._fields, figures.reshape(3, -1), strict=True)),
        "outside": cohort.outside[0].mean(axis=0)[contrast, row],
    }
    return with_scale(pd.DataFrame(columns), effect_scale(measure, cohort.family, cohort.period))


def _contrasts(exposure: Exposure) -> "pd.Index[str]":
    return pd.Index([exposure.contrast(at) for at in range(1, len(exposure.settings))])
