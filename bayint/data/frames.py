"""Choose columns and rows from a user's DataFrame."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import as_tuple, check_known, is_several, listing
from bayint._support.arrays import Bools, Floats
from bayint._support.errors import InputError, InputTypeError, Remedy
from bayint.data.foreign import as_series
from bayint.data.kinds import as_floats, holds_numbers
from bayint.data.stacks import bookkeeping_columns, check_not_stacked, is_id_name


def check_frame(argument: str, frame: object) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputTypeError(
            f"{argument} must be a pandas DataFrame, but got a {type(frame).__name__}. A polars or "
            "Arrow table will do too; .collect() a lazy one first. Columns are matched by name: "
            "use pd.DataFrame(...), or data.iloc[[i]] for a single row."
        )
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(f"{argument} has several levels of column names. Give each column one.")
    if len(frame) == 0:
        raise InputError(f"{argument} has no rows. Check the filter or file that it came from.")
    check_not_stacked(argument, frame)


def choose_predictors(
    frame: pd.DataFrame, outcome: Hashable, predictors: Any, exclude: Any
) -> list[Hashable]:
    named, excluded = as_tuple(predictors), as_tuple(exclude)
    for argument, names in (("outcome", [outcome]), ("predictors", named), ("exclude", excluded)):
        check_known(argument, names, frame.columns, "the columns of data")
    if outcome in named:
        raise InputError(f"The outcome {outcome!r} is also in predictors. Remove it from there.")
    candidates = frame.columns.tolist() if predictors is None else named
    left_out = {outcome, *excluded, *bookkeeping_columns(frame.columns)}
    chosen = [name for name in dict.fromkeys(candidates) if name not in left_out]
    if not chosen:
        raise InputError(
            f"No predictors are left beside the outcome {outcome!r}. ",
            Remedy("Check the columns of data, {predictors} and {exclude}."),
        )
    return chosen


def select_columns(argument: str, frame: pd.DataFrame, names: Sequence[Hashable]) -> pd.DataFrame:
    """The named columns, in that order, unaffected by later changes to `frame`."""
    check_frame(argument, frame)
    if absent := [name for name in names if name not in frame.columns]:
        raise InputError(
            f"{argument} lacks columns that the model was fitted with: {listing(absent)}. "
            f"Add or rename them; it has {listing(frame.columns)}."
        )
    repeated = frame.columns[frame.columns.duplicated()]
    if ambiguous := [name for name in names if name in repeated]:
        raise InputError(
            f"{argument} has duplicated columns named {listing(ambiguous)}. Keep one of each."
        )
    return frame.take(np.array([frame.columns.get_loc(name) for name in names]), axis=1)


def incomplete_rows(frame: pd.DataFrame) -> tuple[Bools, str]:
    """Which rows have a missing, blank or infinite value, and the counts per column in words."""
    incomplete = np.zeros(len(frame), dtype=bool)
    counts = []
    for name, values in frame.items():
        for kind, rows in gaps_by_kind(values).items():
            if rows.any():
                incomplete |= rows
                counts.append(f"{name!r}: {rows.sum():,} {kind}")
    return incomplete, ", ".join(counts)


def gaps_by_kind(values: "pd.Series[Any]") -> dict[str, Bools]:
    if holds_numbers(values):  # a nullable column may hold NaN that pandas calls present
        numbers = as_floats(values)
        return {"missing": np.isnan(numbers), "infinite": np.isinf(numbers)}
    return {"missing": values.isna().to_numpy(), "blank": _is_blank(values)}


def gaps_of(values: "pd.Series[Any]") -> Bools:
    """Where a value is missing, blank or infinite."""
    return np.asarray(np.logical_or(*gaps_by_kind(values).values()))


def _is_blank(values: "pd.Series[Any]") -> Bools:
    """Empty text, which is how Stata, SAS and SPSS store a missing label."""
    if values.dtype == object:  # may hold anything, hashable or not
        return np.array([isinstance(value, str) and not value.strip() for value in values])
    blanks = [value for value in values.unique() if isinstance(value, str) and not value.strip()]
    return values.isin(blanks).to_numpy(dtype=bool)


def row_values(argument: str, values: Any, frame: pd.DataFrame) -> "pd.Series[Any]":
    """A value for each row, from a column's name, a Series or an array."""
    if not is_several(values) or (isinstance(values, tuple) and len(values) != len(frame)):
        check_known(argument, [values], frame.columns, "the columns at hand; a Series would do too")
        return select_columns(argument, frame, [values]).iloc[:, 0]
    if isinstance(values, pd.Series) and not values.index.equals(frame.index):
        # A stacked table's own index is not the identifier that labels the rows of its imputations.
        stacked = is_id_name(frame.index.name) and values.index.name != frame.index.name
        if stacked or not (values.index.is_unique and frame.index.isin(values.index).all()):
            raise InputError(
                f"{argument} is a Series whose index does not match the rows. "
                "Give it the same index, or pass an array in the order of the rows."
            )
        values = values.reindex(frame.index)
    if np.shape(values) != (len(frame),):
        raise InputError(
            f"{argument} must hold one value for each of the {len(frame):,} rows, "
            f"but has shape {np.shape(values)}."
        )
    return as_series(values)


def read_weights(argument: str, weights: Any, frame: pd.DataFrame) -> Floats:
    """A weight per row, summing to 1, from a column name, a Series, an array or None (equal)."""
    if weights is None:
        return np.full(len(frame), 1 / len(frame))
    weights = row_values(argument, weights, frame)
    numbers = as_floats(pd.to_numeric(weights, errors="coerce"))
    bad = ~(np.isfinite(numbers) & (numbers >= 0))
    if bad.any() or not numbers.any():
        found = listing(np.asarray(weights)[bad], 3) if bad.any() else "only zeros"
        raise InputError(
            f"{argument} must be finite numbers, none negative and not all zero, but has {found}."
        )
    return numbers / float(numbers.sum())
