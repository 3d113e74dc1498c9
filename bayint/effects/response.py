"""Exposure-response curves: the effects of many values against one reference."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayint._support.arguments import as_tuple, check_count, is_several
from bayint._support.arrays import Bools, Floats
from bayint._support.errors import InputError, Name
from bayint._support.intervals import Intervals
from bayint._support.labels import with_scale
from bayint._support.parallel import single_threaded_blas
from bayint.data.columns import Categorical, Column
from bayint.data.imputations import Frames
from bayint.effects.cohort import Cohort, stratum_names
from bayint.effects.distribution import Distribution, distributions
from bayint.effects.exposures import Exposure, find, is_mixture, read_mixture, read_values
from bayint.effects.measures import effect_scale
from bayint.effects.summaries import Summary
from bayint.plots.pictures import CurvePicture, Series
from bayint.posterior.posterior import Posterior

MAX_VALUES = 1000
MIXTURE_QUANTILES = tuple(k / 20 for k in range(2, 19))
_N_VALUES = 40
_ROWS_BEYOND, _TAIL_SHARES = 10, (0.01, 0.1)  # a default curve stops short of so many rows


class Grid(NamedTuple):
    """Where a curve is evaluated. The exposures' settings are the reference, then the others."""

    exposures: list[Exposure]
    reference: Any
    values: tuple[Any, ...]  # of a mixture, quantiles
    settings: list[int]  # for each value, its position among the settings
    spread: list[Distribution]  # of each exposure
    is_mixture: bool


def read_grid(
    posteriors: Sequence[Posterior],
    data: Frames | None,
    predictor: Any,
    reference: Any,
    values: Any,
) -> Grid:
    columns, spread = posteriors[0].columns, distributions(posteriors, data)
    if is_several(reference):
        raise InputError(Name("reference"), f" must be one value, but got {reference!r}.")
    if mixture := is_mixture(columns, predictor):
        usual: Any = 0.5
        grid: tuple[Any, ...] = MIXTURE_QUANTILES
    else:
        position, column = find("predictor", columns, predictor)
        usual, grid = _defaults(column, spread[position], posteriors[0].n_rows)
    reference = usual if reference is None else reference
    if values is None:
        values = sorted({*grid, reference}) if _lies_in(reference, grid) else grid
    values = as_tuple(values)
    check_count("The number of values", len(values), 1, MAX_VALUES)
    compared = [reference, *(value for value in values if value != reference)]
    if len(compared) == 1:  # the reference against itself
        compared *= 2
    argument = "reference and values"
    if mixture:
        exposures = read_mixture(columns, spread, predictor, argument, compared)
    else:
        exposures = [read_values(columns, predictor, compared, argument)]
    settings, own = list(map(compared.index, values)), [spread[e.predictor] for e in exposures]
    return Grid(exposures, reference, values, settings, own, mixture)


def _lies_in(reference: Any, grid: Sequence[Any]) -> bool:
    numbers = all(isinstance(each, float) for each in grid) and isinstance(reference, Real)
    return numbers and bool(grid[0] < reference < grid[-1])


def _defaults(column: Column, spread: Distribution, n_rows: int) -> tuple[Any, tuple[Any, ...]]:
    """A reference, and values."""
    if isinstance(column, Categorical):
        return column.levels[0], column.levels
    tail = float(np.clip(_ROWS_BEYOND / n_rows, *_TAIL_SHARES))
    return float(spread.quantiles(0.5)), tuple(spaced_values(spread, tail).tolist())


def spaced_values(spread: Distribution, tail: float) -> Floats:
    """Values that rows have, halfway between evenly spaced and evenly ranked."""
    ordered, points = np.unique(spread.values), spread.quantiles(np.linspace(tail, 1 - tail, 400))
    if np.ptp(points) == 0:  # nearly all rows share a value
        points = ordered
    points = ordered[np.minimum(ordered.searchsorted(points), len(ordered) - 1)]
    inside = ordered[(ordered >= points[0]) & (ordered <= points[-1])]
    if len(inside) <= _N_VALUES:
        return np.asarray(inside)
    position = (points - points[0]) / np.ptp(points) + np.linspace(0, 1, len(points))
    wanted = np.interp(np.linspace(0, 2, _N_VALUES), position, points)
    return np.unique(inside[np.minimum(inside.searchsorted(wanted), len(inside) - 1)])


class Curve:
    """The draws of each stratum's curve. A band holds one stratum's."""

    @single_threaded_blas()
    def __init__(self, cohort: Cohort, grid: Grid, conditional: bool) -> None:
        self._cohort, self._grid, measure = cohort, grid, cohort.measure
        outcomes = cohort.on_scale(cohort.scenarios, conditional or measure.only_conditional)
        self._draws = outcomes[grid.settings] - outcomes[0]  # (values, strata, draws)
        self._scale = effect_scale(measure, cohort.family, cohort.period)

    def table(self, summary: Summary) -> pd.DataFrame:
        """A line for each stratum and value."""
        strata, reference = range(len(self._cohort.strata.labels)), self._grid.reference
        curves = pd.concat([self._lines(each, summary) for each in strata], ignore_index=True)
        table = with_scale(curves, self._scale)
        table.attrs["reference"] = (
            reference.item() if isinstance(reference, np.generic) else reference
        )
        return table

    def picture(self, summary: Summary) -> CurvePicture:
        cohort, grid, labels = self._cohort, self._grid, self._cohort.strata.labels
        observed, weights = grid.spread[0]
        if grid.is_mixture:
            observed = np.mean([each.mid_ranks() for each in grid.spread], axis=0)
        series = []
        for stratum, name in enumerate(stratum_names(labels)):
            lines, inside = self._lines(stratum, summary), cohort.strata.codes.ravel() == stratum
            figures = Intervals(*(lines[column].to_numpy() for column in Intervals._fields))
            beyond = _outside(cohort, stratum)[grid.settings] & bool(labels.shape[1])
            own = None if weights is None else weights[inside]
            series.append(Series(name, figures, beyond, observed[inside], own))
        column = grid.exposures[0].column
        return CurvePicture(
            exposures=[exposure.column.name for exposure in grid.exposures],
            is_mixture=grid.is_mixture,
            levels=column.levels if isinstance(column, Categorical) else (),
            reference=grid.reference,
            values=grid.values,
            series=series,
            strata=", ".join(map(str, labels.columns)),
            scale=self._scale.full,
            is_ratio=cohort.measure.is_ratio,
            band=summary.in_words,
        )

    def _lines(self, stratum: int, summary: Summary) -> pd.DataFrame:
        cohort, values, labels = self._cohort, self._grid.values, self._cohort.strata.labels
        lines = labels.iloc[[stratum] * len(values)].reset_index(drop=True)
        more = (
            {"outside": _outside(cohort, stratum)[self._grid.settings]} if labels.shape[1] else {}
        )
        draws, logs = self._draws[:, stratum], cohort.measure.is_ratio
        return summary.lines(lines.assign(value=pd.Series(values)), draws, logs, **more)


def _outside(cohort: Cohort, stratum: int) -> Bools:
    """For each setting: whether it or the reference lies beyond all of the stratum's own values."""
    pairs = list(zip(cohort.rows, cohort.strata.codes == stratum, strict=True))
    beyond = np.zeros(len(cohort.scenarios), dtype=bool)
    for exposure in cohort.exposures:
        own = np.concatenate([rows.x[exposure.predictor, inside] for rows, inside in pairs])
        values = np.array([setting.value for setting in exposure.settings])
        beyond |= (values < own.min()) | (values > own.max())
    return np.asarray(beyond | beyond[0])
