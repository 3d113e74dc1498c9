"""The evidence on a time to event: its mean curve, its calibration at a time, and its hazards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr

from bayint._support.arrays import Floats
from bayint.checks.groups import LEVEL, Groups, Misfit
from bayint.checks.interactions import Contrast
from bayint.checks.left_out import LeftOut
from bayint.checks.proportionality import Periods, changing_hazards
from bayint.families.follow_up import FollowUp
from bayint.families.survival.baseline import Baseline
from bayint.families.survival.estimates import Curve, aalen_johansen, number_at_risk
from bayint.families.survival.partial import PartialLikelihood
from bayint.posterior.intercepts import over_clusters
from bayint.posterior.posterior import Posterior

_STEPS = 40
_LEAST_AT_RISK = 20  # with fewer, the estimate without a model is erratic
_INDEPENDENT_STEPS = 10  # about as many tests as a whole curve amounts to
_NEGLIGIBLE_RISK = 0.005  # a gap that straight pieces of the baseline may leave


class Gap(NamedTuple):
    """Between a model's curve and the observed one."""

    risk: Floats  # the model's
    largest: float
    p_value: float


class MeanCurve(NamedTuple):
    since: float | None  # with delayed entry, the time from which enough rows are at risk
    times: Floats
    observed: Curve
    # By the mean hazards of the rows that are at risk. Neither entry nor censoring can bias that.
    among_at_risk: Gap
    among_all: Gap | None  # the mean predicted risk; None with delayed entry

    @property
    def is_missed(self) -> bool:
        return all(gap.p_value < LEVEL for gap in (self.among_at_risk, self.among_all) if gap)


class Calibration(NamedTuple):
    """Each group's risk by a time; or with delayed entry, its rate of events until then."""

    at: float
    is_risk: bool
    groups: Groups
    had_event: Floats  # (rows,)
    predicted: Floats
    observed: Floats
    error: Floats
    misfit: Misfit


@dataclass(frozen=True, eq=False)
class OverTime:
    curve: MeanCurve | None  # None if too few rows were ever at risk together
    calibration: Calibration
    hazards: list[Misfit]
    periods: Periods

    @classmethod
    def of(
        cls,
        posterior: Posterior,
        follow_up: FollowUp,
        causes: Sequence[LeftOut],
        contrasts: Sequence[Contrast],
        at: float,
    ) -> "OverTime":
        likelihood = causes[0].training.likelihood
        assert isinstance(likelihood, PartialLikelihood)
        hazards = _Hazards(
            follow_up,
            [_mean_baseline(each.baseline) for each in posterior.causes if each.baseline],
            [each.prediction for each in causes],
            causes[0].weights,
            list(over_clusters([np.array([each.cluster_sd]) for each in causes])),
        )
        return cls(
            _mean_curve(hazards),
            _calibration(hazards, causes[0], at),
            *changing_hazards(contrasts, follow_up, likelihood.risk_sets, causes[0]),
        )


def usual_time(follow_up: FollowUp) -> float:
    """A round time by which most of the events had happened."""
    low, middle, high = np.quantile(follow_up.time[follow_up.cause == 1], [0.6, 0.8, 0.95])
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 12))
    return next((time for time in rounded if low <= time <= high), float(middle))


def _mean_baseline(baseline: Baseline) -> Baseline:
    return replace(baseline, increments=baseline.increments.mean(axis=1, keepdims=True))


