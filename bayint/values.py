"""`ShapleyValues`: labelled tables, draws and plots, computed when they are asked for."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayint._support.arrays import Floats, check_size
from bayint._support.intervals import SUMMARY_COLUMNS, Intervals
from bayint._support.labels import draws_array, name_index, row_index, with_scale
from bayint._support.printout import Printable
from bayint.data.strata import read_strata
from bayint.plots.methods import ShapleyPlots
from bayint.shapley import reductions
from bayint.shapley.explanation import Explanation

if TYPE_CHECKING:
    import xarray as xr

_FEWER_ROWS = "Explain fewer rows at a time, with fit.shapley(data.iloc[...])."


class ShapleyValues(ShapleyPlots, Printable):
    """Each row's Shapley values; made by `Fit.shapley`, `explain` or from coefficients.

    Attributes
    ----------
    features
        The players: original columns, or groups.
    parts
        The names of the parts, which add up to "total".
    prob
        The probability inside each equal-tailed interval.
    scale
        The units of the values, in words.
    """

    def __init__(self, explanation: Explanation) -> None:
        self._explanation = explanation
        self.features, self.parts = tuple(explanation.features), explanation.parts
        self.prob, self.scale = explanation.prob, explanation.scale.full

    @cached_property
    def baseline(self) -> "xr.DataArray":
        """DataArray (chain, draw): the mean prediction over the background.

        For each draw, a row's values and the baseline add up to that row's prediction.
        """
        return draws_array(self._explanation.baseline, scale=self.scale)

    def summary(self, part: str = "total", *, simultaneous: bool = False) -> pd.DataFrame:
        """A row for each row and feature: row, feature, value, mean, sd, lower, upper.

        `value` is the predictor's value as given. It is missing for a group of several, and
        where imputations differ. Values without a closed form also get `mc_error`, for the total:
        the standard error of `mean` that comes from sampling. It is no part of the interval.

        With `simultaneous`, `lower` and `upper` are a band that holds a feature's values for all
        the rows at once, with probability `prob` or more. It allows for `mc_error` too.
        """
        explanation = self._explanation
        given = explanation.given_values().ravel()
        table = self._long_table(explanation.summary(part, simultaneous), ["feature"], value=given)
        if part == "total" and (error := explanation.monte_carlo_error) is not None:
            table["mc_error"] = error.ravel()
        return table

    def importance(self, by: Any = None) -> pd.DataFrame:
        """A row for each feature, the most important first.

        mean, lower, upper
            The posterior of the mean absolute Shapley value over the rows. Its interval cannot
            contain 0, so it is no test.
        plug_in, plug_in_<part>
            That figure from the posterior mean values, in total and for each part.
        share_excluding_zero
            The share of rows whose interval excludes 0.
        tail_prob
            Whether the feature matters for anyone. It is under 0.05 just when the simultaneous 95%
            band leaves out 0 for some row, and likewise for other levels. It is at least
            1 / (draws + 1), and missing for point estimates and conditional values.

        `by` gives these within strata, as for `Fit.effects`. A name or a function sees only the
        predictors; give any other column as a Series.
        """
        explanation = self._explanation
        taken = "feature", *Intervals._fields
        labels, strata = read_strata(by, [rows.given for rows in explanation.copies], taken)
        figures = explanation.importance(strata)
        feature = np.argsort(-figures["mean"], axis=1, kind="stable").ravel()
        stratum = np.repeat(np.arange(len(labels)), len(self.features))
        levels = [pd.Index(values).take(stratum) for _, values in labels.items()]
        features = name_index(self.features, "feature").take(feature)
        table = pd.DataFrame(
            {name: values[stratum, feature] for name, values in figures.items()},
            index=pd.MultiIndex.from_arrays([*levels, features]) if levels else features,
        )
        return with_scale(table, explanation.scale)

    def pairs(self, part: str = "total") -> pd.DataFrame:
        """A row for each pair of features, the strongest interaction first.

        feature, other
            The pair, in the order of `features`.
        mean, lower, upper
            The posterior of the mean absolute interaction value over the rows. As in
            `interactions`, that is each feature's half of the pair's whole interaction.
        tail_prob
            Whether the pair interacts for anyone, as in `importance`. A pair that shares no term
            of the model has 0 for its figures, and 1 here.
        """
        explanation = self._explanation
        figures = explanation.pair_figures(part)
        order = np.argsort(-figures["mean"], kind="stable")
        players = np.array(explanation.pairs, dtype=np.int64).reshape(-1, 2)[order].T
        labels = {
            name: name_index(self.features, name).take(at)
            for name, at in zip(("feature", "other"), players, strict=True)
        }
        table = pd.DataFrame(labels | {name: values[order] for name, values in figures.items()})
        return with_scale(table, explanation.scale)

    def draws(self, part: str = "total") -> "xr.DataArray":
        """Every draw, as a DataArray (chain, draw, row, feature)."""
        self._check_draws_size(features=len(self.features))
        return self._labelled(reductions.all_draws(self._explanation.values(part)), ["feature"])

    def interactions(self, part: str = "total") -> pd.DataFrame:
        """Pairwise interaction values: row, feature, other, mean, sd, lower, upper.

        A pair's interaction is split equally between (feature, other) and (other, feature), and
        (feature, feature) holds the rest. So a feature's values add up to its Shapley value.
        """
        pairs, columns = len(self.features) ** 2, len(SUMMARY_COLUMNS) + 3
        shape = {"rows": self._explanation.n_rows, "pairs": pairs, "columns": columns}
        check_size("The table of interaction values", _FEWER_ROWS, **shape)
        outputs, square = self._explanation.interactions(part)
        summaries = reductions.summaries(outputs, self.prob)
        return self._long_table(summaries[..., square], ["feature", "other"])

    def interaction_draws(self, part: str = "total") -> "xr.DataArray":
        """Every draw of `interactions`, as a DataArray (chain, draw, row, feature, other)."""
        self._check_draws_size(pairs=len(self.features) ** 2)
        outputs, square = self._explanation.interactions(part)
        return self._labelled(reductions.all_draws(outputs)[..., square], ["feature", "other"])

    def to_shap(self, part: str = "total") -> Any:
        """A `shap.Explanation` of the posterior means, with the intervals as its bounds.

        shap's plots need numbers, so `data` has a category as its level's position, and
        `display_data` has the values as given.
        """
        import shap

        explanation = self._explanation
        mean, _, lower, upper = explanation.summary(part)
        # shap's waterfall fails for a value outside its bounds, as the mean of a spike can be.
        bounds = {"lower_bounds": np.minimum(lower, mean), "upper_bounds": np.maximum(upper, mean)}
        return shap.Explanation(
            values=mean.copy(),
            base_values=np.full(explanation.n_rows, explanation.baseline.mean()),
            data=np.transpose([explanation.encoded(at) for at in range(len(self.features))]),
            display_data=explanation.given_values(),
            feature_names=[str(feature) for feature in self.features],
            **(bounds if explanation.has_intervals else {}),
        )

    def _facts(self) -> dict[str, str]:
        explanation = self._explanation
        intervals = f"{100 * self.prob:g}%, equal-tailed, from {explanation.baseline.size:,} draws"
        return {
            "Rows": f"{explanation.n_rows:,}",
            "Features": ", ".join(map(str, self.features)),
            "Method": explanation.method,
            "Parts": f"{' + '.join(self.parts)} = total" if self.parts else "none",
            "Scale": self.scale,
            "Baseline": f"{explanation.baseline.mean():.6g}",
            "Intervals": intervals if explanation.has_intervals else "none, from a point estimate",
            "Tables": ".summary(), .importance(), .pairs(), .interactions()",
            "Plots": ", ".join(f".{name}()" for name in vars(ShapleyPlots) if name[:5] == "plot_"),
        }

    def _axes(self, names: Sequence[str]) -> "list[pd.Index[Any]]":
        features: Sequence[Hashable] = self.features
        rows = row_index(self._explanation.rows.given)
        return [rows, *(name_index(features, name) for name in names)]

    def _long_table(self, summaries: Floats, axes: Sequence[str], **extra: Any) -> pd.DataFrame:
        positions = np.indices(summaries.shape[1:]).reshape(len(axes) + 1, -1)
        labels = {
            axis.name: axis.take(at) for axis, at in zip(self._axes(axes), positions, strict=True)
        }
        figures = dict(zip(SUMMARY_COLUMNS, summaries.reshape(len(summaries), -1), strict=True))
        return with_scale(pd.DataFrame(labels | extra | figures), self._explanation.scale)

    def _labelled(self, values: Floats, axes: Sequence[str]) -> "xr.DataArray":
        by_chain = values.reshape(*self.baseline.shape, *values.shape[1:])
        return draws_array(by_chain, *self._axes(axes), scale=self.scale)

    def _check_draws_size(self, **per_row: int) -> None:
        remedy = f"{_FEWER_ROWS} The tables need no such array."
        shape = {"draws": self.baseline.size, "rows": self._explanation.n_rows, **per_row}
        check_size("The array of draws", remedy, **shape)
