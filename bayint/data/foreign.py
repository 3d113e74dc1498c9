"""Tables of other libraries, such as polars and Arrow, become pandas' at the door."""

from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd


def as_pandas(given: Any) -> Any:
    """A table, or each in a list of them. Anything else is left for its own checks."""
    if isinstance(given, list | tuple):
        return [as_pandas(each) for each in given]
    if isinstance(given, pd.DataFrame):
        return given
    table = nw.from_native(given, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        return given
    frame = table.to_pandas()
    if table.implementation.is_polars():
        for name in frame.columns:
            frame[name] = _with_levels_in_order(frame[name], table.schema[name])
    return frame


def as_series(given: Any) -> "pd.Series[Any]":
    """Values in the order of the rows, with any name and levels that they have."""
    column = nw.from_native(given, series_only=True, pass_through=True)
    if isinstance(given, pd.Series) or not isinstance(column, nw.Series):
        return pd.Series(given)
    values: pd.Series[Any] = as_pandas(column.to_frame().to_native()).iloc[:, 0]
    return values.rename(column.name or None)


def _with_levels_in_order(values: "pd.Series[Any]", dtype: Any) -> "pd.Series[Any]":
    """polars sorts a Categorical as text, but stores its levels as it happened to meet them."""
    if dtype != nw.Categorical:
        return values
    return values.cat.set_categories(sorted(values.dropna().unique()))
