"""The family of a time to event. The outcome's levels are: censored, the event, other causes."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from bayint._support.arguments import listing
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, Message, Remedy, Wording
from bayint._support.intervals import Intervals
from bayint._support.scales import Scale
from bayint.data.columns import Categorical, Column, Numeric
from bayint.families.binomial import named_event
from bayint.families.family import Family, Parameters, SampledOutcome
from bayint.families.follow_up import FollowUp, Timing
from bayint.families.likelihood import Likelihood
from bayint.families.links import IDENTITY, LOG, LOGIT, Measure
from bayint.families.survival.incidence import Incidence, RestrictedMean
from bayint.families.survival.partial import PartialLikelihood, density

_OPPOSITES: dict[Hashable, Hashable] = {0: 1, 1: 0, "0": "1", "1": "0", "no": "yes", "yes": "no"}


class Survival(Family):
    outcome: Categorical
    timing: Timing

    name, title, regression = "survival", "time to event", "proportional hazards"
    mean_name, link, counts_events, takes_time = "risk", LOG, True, True
    free_variance, likelihood_kind = False, "a density of its time"
    density = staticmethod(density)

    @classmethod
    def read(
        cls, column: Numeric | Categorical, x: Floats, event: Hashable | None
    ) -> tuple[Self, Floats]:
        """The outcome alone is not enough: see `read_causes`."""
        raise InputError(f"{column.name!r} cannot be a time to event here, as no time is given.")

    @classmethod
    def read_causes(
        cls,
        column: Categorical,
        x: Floats,
        event: Hashable | None,
        censored: Hashable | None,
        timing: Timing,
    ) -> tuple[Self, Ints]:
        """The family, and each row's cause. The column may have a single level."""
        censored, event = _censored_and_event(column, event, censored)
        counts = dict(zip(column.levels, column.counts, strict=True))
        if not counts.get(event):
            raise InputError(
                f"The outcome {column.name!r} has no events: it is {listing(column.levels)} in "
                "every row used. Check it, and any filter on the rows."
            )
        levels = tuple(dict.fromkeys([censored, event, *column.levels]))
        outcome = Categorical(column.name, levels, tuple(counts.get(each, 0) for each in levels))
        positions = np.array([levels.index(level) for level in column.levels])
        return cls(outcome, timing=timing), positions[x.astype(np.intp)]

    def competing(self, follow_up: FollowUp | None) -> Iterator[tuple[Self, FollowUp]]:
        assert follow_up is not None
        name, levels, counts = self.outcome.name, self.outcome.levels, self.outcome.counts
        for cause in (k for k in range(2, len(levels)) if counts[k]):
            swap = np.array([{1: cause, cause: 1}.get(k, k) for k in range(len(levels))])
            outcome = Categorical(
                name, tuple(levels[k] for k in swap), tuple(counts[k] for k in swap)
            )
            yield replace(self, outcome=outcome), follow_up._replace(cause=swap[follow_up.cause])

    def cautions(self, columns: tuple[Column, ...], x: Floats, y: Floats) -> Iterator[Message]:
        for column, values in zip(columns, x, strict=True):
            if isinstance(column, Categorical):
                events = np.bincount(values.astype(np.intp), y)
                if empty := [column.levels[level] for level in np.flatnonzero(events == 0)]:
                    yield (
                        f"No row has {self.event} where {column.name!r} is {listing(empty)}. The "
                        "data then set no lower limit on that hazard: read only the upper end of "
                        "its intervals, merge levels, ",
                        Remedy("or leave the column out with {exclude}."),
                    )

    @property
    def event(self) -> str:
        return f"{self.outcome.name} = {self.outcome.levels[1]}"

    @property
    def response_scale(self) -> Scale:
        return Scale("risk", f"risk of {self.event}")

    @property
    def link_scale(self) -> Scale:
        units = self.link_units(self.outcome.name)
        return Scale(units, f"{units} of {self.event}")

    @property
    def measures(self) -> Mapping[str, Measure]:
        risk: dict[str, Any] = {"by_time": Incidence, "mean_name": "risk", "link": LOGIT}
        time = "restricted mean survival"
        restricted: dict[str, Any] = {
            "by_time": RestrictedMean,
            "mean_name": time,
            "link": IDENTITY,
        }
        return {
            "hazard_ratio": Measure("hazard ratio", None, np.log, True, only_conditional=True),
            "risk_difference": Measure("risk difference", None, None, False, **risk),
            "risk_ratio": Measure("risk ratio", None, np.log, True, **risk),
            "rmst_difference": Measure("RMST difference", None, None, False, **restricted),
        }

    @property
    def description(self) -> str:
        timing, pairs = self.timing, zip(self.outcome.levels, self.outcome.counts, strict=True)
        censored, event, *others = (f"{level!r} ({count:,} rows)" for level, count in pairs)
        parts = [
            f"event = {event}",
            f"competing = {', '.join(others)}" if others else "",
            f"censored = {censored}" if self.outcome.counts[0] else "none censored",
            f"time in {timing.time}" + ("" if timing.entry is None else f", from {timing.entry}"),
            f"a baseline hazard for each {self._strata}" if timing.strata else "",
        ]
        return "; ".join([super().description, *filter(None, parts)])

    @property
    def assumptions(self) -> str:
        timing, others = self.timing, self.outcome.levels[2:]
        entry = "" if timing.entry is None else f", with delayed entry at {timing.entry}"
        strata = f", separately for each {self._strata}" if timing.strata else ""
        competing = (
            " Hazards were cause-specific, and each competing cause had a model of its own, so "
            "that risks are cumulative incidences."
        )
        return (
            f"The event was {self.event}, and the time scale {timing.time}{entry}. Coefficients "
            "had Cox's partial likelihood, with nearby event times grouped. The baseline hazard "
            f"was piecewise constant{strata}. Censoring was taken to be independent of the event, "
            f"given the predictors.{competing if others else ''}"
        )

    @property
    def _strata(self) -> str:
        return " and ".join(str(column.name) for column in self.timing.strata)

    def as_sampled(self, y: Floats, person_time: Floats | None) -> SampledOutcome:
        return SampledOutcome(y, np.zeros(len(y)))

    def likelihood(self, outcome: SampledOutcome, follow_up: FollowUp | None) -> Likelihood:
        assert follow_up is not None
        return PartialLikelihood(self, outcome, follow_up, len(self.timing.levels))

    def effective_rows(self, y: Floats) -> float:
        """An event says as much as a rare one of a binary outcome."""
        return min(len(y), 4 * int(y.sum()))

    def latent_variance(self, parameters: Parameters) -> Floats | float:
        """That of the log cumulative hazard at the time of the event."""
        return np.pi**2 / 6

    def row_weights(self, eta: Floats, shape: float) -> Floats:
        """Here and below, eta includes the log of the row's cumulative baseline hazard."""
        return np.exp(eta)

    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        return np.asarray(y[:, None] * eta - np.exp(eta))

    def observation_intervals(self, mean: Floats, parameters: Parameters, prob: float) -> Intervals:
        raise InputError("A time to event has no interval for a new observation.")

    @classmethod
    def link_units(cls, outcome: Hashable) -> str:
        return "log hazard ratio"

    @classmethod
    def simulated_eta(cls, sd: float, threshold: float) -> tuple[float, float]:
        return threshold, 1 / sd

    @classmethod
    def simulate(cls, eta: Floats, sd: float, shape: float, rng: Generator) -> Floats:
        """The time of the event, whose cumulative hazard is exp(eta) time^shape: Weibull's."""
        return np.asarray(np.exp((np.log(rng.exponential(size=len(eta))) - eta) / shape))


