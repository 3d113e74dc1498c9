"""Find where a predictor's effect jumps, which no smooth curve can follow in a large cohort."""

import numpy as np

from bayint._support.arrays import Floats
from bayint.models.bases import Basis
from bayint.privacy import blurred
from bayint.terms.curves import Step
from bayint.terms.factors import Standardized

# In units of chi-square: what a step must gain, having been the best of many, and a curve's term.
STEP_COST, _TERM_COST = 12.0, 3.0
_LEAST_ROWS = 15  # on either side
_MOST_STEPS = 6


def find_steps(
    basis: Basis, values: Floats, weights: Floats | None, information: Floats, score: Floats
) -> list[Step]:
    """Steps that explain a predictor's partial residuals more cheaply than more curvature does.

    `values` and `weights` are those that made the basis. For each bin, `information` is the rows'
    curvature, and `score` their weighted partial residual.
    """
    straight, root = basis.straight[0], np.sqrt(information)
    assert isinstance(straight, Standardized)
    below = np.cumsum(basis.counts)[:-1]
    allowed = np.minimum(below, len(values) - below) >= _LEAST_ROWS
    fixed = [np.ones(len(root)), *basis.at_points([straight])]
    curves, chosen = basis.at_points([*basis.curves]), list[int]()
    while len(chosen) < _MOST_STEPS and allowed.any():
        directions = np.linalg.qr((np.vstack([fixed, curves]) * root).T).Q.T[: len(root) - 1]
        found = directions @ (score / root)
        # Row a of each array is for the model that has the first a + 1 directions.
        without = np.cumsum(found**2 - _TERM_COST)[len(fixed) - 1 :]
        if not without.size:
            break
        overlap = _sums_above(directions * root)
        left_score = _sums_above(score) - np.cumsum(found[:, None] * overlap, axis=0)
        whole = _sums_above(information)
        left = whole - np.cumsum(overlap**2, axis=0)
        gain = np.where(
            allowed & (left > 1e-6 * whole), left_score**2 / np.maximum(left, 1e-300), 0
        )
        best = (without[:, None] + gain[len(fixed) - 1 :]).max(axis=0)
        if best.max() - without.max() < STEP_COST:
            break
        chosen.append(cut := int(best.argmax()))
        fixed.append(1.0 * (np.arange(len(root)) > cut))
    if not chosen:
        return []
    cuts = np.unique(blurred(basis.cuts[chosen], np.sort(values), straight.mean, straight.sd))
    shares = [float(np.average(values > cut, weights=weights)) for cut in cuts]
    steps = dict(zip(shares, cuts.tolist(), strict=True))
    return [Step(straight.predictor, cut, share) for share, cut in steps.items() if 0 < share < 1]


def _sums_above(values: Floats) -> Floats:
    """For each cut, the sum over the bins above it, which lie along the last axis."""
    return np.asarray(np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1])
