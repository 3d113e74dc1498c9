"""The methods of `Fit` that give a paper's tables, and its forest plot."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayint._support.arguments import check_flag
from bayint._support.errors import BayintWarning
from bayint._support.formats import probability, sentence_case
from bayint._support.intervals import Intervals
from bayint._support.labels import with_scale
from bayint.data.foreign import as_pandas
from bayint.data.imputations import Frames
from bayint.effects.cohort import kind
from bayint.effects.distribution import distributions
from bayint.effects.measures import as_in_regression, effect_scale, read_measure
from bayint.effects.methods import EffectMethods
from bayint.effects.single import AverageEffects
from bayint.plots.pictures import EffectList
from bayint.tables import effect_list
from bayint.tables.cohort import cohort_table
from bayint.tables.printed import PrintedTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class TableMethods(EffectMethods):
    def cohort_table(self, by: Any = None) -> PrintedTable:
        """A paper's "Table 1": the predictors and the outcome in the training rows, as text.

        A number has its mean (SD), or if skewed its median (Q1, Q3). Imputed values count as
        missing. The table is a DataFrame, with `to_word`, `to_latex` and `to_markdown`.

        Parameters
        ----------
        by
            Strata, each with a column: as for `effects`, or the outcome's name.

        Examples
        --------
        >>> fit.cohort_table("smoking").to_word("table-1.docx")
        """
        return cohort_table(self._posteriors, by)

    def effect_table(
        self,
        predictors: Any = None,
        subgroups: Any = None,
        *,
        formatted: bool = True,
        data: Frames | None = None,
        measure: str | None = None,
        at: float | None = None,
        since: float | None = None,
        conditional: bool | None = None,
        corrected: bool = True,
        prob: float = 0.95,
    ) -> pd.DataFrame:
        """Each predictor's effect, adjusted for all others, as in "1.32 (1.10, 1.58)".

        The table has `to_word`, `to_latex` and `to_markdown`. An effect that the rows cannot
        inform is "not estimable", and a warning says why.

        Parameters
        ----------
        predictors
            By default all. A name; a list, in which an inner list is a mixture; or a dict from
            names to changes, as `effects` takes them. By default a number rises by a round amount
            under one sd, or if skewed goes from its first quartile to its third.
        subgroups
            What `by=` of `effects` takes, or a list of such, each taken in turn. A numeric
            predictor is split at its median. "Tail probability" says whether its strata differ.
        formatted
            False gives the numbers in place of text.
        measure, conditional
            By default that of a regression's coefficients: a conditional odds, rate, mean or
            hazard ratio, or a mean difference. With `measure` or `at`, as for `effects`.
        data, at, since, corrected, prob
            As for `effects`.

        Examples
        --------
        >>> fit.effect_table().to_word("table-2.docx")
        >>> fit.effect_table({"bmi": 5}, subgroups=["sex", "age"], measure="risk_ratio")
        """
        check_flag("formatted", formatted)
        asked = data, measure, at, since, conditional, corrected, prob
        found = _warned(self._effect_list(predictors, subgroups, *asked))
        return as_text(found) if formatted else as_numbers(found)

    def plot_effect_forest(
        self,
        predictors: Any = None,
        subgroups: Any = None,
        *,
        data: Frames | None = None,
        measure: str | None = None,
        at: float | None = None,
        since: float | None = None,
        conditional: bool | None = None,
        corrected: bool = True,
        prob: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw `effect_table` as a forest plot, with ratios on a log axis.

        Parameters
        ----------
        predictors, subgroups, data, measure, at, since, conditional, corrected, prob
            As for `effect_table`.
        ax
            The matplotlib axes to draw on, which are returned; by default those of a new figure.

        Examples
        --------
        >>> fit.plot_effect_forest("phys_active", subgroups=["sex", "age", "smoking"])
        """
        from bayint.plots.forest import draw

        asked = data, measure, at, since, conditional, corrected, prob
        return draw(_warned(self._effect_list(predictors, subgroups, *asked)), ax)

    def _effect_list(
        self,
        predictors: Any,
        subgroups: Any = None,
        data: Frames | None = None,
        measure: str | None = None,
        at: float | None = None,
        since: float | None = None,
        conditional: bool | None = None,
        corrected: bool = True,
        prob: float = 0.95,
    ) -> EffectList:
        measure, is_conditional = as_in_regression(self._family, measure, at, conditional)
        data = as_pandas(data)
        found, period = read_measure(self._family, measure, at, since)
        spread = distributions(self._posteriors, data)

        def estimate(predictor: Any, change: Any, by: Any) -> AverageEffects:
            asked = by, data, measure, at, since, is_conditional, corrected
            return self._averages(predictor, change, *asked)

        lines, refusals = effect_list.effect_lines(
            estimate,
            effect_list.read_comparisons(self.columns, spread, predictors),
            effect_list.read_subgroups(self.columns, spread, subgroups),
            prob,
        )
        scale = effect_scale(found, self._family, period)
        how = kind(is_conditional or found.only_conditional)
        return EffectList(lines, refusals, found.name, scale, found.is_ratio, how, corrected, prob)


def _warned(effects: EffectList) -> EffectList:
    if all(line.figures is None for line in effects.lines):
        raise effects.refusals[0]
    for refusal in effects.refusals:
        warnings.warn(BayintWarning("Not estimable. ", refusal), stacklevel=3)
    return effects


def as_numbers(effects: EffectList) -> pd.DataFrame:
    table = pd.DataFrame(effects.lines).astype({"rows": "Int64", "tail_prob": float})
    figures = pd.DataFrame([each or [np.nan] * 3 for each in table.pop("figures")], dtype=float)
    table = table.assign(measure=effects.measure, kind=effects.kind)
    table[list(Intervals._fields)] = figures
    table["tail_prob"] = table.pop("tail_prob")
    unused = [] if effects.compares else ["by", "subgroup", "tail_prob"]
    return with_scale(table.drop(columns=unused), effects.scale)


def as_text(effects: EffectList) -> pd.DataFrame:
    heading = f"{sentence_case(effects.measure)} ({100 * effects.prob:g}% CrI)"
    lines = [
        [
            *line.labels,
            "" if line.rows is None else f"{line.rows:,}",
            text,
            "" if line.tail_prob is None else probability(line.tail_prob),
        ]
        for line, text in zip(effects.lines, effects.texts(), strict=True)
    ]
    caption = f"{effects.in_words}, adjusted for the other predictors. CrI: credible interval."
    if effects.compares:
        caption += " A small tail probability says that the effect differs between the subgroups."
    table = PrintedTable.of(lines, ["n", heading, "Tail probability"], caption)
    return table if effects.compares else table.filter([heading])
