"""`Posterior`: a model fitted to one table. A `Fit` has one for each imputation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import listing
from bayint._support.arrays import Floats
from bayint._support.errors import InputError, Message, Remedy, Wording
from bayint.data.coding import Rows, filled, read_rows, read_rows_with_gaps
from bayint.data.columns import Column, Constant
from bayint.data.frames import incomplete_rows, read_weights, select_columns
from bayint.data.imputations import Frames, per_imputation
from bayint.data.outcome import read_person_time
from bayint.data.training import Training, outcome_columns, read_again
from bayint.data.units import Grouping
from bayint.engines.diagnostics import Diagnostics
from bayint.engines.records import Draws, shape_and_dispersion
from bayint.families.clusters.likelihood import Clustered
from bayint.families.family import Family, Parameters
from bayint.families.likelihood import Likelihood
from bayint.families.survival.baseline import Baseline
from bayint.imputation.new_rows import NewRowImputer
from bayint.imputation.record import Imputation
from bayint.posterior.residuals import eta_moments
from bayint.posterior.robust import Robustness
from bayint.shapley.closed_form import background_means
from bayint.terms.curves import Fenced
from bayint.terms.design import Design


@dataclass(frozen=True, eq=False)
class Posterior:
    columns: tuple[Column, ...]
    family: Family
    design: Design
    draws: Draws
    diagnostics: Diagnostics
    n_rows: int
    n_dropped: int
    training: Training | None  # absent from a fit that was saved without its rows
    saved_means: Floats | None = None  # what such a fit keeps of them, as a background
    withheld: str = ""  # or why it does not
    robust: Robustness | None = None  # if `draws` have had the robust step
    sampled_coef: Floats | None = None  # the coefficients before it; saved only with the rows
    baseline: Baseline | None = None  # of a time to event; its draws go with those of `coef`
    competing: tuple["Posterior", ...] = ()  # a fit for each other cause, paired draw by draw
    imputation: Imputation | None = None  # with missing="impute"
    grouping: Grouping | None = None  # of clusters, or of a survey
    robust_by_units: bool = False  # whether `draws` have had the robust step for those

    @property
    def cluster_sd(self) -> Floats:
        """Shape (all draws,): of the clusters' intercepts, on the link scale; 0 without any."""
        return np.ravel(self.draws.scales.get("cluster_sd", 0 * self.draws.coef[..., 0]))

    @property
    def relative_cluster_sd(self) -> Floats:
        """The same, in sds of the noise for a family that has one."""
        return np.asarray(self.cluster_sd / np.ravel(self.draws.scales.get("sigma", 1.0)))

    @property
    def likelihood(self) -> Likelihood:
        """Of the training rows, with any clusters' intercepts integrated out at their median sd."""
        training = self.own_rows("")
        likelihood, clusters = training.likelihood, training.clusters
        if clusters is None:
            return likelihood
        outcome = likelihood.outcome
        eta = self.design.terms.combine(self.coef.mean(axis=1), training.x)
        clustered = Clustered.of(likelihood, clusters, float(np.median(self.relative_cluster_sd)))
        shape, _ = shape_and_dispersion(self.draws)
        return clustered.tuned((eta - outcome.centre) / outcome.unit, shape)

    def row_weights(self, frame: pd.DataFrame | None) -> Floats | None:
        """A survey's weights, for the training rows or for a frame that has their column."""
        if not (self.grouping and (survey := self.grouping.survey)):
            return None
        if frame is None:
            return self.training.weights if self.training else None
        has_weights = survey.weights in frame.columns
        return read_weights("The survey's weights", survey.weights, frame) if has_weights else None

    def as_sampled(self) -> "Posterior":
        """With the engine's own draws, to which the likelihood belongs. It needs the rows."""
        if self.sampled_coef is None:
            return self
        return replace(self, draws=replace(self.draws, coef=self.sampled_coef), sampled_coef=None)

    @property
    def causes(self) -> tuple["Posterior", ...]:
        """Itself, and any that compete. All take the same encoded rows."""
        return self, *self.competing

    @property
    def coef(self) -> Floats:
        """Shape (terms, all draws)."""
        return self.draws.coef.reshape(-1, len(self.design.terms)).T

    @cached_property
    def training_eta(self) -> Floats:
        """Shape (2, training rows): the mean of eta over the draws, and roughly its variance."""
        return eta_moments(self.design.terms, self.own_rows("").x, self.draws.coef)

    def eta(self, x: Floats) -> Floats:
        """Shape (rows, all draws)."""
        return self.design.terms.evaluate(x).T @ self.coef

    def read(self, argument: str, frame: pd.DataFrame | None) -> Rows:
        """The rows that a user passed, or else the training rows."""
        if frame is not None and self.imputation and self.imputation.total > 1:
            return self._imputed(argument, frame, self.imputation)
        if frame is not None:
            return read_rows(argument, frame, self.columns)
        remedy: Message = (
            "Pass ",
            Wording(f"{argument}=, a DataFrame", f"--{argument}, a file"),
            " of the predictors",
        )
        if argument == "background" and self.withheld:
            remedy = remedy, f" (even their means were left out, since {self.withheld})"
        training = self.own_rows(remedy)
        return Rows(training.rows, training.x, training.imputed)

    def _imputed(self, argument: str, frame: pd.DataFrame, imputation: Imputation) -> Rows:
        given, x, _ = read_rows_with_gaps(argument, frame, self.columns)
        if not (gaps := np.isnan(x)).any():
            return Rows(given, x)
        self.own_rows(
            f"It needs them to impute the gaps in {argument} ({incomplete_rows(given)[1]}). "
            "Remove or complete those rows"
        )
        x = self._imputer.completed(x, imputation)
        return Rows(filled(given, self.columns, x, gaps), x, gaps)

    @cached_property
    def _imputer(self) -> NewRowImputer:
        return NewRowImputer(self.own_rows(""))

    def own_rows(self, remedy: Message) -> Training:
        if self.training is None:
            raise InputError(
                "This fit was saved without its training rows. ",
                remedy,
                Wording(
                    "; or save the original again with include_data=True.",
                    "; or fit again with --include-data.",
                ),
            )
        return self.training

    def with_rows(self, frame: pd.DataFrame | None) -> "Posterior":
        """With its training rows. A fit that was saved without them needs them in `frame`."""
        if self.training is not None:
            return self
        if self.imputation and self.imputation.total > 1:
            self.own_rows(
                Remedy(
                    "A corrected effect needs them as they were imputed. Pass {corrected} for the "
                    "model's own, shrunk figure",
                    corrected=False,
                )
            )
        needed = outcome_columns(self.family) + (self.grouping.columns if self.grouping else [])
        if (
            frame is not None
            and len(frame) == self.n_rows
            and set(needed) <= set(frame.columns)
            and (
                training := read_again(
                    frame, self.columns, self.family, self.n_dropped, self.grouping
                )
            )
            and self._describes(training)
        ):
            pairs = zip(self.competing, training.competing(), strict=True)
            competing = tuple(replace(cause, training=own) for cause, own in pairs)
            return replace(self, training=training, competing=competing)
        remedy = (
            f"A corrected effect needs them: pass all {self.n_rows:,} as ",
            Remedy("{data}, with "),
            listing(needed),
            Remedy("; or pass {corrected} for the model's own, shrunk figure", corrected=False),
        )
        return replace(self, training=self.own_rows(remedy))

    def _describes(self, training: Training) -> bool:
        """Whether these can be the training rows. A fenced column keeps too little to tell."""
        fenced = {f.predictor for f in self.design.terms.factors if isinstance(f, Fenced)}
        return all(
            j in fenced or isinstance(column, Constant) or column.describes(*training.counted(j))
            for j, column in enumerate(self.columns)
        )

    def person_time(self, argument: str, frame: pd.DataFrame | None) -> Floats | None:
        """That of the rows that a user passed, or else the training rows'. None if unused."""
        name = self.family.person_time
        if name is None:
            return None
        if frame is None:
            return self.own_rows(f"Pass {argument}=, a DataFrame").person_time
        if name not in frame.columns:
            raise InputError(
                f"A new count depends on its person-time, but {argument} has no column {name!r}. ",
                Remedy("Add it, or pass {interval} for rates.", interval="mean"),
            )
        return read_person_time(select_columns(argument, frame, [name]).iloc[:, 0])

    def background(self, frame: pd.DataFrame | None, weights: Any) -> tuple[Floats, Floats]:
        """Encoded rows, and their weights: by default a survey's."""
        given, x, _ = self.read("background", frame)
        weights = self.row_weights(frame) if weights is None else weights
        return x, read_weights("background_weights", weights, given if frame is None else frame)

    def background_means(self, frame: pd.DataFrame | None = None, weights: Any = None) -> Floats:
        if frame is None and weights is None and self.saved_means is not None:
            return self.saved_means
        return background_means(self.design.terms, *self.background(frame, weights))

    def term_draws(self, labels: "pd.Index[Any]") -> Floats:
        """Shape (labels, chains, draws), as a reader sees the terms; 0 for one that is absent."""
        table = self.design.table
        positions = pd.Index(table.labels).get_indexer(labels)
        effects = np.zeros((len(labels), *self.draws.coef.shape[:2]))
        effects[positions >= 0] = table.effects(self.draws.coef, positions[positions >= 0])
        return effects


def read_each(posteriors: Sequence[Posterior], argument: str, frames: Frames | None) -> list[Rows]:
    """The rows for each imputation."""
    each = per_imputation(argument, frames, len(posteriors))
    return [p.read(argument, frame) for p, frame in zip(posteriors, each, strict=True)]


def row_weights(posteriors: Sequence[Posterior], data: Frames | None) -> Floats | None:
    """A survey's, which are the same in every imputation."""
    return posteriors[0].row_weights(per_imputation("data", data, len(posteriors))[0])


def family_parameters(posteriors: Sequence[Posterior]) -> Parameters:
    """The family's own parameters, with the draws of every imputation on one axis."""
    names = posteriors[0].family.parameters
    return {name: np.ravel([each.draws.scales[name] for each in posteriors]) for name in names}


def with_person_time(eta: Floats, person_time: Floats | None, rows: slice) -> Floats:
    """From the log rates of some rows, of shape (rows, draws), to their log expected counts."""
    return eta if person_time is None else eta + np.log(person_time[rows, None])


def count_draws(posteriors: Sequence[Posterior]) -> int:
    return sum(posterior.draws.coef[..., 0].size for posterior in posteriors)
