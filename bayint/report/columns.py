"""How each column was read: no minimum, maximum or rare level, which could point to a person."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from bayint._support.arrays import Bools
from bayint._support.formats import figure
from bayint.data.columns import Categorical, Numeric
from bayint.effects.distribution import Distribution
from bayint.posterior.posterior import Posterior
from bayint.privacy import FEW_ROWS
from bayint.report.discretion import common_levels, stand_apart
from bayint.tables.cohort import outcome_variables


def columns_as_read(
    posterior: Posterior, withheld: Sequence[Hashable]
) -> Iterator[tuple[Hashable, str, str]]:
    """Each column's name, its kind or role, and its values in words."""
    training = posterior.own_rows("The report needs them")
    clusters, grouping = training.clusters, posterior.grouping
    counted = "rows" if clusters is None else "clusters"
    kinds = {Numeric: "number", Categorical: "category"}
    predictors = zip(training.columns, training.x, strict=True)
    described = [(column, kinds.get(type(column), "constant"), x) for column, x in predictors]
    for column, role, values in [*outcome_variables(training), *described]:
        is_number = isinstance(column, Numeric)
        if grouping and column.name in grouping.columns:
            words = "not shown, as it is part of the design"
        elif column.name in withheld or (is_number and stand_apart(values, clusters).any()):
            words = f"not shown, as under {FEW_ROWS} {counted} stand apart from the rest"
        elif isinstance(column, Categorical):
            words = _levels(column, ~common_levels(column, values, clusters), counted)
        else:
            words = (
                _quantiles(Distribution(values, training.weights))
                if is_number
                else "given no effect"
            )
        yield column.name, role, words


def _quantiles(spread: Distribution) -> str:
    found = spread.round_quantiles([0.05, 0.25, 0.5, 0.75, 0.95])
    low, first, median, third, high = (figure(each, 8) for each in found)
    return f"median {median}; middle half {first} to {third}; middle 90% {low} to {high}"


def _levels(column: Categorical, rare: Bools, counted: str) -> str:
    counts = np.array(column.counts)
    # Subtraction would give the rare levels' count, unless one more is left out.
    uncounted = np.where(rare, np.inf, counts).argmin() if rare.any() else None
    shown = [
        str(level) if at == uncounted else f"{level} ({counts[at]:,})"
        for at, level in enumerate(column.levels)
        if not rare[at]
    ]
    if hidden := len(column.levels) - len(shown):
        shown.append(f"{hidden} with under {FEW_ROWS} {counted}, not named")
    return "; ".join(shown)
