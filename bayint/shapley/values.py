"""`ShapleyValues`: labelled tables and draws, computed when they are asked for."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bayint.arguments import check_choice
from bayint.arrays import Floats, Ints, check_size
from bayint.intervals import SUMMARY_COLUMNS, excludes_zero, intervals_of
from bayint.labels import draws_array, name_index, row_index, with_scale
from bayint.models.design import Part
from bayint.models.families import Scale
from bayint.models.terms import Terms
from bayint.printout import Printable
from bayint.shapley import closed_form, reductions
from bayint.shapley.closed_form import Attribution, Formula, Players

_FEWER_ROWS = "Explain fewer rows at a time, with fit.shapley(data.iloc[...])."


class ShapleyValues(Printable):
    """The posterior of each row's Shapley values; made by `Fit.shapley`, or from coefficients.

    Attributes
    ----------
    baseline
        DataArray (chain, draw): the mean of the linear predictor over the background. For each
        draw, a row's values and the baseline add up to that row's linear predictor.
    features
        The players: original columns, or groups.
    parts
        The names of the parts, which add up to "total".
    prob
        The probability inside each equal-tailed interval.
    scale
        The units of the values, in words.
    """

    def __init__(
        self,
        *,
        terms: Terms,
        parts: Mapping[str, Part],
        coef: Floats,
        rows: pd.DataFrame,
        x: Floats,
        background_means: Floats,
        features: Sequence[Hashable],
        player_of: Ints,
        prob: float,
        scale: Scale,
    ) -> None:
        self.features, self.parts = tuple(features), tuple(parts)
        self.prob, self.scale, self._scale = prob, scale.full, scale
        self.baseline = draws_array(coef @ background_means[:, 0], scale=self.scale)
        self._terms, self._parts, self._rows, self._x = terms, parts, rows, x
        self._means, self._player_of = background_means, player_of
        self._coef = coef.reshape(-1, coef.shape[2]).T  # (terms, all draws)
        self._summaries: dict[str, Floats] = {}

    def summary(self, part: str = "total") -> pd.DataFrame:
        """A row for each row and feature: row, feature, value, mean, sd, lower, upper.

        `value` is the predictor's value as given, and is missing for a group of several.
        """
        return self._long_table(
            self._summary(part), ["feature"], value=self._given_values().ravel()
        )

    def importance(self) -> pd.DataFrame:
        """A row for each feature, the most important first.

        mean, lower, upper
            The posterior of the mean absolute Shapley value over the rows. Its interval cannot
            contain 0, so it is no test.
        plug_in, plug_in_<part>
            That figure from the posterior mean values, in total and for each part.
        share_excluding_zero
            The share of rows whose interval excludes 0.
        """
        mean, _, lower, upper = self._summary("total")
        per_draw = reductions.mean_absolute(self._values_of("total"), self._coef)
        columns = intervals_of(per_draw, self.prob)._asdict()
        columns["plug_in"] = np.abs(mean).mean(axis=0)
        mean_coef = self._coef.mean(axis=1, keepdims=True)
        for part in self.parts:
            its_coef = self._parts[part].matrix @ mean_coef
            plug_in = reductions.mean_absolute(self._values_of(part), its_coef)
            columns[f"plug_in_{part}"] = plug_in[:, 0]
        columns["share_excluding_zero"] = excludes_zero(lower, upper).mean(axis=0)
        table = pd.DataFrame(columns, index=name_index(self.features, "feature"))
        return with_scale(table.sort_values("mean", ascending=False, kind="stable"), self._scale)

    def draws(self, part: str = "total") -> xr.DataArray:
        """Every draw, as a DataArray (chain, draw, row, feature)."""
        self._check_draws_size(features=len(self.features))
        values = reductions.all_draws(self._values_of(part), self._coef_of(part))
        return self._labelled(values, ["feature"])

    def interactions(self, part: str = "total") -> pd.DataFrame:
        """Pairwise interaction values: row, feature, other, mean, sd, lower, upper.

        A pair's interaction is split equally between (feature, other) and (other, feature), and
        (feature, feature) holds the rest. So a feature's values add up to its Shapley value.
        """
        pairs, columns = len(self.features) ** 2, len(SUMMARY_COLUMNS) + 3
        shape = {"rows": len(self._rows), "pairs": pairs, "columns": columns}
        check_size("The table of interaction values", _FEWER_ROWS, **shape)
        attribution, square = self._interactions_of(part)
        summaries = reductions.summaries(attribution, self._coef_of(part), self.prob)
        return self._long_table(summaries[..., square], ["feature", "other"])

    def interaction_draws(self, part: str = "total") -> xr.DataArray:
        """Every draw of `interactions`, as a DataArray (chain, draw, row, feature, other)."""
        self._check_draws_size(pairs=len(self.features) ** 2)
        attribution, square = self._interactions_of(part)
        values = reductions.all_draws(attribution, self._coef_of(part))[..., square]
        return self._labelled(values, ["feature", "other"])

    def _facts(self) -> dict[str, str]:
        intervals = f"{100 * self.prob:g}%, equal-tailed, from {self.baseline.size:,} draws"
        return {
            "Rows": f"{len(self._rows):,}",
            "Features": ", ".join(map(str, self.features)),
            "Parts": f"{' + '.join(self.parts)} = total",
            "Scale": self.scale,
            "Baseline": f"{float(self.baseline.mean()):.6g}",
            "Intervals": intervals if self.baseline.size > 1 else "none, from a point estimate",
            "Tables": ".summary(), .importance(), .interactions()",
        }

    def _summary(self, part: str) -> Floats:
        check_choice("part", part, ("total", *self.parts))
        if part not in self._summaries:
            self._summaries[part] = reductions.summaries(
                self._values_of(part), self._coef_of(part), self.prob
            )
        return self._summaries[part]

    def _coef_of(self, part: str) -> Floats:
        return self._coef if part == "total" else self._parts[part].matrix @ self._coef

    def _values_of(self, part: str) -> Attribution:
        outputs = [(player,) for player in range(len(self.features))]
        return self._attribution(part, closed_form.shapley_formula, outputs)

    def _interactions_of(self, part: str) -> tuple[Attribution, Ints]:
        """Each pair once, and where to find each cell of the symmetric matrix among them."""
        size = len(self.features)
        pairs = list(combinations_with_replacement(range(size), 2))
        square = np.empty((size, size), dtype=np.int64)
        for position, (feature, other) in enumerate(pairs):
            square[feature, other] = square[other, feature] = position
        return self._attribution(part, closed_form.interaction_formula, pairs), square

    def _attribution(self, part: str, formula: Formula, outputs: Sequence[Players]) -> Attribution:
        check_choice("part", part, ("total", *self.parts))
        terms, parts = self._terms, self._parts
        chosen = np.arange(1, len(terms)) if part == "total" else parts[part].terms
        contributions = closed_form.contributions(
            terms, chosen, self._means, self._player_of, formula, outputs
        )
        return Attribution(terms, self._x, contributions)

    def _given_values(self) -> NDArray[Any]:
        """Shape (rows, features); floats if every predictor is numeric."""
        numeric = all(dtype.kind in "iuf" for dtype in self._rows.dtypes)
        values = np.full(
            (len(self._rows), len(self.features)), np.nan, float if numeric else object
        )
        alone = np.flatnonzero(np.bincount(self._player_of)[self._player_of] == 1)
        for predictor in alone.tolist():
            given = self._rows.iloc[:, predictor].to_numpy(dtype=values.dtype)
            values[:, self._player_of[predictor]] = given
        return values

    def _axes(self, names: Sequence[str]) -> "list[pd.Index[Any]]":
        return [row_index(self._rows), *(name_index(self.features, name) for name in names)]

    def _long_table(self, summaries: Floats, axes: Sequence[str], **extra: Any) -> pd.DataFrame:
        positions = np.indices(summaries.shape[1:]).reshape(len(axes) + 1, -1)
        labels = {
            axis.name: axis.take(at) for axis, at in zip(self._axes(axes), positions, strict=True)
        }
        figures = dict(zip(SUMMARY_COLUMNS, summaries.reshape(len(summaries), -1), strict=True))
        return with_scale(pd.DataFrame(labels | extra | figures), self._scale)

    def _labelled(self, values: Floats, axes: Sequence[str]) -> xr.DataArray:
        by_chain = values.reshape(*self.baseline.shape, *values.shape[1:])
        return draws_array(by_chain, *self._axes(axes), scale=self.scale)

    def _check_draws_size(self, **per_row: int) -> None:
        remedy = f"{_FEWER_ROWS} The tables need no such array."
        shape = {"draws": self.baseline.size, "rows": len(self._rows), **per_row}
        check_size("The array of draws", remedy, **shape)
