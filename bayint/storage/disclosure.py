"""When the background means of a fit's terms would give a few participants away.

The mean of a product with a factor that picks out one row is that row's value.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bayint.data.columns import FEW_ROWS, rare_rows
from bayint.data.training import Training
from bayint.models.rules.ramps import Ramp
from bayint.posterior.posterior import Posterior
from bayint.terms.factors import ByLevel
from bayint.terms.terms import Terms


def objection(posteriors: Sequence[Posterior]) -> str:
    """Why the means must stay out of a file; empty if they need not."""
    trainings = [posterior.training for posterior in posteriors if posterior.training]
    if not trainings:
        return posteriors[0].withheld
    for position, column in enumerate(trainings[0].columns):
        copies = np.array([training.x[position] for training in trainings])
        if any(rare_rows(t.columns[position], t.x[position]).any() for t in trainings):
            return f"under {FEW_ROWS} rows stand apart in {column.name!r}"
        imputed = copies[:, np.ptp(copies, axis=0) > 0]
        if any(0 < np.sum(left != right) < FEW_ROWS for left, right in combinations(imputed, 2)):
            return f"two imputations of {column.name!r} differ in under {FEW_ROWS} rows"
    for posterior, training in zip(posteriors, trainings, strict=True):
        if _has_small_cell(posterior.design.terms, training):
            return f"the levels in a gradual rule meet in under {FEW_ROWS} rows"
    return ""


def _has_small_cell(terms: Terms, training: Training) -> bool:
    products = [[terms.factors[slot] for slot in row if slot >= 0] for row in terms.slots]
    cells = {
        tuple(factor for factor in factors if isinstance(factor, ByLevel))
        for factors in products
        if any(isinstance(factor, Ramp) for factor in factors)
    }
    return any(
        np.prod([factor(training.x[factor.predictor]) for factor in cell], axis=0).sum() < FEW_ROWS
        for cell in cells
        if len(cell) > 1
    )
