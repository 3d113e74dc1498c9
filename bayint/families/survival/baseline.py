"""The baseline hazard: constant between knots, and drawn for each draw of the coefficients.

Under a flat prior on its log, a piece's cumulative hazard is Gamma(D_k, S_k), given its D_k events
and the sum S_k of exp(eta) over its time at risk. A saved fit holds the knots, so each is blurred,
and has several events on either side.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint.families.family import SampledOutcome
from bayint.families.follow_up import FollowUp
from bayint.families.likelihood import Likelihood, TermValues
from bayint.families.survival.risk_sets import RiskSets, Span
from bayint.privacy import FEW_ROWS, are_common, blurred, centre_and_scale

_WITHOUT_EVENTS = 0.5  # stands for D_k = 0, as under Jeffreys's prior
_LEAST_AT_RISK = 1e-200


@dataclass(frozen=True, eq=False)
class Baseline:
    """Draws of one cause's hazard where eta is 0.

    At that hazard, the training rows would be expected to have as many events as they did.
    """

    # For each stratum, from the start of follow-up to its end, which all causes share. Events at
    # time 0 may have a first piece of no length.
    knots: tuple[tuple[float, ...], ...]
    increments: Floats  # (pieces of every stratum, draws): of the cumulative hazard

    def cumulative(self, stratum: int, times: Floats) -> Floats:
        """The cumulative hazard since the first knot, of shape (times, draws).

        It is straight between knots, and the last piece goes on past the last one.
        """
        knots = np.array(self.knots[stratum])
        own = self.increments[self._firsts[stratum] :][: len(knots) - 1]
        position = np.maximum(_on_clock(knots, np.asarray(times, dtype=np.float64)), 0)
        piece = np.minimum(position.astype(np.intp), len(own) - 1)
        before = np.cumsum(np.vstack([0 * own[0], own[:-1]]), axis=0)
        return np.asarray(before[piece] + (position - piece)[:, None] * own[piece])

    def of_pieces(self, of_strata: Ints) -> Ints:
        """Each stratum's value, for each of its pieces."""
        return np.repeat(of_strata, np.diff(self._firsts))

    def repeated(self, count: int) -> "Baseline":
        return Baseline(self.knots, np.repeat(self.increments, count, axis=1))

    def of_rows(self, follow_up: FollowUp) -> Callable[[Floats, slice], Floats]:
        """The pointwise log-likelihood of some of these rows, from their eta, as (rows, draws).

        It is that of this cause: the log hazard at an event, less the cumulative hazard.
        """
        both = self.with_expected(follow_up)
        return lambda eta, rows: both(eta, rows)[0]

    def with_expected(
        self, follow_up: FollowUp
    ) -> Callable[[Floats, slice], tuple[Floats, Floats]]:
        """The same, and that cumulative hazard: the events that each row is expected to have."""
        sets, y = _risk_sets(follow_up, self.knots, follow_up.y), follow_up.y
        widths = np.concatenate([np.diff(knots) for knots in self.knots])
        log_hazards = np.log(self.increments / np.where(widths > 0, widths, 1)[:, None])

        def log_likelihood(eta: Floats, rows: slice) -> tuple[Floats, Floats]:
            at_exit = y[rows, None] * (eta + log_hazards[sets.bins[rows, 0]])
            expected = np.exp(eta) * sets.accumulated(self.increments, rows)
            return at_exit - expected, expected

        return log_likelihood

    @cached_property
    def _firsts(self) -> Ints:
        return np.cumsum([0, *(len(knots) - 1 for knots in self.knots)])


class ProfiledBaseline:
    """The baseline D_k / S_k that goes with some rows' eta, and how it errs."""

    def __init__(
        self,
        follow_up: FollowUp,
        knots: tuple[tuple[float, ...], ...],
        eta: Floats,
        likelihood: Likelihood,
    ) -> None:
        """`likelihood` is that of the same rows, with any weights or frailties."""
        outcome = likelihood.given_intercepts(eta, 1.0).outcome
        self._likelihood, self._y, self._strata = likelihood, outcome.y, follow_up.stratum
        self._sets, self._hazards = (
            _risk_sets(follow_up, knots, self._y),
            np.exp(eta + outcome.offset),
        )
        self._at_risk = np.maximum(self._sets.sums(self._hazards[:, None]), _LEAST_AT_RISK)
        self.estimate = Baseline(knots, self._sets.events[:, None] / self._at_risk)
        self.log_sd = np.maximum(self._sets.events, 1) ** -0.5  # of each piece, given eta

    def slopes_in_eta(self, slopes: Floats) -> Floats:
        """Shape (functions, rows), from the functions' slopes in each piece's log hazard."""
        return np.asarray(-self._sets.accumulated(slopes.T / self._at_risk).T * self._hazards)

    def influence(self, slopes: Floats) -> Floats:
        """From the same: what each row's residual adds to the functions' error.

        Frailties take up most of their clusters' residuals, so what is left counts for more.
        """
        sets, increments = self._sets, self.estimate.increments
        per_event = slopes.T / np.where(sets.events > 0, sets.events, np.inf)[:, None]
        expected = self._hazards[:, None] * sets.accumulated(
            np.hstack([increments, per_event * increments])
        )
        influence = self._y[:, None] * per_event[sets.bins[:, 0]] - expected[:, 1:]
        level, information = self._likelihood.baseline_levels(expected[:, 0])
        of_pieces, of_rows = self.estimate.of_pieces(level), level[self._strata]
        events = np.bincount(of_rows, self._y, len(information))
        gain = np.divide(
            events - information,
            events * information,
            out=0 * events,
            where=events * information > 0,
        )
        on_levels = (of_pieces == np.arange(len(information))[:, None]) @ slopes.T * gain[:, None]
        return np.asarray((influence + (self._y - expected[:, 0])[:, None] * on_levels[of_rows]).T)


