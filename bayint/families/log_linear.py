"""What the families with a log link share, and what those of counts do."""

from collections.abc import Hashable, Iterator, Mapping

import numpy as np
from scipy.special import betainc

from bayint._support.arguments import listing
from bayint._support.arrays import Bools, Floats
from bayint._support.errors import InputError, Message, Remedy
from bayint._support.intervals import Intervals
from bayint._support.scales import Scale
from bayint.data.columns import Categorical, Column, Numeric
from bayint.families.family import Family, Parameters, SampledOutcome
from bayint.families.links import LOG, Measure

# A new count's distribution is averaged over this many draws. Its own noise dwarfs that error.
_MIXED_DRAWS = 250
_POISSON_EXCESS = 1e-6  # too little overdispersion to tell from none
_LARGEST_SIMULATED_ETA = 30.0  # a count is then still exact in double precision
SHAPE_PRIOR = "1/√shape had an Exponential(1) prior"


class LogLinear(Family):
    link = LOG

    @property
    def response_scale(self) -> Scale:
        return Scale(f"{self.outcome.name} units", f"mean of {self.outcome.name}")

    @property
    def observation_scale(self) -> Scale:
        return Scale(f"{self.outcome.name} units", f"units of {self.outcome.name}")

    @property
    def link_scale(self) -> Scale:
        return Scale(self.link_units(self.outcome.name), f"log {self.response_scale.full}")

    @property
    def measures(self) -> Mapping[str, Measure]:
        return self._measures_of("mean")

    @staticmethod
    def _measures_of(quantity: str) -> dict[str, Measure]:
        return {
            f"{quantity}_difference": Measure(f"{quantity} difference", np.exp, None, False),
            f"{quantity}_ratio": Measure(f"{quantity} ratio", None, np.log, True),
        }

    @property
    def assumptions(self) -> str:
        offset = "" if self.person_time is None else f", and the offset log({self.person_time})"
        return f"The link was the logarithm{offset}."

    def as_sampled(self, y: Floats, person_time: Floats | None) -> SampledOutcome:
        """eta is measured from the log of the overall mean, or rate."""
        time = np.ones(len(y)) if person_time is None else person_time
        centre = float(np.log(y.sum() / time.sum()))
        return SampledOutcome(y, np.log(time) + centre, centre)

    @classmethod
    def link_units(cls, outcome: Hashable) -> str:
        return f"log {cls.mean_name}"

    @classmethod
    def simulated_eta(cls, sd: float, threshold: float) -> tuple[float, float]:
        """At the threshold the mean is 1, and a Poisson row as informative as a Gaussian one."""
        return threshold, 1 / sd

    @staticmethod
    def _simulated_mean(eta: Floats) -> Floats:
        if (largest := np.abs(eta).max(initial=0)) > _LARGEST_SIMULATED_ETA:
            raise InputError(
                f"The true log mean lies {largest:.3g} from 0, which is too far to simulate. ",
                Remedy("Raise {sd}, by which it is divided."),
            )
        return np.exp(eta)

    @classmethod
    def _refuse(cls, name: Hashable, y: Floats, bad: Bools, needed: str, remedy: Message) -> None:
        if bad.any():
            raise InputError(
                f"A {cls.title} outcome must be {needed}, but {name!r} is not in "
                f"{bad.sum():,} rows ({listing(np.unique(y[bad]), 4)}). ",
                remedy,
            )


class Counts(LogLinear):
    """With person-time, the mean is a rate. Without it, a rate per row."""

    mean_name, takes_person_time, counts_events = "rate", True, True

    @classmethod
    def check_values(cls, name: Hashable, y: Floats) -> None:
        cls._refuse(name, y, y < 0, "0 or more", "If those are missing codes, make them missing.")
        remedy = Remedy(
            "For a rate, give its count as the outcome and its denominator as {person_time}; for "
            "a positive amount, pass {family}.",
            family="gamma",
        )
        cls._refuse(name, y, y != np.floor(y), "a whole number", remedy)

    def cautions(self, columns: tuple[Column, ...], x: Floats, y: Floats) -> Iterator[Message]:
        for column, values in zip(columns, x, strict=True):
            if isinstance(column, Categorical):
                events = np.bincount(values.astype(np.intp), y)
                if empty := [column.levels[level] for level in np.flatnonzero(events == 0)]:
                    yield (
                        f"Every count is 0 where {column.name!r} is {listing(empty)}. The data "
                        "then set no lower limit on that rate: read only the upper end of its "
                        "intervals, or merge levels."
                    )

    @property
    def response_scale(self) -> Scale:
        per = "row" if self.person_time is None else f"unit of {self.person_time}"
        return Scale("rate", f"rate of {self.outcome.name} per {per}")

    @property
    def observation_scale(self) -> Scale:
        over = "" if self.person_time is None else f" over each row's {self.person_time}"
        return Scale("count", f"count of {self.outcome.name}{over}")

    @property
    def measures(self) -> Mapping[str, Measure]:
        return self._measures_of("rate") | self._measures_of("mean")

    @property
    def description(self) -> str:
        time = "" if self.person_time is None else f"; person-time in {self.person_time}"
        return super().description + time

    def latent_variance(self, parameters: Parameters) -> Floats | float:
        """That of a log-normal variable with the mean count's mean and variance."""
        assert isinstance(self.outcome, Numeric)
        return np.asarray(
            np.log1p(1 / max(self.outcome.mean, 1e-300) + 1 / parameters.get("shape", np.inf))
        )

    def effective_rows(self, y: Floats) -> float:
        """Rare counts say as much as rare events of a binary outcome."""
        return min(len(y), 4 * int(np.count_nonzero(y)))

    def observation_intervals(self, mean: Floats, parameters: Parameters, prob: float) -> Intervals:
        """The least counts at which the predictive distribution reaches each tail's share."""
        kept, tail = slice(None, None, max(1, mean.shape[1] // _MIXED_DRAWS)), (1 - prob) / 2
        excess = mean[:, kept] / parameters["shape"][kept] if self.parameters else 0 * mean[:, kept]
        excess = parameters.get("variance_ratio", 1.0) * (1 + excess) - 1
        ends = (_quantile(mean[:, kept], excess, share) for share in (tail, 1 - tail))
        return Intervals(mean.mean(axis=1), *ends)


def _quantile(mean: Floats, excess: Floats, share: float) -> Floats:
    """Of a mixture of negative binomial counts, of variance mean (1 + excess), in each row.

    Each row's count is doubled until it is enough, and then found by bisection.
    """
    short, enough = np.full(len(mean), -1.0), np.full(len(mean), np.inf)
    trial, excess = np.floor(np.median(mean, axis=1)), np.maximum(excess, _POISSON_EXCESS)
    shape, odds = mean / excess, excess / (1 + excess)
    while (rows := np.flatnonzero((short < trial) & (trial < enough))).size:
        beyond = betainc(trial[rows, None] + 1, shape[rows], odds[rows])
        reached = 1 - beyond.mean(axis=1) >= share
        enough[rows[reached]], short[rows[~reached]] = trial[rows[reached]], trial[rows[~reached]]
        trial = np.where(np.isinf(enough), 2 * short + 1, np.floor((short + enough) / 2))
    return enough
