"""Cox's partial likelihood, with nearby event times grouped into pieces.

With D_k events in piece k, and S_k the sum of exp(eta) over those at risk in it, it is

    sum of the events' eta - sum_k D_k log S_k.

That is a Poisson likelihood with each piece's baseline hazard integrated out, under a flat prior on
its log (Kalbfleisch 1978, JRSS B 40). Within a piece, the baseline follows the Nelson-Aalen
estimate, so only the order of times matters, and a piece of one event time is exactly Cox's.

It says nothing of the intercept. So that this mixes, the engines add an anchor: the mean eta of the
D events is N(0, 1 / D). That leaves the other coefficients alone, and `Baseline` undoes it.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.compiled import kernel
from bayint._support.elementary import exp
from bayint._support.parallel import add_up, in_threads
from bayint.families.family import SampledOutcome
from bayint.families.follow_up import FollowUp
from bayint.families.likelihood import Influence, Likelihood, TermValues
from bayint.families.poisson import Poisson
from bayint.families.survival.baseline import Baseline, at_shares_of_events, draw_baseline
from bayint.families.survival.risk_sets import RiskSets, Span, totals, with_earlier

_PIECES_PER_ROOT, _MOST_PIECES = 6.0, 400  # in a stratum: times the square root of its events
_TINY, _LARGEST_ETA = 1e-300, 300.0


@kernel
def density(packed: Floats, eta: Floats, shape: float, out: Floats) -> None:
    """As `Family.density`, with the anchor. `packed` is `PartialLikelihood.kernel_input`.

    Only the sum of the densities has a meaning. The curvature is only the diagonal part: each
    row's expected number of events.
    """
    n_rows, n_pieces = len(eta), int(packed[0])
    events, continues = packed[1:][:n_pieces], packed[1 + n_pieces :][:n_pieces] > 0
    y, ends = packed[1 + 2 * n_pieces :][:n_rows], packed[1 + 2 * n_pieces + n_rows :]
    ends = ends.reshape((len(ends) // (3 * n_rows), 3, n_rows))
    n_events, anchored = 0.0, 0.0
    for i in range(n_rows):
        n_events += y[i]
        anchored += y[i] * eta[i]
    anchored /= max(n_events, 1.0)
    log_density, slope, hazard = out[0], out[1], out[2]
    for i in range(n_rows):
        log_hazard = min(eta[i] - anchored, _LARGEST_ETA)
        log_density[i], slope[i], hazard[i] = y[i] * log_hazard, 0.0, exp(log_hazard)
    binned = np.zeros((2 * n_pieces, 1))
    partly, wholly = binned[:n_pieces, 0], binned[n_pieces:, 0]
    for end in ends:
        pieces, part, whole = end[0], end[1], end[2]
        for i in range(n_rows):
            piece = np.uint32(pieces[i])
            partly[piece] += part[i] * hazard[i]
            wholly[piece] += whole[i] * hazard[i]
    baseline = totals(binned, continues)
    log_density[0] -= n_events * anchored**2 / 2
    for k in range(n_pieces):
        at_risk = max(baseline[k, 0], _TINY)
        log_density[0] -= events[k] * math.log(at_risk)
        baseline[k, 0] = events[k] / at_risk
    table = with_earlier(baseline, continues)
    partly, wholly = table[:n_pieces, 0], table[n_pieces:, 0]
    for end in ends:  # for now, `slope` gathers each row's cumulative baseline
        pieces, part, whole = end[0], end[1], end[2]
        for i in range(n_rows):
            piece = np.uint32(pieces[i])
            slope[i] += part[i] * partly[piece] + whole[i] * wholly[piece]
    for i in range(n_rows):
        hazard[i] *= max(slope[i], 0.0)
        slope[i] = y[i] * (1 - anchored) - hazard[i]


@dataclass(frozen=True, eq=False)
class PartialLikelihood(Likelihood):
    """Adding a constant to eta changes nothing. The slopes are the martingale residuals.

    A weight multiplies a row's event and its hazard, so it is in y and in the offset.
    """

    follow_up: FollowUp
    n_strata: int

    couples_rows: ClassVar[bool] = True

    @cached_property
    def risk_sets(self) -> RiskSets:
        strata = self.follow_up.rows_by_stratum(self.n_strata)
        spans = [_on_event_clock(rows, self.follow_up.subset(rows)) for rows in strata]
        return RiskSets.of(spans, self.outcome.y)

    @cached_property
    def kernel_input(self) -> Floats:
        """The pieces; y; and the piece and two shares of each exit, then of any delayed entry."""
        sets = self.risk_sets
        ends = [sets.bins[:, 0], *sets.shares[:, :2].T]
        if sets.shares[:, 2:].any():
            ends += [sets.bins[:, 2], *sets.shares[:, 2:].T]
        pieces = [len(sets.events)], sets.events, sets.continues
        return np.concatenate([*pieces, self.outcome.y, *ends], dtype=np.float64)

    @property
    def kernel_weights(self) -> Floats:
        return np.empty(0)

    @property
    def baseline_strata(self) -> Ints:
        return self.follow_up.stratum

    @property
    def effective_rows(self) -> float:
        return min(self.n_rows, self.family.effective_rows(self.outcome.y))

    def weighted(self, weights: Floats | None) -> Self:
        if weights is None:
            return self
        y, offset = weights * self.outcome.y, np.log(weights) + self.outcome.offset
        return replace(self, outcome=replace(self.outcome, y=y, offset=offset, weights=weights))

    def with_offset(self, extra: Floats) -> Self:
        moved = super().with_offset(extra)
        vars(moved)["risk_sets"] = self.risk_sets  # they take a sort to make again
        return moved

    @property
    def stan_data(self) -> dict[str, Any]:
        sets, matrix = self.risk_sets, sparse.csr_array(self.risk_sets.matrix)
        matrix.eliminate_zeros()
        return super().stan_data | {
            "n_pieces": len(sets.events),
            "events": sets.events,
            "continues": sets.continues.astype(int),
            "n_shares": matrix.nnz,
            "shares": matrix.data,
            "share_rows": matrix.indices + 1,
            "bin_starts": matrix.indptr + 1,
        }

    def subset(self, rows: Ints | Bools) -> Self:
        """With risk sets of their own."""
        return replace(super().subset(rows), follow_up=self.follow_up.subset(rows))

    def at(self, eta: Floats, shape: float) -> Floats:
        """Without the anchor."""
        y = self.outcome.y
        return super().at(eta - y @ (eta + self.outcome.offset) / max(y.sum(), 1), shape)

    def row_weights(self, eta: Floats, shape: float) -> Floats:
        return np.asarray(self.at(eta, shape)[2])

    def expected_curvature(self, eta: Floats, shape: float) -> Floats:
        return self.row_weights(eta, shape)

    def bounding_rows(self, side: int) -> Bools:
        return self.outcome.y > 0 if side < 0 else self.row_weights(0 * self.outcome.y, 1.0) > 0

    def curved(
        self, eta: Floats, shape: float, columns: Floats, weight: Floats | None = None
    ) -> Floats:
        """With the baseline profiled out: each column is taken from its mean in each risk set."""
        weight, sets = self.row_weights(eta, shape) if weight is None else weight, self.risk_sets
        of_rows, of_pieces, information = self._expected_events(eta, weight)
        sums = sets.sums(of_rows[:, None] * columns)
        means = sets.accumulated(sums * (of_pieces**2 / information)[:, None])
        return np.asarray(weight[:, None] * columns - of_rows[:, None] * means)

    def coupling(self, terms: TermValues, x: Floats, eta: Floats, weight: Floats) -> Floats:
        """With the anchor's curvature, which holds at 0 and not at eta."""
        sets, y = self.risk_sets, self.outcome.y
        of_rows, of_pieces, information = self._expected_events(eta, weight)

        def of_block(rows: slice) -> Floats:
            values = np.column_stack([terms.evaluate(x[:, rows]).T, eta[rows]])
            binned = (sets.matrix[:, rows] * of_rows[rows]) @ values
            return np.vstack([binned, y[rows] @ values])

        binned = add_up(in_threads(of_block, terms.blocks(len(y))))
        root = sets.totals(binned[:-1]) * (of_pieces / np.sqrt(information))[:, None]
        anchor = np.append(binned[-1, :-1], -y @ self.outcome.offset)
        return np.asarray(np.outer(anchor, anchor) / max(y.sum(), 1) - root.T @ root)

    def influence(
        self, terms: TermValues, x: Floats, eta: Floats, slope: Floats, weight: Floats
    ) -> Influence:
        """The score residuals of Lin and Wei (1989): terms are taken from the risk sets' means."""
        sets, y = self.risk_sets, self.outcome.y
        of_rows, of_pieces, information = self._expected_events(eta, weight)

        def of_block(rows: slice) -> Floats:
            return np.asarray((sets.matrix[:, rows] * of_rows[rows]) @ terms.evaluate(x[:, rows]).T)

        binned = add_up(in_threads(of_block, terms.blocks(len(y))))
        means = sets.totals(binned) * (of_pieces / information)[:, None]
        table = with_earlier(means * of_pieces[:, None], sets.continues)
        scale = np.divide(of_rows, weight, out=np.zeros(len(y)), where=weight > 0)

        def of_some(rows: Ints) -> tuple[Floats, Floats]:
            values = terms.evaluate(x[:, rows])
            at_risk = values - (sets.matrix[:, rows].T @ table).T * scale[rows]
            at_exit = values - means[sets.bins[rows, 0]].T
            return at_exit * y[rows] - at_risk * weight[rows], at_risk * np.sqrt(weight[rows])

        return of_some

    def _expected_events(self, eta: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
        """Factors a and b that share out each row's `weight` as a_i E_ik b_k; each piece's sum."""
        sets, log_hazard = self.risk_sets, eta + self.outcome.offset
        hazard = np.exp(np.maximum(log_hazard - log_hazard.max(), -200))
        of_pieces = sets.events / np.maximum(sets.sums(hazard[:, None])[:, 0], _TINY)
        cumulative = sets.accumulated(of_pieces[:, None])[:, 0]
        of_rows = np.divide(weight, cumulative, out=np.zeros(len(eta)), where=cumulative > 0)
        information = of_pieces * sets.sums(of_rows[:, None])[:, 0]
        return of_rows, of_pieces, np.maximum(information, _TINY)

    def given_baseline(self) -> Likelihood:
        y = self.outcome.y
        return Likelihood(Poisson(self.family.outcome), SampledOutcome(y, np.zeros(len(y))))

    def of_draws(self, terms: TermValues, x: Floats, coef: Floats, shapes: Floats) -> Floats:
        """With the anchor."""
        y, offset, events = self.outcome.y, self.outcome.offset, self.risk_sets.events
        sums = self.risk_sets.hazard_sums(terms, x, coef, offset)
        at_events, sizes = x[:, y > 0], y[y > 0]
        blocks = terms.blocks(len(sizes))
        total = coef @ add_up(terms.evaluate(at_events[:, rows]) @ sizes[rows] for rows in blocks)
        total += y @ offset
        anchor = total**2 / (2 * y.sum())
        return np.asarray(total - anchor - events[events > 0] @ np.log(sums[events > 0]))

    def baseline_levels(self, weight: Floats) -> tuple[Ints, Floats]:
        information = np.bincount(self.follow_up.stratum, weight, self.n_strata)
        return np.arange(self.n_strata), information.astype(np.float64)

    def completed(
        self, terms: TermValues, x: Floats, coef: Floats, rng: Generator
    ) -> tuple[Floats, Baseline]:
        return draw_baseline(self.follow_up, self.outcome, self.n_strata, terms, x, coef, rng)


def _on_event_clock(rows: Ints, follow_up: FollowUp) -> Span:
    """One stratum. An event at entry counts as at risk at that time, as does everyone at time 0."""
    entry, time, is_event = follow_up.entry, follow_up.time, follow_up.cause == 1
    if not is_event.any():
        return Span(rows, np.zeros(len(rows)), np.zeros(len(rows)), 1)
    entry = np.where((entry == 0) | (is_event & (entry == time)), np.nextafter(entry, -1), entry)
    times, counts = np.unique(time[is_event], return_counts=True)
    at_risk = np.sort(entry).searchsorted(times) - np.sort(time).searchsorted(times)
    nelson_aalen = np.cumsum(np.append(0, counts / at_risk))
    n_wanted = min(math.ceil(_PIECES_PER_ROOT * math.sqrt(counts.sum())), _MOST_PIECES)
    ends = np.unique(at_shares_of_events(np.repeat(nelson_aalen[1:], counts), n_wanted))
    clock = np.interp(nelson_aalen, np.append(0, ends), np.arange(len(ends) + 1))
    start, stop = (clock[times.searchsorted(each, "right")] for each in (entry, time))
    return Span(rows, start, stop, len(ends)).with_ties_spread(is_event)
