"""Turn rows into the array `x` that terms are evaluated on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayint._support.arguments import listing
from bayint._support.arrays import Bools, Floats
from bayint._support.errors import InputError, Wording
from bayint.data.columns import Categorical, Column, Constant, Numeric
from bayint.data.frames import gaps_of, incomplete_rows, select_columns
from bayint.data.kinds import as_floats, holds_numbers
from bayint.data.missing import check_none_infinite


class Rows(NamedTuple):
    """The predictors of some rows."""

    given: pd.DataFrame
    x: Floats  # (predictors, rows), encoded
    imputed: Bools | None = None  # (predictors, rows): where bayint filled gaps


def read_rows(argument: str, frame: pd.DataFrame, columns: Sequence[Column]) -> Rows:
    """Columns are matched by name."""
    rows = select_columns(argument, frame, [column.name for column in columns])
    incomplete, counts = incomplete_rows(rows)
    if incomplete.any():
        raise InputError(
            f"{argument} has {incomplete.sum():,} incomplete rows ({counts}). Remove them "
            'first, as with .dropna(). Only a fit made with missing="impute" takes such rows.'
        )
    return Rows(rows, encode(rows, columns))


def read_rows_with_gaps(argument: str, frame: pd.DataFrame, columns: Sequence[Column]) -> Rows:
    """For imputing: `x` is NaN at the gaps."""
    rows = select_columns(argument, frame, [column.name for column in columns])
    check_none_infinite(argument, rows)
    return Rows(rows, encode_with_gaps(rows, columns))


def encode_with_gaps(rows: pd.DataFrame, columns: Sequence[Column]) -> Floats:
    """As `encode`, with NaN at the gaps. A constant has none, since no term uses it."""
    x = np.zeros((len(columns), len(rows)))
    for encoded, column in zip(x, columns, strict=True):
        if not isinstance(column, Constant):
            encoded[gaps := gaps_of(rows[column.name])] = np.nan
            if not gaps.all():
                encoded[~gaps] = encode_column(rows[column.name][~gaps], column)
    return x


def filled(given: pd.DataFrame, columns: Sequence[Column], x: Floats, gaps: Bools) -> pd.DataFrame:
    """The rows as a user would give them, with their gaps taken from `x`."""
    given = given.copy(deep=False)
    for j in np.flatnonzero(gaps.any(axis=1)).tolist():
        column, dtype = columns[j], given.dtypes.iloc[j]
        assert not isinstance(column, Constant)
        name = "ordered" if getattr(dtype, "ordered", False) else dtype.name
        given.isetitem(
            j, decode_column(x[j], column, "float" if isinstance(column, Numeric) else name)
        )
    return given


def encode(rows: pd.DataFrame, columns: Sequence[Column]) -> Floats:
    """Shape (predictors, rows): numbers in their own units, and levels by position."""
    x = np.empty((len(columns), len(rows)))
    for position, column in enumerate(columns):
        x[position] = encode_column(rows[column.name], column)
    return x


def encode_column(values: "pd.Series[Any]", column: Column) -> Floats:
    match column:
        case Numeric():
            if not holds_numbers(values):
                strays = values[pd.to_numeric(values.astype(str), errors="coerce").isna()]
                examples = (strays if len(strays) else values).drop_duplicates().iloc[:3]
                raise InputError(
                    f"Column {column.name!r} was numeric in the fit, but now has type "
                    f"{values.dtype} ({listing(examples)}). ",
                    Wording("Convert it with pd.to_numeric.", "Store it as numbers in the file."),
                )
            return as_floats(values)
        case Categorical():
            codes, found = pd.factorize(values)
            positions = {level: position for position, level in enumerate(column.levels)}
            if unseen := [level for level in found if level not in positions]:
                raise InputError(
                    f"Column {column.name!r} has levels that the fit never saw: {listing(unseen)}. "
                    f"Recode them to one of {listing(column.levels)}, or remove those rows."
                )
            return np.array([positions[level] for level in found], dtype=np.float64)[codes]
        case Constant():
            return np.zeros(len(values))


def decode_column(values: Floats, column: Numeric | Categorical, dtype: str) -> Any:
    """The array that `encode_column` was given, from the name of its type."""
    if isinstance(column, Numeric):
        return values.astype(int) if "int" in dtype.lower() else values
    levels = pd.Index(column.levels, tupleize_cols=False)
    if dtype in ("category", "ordered"):
        return pd.Categorical.from_codes(values.astype(np.intp), levels, dtype == "ordered")
    return levels.array.take(values.astype(np.intp))
