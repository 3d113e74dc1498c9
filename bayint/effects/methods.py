"""The methods of `Fit` that give effects. matplotlib is imported when a plot is asked for."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayint._support.arguments import check_between, check_flag
from bayint.data.columns import Column
from bayint.data.foreign import as_pandas
from bayint.data.imputations import Frames
from bayint.effects import curves, exposures, joint, response, single
from bayint.effects.cohort import Cohort, Question
from bayint.effects.corrected import CorrectedCohort
from bayint.effects.distribution import distributions
from bayint.effects.measures import read_measure
from bayint.effects.summaries import Summary
from bayint.families.family import Family
from bayint.posterior.posterior import Posterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class EffectMethods:
    columns: tuple[Column, ...]
    seed: int
    _posteriors: Sequence[Posterior]
    _family: Family

    def effects(
        self,
        predictor: Hashable | Iterable[Hashable],
        change: Any = None,
        *,
        by: Any = None,
        compare: bool = False,
        data: Frames | None = None,
        measure: str | None = None,
        at: float | None = None,
        since: float | None = None,
        conditional: bool = False,
        corrected: bool = True,
        prob: float = 0.95,
        draws: bool = False,
    ) -> pd.DataFrame:
        """The effect of changing one predictor for everyone, averaged over rows or within strata.

        It is adjusted for the other predictors, and is causal only under the usual assumptions.
        An effect that the training rows cannot inform is refused. The column `outside` is the share
        of rows that the change takes outside the training range.

        Parameters
        ----------
        predictor
            The column to change. Or a list of numeric columns: a mixture, which moves as one.
        change
            An amount to add, or values to compare, as in (from, to). By default, one unit of a
            number, or every level of a category against its first. For a mixture, quantiles: by
            default (0.25, 0.75).
        by
            Strata: a column of the rows, a value for each row, a function of the rows that gives
            those (for each imputation), or a list of such.
        compare
            True gives each stratum's effect against the first's: a difference of differences, or
            a ratio of ratios. Its column `tail_prob` says whether any two strata differ.
        data
            The rows to average over; by default the training rows.
        measure
            By default the difference. Gaussian: "mean_difference". Binomial: "risk_difference",
            "risk_ratio" or "odds_ratio". Counts: "rate_difference" or "rate_ratio". Gamma:
            "mean_difference" or "mean_ratio". A time to event: "hazard_ratio"; or with `at`,
            "risk_difference", "risk_ratio" or "rmst_difference", of restricted mean survival.
            The `mean` of a ratio is geometric.
        at, since
            For a time to event, as in `predict`: events are counted by `at`, among those without
            one at `since`.
        conditional
            False compares the average risks or rates, in which rows count equally whatever their
            person-time. True averages each row's own effect (a ratio on the log scale), as the
            coefficient of a logistic regression does.
        corrected
            True takes out the bias that shrinkage leaves, and estimates each stratum's effect from
            its own rows. It needs the training rows: a fit that was saved without them takes them,
            with their outcomes, as `data`. False gives the model's own figure.
        prob
            The probability inside the equal-tailed intervals.
        draws
            True repeats each line for every draw, with the columns `draw` and `estimate` in place
            of the interval. Draws are paired within one table, so any function of them can be had.

        Examples
        --------
        >>> fit.effects("bmi", 5, by="sex", measure="risk_ratio")
        >>> fit.effects("smoking", ("never", "current"), by="sex", compare=True)
        >>> fit.effects(["lead", "cadmium", "mercury"], (0.25, 0.75))
        """
        check_flag("compare", compare)
        summary, data = Summary(prob, draws), as_pandas(data)
        found = self._averages(
            predictor, change, by, data, measure, at, since, conditional, corrected
        )
        return found.comparisons(summary) if compare else found.table(summary)

    def effect_curve(
        self,
        predictor: Hashable | Iterable[Hashable],
        reference: Any = None,
        values: Iterable[Any] | None = None,
        by: Any = None,
        *,
        simultaneous: bool = False,
        data: Frames | None = None,
        measure: str | None = None,
        at: float | None = None,
        since: float | None = None,
        conditional: bool = False,
        corrected: bool = True,
        prob: float = 0.95,
        draws: bool = False,
    ) -> pd.DataFrame:
        """The exposure-response curve: a line for each `value`, with its mean, lower and upper.

        Each line is `effects(predictor, (reference, value))`: everyone at the value, against
        everyone at the reference. `attrs["reference"]` keeps the reference.

        Parameters
        ----------
        predictor
            A column. Or a list of numeric columns, for the overall effect of a mixture: they move
            together, and `reference` and `values` are then quantiles, from 0 to 1.
        reference
            By default the median, or a category's first level.
        values
            By default up to 40 values that stop short of the outermost rows; all levels of a
            category; or for a mixture, the quantiles from 0.1 to 0.9.
        by
            Strata, as for `effects`, each with a curve of its own. The column `outside` then says
            where the value or the reference lies beyond all of that stratum's rows.
        simultaneous
            True gives a band that holds a whole curve at once, with probability `prob`.
        data, measure, at, since, conditional, corrected, prob, draws
            As for `effects`.

        Examples
        --------
        >>> fit.effect_curve("bmi", reference=25, by="sex", measure="risk_ratio")
        >>> fit.effect_curve(["lead", "cadmium", "mercury"], simultaneous=True)
        """
        summary = Summary(prob, draws, simultaneous)
        asked = by, data, measure, at, since, conditional, corrected
        return self._curve(predictor, reference, values, *asked).table(summary)

    def plot_effect(
        self,
        predictor: Hashable | Iterable[Hashable],
        reference: Any = None,
        values: Iterable[Any] | None = None,
        by: Any = None,
        *,
        simultaneous: bool = False,
        data: Frames | None = None,
        measure: str | None = None,
        at: float | None = None,
        since: float | None = None,
        conditional: bool = False,
        corrected: bool = True,
        prob: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw `effect_curve` over the exposure's distribution, with ratios on a log axis.

        Parameters
        ----------
        predictor, reference, values, by, simultaneous
            As for `effect_curve`. Beneath a mixture stands each participant's mean quantile.
        data, measure, at, since, conditional, corrected, prob
            As for `effects`.
        ax
            The matplotlib axes to draw on, which are returned; by default those of a new figure.

        Examples
        --------
        >>> fit.plot_effect("bmi", reference=25, by="sex").figure.savefig("bmi.pdf")
        """
        from bayint.plots.response import draw

        summary = Summary(prob, simultaneous=simultaneous)
        asked = by, data, measure, at, since, conditional, corrected
        return draw(self._curve(predictor, reference, values, *asked).picture(summary), ax)

    def individual_effects(
        self,
        predictor: Hashable,
        change: Any = None,
        *,
        data: Frames | None = None,
        measure: str | None = None,
        at: float | None = None,
        since: float | None = None,
        prob: float = 0.95,
    ) -> pd.DataFrame:
        """Each participant's effect in the model. It is uncorrected, and always conditional.

        Parameters
        ----------
        predictor, change, data, measure, at, since, prob
            As for `effects`, but for one predictor only.

        Examples
        --------
        >>> fit.individual_effects("smoking", ("never", "current"))
        """
        check_between("prob", prob, 0, 1)
        exposure = exposures.read_change(self.columns, predictor, change)
        in_measure = read_measure(self._family, measure, at, since)
        question = Question([exposure], *in_measure, as_pandas(data))
        return single.individual_table(self._cohort(question, corrected=False), prob)

    def joint_effects(
        self,
        first: Hashable,
        second: Hashable,
        levels: Mapping[Any, Sequence[Any]] | None = None,
        *,
        data: Frames | None = None,
        measure: str | None = None,
        at: float | None = None,
        since: float | None = None,
        conditional: bool = False,
        corrected: bool = True,
        prob: float = 0.95,
        draws: bool = False,
    ) -> pd.DataFrame:
        """The table of two exposures that Knol and VanderWeele (2012) recommend.

        It has the outcome with everyone set to each pair of values; joint effects against the
        pair of references; each exposure's effect at each value of the other; and additive
        interaction. Where there are ratios, it adds RERI and multiplicative interaction.

        Parameters
        ----------
        first, second
            The two exposures.
        levels
            The values of either exposure, the reference first. A category defaults to all its
            levels.
        data, measure, at, since, conditional, corrected, prob, draws
            As for `effects`.

        Examples
        --------
        >>> fit.joint_effects("smoking", "bmi", {"bmi": (25, 35)}, measure="risk_ratio")
        """
        check_flag("conditional", conditional)
        summary = Summary(prob, draws)
        pair = exposures.read_pair(self.columns, first, second, levels)
        in_measure = read_measure(self._family, measure, at, since)
        cohort = self._cohort(Question(pair, *in_measure, as_pandas(data), crossed=True), corrected)
        return joint.joint_table(cohort, conditional, summary, own_rows=data is None)

    def risk_curves(
        self,
        predictor: Hashable,
        values: Sequence[Any] | None = None,
        *,
        at: Sequence[float] | None = None,
        since: float | None = None,
        data: Frames | None = None,
        corrected: bool = True,
        prob: float = 0.95,
        draws: bool = False,
    ) -> pd.DataFrame:
        """For a time to event, the risk over time with everyone set to each value of an exposure.

        The table has a line for each value and time.

        Parameters
        ----------
        predictor, values
            The exposure, and its values: by default all levels of a category.
        at
            The times; by default 40 through the follow-up.
        since, data, corrected, prob, draws
            As for `effects`.

        Examples
        --------
        >>> fit.risk_curves("bmi", (25, 35), at=[5, 10])
        """
        summary, period = Summary(prob, draws), curves.curve_period(self._posteriors, at, since)
        exposure = exposures.read_values(self.columns, predictor, values)
        measure = self._family.measures["risk_difference"]
        question = Question([exposure], measure, period, as_pandas(data))
        return curves.risk_table(self._cohort(question, corrected), summary)

    def plot_risk_curves(
        self,
        predictor: Hashable,
        values: Sequence[Any] | None = None,
        *,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> "Axes":
        """Draw `risk_curves`, with a line and a band for each value.

        Parameters
        ----------
        predictor, values, **options
            As for `risk_curves`.
        ax
            The matplotlib axes to draw on, which are returned; by default those of a new figure.

        Examples
        --------
        >>> fit.plot_risk_curves("smoking")
        """
        from bayint.plots.risk_curves import risk_curves

        table, family = self.risk_curves(predictor, values, draws=False, **options), self._family
        assert family.timing is not None
        names = predictor, family.timing.time, family.response_scale.full
        return risk_curves(table, *names, options.get("prob", 0.95), ax)

    def _averages(
        self,
        predictor: Any,
        change: Any,
        by: Any,
        data: Frames | None,
        measure: str | None,
        at: float | None,
        since: float | None,
        conditional: bool,
        corrected: bool,
    ) -> single.AverageEffects:
        check_flag("conditional", conditional)
        if exposures.is_mixture(self.columns, predictor):
            spread = distributions(self._posteriors, data)
            moved = exposures.read_mixture(self.columns, spread, predictor, "change", change)
        else:
            moved = [exposures.read_change(self.columns, predictor, change)]
        question = Question(moved, *read_measure(self._family, measure, at, since), data, by)
        return single.AverageEffects(self._cohort(question, corrected), conditional)

    def _curve(
        self,
        predictor: Any,
        reference: Any,
        values: Any,
        by: Any,
        data: Frames | None,
        measure: str | None,
        at: float | None,
        since: float | None,
        conditional: bool,
        corrected: bool,
    ) -> response.Curve:
        check_flag("conditional", conditional)
        in_measure, data = read_measure(self._family, measure, at, since), as_pandas(data)
        grid = response.read_grid(self._posteriors, data, predictor, reference, values)
        cohort = self._cohort(Question(grid.exposures, *in_measure, data, by), corrected)
        return response.Curve(cohort, grid, conditional)

    def _cohort(self, question: Question, corrected: bool) -> Cohort:
        check_flag("corrected", corrected)
        if corrected:
            return CorrectedCohort(self._posteriors, question, self.seed)
        return Cohort(self._posteriors, question)
