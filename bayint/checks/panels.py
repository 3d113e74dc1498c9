"""What `Check.plot` draws."""

import numpy as np
from scipy.special import ndtri

from bayint._support.arrays import Floats
from bayint.checks.evidence import Evidence
from bayint.checks.findings import observed_curve_name, time_label
from bayint.checks.groups import LEVEL, Groups, Misfit
from bayint.checks.over_time import Calibration, MeanCurve, OverTime
from bayint.data.columns import Categorical
from bayint.plots.panel import Panel
from bayint.privacy import FEW_ROWS, outlying

_Z = ndtri(0.975)
_MOST_POINTS = 2000


def panels_of(evidence: Evidence) -> list[Panel]:
    residuals = [_residuals(evidence, misfit) for misfit in evidence.predictors]
    if (over_time := evidence.over_time) is None:
        return [_calibration(evidence), _influence(evidence), *residuals]
    curve = [_curve(evidence, over_time.curve)] if over_time.curve else []
    first = _calibration_by_time(evidence, over_time.calibration)
    return [first, *curve, _periods(evidence, over_time), _influence(evidence), *residuals]


def _calibration(evidence: Evidence) -> Panel:
    left_out, groups = evidence.left_out, evidence.by_prediction
    training, scores = left_out.training, left_out.scores(left_out.residual, left_out.variance)
    units = training.family.observation_scale.brief
    return Panel(
        "calibration",
        "Calibration",
        f"predicted ({units})",
        "observed",
        groups.means(left_out.expected),
        groups.means(training.y),
        _Z * scores.errors(groups) / groups.sizes,
        flagged=evidence.calibration.p_value < LEVEL,
        is_dominated=_is_dominated(groups, training.y, left_out.expected),
    )


def _calibration_by_time(evidence: Evidence, calibration: Calibration) -> Panel:
    quantity = "risk" if calibration.is_risk else "rate"
    return Panel(
        "calibration",
        "Calibration",
        f"predicted {quantity} by {time_label(evidence)} = {calibration.at:.12g}",
        observed_curve_name(evidence) if calibration.is_risk else "observed",
        calibration.predicted,
        calibration.observed,
        _Z * calibration.error,
        flagged=calibration.misfit.p_value < LEVEL,
        is_dominated=_is_dominated(
            calibration.groups, calibration.had_event, evidence.left_out.prediction
        ),
    )


def _is_dominated(groups: Groups, *columns: Floats) -> bool:
    return any(
        count < FEW_ROWS or outlying(values[groups.codes == group]).any()
        for group, count in enumerate(groups.counts)
        for values in columns
    )


def _curve(evidence: Evidence, curve: MeanCurve) -> Panel:
    gap = curve.among_all or curve.among_at_risk
    return Panel(
        "curve",
        "Mean curve",
        time_label(evidence),
        "risk" if curve.since is None else f"risk since {curve.since:.4g}",
        curve.times,
        curve.observed.risk,
        _Z * np.sqrt(curve.observed.variance),
        (observed_curve_name(evidence), "predicted"),
        curve.is_missed,
        fitted=gap.risk,
    )


def _periods(evidence: Evidence, over_time: OverTime) -> Panel:
    contrast, times, shifts, errors = over_time.periods
    column, unit = evidence.posterior.columns[contrast.predictor], 1.0
    name = f"{column.name}{' (bend)' * contrast.is_bend}, per sd"
    if isinstance(column, Categorical):
        level, unit = 1 if contrast.level is None else contrast.level, np.ptp(contrast.numbers)
        name = f"{column.name} = {column.levels[level]}"
    return Panel(
        "periods",
        "Hazards",
        time_label(evidence),
        f"change in log hazard ratio of {name}",
        times,
        unit * shifts,
        unit * _Z * errors,
        flagged=over_time.hazards[0].p_value < LEVEL,
    )


def _residuals(evidence: Evidence, misfit: Misfit) -> Panel:
    """On the link scale: the shift that would centre each group's residuals, to first order."""
    (predictor,), scores = misfit.predictors, evidence.scores
    groups, column = evidence.by_predictor[predictor], evidence.posterior.columns[predictor]
    information = np.maximum(groups.sums(scores.information), np.finfo(float).tiny)
    return Panel(
        "residuals",
        "",
        str(column.name),
        f"residual ({evidence.posterior.family.link_scale.brief})",
        groups.means(evidence.left_out.training.x[predictor]),
        groups.sums(scores.values) / information,
        _Z * scores.errors(groups) / information,
        tuple(map(str, column.levels)) if isinstance(column, Categorical) else (),
        misfit.p_value < LEVEL,
    )


def _influence(evidence: Evidence) -> Panel:
    """The flagged rows first. Of many others, the most influential and a sample of the rest."""
    left_out, named = evidence.left_out, evidence.influential
    falling, half = np.argsort(-left_out.influence), _MOST_POINTS // 2
    others = np.append(falling[:half], falling[half :: -(-len(falling) // half)])
    shown = np.append(named, others[~np.isin(others, named)])
    return Panel(
        "influence",
        "Influence",
        "position of the row",
        "largest shift (posterior sds)",
        shown.astype(np.float64),
        left_out.influence[shown],
        labels=tuple(map(str, left_out.training.rows.index[named])),
        flagged=bool(named.size),
    )
