"""`Fit`: a fitted model of any kind."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayint.arguments import check_between, check_choice, check_count, listing
from bayint.arrays import Floats, check_size
from bayint.data.coding import read_rows
from bayint.data.columns import Categorical, Constant, Numeric
from bayint.data.frames import read_weights
from bayint.data.training import Training
from bayint.intervals import SUMMARY_COLUMNS, Intervals, draw_blocks, intervals_of, summary_of
from bayint.labels import draws_array, name_index, row_index, with_scale
from bayint.models.design import Design, Model
from bayint.models.families import Family
from bayint.parallel import in_threads
from bayint.printout import Printable
from bayint.samplers.diagnostics import Diagnostics, r_hat_and_ess
from bayint.samplers.records import Draws
from bayint.shapley.closed_form import background_means
from bayint.shapley.players import assign_players
from bayint.shapley.values import ShapleyValues


class Fit(Printable):
    """A posterior sample with what is needed to predict and explain; made by `bayint.fit`.

    Attributes
    ----------
    model, engine
        As given to `bayint.fit`.
    seed
        The seed that repeats this fit, also when none was given.
    diagnostics
        The largest `r_hat`, the smallest bulk `ess`, Stan's `divergences`, and `converged`.
    """

    def __init__(
        self,
        *,
        model: Model,
        engine: str,
        seed: int,
        training: Training,
        family: Family,
        design: Design,
        draws: Draws,
        diagnostics: Diagnostics,
    ) -> None:
        self.model, self.engine, self.seed, self.diagnostics = model, engine, seed, diagnostics
        self._training, self._family, self._design, self._draws = training, family, design, draws

    @property
    def outcome(self) -> Hashable:
        return self._family.outcome.name

    @property
    def family(self) -> str:
        return self._family.name

    @property
    def predictors(self) -> tuple[Hashable, ...]:
        return tuple(column.name for column in self._training.columns)

    @property
    def n_rows(self) -> int:
        return len(self._training.y)

    @property
    def n_dropped(self) -> int:
        """The incomplete rows that missing="drop" left out."""
        return self._training.n_dropped

    def summary(self, prob: float = 0.95, n_rules: int | None = 20) -> pd.DataFrame:
        """A row for each term: its coefficient's mean, sd, lower, upper, r_hat and (bulk) ess.

        Effects are per unit of a numeric predictor, and for each level against the first.

        A rule ensemble lists its linear terms, then the `n_rules` most important rules (None for
        all), with two more columns. `support` is the share of training rows where a rule holds.
        `importance` is the mean absolute coefficient times the sd of what it multiplies.
        """
        check_between("prob", prob, 0, 1)
        if n_rules is not None:
            check_count("n_rules", n_rules, 0)
        report = self._design.report
        effects = report.effects(self._draws.coef)
        shown, ranking = (
            report.ranking.top(effects, n_rules)
            if report.ranking
            else (np.arange(len(effects)), {})
        )
        effects = effects[shown]
        columns = dict(zip(("r_hat", "ess"), r_hat_and_ess(effects), strict=True))
        summaries = summary_of(effects.reshape(len(effects), -1), prob)
        columns = dict(zip(SUMMARY_COLUMNS, summaries, strict=True)) | columns | ranking
        table = pd.DataFrame(columns, index=name_index(report.labels, "term")[shown])
        return with_scale(table, self._family.link_scale)

    def predict(
        self,
        new: pd.DataFrame | None = None,
        prob: float = 0.95,
        scale: str = "response",
        interval: str = "mean",
    ) -> pd.DataFrame:
        """The posterior mean, lower and upper for each row, on the index of `new`.

        Parameters
        ----------
        new
            Rows with the predictors' names; by default the training rows.
        prob
            The probability inside the equal-tailed interval.
        scale
            "response" or "link": for a binomial outcome, probability or log-odds.
        interval
            For the "mean", or for a new "observation", which includes the noise.
        """
        check_between("prob", prob, 0, 1)
        check_choice("scale", scale, ("response", "link"))
        check_choice("interval", interval, ("mean", "observation"))
        family = self._family
        if (scale, interval) == ("link", "observation") and not family.identity_link:
            raise ValueError(
                f'An observation of {self.outcome!r} has no value on scale="link". '
                'Use scale="response", or interval="mean".'
            )
        rows, x = self._read("new", new)

        def of_block(block: slice) -> Intervals:
            eta = self._eta(x[:, block])
            if interval == "observation":
                return family.observation_intervals(family.mean(eta), self._draws, prob)
            return intervals_of(eta if scale == "link" else family.mean(eta), prob)

        blocks = draw_blocks(len(rows), self._draws.coef[..., 0].size)
        figures = np.hstack(list(in_threads(of_block, blocks)))
        table = pd.DataFrame(figures.T, index=rows.index, columns=list(Intervals._fields))
        return with_scale(table, family.link_scale if scale == "link" else family.response_scale)

    def shapley(
        self,
        data: pd.DataFrame | None = None,
        background: pd.DataFrame | None = None,
        groups: Mapping[Any, Iterable[Hashable]] | None = None,
        approach: str = "interventional",
        prob: float = 0.95,
        background_weights: Any = None,
    ) -> ShapleyValues:
        """Exact Shapley values of the linear predictor, for every posterior draw.

        Parameters
        ----------
        data
            The rows to explain; by default the training rows.
        background
            The rows to compare with, all of which are used; by default the training rows.
        groups
            Columns that play as one, by the group's name. Other columns play alone.
        approach
            "interventional": columns outside a coalition come jointly from a background row.
        prob
            The probability inside the equal-tailed intervals.
        background_weights
            A weight for each background row: an array, a Series, or a column of `background`.
        """
        check_choice("approach", approach, ("interventional",))
        check_between("prob", prob, 0, 1)
        features, player_of = assign_players(self.predictors, groups)
        rows, x = self._read("data", data)
        background_rows, background_x = self._read("background", background)
        weighed = background_rows if background is None else background
        weights = read_weights("background_weights", background_weights, weighed)
        return ShapleyValues(
            terms=self._design.terms,
            parts=self._design.parts,
            coef=self._draws.coef,
            rows=rows,
            x=x,
            background_means=background_means(self._design.terms, background_x, weights),
            features=features,
            player_of=player_of,
            prob=prob,
            scale=self._family.link_scale,
        )

    def to_arviz(self, log_likelihood: bool = False) -> xr.DataTree:
        """The draws in ArviZ's schema, with the training rows' outcomes as `y`.

        `effect` holds the terms as `summary` shows them. `log_likelihood=True` adds a value for
        each draw and training row, which LOO needs.
        """
        report, draws, training = self._design.report, self._draws, self._training
        effects = np.moveaxis(report.effects(draws.coef), 0, -1)
        terms = name_index(report.labels, "term")
        posterior = {"effect": draws_array(effects, terms, scale=self._family.link_scale.full)}
        for name, values in draws.scales.items():
            axes = [
                name_index(labels, axis)
                for axis, labels in self._design.scale_axes.get(name, {}).items()
            ]
            posterior[name] = draws_array(values.copy(), *axes)
        rows = row_index(training.rows)
        groups = {
            "posterior": posterior,
            "sample_stats": {k: draws_array(v.copy()) for k, v in draws.sample_stats.items()},
            "observed_data": {"y": xr.DataArray(training.y.copy(), {"row": rows.to_numpy()})},
            "log_likelihood": {"y": draws_array(self._log_likelihood(), rows)}
            if log_likelihood
            else {},
        }
        attrs = {"inference_library": "bayint", "outcome": self._family.description}
        return xr.DataTree.from_dict(
            {name: xr.Dataset(group, attrs=attrs) for name, group in groups.items() if group}
        )

    def _read(self, argument: str, frame: pd.DataFrame | None) -> tuple[pd.DataFrame, Floats]:
        if frame is None:
            return self._training.rows, self._training.x
        return read_rows(argument, frame, self._training.columns)

    def _eta(self, x: Floats) -> Floats:
        """Shape (rows, all draws)."""
        coef = self._draws.coef
        return self._design.terms.evaluate(x).T @ coef.reshape(-1, coef.shape[2]).T

    def _log_likelihood(self) -> Floats:
        chains, draws, _ = self._draws.coef.shape
        remedy = "Fit with fewer draws, or compare models on held-out rows."
        check_size("The pointwise log-likelihood", remedy, draws=chains * draws, rows=self.n_rows)
        x, y = self._training.x, self._training.y
        result = np.empty((chains * draws, self.n_rows))

        def fill(rows: slice) -> None:
            eta = self._eta(x[:, rows])
            result[:, rows] = self._family.log_likelihood(y[rows], eta, self._draws).T

        list(in_threads(fill, draw_blocks(self.n_rows, chains * draws)))
        return result.reshape(chains, draws, -1)

    def _facts(self) -> dict[str, str]:
        columns, diagnostics = self._training.columns, self.diagnostics
        chains, draws, _ = self._draws.coef.shape
        dropped = f" ({self.n_dropped:,} incomplete rows dropped)" if self.n_dropped else ""
        (first, part), (second, _) = self._design.parts.items()
        n_first, n_second = len(part.terms), len(self._design.terms) - 1 - len(part.terms)
        verdict = "converged" if diagnostics.converged else "NOT CONVERGED"
        sigma = self._draws.scales.get("sigma")
        facts = {
            "Outcome": self._family.description,
            "Scale": self._family.link_scale.full,
            "Rows": f"{self.n_rows:,}{dropped}",
            "Numeric": ", ".join(str(c.name) for c in columns if isinstance(c, Numeric)),
            "Categorical": "; ".join(
                f"{c.name} ({listing(c.levels, 6)})" for c in columns if isinstance(c, Categorical)
            ),
            "Constant": ", ".join(str(c.name) for c in columns if isinstance(c, Constant)),
            "Model": repr(self.model),
            "Terms": f"an intercept, {n_first:,} {first} and {n_second:,} {second} terms",
            "Residual sd": "" if sigma is None else f"{sigma.mean():.4g}",
            "Sampling": f"{self.engine}, {chains} × {draws:,} draws, seed {self.seed}",
            "Diagnostics": f"{verdict}: "
            + "; ".join(
                diagnostics.problems()
                or [
                    f"R-hat at most {diagnostics.r_hat:.3f}",
                    f"ESS at least {diagnostics.ess:,.0f}",
                ]
            ),
        }
        return {label: text for label, text in facts.items() if text}
