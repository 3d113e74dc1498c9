"""Every test of one imputation's fit, in numbers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bayint._support.arrays import Floats, Ints
from bayint._support.parallel import in_threads, single_threaded_blas
from bayint.checks.accuracy import standard_error
from bayint.checks.groups import Groups, Misfit, Scores, among
from bayint.checks.influence import influential_rows
from bayint.checks.interactions import contrasts_of, missed_interactions
from bayint.checks.left_out import LeftOut
from bayint.checks.over_time import OverTime, usual_time
from bayint.data.columns import Constant
from bayint.posterior.posterior import Posterior


class Noise(NamedTuple):
    """How the variance of the outcome departs from the family's."""

    unequal: Misfit  # its size is the largest ratio of two groups' sds; no predictor means the fit
    ratio: float  # of the residuals' variance to the family's, over all rows
    ratio_p_value: float  # against the ratio's being no more than 1


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each list of misfits has the clearest first, and is empty if there was nothing to test."""

    posterior: Posterior
    causes: list[LeftOut]  # the outcome, and then any that compete with it
    scores: Scores
    by_prediction: Groups
    by_predictor: dict[int, Groups]
    calibration: Misfit
    predictors: list[Misfit]
    pairs: list[Misfit]
    triples: list[Misfit]
    noise: Noise | None  # None if the mean fixes the variance
    influential: Ints
    over_time: OverTime | None  # of a time to event

    @property
    def left_out(self) -> LeftOut:
        return self.causes[0]

    @classmethod
    def of(cls, posterior: Posterior, at: float | None) -> "Evidence":
        """`at` is the time at which the risks of a time to event are calibrated."""
        with single_threaded_blas():
            left_out, *_ = causes = LeftOut.of_causes(posterior)
            training, columns = left_out.training, posterior.columns
            size = left_out.effective_rows
            scores = left_out.scores(left_out.score, left_out.information)
            varying = [j for j, column in enumerate(columns) if not isinstance(column, Constant)]
            groups = in_threads(
                lambda j: Groups.of_column(columns[j], training.x[j], size), varying
            )
            weighted = (each._replace(weights=training.weights) for each in groups)
            by_predictor = dict(zip(varying, weighted, strict=True))
            # By a draw: the means of rows with equal predictors differ only by their outcomes.
            by_prediction = Groups.of_number(left_out.drawn, size)._replace(
                weights=training.weights
            )
            spread = {j: _spread(each, left_out.drawn) for j, each in by_predictor.items()}
            contrasts = [
                contrast
                for j in sorted(varying, key=lambda j: -spread[j])
                for contrast in contrasts_of(j, columns[j], by_predictor[j])
            ]
            groupings: dict[tuple[int, ...], Groups] = {
                (j,): each for j, each in by_predictor.items()
            }
            free_variance = training.family.free_variance
            over_time = None
            if (follow_up := training.follow_up) is not None:
                at = usual_time(follow_up) if at is None else at
                over_time = OverTime.of(posterior, follow_up, causes, contrasts, at)
            return cls(
                posterior,
                causes,
                scores,
                by_prediction,
                by_predictor,
                calibration=over_time.calibration.misfit
                if over_time
                else scores.between(by_prediction),
                predictors=_between_each(scores, groupings),
                pairs=missed_interactions(contrasts, scores, 2),
                triples=missed_interactions(contrasts, scores, 3),
                noise=_noise(left_out, {(): by_prediction, **groupings}) if free_variance else None,
                influential=influential_rows(left_out),
                over_time=over_time,
            )


def _spread(groups: Groups, values: Floats) -> float:
    """The sum of squares between the groups."""
    return float(groups.counts @ (groups.means(values) - values.mean()) ** 2)


def _between_each(scores: Scores, groupings: dict[tuple[int, ...], Groups]) -> list[Misfit]:
    tests = in_threads(scores.between, list(groupings.values()))
    found = [test._replace(predictors=key) for key, test in zip(groupings, tests, strict=True)]
    return among(found, len(found))


def _noise(left_out: LeftOut, groupings: dict[tuple[int, ...], Groups]) -> Noise:
    # A left-out residual also holds the error of its prediction, which grows with the leverage.
    squares = left_out.pearson**2 * (1 - left_out.leverage)
    ratio, ones = float(np.average(squares, weights=left_out.weights)), np.ones(len(squares))
    unequal = _between_each(left_out.scores(squares - ratio, ones), groupings)[0]
    groups = groupings[unequal.predictors]
    sds = np.sqrt(groups.means(squares)[groups.counts >= np.median(groups.counts) / 2])
    size = sds.max() / max(sds.min(), 1e-3 * sds.max(), np.finfo(float).tiny)
    error = standard_error(left_out.weights * (squares - ratio), left_out.training.units)
    z = (ratio - 1) * left_out.weights.sum() / max(error, np.finfo(float).eps)
    return Noise(unequal._replace(size=float(size)), ratio, float(ndtr(-z)))
