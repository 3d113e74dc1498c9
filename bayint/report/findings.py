"""The effects, curves and pairs that the report leads with, as far as it may show them."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayint._support.arrays import Floats
from bayint.data.columns import Constant, Numeric
from bayint.effects.distribution import Distribution, distributions
from bayint.effects.measures import usual_measure
from bayint.effects.overlap import NoOverlapError
from bayint.plots.pictures import EffectList
from bayint.plots.ticks import calls_for_log
from bayint.privacy import FEW_ROWS
from bayint.report.axis import Axis
from bayint.report.discretion import Discretion
from bayint.result import Fit
from bayint.tables.effect_list import Split
from bayint.values import ShapleyValues

_MOST_EFFECTS, _MOST_CURVES, _MOST_PAIRS = 30, 12, 6  # each takes a refit, or room
_MOST_LINES = 4  # in one chart
_POINTS, _TAIL, _ROWS_BEYOND = 31, 0.025, 10  # a curve stops short of this share, or these rows


class Chart(NamedTuple):
    """An exposure's curve, or one for each stratum."""

    exposure: Hashable
    by: Hashable | None
    quartiles: list[float]  # the second is the reference
    curves: dict[str, Floats]  # by stratum: rows of value, mean, lower and upper
    across: Axis
    up: Axis


class Pair(NamedTuple):
    feature: Hashable
    other: Hashable
    tail_prob: float
    chart: Chart | None
    effects: EffectList | None  # where a chart will not do


class Findings:
    """`values` are of the rows that `discretion` allows, and `ranking` is by their importance."""

    def __init__(
        self,
        fit: Fit,
        values: ShapleyValues,
        ranking: Iterable[Hashable],
        discretion: Discretion,
        exposures: Sequence[Hashable],
        subgroups: Sequence[Hashable],
    ) -> None:
        self._fit, self._discretion, self._prob = fit, discretion, values.prob
        self._columns = dict(zip(fit.predictors, fit.columns, strict=True))
        spread = distributions(fit._posteriors, discretion.rows)
        self._spread = dict(zip(fit.predictors, spread, strict=True))
        ranked = [
            name
            for name in dict.fromkeys([*exposures, *ranking])
            if name not in discretion.withheld and not isinstance(self._columns[name], Constant)
        ]
        named = [name for name in ranked if name in exposures]
        others = ranked[len(named) : _MOST_EFFECTS]
        self.n_without_effect = len(ranked) - len(named) - len(others)
        self.hidden_subgroups = [
            by for by in subgroups if any(discretion.hides_pair(by, name) for name in named)
        ]
        allowed = [by for by in subgroups if by not in self.hidden_subgroups]
        self.exposures, self.others = self._effects(named, allowed), self._effects(others)
        numbers = [name for name in ranked if isinstance(self._columns[name], Numeric)]
        self.curves = list(filter(None, map(self._chart, numbers[:_MOST_CURVES])))
        self.n_without_curve = len(numbers) - len(self.curves)
        clear = values.pairs().loc[lambda table: table["tail_prob"] < 1 - values.prob]
        pairs = clear[["feature", "other", "tail_prob"]].itertuples(index=False)
        shown = [pair for pair in pairs if not discretion.hides_pair(*pair[:2])]
        self.pairs = [self._pair(*pair) for pair in shown[:_MOST_PAIRS]]
        self.n_other_pairs = len(clear) - len(self.pairs)

    @property
    def effects(self) -> list[EffectList]:
        """The exposures', then the other predictors'."""
        return [each for each in (self.exposures, self.others) if each]

    def _effects(
        self, names: Sequence[Hashable], subgroups: Sequence[Hashable] = (), corrected: bool = True
    ) -> EffectList | None:
        changes = {name: self._discretion.levels(name) or None for name in names}
        asked: Any = {"data": self._discretion.rows, "corrected": corrected, "prob": self._prob}
        return self._fit._effect_list(changes, list(subgroups), **asked) if names else None

    def _chart(self, name: Hashable, by: Any = None) -> Chart | None:
        fit, spread = self._fit, self._spread[name]
        quartiles, measure = spread.round_quantiles([0.25, 0.5, 0.75]), usual_measure(fit._family)
        if len(grid := sorted({*_grid(spread, fit.n_rows), *quartiles})) < 2:
            return None
        asked: Any = {"data": self._discretion.rows, "corrected": by is None, "prob": self._prob}
        try:
            table = fit.effect_curve(
                name, quartiles[1], grid, by, measure=measure, conditional=True, **asked
            )
        except NoOverlapError:
            return None
        figures, strata = table[["value", "mean", "lower", "upper"]], table.iloc[:, 0]
        groups = [("", figures)] if by is None else figures.groupby(strata, observed=True)
        across = Axis(grid, calls_for_log(grid[0], quartiles[1], grid[-1]))
        up = Axis(figures.iloc[:, 1:].to_numpy().flat, fit._family.measures[measure].is_ratio)
        curves = {str(stratum): own.to_numpy() for stratum, own in groups}
        return Chart(name, getattr(by, "name", by), quartiles, curves, across, up)

    def _pair(self, feature: Hashable, other: Hashable, tail_prob: float) -> Pair:
        """The model's own picture of it, which is what the tail probability judges."""
        exposure, by = sorted((feature, other), key=self._n_levels)
        chart = None
        if not self._n_levels(exposure) and self._n_levels(by) <= _MOST_LINES:
            chart = self._chart(exposure, by if self._n_levels(by) else self._thirds(by))
        effects = None if chart else self._effects([exposure], [by], corrected=False)
        return Pair(feature, other, tail_prob, chart, effects)

    def _n_levels(self, name: Hashable) -> int:
        return len(self._discretion.levels(name))

    def _thirds(self, name: Hashable) -> Split:
        spread = self._spread[name]
        cuts = sorted(set(spread.round_quantiles([1 / 3, 2 / 3])))
        by_thirds = Split(name, cuts, spread.values.max())
        sizes = by_thirds(pd.DataFrame({name: spread.values})).value_counts()
        too_few = sizes.min() < FEW_ROWS * len(self._fit._posteriors)
        return by_thirds._replace(cuts=spread.round_quantiles([0.5])) if too_few else by_thirds


def _grid(spread: Distribution, n_rows: int) -> list[float]:
    """Quantiles that crowd towards the ends, where the values themselves lie far apart."""
    tail = min(max(_TAIL, _ROWS_BEYOND / n_rows), 0.25)
    shares = 0.5 - (0.5 - tail) * np.cos(np.linspace(0, np.pi, _POINTS))
    return spread.round_quantiles(shares.tolist())
