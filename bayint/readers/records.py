"""What every format's reader is given, and what it hands back."""

import importlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bayint._support.arguments import as_tuple


@dataclass(frozen=True)
class Options:
    """See `read_table`."""

    columns: tuple[Hashable, ...] | None
    exclude: tuple[Hashable, ...]
    categorical: tuple[Hashable, ...]
    numeric: tuple[Hashable, ...]
    na_values: Mapping[Hashable, Any] | tuple[Any, ...]
    case: str
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    sheet: str | None

    def uses(self, name: Hashable) -> bool:
        return (self.columns is None or name in self.columns) and name not in self.exclude

    def missing_in(self, name: Hashable) -> tuple[Any, ...]:
        given = self.na_values
        return as_tuple(given.get(name)) if isinstance(given, Mapping) else given


@dataclass(frozen=True)
class Source:
    """A file's table, before its values are tidied."""

    cells: pd.DataFrame  # indexed by line or row number, for messages
    typed: bool  # whether the format itself tells numbers, text and missing values apart
    decimal: str | None = None  # the decimal mark of numbers in text, if known
    row_names: "pd.Index[Any] | None" = None
    value_labels: Mapping[Hashable, Mapping[Any, str]] = field(default_factory=dict)
    missing_ranges: Mapping[Hashable, list[tuple[float, float]]] = field(default_factory=dict)


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"Reading this kind of file needs {module}: pip install 'bayint[{extra}]'."
        ) from error
