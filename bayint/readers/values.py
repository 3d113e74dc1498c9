"""Make each column numbers or labels. The work is done once for each distinct cell."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayint._support.arguments import listing
from bayint._support.errors import InputError, Remedy
from bayint.data.kinds import are_measurements, holds_numbers
from bayint.data.spelling import (
    as_label,
    as_number,
    decimal_mark,
    folded,
    has_thousands,
    has_two_readings,
    is_spreadsheet_error,
    level_order,
    possible_marks,
)
from bayint.readers.missing import missing_codes
from bayint.readers.records import QUOTED_NA, Options, Source

Texts = dict[Any, str]  # the tidy text of each distinct cell that is not missing

_TRUTH = {"true": True, "false": False}


def tidy_column(values: "pd.Series[Any]", source: Source, options: Options) -> "pd.Series[Any]":
    categorical, numeric = values.name in options.categorical, values.name in options.numeric
    value_labels = source.value_labels.get(values.name, {})
    value_labels = {code: as_label(text) for code, text in value_labels.items() if as_label(text)}
    codes = missing_codes(values, source, options)
    if values.dtype.kind in "iuf" and not (categorical or value_labels):
        return values.mask(values.isin(codes)) if codes else values
    is_text = infer_dtype(values) in ("string", "categorical")
    if source.typed and not (is_text or holds_numbers(values) or categorical or value_labels):
        return values  # such as dates, which only a model has reason to refuse

    positions, distinct = pd.factorize(values, sort=source.typed)
    cells = distinct.tolist()
    texts = _present_texts(values, cells, codes, source, options)
    _check_no_spreadsheet_errors(values, texts)
    labelled = any(cell in value_labels for cell in texts)
    if numeric or not (categorical or labelled or (source.typed and is_text)):
        numbers = _read_numbers(values, texts, source.decimal, options)
        if numbers or not texts:
            kept = {i: numbers[cell] for i, cell in enumerate(cells) if cell in numbers}
            found = pd.Series(kept, dtype=None if kept else float)
            return found[~found.isin(codes)].reindex(positions)

    if source.typed and infer_dtype(values) == "string" and not (categorical or labelled):
        _check_not_all_numbers(values, texts)
    if labelled and not (categorical or is_text):
        _check_all_labelled(values, texts, value_labels)
    # The order of the codes, or of a stored category, sets the reference level.
    order = list(texts)
    if not source.typed or infer_dtype(values) == "string":
        order.sort(key=lambda cell: level_order(texts[cell]))
    texts = _with_value_labels(texts, value_labels)
    if not categorical:
        texts = _settle_case(values, texts, options.case)
    levels = list(dict.fromkeys(texts[cell] for cell in order))
    if options.case == "merge" and not (categorical or labelled or values.dtype == "category"):
        levels.sort(key=level_order)
    labels = pd.Categorical([texts.get(cell) for cell in cells], levels)
    return pd.Series(labels.take(positions, allow_fill=True))


def read_identifiers(values: "pd.Series[Any]", source: Source, options: Options) -> "pd.Index[Any]":
    """As written, whatever value labels and missing codes would make of them."""
    markers = {""} if source.typed else options.markers_in(values.name)
    texts = map(as_label, values.to_numpy(object, na_value=""))
    labels = [np.nan if text in markers else text for text in texts]
    return pd.Index(labels, dtype=object, name=values.name)


def _present_texts(
    values: "pd.Series[Any]", cells: list[Any], codes: set[Any], source: Source, options: Options
) -> Texts:
    given = options.missing_in(values.name)
    missing = given | ({""} if source.typed else options.markers_in(values.name))
    texts = {cell: as_label(cell) for cell in cells if cell not in codes}
    texts = {cell: text for cell, text in texts.items() if text not in missing}
    if values.name not in options.categorical:
        return texts
    numbers = {cell: as_number(text, source.decimal or ".") for cell, text in texts.items()}
    if QUOTED_NA in cells and "NA" not in given and (None in numbers.values() or not numbers):
        texts[QUOTED_NA] = "NA"  # among number codes it is missing, however it is written
    if values.name in source.fraction_bits and values.dtype.kind == "f":  # 0.1, not 0.10000000149
        texts |= {cell: str(np.float32(cell)) for cell in texts if cell % 1}
    return {cell: text for cell, text in texts.items() if numbers.get(cell) not in codes}


def _with_value_labels(texts: Texts, labels: Mapping[Any, str]) -> Texts:
    """A label that several codes share is followed by the code, so that they stay apart."""
    uses = Counter([*labels.values(), *{texts[cell] for cell in texts if cell not in labels}])
    return texts | {
        cell: labels[cell] if uses[labels[cell]] == 1 else f"{labels[cell]} ({text})"
        for cell, text in texts.items()
        if cell in labels
    }


def _check_no_spreadsheet_errors(values: "pd.Series[Any]", texts: Texts) -> None:
    if errors := [cell for cell, text in texts.items() if is_spreadsheet_error(text)]:
        raise InputError(
            f"Column {values.name!r} has a spreadsheet's error values: "
            f"{_located(values, errors)}. ",
            Remedy(
                "Correct them in the file, name them in {na_values} if they mean missing, or "
                "leave the column out with {exclude}."
            ),
        )


def _check_not_all_numbers(values: "pd.Series[Any]", texts: Texts) -> None:
    numbers = [text for text in texts.values() if possible_marks(text)]
    if len(numbers) > len(texts) / 2 and are_measurements(numbers):
        raise InputError(
            f"Column {values.name!r} holds numbers stored as text ({listing(numbers, 3)}). ",
            Remedy(
                "Pass {numeric}, or {categorical} if they are labels.",
                numeric=[values.name],
                categorical=[values.name],
            ),
        )


def _read_numbers(
    values: "pd.Series[Any]", texts: Texts, decimal: str | None, options: Options
) -> dict[Any, Any]:
    """The number or boolean in each cell, or nothing if all are labels.

    Even one number among labels is refused: its row, alone in a file, would be read differently.
    """
    written = {cell: text for cell, text in texts.items() if isinstance(cell, str)}
    mark, thousands = _marks(list(written.values()), len(written) == len(texts), decimal, options)
    numbers = {}
    strays: list[Any] = []
    doubtful: list[Any] = []
    for cell, text in texts.items():
        number = (
            as_number(text, mark or ".", thousands) if cell in written else as_number(text, ".")
        )
        # 1.234 has two readings, unless a mark is known and the rest of the file agrees.
        unsettled = (mark is None or decimal not in (None, mark)) and cell in written
        if unsettled and has_two_readings(text):
            doubtful.append(cell)
        elif number is not None or text.lower() in _TRUTH:
            numbers[cell] = _TRUTH.get(text.lower(), number)
        else:
            (doubtful if possible_marks(text) else strays).append(cell)
    if strays and (numbers or doubtful or values.name in options.numeric):
        raise InputError(
            f"Column {values.name!r} has text among its numbers: {_located(values, strays)}. ",
            Remedy(
                "Correct it in the file, name what means missing in {na_values}, keep the column "
                "as labels with {categorical}, or leave it out with {exclude}."
            ),
        )
    if doubtful:
        remedy = (
            Remedy("That is not a number with {decimal}: correct it", decimal=options.decimal)
            if options.decimal
            else Remedy("Say with {decimal} whether the decimal mark is ',' or '.'")
        )
        raise InputError(
            f"Column {values.name!r} has {_located(values, doubtful)}. ",
            remedy,
            Remedy("; or keep the column as labels with {categorical}."),
        )
    return numbers


def _marks(
    written: list[str], all_written: bool, decimal: str | None, options: Options
) -> tuple[str | None, bool]:
    """A column's decimal mark, given the file's; and whether the other separates thousands."""
    if options.decimal:
        return options.decimal, True
    shown = decimal_mark(filter(has_thousands, written))
    # Cells that are numbers already were parsed with the file's mark.
    if shown and (all_written or decimal in (None, shown)):
        return shown, True
    # A comma alone shows nothing, as 1,2 may be a list of answers.
    return decimal or ("." if decimal_mark(written) == "." else None), False


def _check_all_labelled(values: "pd.Series[Any]", texts: Texts, labels: Mapping[Any, str]) -> None:
    if bare := [cell for cell in texts if cell not in labels]:
        found = [labels[cell] for cell in texts if cell in labels]
        raise InputError(
            f"Column {values.name!r} has value labels ({listing(found, 5)}), but none for "
            f"{_located(values, bare)}. ",
            Remedy(
                "Name the labels that mean missing in {na_values}, or say what the column is "
                "with {numeric} or {categorical}."
            ),
        )


def _settle_case(values: "pd.Series[Any]", texts: Texts, case: str) -> Texts:
    if case == "merge":  # all labels, since which spellings occur differs from file to file
        return {cell: folded(text) for cell, text in texts.items()}
    first_spelt: dict[str, Any] = {}
    for cell, text in texts.items() if case == "error" else ():
        twin = first_spelt.setdefault(folded(text), cell)
        if texts[twin] != text:
            raise InputError(
                f"Column {values.name!r} has labels that differ only in case or form: "
                f"{texts[twin]!r} and {text!r} ({_place(values, cell)}). ",
                Remedy("Pass {case} if they are the same, or ", case="merge"),
                Remedy("{case} if they are not.", case="keep"),
            )
    return texts


def _located(values: "pd.Series[Any]", cells: list[Any]) -> str:
    return f"{listing(map(as_label, cells), 5)} (first in {_place(values, cells[0])})"


def _place(values: "pd.Series[Any]", cell: Any) -> str:
    return f"{values.index.name} {values.isin([cell]).idxmax()}"
