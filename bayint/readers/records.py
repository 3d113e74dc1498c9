"""What every format's reader is given, and what it hands back."""

import importlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from bayint._support.arguments import as_tuple, check_known, listing
from bayint._support.errors import InputError, Message, Remedy
from bayint.data.spelling import MISSING, as_label
from bayint.data.stacks import may_describe_stack

# Stands for "NA" in quotation marks, which is how R tells that text from a missing value.
# The character added counts as white space, so the cell's label is still NA.
QUOTED_NA = "NA\x1f"


@dataclass(frozen=True)
class Options:
    """See `read_table`."""

    columns: tuple[Hashable, ...] | None
    exclude: tuple[Hashable, ...]
    categorical: tuple[Hashable, ...]
    numeric: tuple[Hashable, ...]
    na_values: Mapping[Hashable, Any] | tuple[Any, ...]
    not_missing: Mapping[Hashable, Any] | tuple[str, ...]
    case: str
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    sheet: str | None
    catalog: Path | None

    def uses(self, name: Hashable) -> bool:
        return self.asks_for(name) or may_describe_stack(name)

    def asks_for(self, name: Hashable) -> bool:
        return (self.columns is None or name in self.columns) and name not in self.exclude

    def missing_in(self, name: Hashable) -> set[str]:
        """What the user named as missing."""
        return _for_column(name, self.na_values)

    def markers_in(self, name: Hashable) -> set[str]:
        """What means missing unasked, in a format that has no missing value of its own."""
        return MISSING - _for_column(name, self.not_missing) | {""}

    def choose_table(self, titles: Sequence[str], noun: str) -> str:
        """The one of a file's sheets or tables to read."""
        if self.sheet is not None:
            check_known("sheet", [self.sheet], titles, f"its {noun}")
        elif len(titles) > 1:
            raise InputError(
                f"It has the {noun} {listing(titles)}. ", Remedy("Choose one with {sheet}.")
            )
        return titles[0] if self.sheet is None else self.sheet


def _for_column(name: Hashable, given: Any) -> set[str]:
    return set(map(as_label, as_tuple(given.get(name) if isinstance(given, Mapping) else given)))


@dataclass(frozen=True)
class Source:
    """A file's table, before its values are tidied."""

    cells: pd.DataFrame  # indexed by line or row number, for messages
    typed: bool  # whether the format itself tells numbers, text and missing values apart
    decimal: str | None = None  # the decimal mark of numbers in text, if known
    row_names: "pd.Index[Any] | None" = None
    value_labels: Mapping[Hashable, Mapping[Any, str]] = field(default_factory=dict)
    missing_ranges: Mapping[Hashable, list[tuple[float, float]]] = field(default_factory=dict)
    # For numbers stored in less than double precision: the bits kept after the leading one.
    fraction_bits: Mapping[Hashable, int] = field(default_factory=dict)


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"Reading this kind of file needs {module}: pip install 'bayint[{extra}]'."
        ) from error


def numbered(frame: pd.DataFrame, names: Iterable[Hashable]) -> pd.DataFrame:
    """A typed file's cells. Those of its `names` that were left unread get placeholders."""
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
    if unread := [name for name in names if name not in frame.columns]:
        frame = pd.concat([frame, pd.DataFrame(False, frame.index, unread)], axis=1)
    return frame.rename(columns=trimmed)


def trimmed(name: Hashable) -> Hashable:
    return name.strip() if isinstance(name, str) else name


@contextmanager
def as_damage(*errors: Any, remedy: Message = "Export it again.") -> Iterator[None]:
    """Explain the errors with which a library rejects a file."""
    try:
        yield
    except errors as error:
        raise InputError(
            f"It is damaged, protected, or not what its extension says ({error}). ", remedy
        ) from error


def unreadable_column(name: Hashable, error: Exception) -> InputError:
    return InputError(
        f"Column {name!r} has a value that cannot be read, such as a date outside the years 1 to "
        f"9999 ({error}). ",
        Remedy("Correct it in the file, or leave it out with {exclude}.", exclude=[name]),
    )
