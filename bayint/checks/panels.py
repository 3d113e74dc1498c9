"""What `Check.plot` draws."""

import numpy as np
from scipy.special import ndtri

from bayint._support.arrays import Floats
from bayint.checks.evidence import Evidence
from bayint.checks.groups import LEVEL, Groups, Misfit, Scores
from bayint.data.columns import Categorical
from bayint.plots.panel import Panel
from bayint.privacy import FEW_ROWS, outlying

_Z = ndtri(0.975)
_MOST_POINTS = 2000


def panels_of(evidence: Evidence) -> list[Panel]:
    residuals = [_residuals(evidence, misfit) for misfit in evidence.predictors]
    return [_calibration(evidence), _influence(evidence), *residuals]


def _calibration(evidence: Evidence) -> Panel:
    left_out, groups = evidence.left_out, evidence.by_prediction
    training, scores = left_out.training, Scores(left_out.residual, left_out.variance)
    units = training.family.observation_scale.brief
    return Panel(
        "calibration",
        "Calibration",
        f"predicted ({units})",
        "observed",
        groups.means(left_out.expected),
        groups.means(training.y),
        _Z * _errors(scores, groups) / groups.counts,
        flagged=evidence.calibration.p_value < LEVEL,
        is_dominated=any(
            count < FEW_ROWS or outlying(values[groups.codes == group]).any()
            for group, count in enumerate(groups.counts)
            for values in (training.y, left_out.expected)
        ),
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
        _Z * _errors(scores, groups) / information,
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


def _errors(scores: Scores, groups: Groups) -> Floats:
    return scores.standard_errors(groups.sums(scores.squares), groups.sums(scores.information))
