"""Read the outcome and its person-time. The family has the last word on the outcome."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import listing
from bayint._support.arrays import Floats
from bayint._support.errors import InputError
from bayint.data.coding import encode_column
from bayint.data.columns import Constant
from bayint.data.kinds import as_floats, holds_numbers, read_column
from bayint.families.choosing import read_family
from bayint.families.family import Family


def read_outcome(
    name: Hashable,
    values: "pd.Series[Any]",
    family: str | None,
    event: Hashable | None,
    person_time: Hashable | None = None,
) -> tuple[Family, Floats]:
    """The family, and the outcome as numbers: in its own units, or 1 for an event."""
    column = read_column(name, values)
    if isinstance(column, Constant):
        raise InputError(
            f"The outcome {name!r} is constant: it is {listing(values.iloc[:1])} in every row "
            "used, so there is nothing to explain. Check it, and any filter on the rows."
        )
    return read_family(family, column, encode_column(values, column).copy(), event, person_time)


def read_person_time(values: "pd.Series[Any]") -> Floats:
    if not holds_numbers(values):
        raise InputError(
            f"The person-time {values.name!r} must be numbers, such as years of follow-up, but "
            f"has type {values.dtype} ({listing(values.iloc[:3])}). Convert it."
        )
    time = as_floats(values).copy()
    if (bad := ~(np.isfinite(time) & (time > 0))).any():
        raise InputError(
            f"The person-time {values.name!r} must be above 0, but is not in {bad.sum():,} rows "
            f"({listing(np.unique(time[bad]), 4)}). Correct those rows, or remove them."
        )
    return time
