"""`Fit`: a fitted model of any kind, and `load`."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayint._support.arguments import check_between, check_choice, check_count, check_flag
from bayint._support.printout import Printable
from bayint.checks.table import Check, check_fit
from bayint.data.foreign import as_pandas
from bayint.data.imputations import Frames
from bayint.engines.diagnostics import Diagnostics
from bayint.families.follow_up import Timing
from bayint.models.model import Model
from bayint.posterior.facts import fit_facts
from bayint.posterior.games import explain_fit, explain_risk
from bayint.posterior.gaps import missing_table, ready_for_gaps
from bayint.posterior.intercepts import CLUSTER_CHOICES
from bayint.posterior.posterior import Posterior
from bayint.posterior.predictions import prediction_table, risk_table
from bayint.posterior.term_table import chosen_terms, term_table
from bayint.shapley.estimated.method import Method
from bayint.tables.methods import TableMethods
from bayint.values import ShapleyValues

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


class Fit(TableMethods, Printable):
    """A posterior sample with what is needed to predict and explain; made by `bayint.fit`.

    Wherever a method takes rows, a fit to imputed data also takes a list of one frame for each
    imputation, and by default uses each imputation's own training rows.

    Attributes
    ----------
    model, engine
        As given to `bayint.fit`.
    seed
        The seed that repeats this fit, also when none was given.
    diagnostics
        The largest `r_hat`, the smallest bulk `ess`, Stan's `divergences`, `converged`, and the
        Gibbs engine's `route`.
    outcome, family, predictors, n_rows
        What was fitted.
    person_time
        The column of person-time, or None.
    robust
        Whether the draws have had the robust step.
    time, entry, baseline_strata
        Of a time to event: the columns, as given to `bayint.fit`.
    cluster, survey
        As given to `bayint.fit`. A subset that was no column is not kept.
    columns
        How each predictor was read.
    n_dropped
        The incomplete rows that missing="drop" left out; with "impute", those without the outcome.
    notes
        A dict of your own text and numbers, which is saved with the fit.
    """

    def __init__(
        self,
        posteriors: Sequence[Posterior],
        *,
        model: Model,
        engine: str,
        seed: int,
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        first = posteriors[0]
        self.model, self.engine, self.seed = model, engine, seed
        self.notes = dict(notes or {})
        self.diagnostics = Diagnostics.worst_of(
            [cause.diagnostics for each in posteriors for cause in each.causes]
        )
        self.outcome, self.family = first.family.outcome.name, first.family.name
        self.person_time = first.family.person_time
        self.robust = first.robust is not None or first.robust_by_units
        self.cluster = first.grouping.cluster if first.grouping else None
        self.survey = first.grouping.survey if first.grouping else None
        timing = first.family.timing or Timing(None)
        self.time, self.entry = timing.time, timing.entry
        self.baseline_strata = tuple(column.name for column in timing.strata)
        self.predictors = tuple(column.name for column in first.columns)
        self.n_rows, self.n_dropped = first.n_rows, first.n_dropped
        self._posteriors, self.columns, self._family = posteriors, first.columns, first.family
        self._imputation = first.imputation

    @property
    def imputations(self) -> tuple["Fit", ...]:
        """The fit to each table on its own."""
        return tuple(Fit([posterior], **self._settings()) for posterior in self._posteriors)

    @property
    def missing(self) -> pd.DataFrame:
        """For each predictor, the `rows` and `share` that were imputed, and `missing_information`.

        That is the share of its Shapley values' posterior variance that is due to the gaps.
        """
        return missing_table(self._posteriors[0])

    def summary(self, prob: float = 0.95, n_rules: int | None = 20) -> pd.DataFrame:
        """A row for each term: its coefficient's mean, sd, lower, upper, r_hat and (bulk) ess.

        Effects are per unit of a numeric predictor, and for each level against the first. Where
        an effect is curved, its slope is the average over the training rows, and a row "(bend)"
        gives its typical distance from a straight line. That is above 0 even if there is no curve.

        A rule ensemble lists its linear terms, then the `n_rules` most important rules (None for
        all), with two more columns. `support` is the share of training rows where a rule holds.
        `importance` is the mean absolute coefficient times the sd of what it multiplies.
        """
        check_between("prob", prob, 0, 1)
        if n_rules is not None:
            check_count("n_rules", n_rules, 0)
        return term_table(self._posteriors, prob, n_rules)

    def predict(
        self,
        new: Frames | None = None,
        prob: float = 0.95,
        scale: str = "response",
        interval: str = "mean",
        *,
        at: float | Iterable[float] | None = None,
        since: float | None = None,
        cluster: str = "typical",
    ) -> pd.DataFrame:
        """The posterior mean, lower and upper for each row, on the index of `new`.

        Parameters
        ----------
        new
            Rows with the predictors' names; by default the training rows.
        prob
            The probability inside the equal-tailed interval.
        scale
            "response" or "link": probability or log-odds; for counts, the rate per unit of
            person-time or its log; for a gamma outcome, the mean or its log; for a time to event,
            the risk or the log hazard ratio.
        interval
            For the "mean", or for a new "observation", which includes the noise: in a robust
            fit, with the shape and spread of the residuals. A new count is
            over each row's own person-time, so `new` then needs that column if the fit had one.
        at
            For a time to event, the time by which the risk is wanted. With a list of times, each
            row is repeated, and the index gains the level "at".
        since
            The risk is then that of someone who is still free of any event at this time, such as
            an age. By default it counts from the start of follow-up.
        cluster
            With clusters: "typical", whose intercept is 0, while a new observation comes from a new
            cluster; or "known", for each row's own, so that `new` needs that column.
        """
        check_choice("cluster", cluster, CLUSTER_CHOICES)
        check_between("prob", prob, 0, 1)
        check_choice("scale", scale, ("response", "link"))
        check_choice("interval", interval, ("mean", "observation"))
        new = as_pandas(new)
        posteriors = ready_for_gaps(self._posteriors, new)
        if at is not None or since is not None:
            return risk_table(posteriors, new, prob, scale, interval, at, since, cluster)
        return prediction_table(posteriors, new, prob, scale, interval, cluster)

    def shapley(
        self,
        data: Frames | None = None,
        background: Frames | None = None,
        groups: Mapping[Any, Iterable[Hashable]] | None = None,
        approach: str | Sequence[str] = "interventional",
        prob: float = 0.95,
        background_weights: Any = None,
        *,
        scale: str = "link",
        at: float | None = None,
        since: float | None = None,
        n_samples: int = 1000,
        max_coalitions: int = 2048,
        bandwidth: float | str = 0.1,
        seed: int | None = None,
        progress: bool = True,
    ) -> ShapleyValues:
        """Shapley values for every posterior draw. With the defaults they are exact.

        Parameters
        ----------
        data
            The rows to explain; by default the training rows.
        background
            The rows to compare with; by default the training rows.
        groups
            Columns that play as one, by the group's name. Other columns play alone.
        approach
            "interventional": columns outside a coalition come jointly from a background row. Or
            a conditional approach of `bayint.explain`, such as "ctree".
        prob
            The probability inside the equal-tailed intervals.
        background_weights
            A weight for each background row: an array, a Series, or a column of `background`.
        scale
            "link" or "response": log-odds or probability, log rate or rate, log mean or mean, log
            hazard ratio or risk. The second is a game of its own, without parts, and far slower.
        at, since
            For a risk of a time to event, as in `predict`. Any baseline strata are then a feature.
        n_samples, max_coalitions, bandwidth, seed, progress
            As for `bayint.explain`, where there is no closed form. The seed defaults to the fit's.
        """
        check_between("prob", prob, 0, 1)
        seed = self.seed if seed is None else seed
        method = Method(approach, n_samples, max_coalitions, bandwidth, seed, progress)
        data, background = as_pandas(data), as_pandas(background)
        posteriors = ready_for_gaps(self._posteriors, data, background)
        game = posteriors, data, background, background_weights, groups, method, scale, prob
        if at is not None or since is not None:
            check_choice("scale", scale, ("link", "response"))
            return ShapleyValues(explain_risk(*game, at, since))
        return ShapleyValues(explain_fit(*game))

    def check(self, *, at: float | None = None) -> Check:
        """What the training rows say against this fit, and what to do about it: a short table.

        It has calibration, the residuals along each predictor, interactions that were missed, the
        noise, influential rows, and leave-one-out accuracy. Its `plot()` draws them.

        For a time to event it adds proportional hazards, the mean curve against Kaplan-Meier, and
        concordance. Risks are calibrated by the time `at`; by default, one after most events.
        """
        return check_fit(self._posteriors, self.model, at)

    def plot_forest(
        self, terms: int | Sequence[str] = 20, prob: float = 0.95, ax: "Axes | None" = None
    ) -> "Axes":
        """Coefficients with intervals: for these labels of `summary`, or this many terms.

        A number picks the terms that stand furthest from 0 for their sd, or the most important
        ones of a rule ensemble. A bend counts only as far as the draws agree on its shape.
        A slope is drawn for a round change near one sd, which its label gives.
        """
        from bayint.plots.rankings import forest

        check_between("prob", prob, 0, 1)
        return forest(chosen_terms(self._posteriors, terms, prob), prob, ax)

    def to_arviz(self, log_likelihood: bool = False) -> "xr.DataTree":
        """The draws in ArviZ's schema, with the training rows' outcomes as `y`.

        `effect` holds the terms as `summary` shows them. `log_likelihood=True` adds a value for
        each draw and training row, which LOO needs. Imputations follow each other as chains, so
        judge convergence on each of `fit.imputations`.
        """
        from bayint.posterior.arviz import arviz_tree

        return arviz_tree(self._posteriors, log_likelihood)

    def save(self, path: str | PathLike[str], include_data: bool = False) -> None:
        """Write one netCDF file, whole or not at all, for `bayint.load`.

        It replaces an earlier saved fit, but raises FileExistsError for any other file.
        It holds no participant's row unless `include_data` is True. That is no promise of
        anonymity: see docs/saving.md.
        """
        from bayint.storage import netcdf

        check_flag("include_data", include_data)
        netcdf.write(path, self._settings(), self._posteriors, include_data)

    def _problems(self) -> list[str]:
        """Those of the sampler's convergence, and of the imputing's."""
        record = self._imputation
        stuck = [f"imputing has {record.findings}"] if record and not record.converged else []
        return self.diagnostics.problems() + stuck

    def _settings(self) -> dict[str, Any]:
        return {"model": self.model, "engine": self.engine, "seed": self.seed, "notes": self.notes}

    def _facts(self) -> dict[str, str]:
        return fit_facts(self._posteriors, self.diagnostics, self.model, self.engine, self.seed)


def load(path: str | PathLike[str]) -> Fit:
    """Read a file that `Fit.save` wrote. It needs no CmdStan, and runs no code from the file.

    Parameters
    ----------
    path
        The saved fit, from this version of bayint or an earlier one.

    Examples
    --------
    >>> bayint.fit(bayint.datasets.load_nhanes(), "sbp", ["age", "sex"]).save("sbp.nc")
    >>> bayint.load("sbp.nc").summary()
    """
    from bayint.storage import netcdf

    settings, posteriors = netcdf.read(path)
    return Fit(posteriors, **settings)
