"""What every family says about its outcome. No code outside this package asks which it has."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayint._support.arguments import listing
from bayint._support.arrays import Floats
from bayint._support.compiled import kernel
from bayint._support.errors import InputError, Message, Remedy, Wording
from bayint._support.intervals import Intervals
from bayint._support.scales import Scale
from bayint.data.columns import Categorical, Column, Numeric
from bayint.families.follow_up import FollowUp, Timing
from bayint.families.links import Link, Measure

if TYPE_CHECKING:
    from bayint.families.likelihood import Likelihood

UNPENALIZED_VARIANCE = 100.0  # of a coefficient that is not shrunk, on the link scale
Parameters = Mapping[str, Floats]  # draws by name; here each has one axis, of all draws


@dataclass(frozen=True, eq=False)
class SampledOutcome:
    """An outcome as it is sampled, so that no prior depends on its units.

    The linear predictor in the data's units is centre + unit * eta, and `y` follows eta + offset.
    """

    y: Floats
    offset: Floats
    centre: float = 0.0
    unit: float = 1.0
    weights: Floats | None = None  # a survey's, which multiply the rows' log densities


@kernel
def _no_shape(statistics: Floats, shape: float) -> float:
    return 0.0


@dataclass(frozen=True)
class Family(ABC):
    """A subclass is registered in `choosing.py`, and has its namesake in `stan/families/`."""

    outcome: Numeric | Categorical
    person_time: Hashable | None = None  # the name of that column, if there is one
    timing: Timing | None = None  # the columns of a time to event

    name: ClassVar[str]
    title: ClassVar[str]  # the name in a sentence
    regression: ClassVar[str]  # as in "Bayesian logistic regression"
    mean_name: ClassVar[str] = "mean"  # what the mean outcome is called
    link: ClassVar[Link]
    # What `log_likelihood` is the log of. Only fits that agree in this can be compared.
    likelihood_kind: ClassVar[str] = "a probability"
    parameters: ClassVar[Mapping[str, str]] = {}  # its own, each with its label in a printout
    takes_person_time: ClassVar[bool] = False
    takes_time: ClassVar[bool] = False
    counts_events: ClassVar[bool] = False  # whether the sum of the outcome is a number of events
    # False if the mean of an independent row fixes its variance, so that no robust step is needed.
    free_variance: ClassVar[bool] = True
    # True if the log-likelihood is quadratic in eta. The rows are then condensed without loss, and
    # the engines draw the noise sd, sigma, by which the priors are scaled.
    quadratic: ClassVar[bool] = False

    # A kernel (y, eta, shape, out), which writes three rows to `out`: each row's log density, less
    # what does not depend on eta; its slope in eta; and minus its second derivative.
    density: ClassVar[Any]
    # A kernel (statistics, shape) for what `density` leaves out that depends on the shape.
    normalizer: ClassVar[Any] = staticmethod(_no_shape)

    @classmethod
    def read(
        cls, column: Numeric | Categorical, x: Floats, event: Hashable | None
    ) -> tuple[Self, Floats]:
        """The family and y, from the outcome read as any column is. By default, y is numbers."""
        y = x if isinstance(column, Numeric) else _levels_as_numbers(cls.title, column, x)
        if event is not None:
            raise InputError(
                Remedy("{event} needs a binomial outcome, but ", event=event),
                f"{column.name!r} is {cls.title} here, with the values "
                f"{listing(np.unique(y), 6)}. ",
                Remedy("Recode it to two values, or leave {event} out.", event=event),
            )
        cls.check_values(column.name, y)
        return cls(Numeric.of(column.name, y)), y

    @classmethod  # noqa: B027  (most families need no check)
    def check_values(cls, name: Hashable, y: Floats) -> None:
        """Refuse numbers that the outcome cannot take."""

    def competing(self, follow_up: FollowUp | None) -> Iterator[tuple[Self, FollowUp]]:
        """For each other cause that can end a row's follow-up, the same with that as the event."""
        return iter(())

    def cautions(self, columns: tuple[Column, ...], x: Floats, y: Floats) -> Iterator[Message]:
        """What a user should know about this outcome in these rows, which can still be fitted."""
        return iter(())

    @property
    @abstractmethod
    def response_scale(self) -> Scale: ...

    @property
    @abstractmethod
    def link_scale(self) -> Scale: ...

    @property
    @abstractmethod
    def measures(self) -> Mapping[str, Measure]:
        """The effect measures, by the names that users give. The first is the default."""

    def ratio_beside(self, measure: Measure) -> Measure | None:
        """The first ratio of the same outcome; None if that can be negative, or is a time."""
        same = (each for each in self.measures.values() if each.by_time is measure.by_time)
        return next((each for each in same if each.is_ratio), None)

    @property
    def observation_scale(self) -> Scale:
        """That of `observation_intervals`."""
        return self.response_scale

    @property
    def description(self) -> str:
        return f"{self.outcome.name} ({self.name})"

    @property
    def assumptions(self) -> str:
        """Sentences for a methods section, to follow the one that names the regression."""
        return ""

    def typical(self, draws: Floats) -> float:
        """The one figure that a printout gives for each of `parameters`."""
        return float(draws.mean())

    def variance(self, mean: Floats, parameters: Mapping[str, float]) -> Floats:
        """Of an outcome with that mean. By default that of a canonical link."""
        return self.link.slope(mean)

    @abstractmethod
    def latent_variance(self, parameters: Parameters) -> Floats | float:
        """Of a row's own noise on the link scale, for an intraclass correlation.

        Nakagawa, Johnson and Schielzeth (2017), Journal of the Royal Society Interface 14.
        """

    @abstractmethod
    def as_sampled(self, y: Floats, person_time: Floats | None) -> SampledOutcome: ...

    def likelihood(self, outcome: SampledOutcome, follow_up: FollowUp | None) -> "Likelihood":
        from bayint.families.likelihood import Likelihood

        return Likelihood(self, outcome)

    def statistics(self, y: Floats, weights: Floats) -> Floats:
        """What `normalizer` needs of the outcome."""
        return np.empty(0)

    def effective_rows(self, y: Floats) -> float:
        """The size of a sample of numbers, or of evenly split events, that is as informative."""
        return len(y)

    @abstractmethod
    def row_weights(self, eta: Floats, shape: float) -> Floats:
        """How much each row counts in the rule ensemble's prior."""

    @abstractmethod
    def log_likelihood(self, y: Floats, eta: Floats, parameters: Parameters) -> Floats:
        """In the data's units. `eta` and the result have shape (rows, all draws)."""

    @abstractmethod
    def observation_intervals(self, mean: Floats, parameters: Parameters, prob: float) -> Intervals:
        """For a new outcome in each row, from its mean's draws, of shape (rows, all draws).

        For counts, `parameters` may hold "variance_ratio", of shape (rows, 1): how many times the
        family's own variance each row has.
        """

    @classmethod
    @abstractmethod
    def link_units(cls, outcome: Hashable) -> str:
        """The brief form of `link_scale`, for an outcome of that name."""

    @classmethod
    @abstractmethod
    def simulated_eta(cls, sd: float, threshold: float) -> tuple[float, float]:
        """The origin and slope in eta = slope (f - origin), for a `studies.Simulation` of f."""

    @classmethod
    @abstractmethod
    def simulate(cls, eta: Floats, sd: float, shape: float, rng: Generator) -> NDArray[Any]:
        """An outcome for each row, with that noise sd or shape if the family has one."""


def even_shares(count: int) -> Floats:
    """Evenly spaced probabilities in a fixed shuffle, one for each draw.

    Noise made from them has far less Monte Carlo error than random noise, and repeats exactly.
    """
    return (np.random.default_rng(0).permutation(count) + 0.5) / count


def _levels_as_numbers(family: str, column: Categorical, x: Floats) -> Floats:
    levels = column.levels
    if any(isinstance(level, str | bytes) or not hasattr(level, "__float__") for level in levels):
        raise InputError(
            f"The outcome {column.name!r} has the levels {listing(levels)}. A {family} outcome "
            "needs numbers, and a binomial one exactly two levels: recode it",
            Wording(f", as with data[{column.name!r}] == {levels[-1]!r}.", "."),
        )
    return np.array(levels, dtype=np.float64)[x.astype(np.intp)]
