"""Whether the background means of a fit's terms may be saved, by the rule in `bayint.privacy`."""

from collections.abc import Sequence

from bayint.data.columns import numbers_of_levels
from bayint.posterior.posterior import Posterior
from bayint.privacy import FEW_ROWS, DominanceCheck, thinly_imputed


def objection(posteriors: Sequence[Posterior]) -> str:
    """Why the means must stay out of a file; empty if they need not."""
    trainings = [posterior.training for posterior in posteriors if posterior.training]
    if not trainings:
        return posteriors[0].withheld
    columns = trainings[0].columns
    n_levels = numbers_of_levels(columns)
    if thin := thinly_imputed([training.x for training in trainings], n_levels):
        name = columns[thin[0]].name
        return f"two imputations of {name!r} differ mostly in under {FEW_ROWS} rows"
    for posterior, training in zip(posteriors, trainings, strict=True):
        if exposed := next(DominanceCheck(training.x, n_levels).of(posterior.design.terms), None):
            names = " × ".join(repr(columns[j].name) for j in exposed)
            return f"under {FEW_ROWS} rows stand apart in {names}"
    return ""