def _censored_and_event(
    column: Categorical, event: Hashable | None, censored: Hashable | None
) -> tuple[Hashable, Hashable]:
    """Those that were given, or that are plain. Only of a constant column may one be absent."""
    name, levels = column.name, column.levels
    if event is not None and event == censored:
        raise InputError(Remedy("{event} and {censored} must differ.", event=event, censored=event))
    if len(levels) == 1:
        (only,) = levels
        plain = only.strip().lower() if isinstance(only, str) else only
        other = (not only) if isinstance(only, bool) else _OPPOSITES.get(plain)
        is_event = only == event or (
            event is None and only != censored and plain in (1, "1", "yes")
        )
        return (other if censored is None else censored, only) if is_event else (only, other)
    if censored is not None and censored not in levels:
        raise InputError(
            Remedy("{censored} is not a value of the outcome ", censored=censored),
            f"{name!r}. Choose from {listing(levels)}.",
            Wording(" If nobody is censored, add it as an unused level of a pandas category."),
        )
    if len(levels) > 2 and (event is None or censored is None):
        raise InputError(
            f"The outcome {name!r} has the values {listing(levels)}, which are taken as competing "
            "causes. ",
            Remedy("Name the cause to model with {event}, and the value for no event with "),
            Remedy("{censored}."),
        )
    if event is None and censored is not None:
        event = next(level for level in levels if level != censored)
    event = named_event(column, event)
    if censored is None:
        censored = next(level for level in levels if level != event)
    return levels[levels.index(censored)], levels[levels.index(event)]