def draw_baseline(
    follow_up: FollowUp,
    outcome: SampledOutcome,
    n_strata: int,
    terms: TermValues,
    x: Floats,
    coef: Floats,
    rng: Generator,
) -> tuple[Floats, Baseline]:
    """`coef`, of shape (draws, terms), with the intercepts that go with the baseline; and that."""
    scale = centre_and_scale(follow_up.time)[1] if np.ptp(follow_up.time) else 1.0
    strata = [follow_up.subset(rows) for rows in follow_up.rows_by_stratum(n_strata)]
    knots = tuple(_knots(each if len(each.time) else follow_up, scale) for each in strata)
    sets = _risk_sets(follow_up, knots, outcome.y)
    at_risk = sets.hazard_sums(terms, x, coef, outcome.offset)
    events = np.where(sets.events > 0, sets.events, _WITHOUT_EVENTS)[:, None]
    increments = rng.standard_gamma(events, at_risk.shape) / np.maximum(at_risk, _LEAST_AT_RISK)
    weights = np.ones(len(outcome.y)) if outcome.weights is None else outcome.weights
    level = sets.sums(weights[:, None])[:, 0] @ increments / sets.events.sum()
    coef = coef.copy()
    coef[:, 0] += np.log(level)
    return coef, Baseline(knots, increments / level)


def at_shares_of_events(ordered: Floats, count: int) -> Floats:
    """So many of the sorted values, up to the last. They are closer at both ends, as are limits."""
    shares = np.sin(np.pi / 2 * np.arange(1, count + 1) / count) ** 2
    return np.asarray(ordered[np.ceil(shares * len(ordered)).astype(np.intp) - 1])


def _knots(follow_up: FollowUp, scale: float) -> tuple[float, ...]:
    """Of one stratum: at shares of its events, and evenly in time for the quiet stretches."""
    entries, exits = np.sort(follow_up.entry), np.sort(follow_up.time)
    (start,), (end,) = blurred(entries[:1], entries, 0, scale), blurred(exits[-1:], exits, 0, scale)
    end = end if end > start else start + scale
    events, knots = np.sort(follow_up.time[follow_up.cause == 1]), [start]
    if len(events) >= FEW_ROWS:
        count = math.ceil(math.sqrt(len(events)))
        before_even = events.searchsorted(np.linspace(start, end, 1 + count // 2), "right") - 1
        points = np.append(at_shares_of_events(events, count), events[np.maximum(before_even, 0)])
        is_rare = [not are_common(point[None], exits) for point in points]
        points[is_rare] = blurred(points[is_rare], events, 0, scale)
        passed = 0
        for point in np.unique(points[((points > start) | (start == 0)) & (points < end)]):
            by_then = int(events.searchsorted(point, "right"))
            later = len(events) - by_then
            if by_then - passed >= FEW_ROWS and not 0 < later < FEW_ROWS:
                knots, passed = [*knots, point], by_then
    return tuple(map(float, [*knots, end]))


def _on_clock(knots: Floats, times: Floats) -> Floats:
    """k at knot k, and straight between knots and beyond them. An empty first piece has passed."""
    piece = np.clip(knots.searchsorted(times, "right") - 1, 0, len(knots) - 2)
    return np.asarray(piece + (times - knots[piece]) / np.diff(knots)[piece])


def _risk_sets(follow_up: FollowUp, knots: tuple[tuple[float, ...], ...], y: Floats) -> RiskSets:
    spans = []
    for rows, own in zip(follow_up.rows_by_stratum(len(knots)), map(np.array, knots), strict=True):
        entry, time, cause, _ = follow_up.subset(rows)
        start = np.where(entry == own[0], 0, _on_clock(own, entry))
        span = Span(rows, start, _on_clock(own, time), len(own) - 1)
        spans.append(span.with_ties_spread(cause > 0))
    return RiskSets.of(spans, y)
