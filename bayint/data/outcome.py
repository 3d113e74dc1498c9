"""Read the outcome, inferring its family and event only where they are plain."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import listing
from bayint.data.columns import Categorical, Constant, Numeric
from bayint.data.kinds import all_whole, as_floats, holds_numbers, read_column

_MAX_AMBIGUOUS_VALUES = 5


def read_outcome(
    name: Hashable, values: "pd.Series[Any]", family: str | None, event: Hashable | None
) -> Numeric | Categorical:
    """A numeric column for a Gaussian outcome; for a binomial one, two levels, the event last."""
    column = read_column(name, values)
    if isinstance(column, Constant):
        raise ValueError(
            f"The outcome {name!r} is constant: it is {listing(values.iloc[:1])} in every row "
            "used, so there is nothing to explain. Check it, and any filter on the rows."
        )
    two_valued = isinstance(column, Categorical) and len(column.levels) == 2
    if isinstance(column, Categorical) and two_valued and family != "gaussian":
        return _event_last(column, event)

    if isinstance(column, Categorical) and not (holds_numbers(values) or values.dtype.kind == "b"):
        raise ValueError(
            f"The outcome {name!r} has the levels {listing(column.levels)}. A Gaussian outcome "
            "needs numbers, and a binomial one exactly two levels: recode it, as with "
            f"data[{name!r}] == {column.levels[-1]!r}."
        )
    numbers = as_floats(values)
    if family == "binomial" or event is not None:
        asked = 'family="binomial"' if family == "binomial" else f"event={event!r}"
        raise ValueError(
            f"{asked} needs a binomial outcome, but {name!r} is Gaussian here, with the values "
            f"{listing(np.unique(numbers), 6)}. Recode it to two values, or leave {asked} out."
        )
    if family is None and all_whole(numbers):
        distinct = np.sort(pd.unique(numbers))
        if len(distinct) <= _MAX_AMBIGUOUS_VALUES:
            raise ValueError(
                f"The outcome {name!r} takes only the values {listing(map(int, distinct))}, which "
                'may be codes. Pass family="gaussian" to model them as numbers, or recode the '
                "outcome to two values."
            )
    return Numeric.of(name, numbers)


def _event_last(column: Categorical, event: Hashable | None) -> Categorical:
    levels = column.levels
    if event is None:
        plain = [level.strip().lower() if isinstance(level, str) else level for level in levels]
        if set(plain) not in ({0, 1}, {"0", "1"}, {"no", "yes"}):
            raise ValueError(
                f"The outcome {column.name!r} has the values {listing(levels)}, and either could "
                f"be the event. Pass event={levels[0]!r} or event={levels[1]!r}."
            )
        event = levels[0] if plain[0] in (1, "1", "yes") else levels[1]
    if event not in levels:
        raise ValueError(
            f"event={event!r} is not a value of the outcome {column.name!r}. "
            f"Choose from {listing(levels)}."
        )
    if event == levels[1]:
        return column
    return Categorical(column.name, levels[::-1], column.counts[::-1])