class _Hazards(NamedTuple):
    """For each cause, its baseline and each row's hazard ratio when that is left out."""

    follow_up: FollowUp
    baselines: list[Baseline]
    ratios: list[Floats]
    weights: Floats  # a survey's, or ones
    frailties: list[tuple[float, list[Floats]]]  # as from `over_clusters`

    @property
    def has_delayed_entry(self) -> bool:
        return bool(np.ptp(self.follow_up.entry) > 0)

    def cumulative(self, cause: int, times: Floats) -> Floats:
        """The baseline, of shape (times, strata)."""
        baseline = self.baselines[cause]
        return np.hstack([baseline.cumulative(k, times) for k in range(len(baseline.knots))])

    def steps(self, limits: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each step between two limits, three arrays of rows.

        They are the risk from the first limit to the step's end; and within the step, the chances
        of the event and of ending by any cause.
        """
        increments = [np.diff(self.cumulative(k, limits), axis=0) for k in range(len(self.ratios))]
        shares, logs = zip(*self.frailties, strict=True)
        ratios = (
            np.exp(logs).swapaxes(0, 1) * np.array(self.ratios)[:, None]
        )  # (causes, nodes, rows)
        risk, alive = np.zeros_like(self.ratios[0]), np.array(shares)[:, None] + 0 * ratios[0]
        for step in zip(*increments, strict=True):
            pairs = zip(ratios, step, strict=True)
            own, *others = (ratio * each[self.follow_up.stratum] for ratio, each in pairs)
            total = sum(others, own) + np.finfo(float).tiny
            ending = -np.expm1(-total)
            event = ending * (own / total)
            left = alive + np.finfo(float).tiny
            risk, alive = risk + np.sum(alive * event, axis=0), alive * (1 - ending)
            yield risk, np.average(event, 0, left), np.average(ending, 0, left)


def _grid(follow_up: FollowUp, times: Floats, count: int) -> Floats:
    """Some of the times at which rows ended, among these limits and with them."""
    ended = follow_up.time[(follow_up.cause > 0) & (follow_up.time > times[0])]
    inner = np.sort(ended[ended < times[-1]])
    return np.union1d(times, inner[:: 1 + len(inner) // count])


def _mean_curve(hazards: _Hazards) -> MeanCurve | None:
    follow_up, delayed = hazards.follow_up, hazards.has_delayed_entry
    exits = np.unique(follow_up.time)
    is_ample = number_at_risk(follow_up, exits) >= _LEAST_AT_RISK
    # The longest run of times with enough rows at risk.
    runs = np.split(exits, 1 + np.flatnonzero(np.diff(is_ample)))[int(not is_ample[0]) :: 2]
    if len(run := max(runs, key=len, default=exits[:0])) < 2:
        return None
    since = float(run[0]) if delayed else -np.inf
    if delayed and is_ample[0]:
        since = float(np.sort(follow_up.entry)[_LEAST_AT_RISK - 1])
    limits = _grid(follow_up, np.array([since, run[-1]]), _STEPS)
    counts, mean_risks = [], []
    for start, (risk, event, ending) in zip(limits, hazards.steps(limits), strict=False):
        at_risk = (follow_up.time > start) & (follow_up.entry <= start if delayed else True)
        sizes = at_risk * hazards.weights
        counts.append([sizes.sum(), event @ sizes, ending @ sizes])
        mean_risks.append(np.average(risk, weights=hazards.weights))
    expected = Curve.of_steps(*np.transpose(counts))
    observed = aalen_johansen(follow_up, limits[1:], since, hazards.weights)
    error = np.sqrt(np.maximum(observed.variance, expected.variance) + np.finfo(float).eps)

    def gap(risk: Floats) -> Gap:
        sizes = np.abs(risk - observed.risk)
        z = np.max((sizes > _NEGLIGIBLE_RISK) * sizes / error)
        return Gap(risk, float(sizes.max()), min(1.0, 2 * _INDEPENDENT_STEPS * float(ndtr(-z))))

    among_all = None if delayed else gap(np.array(mean_risks))
    return MeanCurve(
        since if delayed else None, limits[1:], observed, gap(expected.risk), among_all
    )


def _calibration(hazards: _Hazards, left_out: LeftOut, at: float) -> Calibration:
    """The test is of each group's events by then, against those expected in its time at risk."""
    whole = hazards.follow_up
    entry, time = np.minimum(whole.entry, at), np.minimum(whole.time, at)
    cut = FollowUp(entry, time, whole.cause * (whole.time <= at), whole.stratum)
    pointwise = hazards.baselines[0].with_expected(cut)
    expected = left_out.prediction * pointwise(np.zeros((len(time), 1)), slice(None))[1][:, 0]
    shares, logs = zip(*hazards.frailties, strict=True)
    expected = -logsumexp(-np.exp(logs)[:, 0] * expected, 0, np.array(shares)[:, None])
    by_then = hazards.cumulative(0, np.array([at]))[0, whole.stratum]
    size = left_out.training.family.effective_rows(cut.y)
    groups, scores = (
        Groups.of_number(left_out.drawn * by_then, size)._replace(weights=hazards.weights),
        left_out.scores(cut.y - expected, expected),
    )
    if hazards.has_delayed_entry:
        exposure = groups.means(time - entry)
        exposure[exposure == 0] = np.inf
        counts = groups.means(expected), groups.means(cut.y), scores.errors(groups) / groups.sizes
        figures = counts[0] / exposure, counts[1] / exposure, counts[2] / exposure
    else:
        for risk, _, _ in hazards.steps(_grid(whole, np.array([-np.inf, at]), _STEPS // 2)):
            predicted = groups.means(risk)
        members = (groups.codes == group for group in range(len(groups.counts)))
        observed, variance = np.hstack(
            [
                aalen_johansen(whole.subset(m), np.array([at]), weights=hazards.weights[m])
                for m in members
            ]
        )
        least = predicted * (1 - predicted) / groups.sizes  # for a group without events
        figures = predicted, observed, np.sqrt(np.maximum(variance, least))
    is_risk = not hazards.has_delayed_entry
    return Calibration(at, is_risk, groups, cut.y, *figures, scores.between(groups))
