"""An outcome of two levels, with a logit link. The second level is the event."""

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import expit, log_expit, logit

from bayint._support.arguments import listing
from bayint._support.arrays import Bools, Floats
from bayint._support.compiled import kernel
from bayint._support.elementary import softplus_and_logistic
from bayint._support.errors import InputError, Message, Remedy
from bayint._support.intervals import Intervals
from bayint._support.scales import Scale
from bayint.data.columns import Categorical, Column, Numeric
from bayint.families.family import Family, Parameters, SampledOutcome
from bayint.families.links import LOGIT, Measure


@kernel
def _density(y: Floats, eta: Floats, shape: float, out: Floats) -> None:
    for i in range(len(y)):
        softplus, risk, variance = softplus_and_logistic(eta[i])
        out[0, i], out[1, i], out[2, i] = y[i] * eta[i] - softplus, y[i] - risk, variance


class Binomial(Family):
    outcome: Categorical

    name, title, regression = "binomial", "binomial", "logistic"
    mean_name, link, counts_events = "risk", LOGIT, True
    free_variance = False
    density = staticmethod(_density)

    @classmethod
    def read(
        cls, column: Numeric | Categorical, x: Floats, event: Hashable | None
    ) -> tuple[Self, Floats]:
        if isinstance(column, Numeric) or len(column.levels) > 2:
            values = np.unique(x) if isinstance(column, Numeric) else column.levels
            raise InputError(
                Remedy(
                    "{family} needs an outcome with exactly two levels, but ", family="binomial"
                ),
                f"{column.name!r} has the values {listing(values, 6)}. ",
                Remedy("Recode it to two values, or leave {family} out.", family="binomial"),
            )
        if named_event(column, event) == column.levels[1]:
            return cls(column), x
        return cls(Categorical(column.name, column.levels[::-1], column.counts[::-1])), 1 - x

    def cautions(self, columns: tuple[Column, ...], x: Floats, y: Floats) -> Iterator[Message]:
        for column, values in zip(columns, x, strict=True):
            if where := _separation(column, values, y):
                yield (
                    f"The outcome is separated by {column.name!r}: {where}, all rows have the same "
                    "outcome. The data then limit that effect on one side only, and its mean and "
                    "importance come from the prior. Read only the other end of its intervals, ",
                    Remedy("merge levels, or leave it out with {exclude}."),
                )

    @property
    def response_scale(self) -> Scale:
        return self._scale("probability")

    @property
    def link_scale(self) -> Scale:
        return self._scale(self.link_units(self.outcome.name))

    def _scale(self, measure: str) -> Scale:
        return Scale(measure, f"{measure} of {self.outcome.name} = {self.outcome.levels[1]}")

    @property
    def measures(self) -> Mapping[str, Measure]:
        return {
            "risk_difference": Measure("risk difference", expit, None, is_ratio=False),
            "risk_ratio": Measure("risk ratio", log_expit, np.log, is_ratio=True),
            "odds_ratio": Measure("odds ratio", None, logit, is_ratio=True),
        }

    @property
    def description(self) -> str:
        (other, event), (n_others, n_events) = self.outcome.levels, self.outcome.counts
        return (
            f"{super().description}; event = {event!r} ({n_events:,} rows), "
            f"against {other!r} ({n_others:,})"
        )

    @property
    def assumptions(self) -> str:
        return f"The event was {self.outcome.name} = {self.outcome.levels[1]}."

    def as_sampled(self, y: Floats, person_time: Floats | None) -> SampledOutcome:
        return SampledOutcome(y, np.zeros(len(y)))

    def effective_rows(self, y: Floats) -> float:
        return float(4 * y.sum() * (1 - y.mean()))

    def latent_variance(self, parameters: Parameters) -> Floats | float:
        return math.pi**2 / 3

    def row_weights(self, eta: Floats, shape: float) -> Floats:
        """An upper bound on the curvature, which lets rows of low risk count too."""
        half = np.maximum(np.abs(eta) / 2, 1e-8)
        return np.asarray(np.tanh(half) / (4 * half))

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        return np.asarray(log_expit((2 * y[:, None] - 1) * eta))

    def observation_intervals(self, mean: Floats, parameters: Parameters, prob: float) -> Intervals:
        """The quantiles, each 0 or 1, of one draw with the posterior mean probability."""
        risk, tail = mean.mean(axis=1), (1 - prob) / 2
        return Intervals(risk, *(np.heaviside(risk - end, 0) for end in (1 - tail, tail)))

    @classmethod
    def link_units(cls, outcome: Hashable) -> str:
        return "log-odds"

    @classmethod
    def simulated_eta(cls, sd: float, threshold: float) -> tuple[float, float]:
        """An event is then f, plus logistic noise of that sd, exceeding the threshold."""
        return threshold, math.pi / (sd * math.sqrt(3))

    @classmethod
    def simulate(cls, eta: Floats, sd: float, shape: float, rng: Generator) -> Bools:
        return rng.logistic(size=len(eta)) < eta


def named_event(column: Categorical, event: Hashable | None) -> Hashable:
    """The one that was given, or the one that is plain."""
    levels = column.levels
    if event is None:
        plain = [level.strip().lower() if isinstance(level, str) else level for level in levels]
        if set(plain) not in ({0, 1}, {"0", "1"}, {"no", "yes"}):
            raise InputError(
                f"The outcome {column.name!r} has the values {listing(levels)}, and either could "
                "be the event. ",
                Remedy("Pass {event} or ", event=levels[0]),
                Remedy("{event}.", event=levels[1]),
            )
        return levels[0] if plain[0] in (1, "1", "yes") else levels[1]
    if event not in levels:
        raise InputError(
            Remedy("{event} is not a value of the outcome ", event=event),
            f"{column.name!r}. Choose from {listing(levels)}.",
        )
    return event


def _separation(column: Column, values: Floats, y: Floats) -> str:
    """Where the column's rows have only one outcome, in words; or nothing."""
    if isinstance(column, Categorical):
        risks = np.bincount(values.astype(np.intp), y) / column.counts
        pure = [column.levels[level] for level in np.flatnonzero((risks == 0) | (risks == 1))]
        return f"where it is {listing(pure)}" if pure else ""
    events, others = values[y == 1], values[y == 0]
    apart = events.min() >= others.max() or others.min() >= events.max()
    return "on one side of some value" if apart and isinstance(column, Numeric) else ""
