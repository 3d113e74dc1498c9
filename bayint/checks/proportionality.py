"""Whether each predictor's hazard ratio stays the same over time.

It is the score test for a log hazard ratio that is straight in the rank of the event's time
(Grambsch and Therneau 1994, Biometrika 81), for each of the predictor's contrasts in turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bayint._support.arrays import Floats
from bayint._support.parallel import in_threads
from bayint.checks.groups import Groups, Misfit, among
from bayint.checks.interactions import Contrast
from bayint.checks.left_out import LeftOut
from bayint.families.follow_up import FollowUp
from bayint.families.survival.risk_sets import RiskSets

_CONSTANT = 1e-8  # a contrast with less variance among those at risk says nothing
_ROWS_PER_EVENT = 2  # in `Groups`, so that a period has about 20 events or more


class Periods(NamedTuple):
    """For one contrast, how far its log hazard ratio in each period lies from the usual one."""

    contrast: Contrast
    time: Floats
    shift: Floats
    error: Floats


def changing_hazards(
    contrasts: Sequence[Contrast], follow_up: FollowUp, sets: RiskSets, left_out: LeftOut
) -> tuple[list[Misfit], Periods]:
    """A misfit for each predictor, the clearest first; and the periods of that one."""
    events, units = np.flatnonzero(follow_up.y), left_out.training.units
    hazard, weights = (
        left_out.weights * left_out.frailty * left_out.prediction,
        left_out.weights[events],
    )
    piece, time = sets.bins[events, 0], follow_up.time[events]
    ordered, counts = np.sort(time), np.maximum(np.bincount(piece), 1)
    ranks = (ordered.searchsorted(time) + ordered.searchsorted(time, "right")) / (2 * len(time))
    clock = (np.bincount(piece, ranks, len(counts)) / counts)[piece]

    def schoenfeld(contrast: Contrast) -> tuple[Floats, Floats]:
        """Each event's distance from the mean of those then at risk, and their variance."""
        values = contrast.at(slice(None))
        total, first, second = sets.sums((hazard * np.vander(values, 3, True).T).T)[piece].T
        total = np.maximum(total, np.finfo(float).tiny)
        mean = first / total
        variance = np.maximum(second / total - mean**2, _CONSTANT)
        return weights * (values[events] - mean), weights * variance

    def test(contrast: Contrast) -> Misfit:
        residual, variance = schoenfeld(contrast)
        centred = clock - np.average(clock, weights=variance)
        score, information = centred @ residual, max(centred**2 @ variance, _CONSTANT)
        # A rare level's few events may vary more than the model says.
        z = abs(score) / np.sqrt(max(information, centred**2 @ residual**2))
        if units:
            z = min(
                z,
                abs(score)
                / (units.standard_errors((centred * residual)[:, None], events)[0] + 1e-300),
            )
        size = abs(score) / np.sqrt(information * weights.sum())
        return Misfit(float(2 * ndtr(-z)), float(size), (contrast.predictor,))

    tests = list(in_threads(test, contrasts))
    clearest: dict[tuple[int, ...], Misfit] = {}
    for misfit in among(tests, len(tests)):
        clearest.setdefault(misfit.predictors, misfit)
    shown = contrasts[int(np.argmin([each.p_value for each in tests]))]
    residual, variance = schoenfeld(shown)
    periods = Groups.of_number(time, _ROWS_PER_EVENT * len(time))
    information = periods.sums(variance)
    shift = periods.sums(residual) / information - residual.sum() / variance.sum()
    return list(clearest.values()), Periods(shown, periods.means(time), shift, information**-0.5)
