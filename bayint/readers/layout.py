"""Find the table on a page of text or a sheet: its header, its row names, and where it ends."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import listing
from bayint._support.errors import InputError, Remedy
from bayint.data.spelling import as_label
from bayint.readers.records import Options, Source

HEAD = 100  # rows in which to look for the header and the dialect

_PLACEHOLDER = re.compile(r"Unnamed: \d+|\.\.\.\d+")  # from pandas and readr, for no name
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_SUMMARY = re.compile(r"((grand |eind)?tota+ls?|s[ou]m|mean|average|gemiddelde|median|sd):?", re.I)


def find_header(rows: Mapping[int, Sequence[Any]]) -> tuple[int, list[str]]:
    """The number and names of the first row that is over half full; titles are emptier."""
    filled = {number: sum(as_label(cell) != "" for cell in row) for number, row in rows.items()}
    if not (fullest := max(filled.values(), default=0)):
        raise InputError("It is empty. Export it again.")
    for number, row in rows.items():
        one_beside_row_names = fullest == len(row) == 2 and as_label(row[1]) != ""
        if filled[number] > fullest / 2 or one_beside_row_names:
            names = [as_label(cell) for cell in row]
            break
    while not names[-1]:
        names.pop()
    if all(name.isdecimal() for name in names if name) or any(map(_FRACTION.fullmatch, names)):
        raise InputError(
            f"Row {number} should name the columns, but holds {listing(names, 5)}. ",
            Remedy(
                "Add a header; or, for one column with decimal commas, pass {delimiter}.",
                delimiter=";",
            ),
        )
    return number, ["" if _PLACEHOLDER.fullmatch(name) else name for name in names]


def lay_out(cells: pd.DataFrame, names: list[str], decimal: str | None, options: Options) -> Source:
    """Name the columns of `cells`, which are the rows under the header."""
    named = [position for position, name in enumerate(names) if name]
    unnamed = [i for i in range(cells.shape[1]) if i not in named and _is_filled(cells[i]).any()]
    leading = [position for position in unnamed if position < min(named, default=0)]
    if (strays := unnamed[len(leading[:1]) :]) and options.columns is None:
        values = cells[strays[0]][_is_filled(cells[strays[0]])]
        raise InputError(
            f"Column {strays[0] + 1} has no name, but holds {listing(values.iloc[:1])} in "
            f"{cells.index.name} {values.index[0]}. ",
            Remedy("Give each column a name, all in one row, or choose the others with {columns}."),
        )
    _check_last_row(cells.take(leading + named, axis=1) if leading else cells)
    table = cells if len(named) == cells.shape[1] else cells.take(named, axis=1)
    return Source(
        table.set_axis([names[position] for position in named], axis=1),
        typed=False,
        decimal=decimal,
        row_names=_row_names(cells[leading[0]]) if leading else None,
    )


def _is_filled(values: "pd.Series[Any]") -> "pd.Series[bool]":
    return values.notna() & (values != "")


def _row_names(values: "pd.Series[Any]") -> "pd.Index[Any]":
    labels = [as_label(cell) for cell in values.to_numpy(object, na_value="")]
    whole = all(map(re.compile(r"0|[1-9]\d{0,17}").fullmatch, labels))
    return pd.Index(list(map(int, labels)) if whole else labels)


def _check_last_row(cells: pd.DataFrame) -> None:
    """Refuse a totals row or a footnote, which would pass for a participant."""
    if len(cells) < 3:
        return
    last = cells.iloc[-1]
    last = last[_is_filled(last)]
    if last.empty:
        return
    first = as_label(last.iloc[0])
    footnote = len(last) == 1 and cells.shape[1] > 2 and " " in first
    titled = _SUMMARY.fullmatch(first) and (cells[last.index[0]] == last.iloc[0]).sum() == 1
    sums = (_ends_in_sum(cells[i]) for i, cell in last.items() if not isinstance(cell, str))
    if footnote or titled or (next(sums, False) and all(sums)):
        raise InputError(
            f"Its last {cells.index.name} ({last.name}) looks like a total or a footnote: "
            f"{listing(last, 4)}. Delete it; or, if it is data, move it up."
        )


def _ends_in_sum(values: "pd.Series[Any]") -> bool:
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    above, last = numbers.iloc[:-1], numbers.iloc[-1]
    with np.errstate(all="ignore"):  # infinities are for the model to refuse
        is_sum = abs(above.sum() - last) < 1e-6 * abs(last)
    return bool(is_sum and (above.abs() > 0).sum() >= 5)  # fewer could add up by chance
