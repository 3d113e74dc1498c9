"""The DataFrame that results come in."""

from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_ONE_PARQUET_TYPE = {"string", "boolean", "empty", "date", "datetime", "datetime64", *_NUMBERS}


class Table(pd.DataFrame):
    """A DataFrame that keeps the user's values and names as given, and still goes to Parquet."""

    @property
    def _constructor(self) -> "type[Table]":
        return Table

    def to_parquet(self, *args: Any, **options: Any) -> Any:
        """As pandas has it, but names, and columns that mix kinds of value, are written as text."""
        levels = [_storable(self.index.get_level_values(at)) for at in range(self.index.nlevels)]
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
        plain = pd.DataFrame(self).set_axis(index).rename(columns=str)
        plain.index.names = [None if name is None else str(name) for name in self.index.names]
        for position, (_, column) in enumerate(self.items()):
            plain.isetitem(position, _storable(column).array)
        plain.attrs = self.attrs
        return plain.to_parquet(*args, **options)


def _storable(values: Any) -> Any:
    """A Series or Index, as text if Parquet has no one type for it. Missing values stay missing."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        kind = infer_dtype(values.dtype.categories)
    elif values.dtype == object:
        kind = infer_dtype(values.dropna())
    else:
        return values
    return values if kind in _ONE_PARQUET_TYPE else values.astype(object).map(str, "ignore")
