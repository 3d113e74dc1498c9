"""The rows that effects are averaged over, with the posterior of each imputation."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayint._support.arrays import Floats, check_size, shares_within
from bayint._support.errors import InputError
from bayint._support.intervals import Intervals
from bayint._support.parallel import add_up, single_threaded_blas
from bayint.data.coding import Rows
from bayint.data.imputations import Frames, per_imputation
from bayint.data.strata import read_strata
from bayint.effects.adjustment import adjustment
from bayint.effects.by_time import ByTime, Period
from bayint.effects.exposures import Exposure
from bayint.effects.overlap import ROWS_PER_TERM, check_informed, outside
from bayint.effects.scenarios import Scenario, Scenarios
from bayint.families.links import Measure, Transform
from bayint.posterior.intercepts import over_clusters
from bayint.posterior.posterior import Posterior, read_each, row_weights

_COLUMNS = (
    *("contrast", "value", "against", "measure", "kind", "rows", *Intervals._fields),
    *("outside", "tail_prob", "draw", "estimate"),
)


class Question(NamedTuple):
    """What a user asks for."""

    exposures: Sequence[Exposure]
    measure: Measure
    period: Period | None  # for a measure by some time
    data: Frames | None
    by: Any = None
    crossed: bool = (
        False  # each exposure's values with each of the other's; else they move together
    )


class Cohort:
    """With the model's own, uncorrected outcomes. It refuses exposures without overlap."""

    def __init__(self, posteriors: Sequence[Posterior], question: Question) -> None:
        self.posteriors, self.family = posteriors, posteriors[0].family
        self.exposures, self.measure, self.period, data, by, crossed = question
        settings = [exposure.settings for exposure in self.exposures]
        chosen = [exposure.predictor for exposure in self.exposures]
        self.pairs = (
            list(combinations(chosen, 2)) if crossed else []
        )  # whose products are asked for
        self.rows = read_each(posteriors, "data", data)
        frames = per_imputation("data", data, len(posteriors))
        self.strata = read_strata(
            by, [r.given for r in self.rows] if data is None else frames, _COLUMNS
        )
        self.weights = row_weights(posteriors, data)
        self.shares = [shares_within(codes, self.weights) for codes in self.strata.codes]
        remedy = "Compare fewer values, or pass fewer rows."
        n_values = math.prod(map(len, settings)) if crossed else sum(map(len, settings))
        check_size("This effect", remedy, values=n_values, rows=self.rows[0].x.shape[1])
        self.scenarios = list(product(*settings) if crossed else zip(*settings, strict=True))
        # For each exposure, of shape (imputations, contrasts, rows); NaN without the training rows.
        self.outside = [
            np.array(list(map(partial(_outside, each), posteriors, self.rows)))
            for each in self.exposures
        ]
        self.by_time = [
            ByTime(posterior, frame, self.period, self.measure)
            for posterior, frame in zip(posteriors, frames, strict=True)
            if self.period
        ]
        with single_threaded_blas():
            self._prepare()

    def _prepare(self) -> None:
        first = self.posteriors[0]
        if training := first.training:
            adjusted = adjustment(first.design.terms, training.x, self.exposures, self.pairs)
            if len(training.y) >= ROWS_PER_TERM * adjusted.free.sum():
                check_informed(adjusted, training.x, self.exposures, training.columns, "")

    def means(self, scenarios: Sequence[Scenario], on_scale: bool = False) -> Floats:
        """Shape (scenarios, strata, draws): the mean outcome, or its mean on the measure's scale.

        With several times, each scenario takes a line for each.
        """
        found = []
        for number, posterior in enumerate(self.posteriors):
            rows = self.rows[number].x, self.strata.codes[number], self.shares[number]
            sds = [cause.cluster_sd for cause in posterior.causes]
            transform = self._transform(on_scale, sds[0])
            if self.period:
                by_time = self.by_time[number].over_clusters([] if on_scale else sds)
                found.append(by_time.averages(scenarios, *rows, transform))
            else:
                under = Scenarios(posterior.design.terms, posterior.coef, scenarios)
                found.append(under.averages(*rows, transform))
        return np.dstack(found)

    def on_scale(self, scenarios: Sequence[Scenario], conditional: bool) -> Floats:
        """A marginal measure averages the outcome first, and a conditional one last."""
        if conditional and self.measure.is_ratio:
            return self.means(scenarios, on_scale=True)
        return marginal(self.means(scenarios), self.measure)

    def _transform(self, on_scale: bool, cluster_sd: Floats) -> Transform:
        """From a row's eta, or its outcome by a time, to what is averaged.

        A mean outcome is that over all clusters; one on the measure's scale is a typical one's.
        """
        if self.period:
            return (self.measure.from_mean if on_scale else None) or np.asarray
        link = self.family.link
        if on_scale or link.is_identity or not cluster_sd.any():
            return (self.measure.from_eta if on_scale else link.mean) or np.asarray
        nodes = list(over_clusters([cluster_sd]))
        return lambda eta: add_up(weight * link.mean(eta + shift) for weight, (shift,) in nodes)


def _outside(exposure: Exposure, posterior: Posterior, rows: Rows) -> NDArray[Any]:
    if posterior.training is None:
        return np.full((len(exposure.settings) - 1, rows.x.shape[1]), np.nan)
    return outside(exposure, rows.x, posterior.training.x)


def marginal(means: Floats, measure: Measure) -> Floats:
    if measure.by_time and measure.is_ratio and not means.all():
        raise InputError(
            f"A {measure.name} needs an outcome above 0, but at the start of follow-up no one has "
            "had an event. Give a later time."
        )
    return means if measure.from_mean is None else measure.from_mean(means)


def kind(conditional: bool) -> str:
    return "conditional" if conditional else "marginal"


def stratum_names(labels: pd.DataFrame) -> list[str]:
    """Each stratum in words; empty if there are no strata."""
    columns = [
        values.astype(object).mask(values.isna(), "missing").tolist()
        for _, values in labels.items()
    ]
    return [", ".join(str(column[at]) for column in columns) for at in range(len(labels))]
