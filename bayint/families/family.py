"""Families: the scales, likelihoods and limits of a Gaussian and a binomial outcome."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, log_expit, ndtri

from bayint._support.arrays import Floats, check_size
from bayint._support.intervals import Intervals, intervals_of
from bayint.data.columns import Categorical, Numeric
from bayint.engines.records import Draws, Likelihood
from bayint.terms.terms import Terms


class Scale(NamedTuple):
    """The units of a result, briefly and in full."""

    brief: str
    full: str


@dataclass(frozen=True)
class Gaussian:
    """Sampled on the standardised outcome, and reported in the outcome's units."""

    outcome: Numeric
    name: ClassVar[str] = "gaussian"
    identity_link: ClassVar[bool] = True

    @property
    def response_scale(self) -> Scale:
        return Scale(f"{self.outcome.name} units", f"units of {self.outcome.name}")

    @property
    def link_scale(self) -> Scale:
        return self.response_scale

    @property
    def description(self) -> str:
        return f"{self.outcome.name} (gaussian)"

    def sampled_outcome(self, y: Floats) -> Floats:
        return (y - self.outcome.mean) / self.outcome.sd

    def effective_rows(self, n_rows: int) -> float:
        return n_rows

    def check_size(self, n_rows: int, n_terms: int) -> None:
        """Any number of rows will do, because they are condensed."""

    def likelihood(self, terms: Terms, x: Floats, y: Floats) -> Likelihood:
        return Likelihood.condensed(terms.cross_products(x, self.sampled_outcome(y)), len(y))

    def in_data_units(self, draws: Draws) -> Draws:
        """The first term must be the intercept."""
        coef = draws.coef * self.outcome.sd
        coef[..., 0] += self.outcome.mean
        scales = draws.scales | {"sigma": draws.scales["sigma"] * self.outcome.sd}
        return replace(draws, coef=coef, scales=scales)

    def mean(self, eta: Floats) -> Floats:
        return eta

    def log_likelihood(self, y: Floats, eta: Floats, draws: Draws) -> Floats:
        """`eta` and the result have shape (rows, all draws)."""
        sigma = draws.scales["sigma"].ravel()
        z = (y[:, None] - eta) / sigma
        return np.asarray(-0.5 * z**2 - np.log(sigma * np.sqrt(2 * np.pi)))

    def observation_intervals(self, mean: Floats, draws: list[Draws], prob: float) -> Intervals:
        """Adds noise to each draw of the mean: evenly spaced normal scores, in a fixed shuffle.

        That has far less Monte Carlo error than random noise, and repeats exactly.
        """
        sigma = np.ravel([each.scales["sigma"] for each in draws])
        scores = ndtri((np.random.default_rng(0).permutation(len(sigma)) + 0.5) / len(sigma))
        return intervals_of(mean + sigma * scores, prob)._replace(mean=mean.mean(axis=1))


@dataclass(frozen=True)
class Binomial:
    """A logit link. The outcome's second level is the event."""

    outcome: Categorical
    name: ClassVar[str] = "binomial"
    identity_link: ClassVar[bool] = False

    @property
    def response_scale(self) -> Scale:
        return self._scale("probability")

    @property
    def link_scale(self) -> Scale:
        return self._scale("log-odds")

    def _scale(self, measure: str) -> Scale:
        return Scale(measure, f"{measure} of {self.outcome.name} = {self.outcome.levels[1]}")

    @property
    def description(self) -> str:
        (other, event), (n_others, n_events) = self.outcome.levels, self.outcome.counts
        return (
            f"{self.outcome.name} (binomial); event = {event!r} ({n_events:,} rows), "
            f"against {other!r} ({n_others:,})"
        )

    def sampled_outcome(self, y: Floats) -> Floats:
        return y

    def effective_rows(self, n_rows: int) -> float:
        """The size of an evenly split sample that is as informative."""
        return 4 * self.outcome.counts[0] * self.outcome.counts[1] / n_rows

    def check_size(self, n_rows: int, n_terms: int) -> None:
        remedy = "Use fewer rows or predictors, or fewer interactions or rules."
        check_size("The design of this binomial fit", remedy, rows=n_rows, terms=n_terms)

    def likelihood(self, terms: Terms, x: Floats, y: Floats) -> Likelihood:
        return Likelihood.of_rows(True, terms.evaluate(x), y)

    def in_data_units(self, draws: Draws) -> Draws:
        return replace(draws, coef=np.ascontiguousarray(draws.coef))

    def mean(self, eta: Floats) -> Floats:
        return np.asarray(expit(eta))

    def log_likelihood(self, y: Floats, eta: Floats, draws: Draws) -> Floats:
        return np.asarray(log_expit((2 * y[:, None] - 1) * eta))

    def observation_intervals(self, mean: Floats, draws: list[Draws], prob: float) -> Intervals:
        """The quantiles, each 0 or 1, of one draw with the posterior mean probability."""
        risk, tail = mean.mean(axis=1), (1 - prob) / 2
        return Intervals(risk, *(np.heaviside(risk - end, 0) for end in (1 - tail, tail)))


Family = Gaussian | Binomial


def family_of(outcome: Numeric | Categorical) -> Family:
    return Gaussian(outcome) if isinstance(outcome, Numeric) else Binomial(outcome)
