"""What the report leaves out, because it would describe a few participants."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bayint.data.columns import FEW_ROWS, Categorical, rare_rows
from bayint.posterior.posterior import Posterior


def has_few_events(posteriors: Sequence[Posterior]) -> bool:
    outcomes = [posterior.family.outcome for posterior in posteriors]
    return any(isinstance(each, Categorical) and min(each.counts) < FEW_ROWS for each in outcomes)


class Discretion:
    """A `telling` column only tells a few rows from the rest, so its figures are theirs."""

    def __init__(self, posteriors: Sequence[Posterior]) -> None:
        self.telling: set[int] = set()
        self.hidden_terms: set[str] = set()
        for posterior in posteriors:
            columns, x = posterior.columns, posterior.read("data", None).x
            rare = [rare_rows(*pair) for pair in zip(columns, x, strict=True)]
            with_rare = {j for j, rows in enumerate(rare) if rows.any()}
            self.telling |= {j for j in with_rare if len(np.unique(x[j, ~rare[j]])) < 2}
            categories = [j for j, column in enumerate(columns) if isinstance(column, Categorical)]
            small_cells = [
                {j, k}
                for j, k in combinations(categories, 2)
                if np.unique(x[j] * len(x[j]) + x[k], return_counts=True)[1].min() < FEW_ROWS
            ]
            design = posterior.design
            for label, used in zip(
                design.report.labels, map(set, design.terms.predictors.tolist()), strict=True
            ):
                if used & with_rare or any(pair <= used for pair in small_cells):
                    self.hidden_terms.add(label)
