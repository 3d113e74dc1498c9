"""Make each column numbers or labels. The work is done once for each distinct cell."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

from bayint._support.arguments import listing
from bayint.data.kinds import MAX_TEXT_CODES, holds_numbers
from bayint.data.spelling import MISSING, OTHER_MARK, as_label, as_number, decimal_mark, folded
from bayint.readers.records import Options, Source

Texts = dict[Any, str]  # the tidy text of each distinct cell that is not missing

_TRUTH = {"true": True, "false": False}


def tidy_column(values: "pd.Series[Any]", source: Source, options: Options) -> "pd.Series[Any]":
    categorical, numeric = values.name in options.categorical, values.name in options.numeric
    value_labels = source.value_labels.get(values.name, {})
    given = {as_label(value) for value in options.missing_in(values.name)}
    codes = {as_number(text, mark) for text in given for mark in OTHER_MARK} - {None}
    codes |= set(labelled_codes(values.name, source, options))
    if values.dtype.kind in "iuf" and not (categorical or value_labels):
        return values.mask(values.isin(codes)) if codes else values
    is_text = infer_dtype(values) in ("string", "categorical")
    if source.typed and not (is_text or holds_numbers(values) or categorical or value_labels):
        return values  # such as dates, which only a model has reason to refuse

    positions, distinct = pd.factorize(values, sort=source.typed)
    cells, missing = distinct.tolist(), given | ({""} if source.typed else MISSING)
    texts = {cell: as_label(cell) for cell in cells if cell not in codes}
    texts = {cell: text for cell, text in texts.items() if text not in missing}
    if categorical and codes:  # -9 is also written -9.0
        texts = {
            cell: text
            for cell, text in texts.items()
            if as_number(text, source.decimal or ".") not in codes
        }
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
    texts |= {cell: as_label(value_labels[cell]) for cell in texts if cell in value_labels}
    if not categorical:
        texts = _settle_case(values, texts, options.case)
    # Codes and stored categories have an order of their own, which sets the reference level.
    has_order = source.typed and (labelled or infer_dtype(values) != "string")
    levels = list(dict.fromkeys(texts.values() if has_order else sorted(texts.values())))
    labels = pd.Categorical([texts.get(cell) for cell in cells], levels)
    return pd.Series(labels.take(positions, allow_fill=True))


def labelled_codes(name: Hashable, source: Source, options: Options) -> list[Any]:
    """The codes whose value labels were named as missing."""
    given = {as_label(value) for value in options.missing_in(name)}
    return [
        code for code, text in source.value_labels.get(name, {}).items() if as_label(text) in given
    ]


def _check_not_all_numbers(values: "pd.Series[Any]", texts: Texts) -> None:
    numbers = [
        text for text in texts.values() if as_number(text.replace(",", "."), ".") is not None
    ]
    if len(numbers) > max(MAX_TEXT_CODES, len(texts) / 2):
        raise ValueError(
            f"Column {values.name!r} holds numbers stored as text ({listing(numbers, 3)}). Pass "
            f"numeric=[{values.name!r}], or categorical=[{values.name!r}] if they are labels."
        )


def _read_numbers(
    values: "pd.Series[Any]", texts: Texts, decimal: str | None, options: Options
) -> dict[Any, Any]:
    """The number or boolean in each cell, or nothing if all are labels.

    Even one number among labels is refused: its row, alone in a file, would be read differently.
    """
    written = {cell: text for cell, text in texts.items() if isinstance(cell, str)}
    if decimal is None and decimal_mark(written.values()) == ".":
        decimal = "."  # not so for a comma, as 1,2 may be a list of answers
    numbers, strays, doubtful = {}, [], []
    for cell, text in texts.items():
        mark, thousands = (
            (decimal or ".", bool(options.decimal)) if cell in written else (".", False)
        )
        number = _TRUTH.get(text.lower(), as_number(text, mark, thousands))
        if number is not None and (decimal or cell not in written or "." not in text):
            numbers[cell] = number
        elif any(as_number(text, other, thousands=True) is not None for other in OTHER_MARK):
            doubtful.append(cell)
        else:
            strays.append(cell)
    if strays and (numbers or doubtful or values.name in options.numeric):
        raise ValueError(
            f"Column {values.name!r} has text among its numbers: {_located(values, strays)}. "
            "Correct it in the file, name what means missing in na_values=, keep the column as "
            "labels with categorical=, or leave it out with exclude=."
        )
    if doubtful:
        remedy = f"That is not a number with decimal={decimal!r}: correct it"
        unsettled = "Say which mark is the decimal one, with decimal=',' or decimal='.'"
        raise ValueError(
            f"Column {values.name!r} has {_located(values, doubtful)}. "
            f"{remedy if options.decimal else unsettled}; or keep the column as labels with "
            "categorical=."
        )
    return numbers


def _check_all_labelled(values: "pd.Series[Any]", texts: Texts, labels: Mapping[Any, str]) -> None:
    if bare := [cell for cell in texts if cell not in labels]:
        found = [labels[cell] for cell in texts if cell in labels]
        raise ValueError(
            f"Column {values.name!r} has value labels ({listing(found, 5)}), but none for "
            f"{_located(values, bare)}. Name the labels that mean missing in na_values=, or say "
            "what the column is with numeric= or categorical=."
        )


def _settle_case(values: "pd.Series[Any]", texts: Texts, case: str) -> Texts:
    if case == "merge":  # all labels, since which spellings occur differs from file to file
        return {cell: folded(text) for cell, text in texts.items()}
    first_spelt: dict[str, Any] = {}
    for cell, text in texts.items() if case == "error" else ():
        twin = first_spelt.setdefault(folded(text), cell)
        if texts[twin] != text:
            raise ValueError(
                f"Column {values.name!r} has labels that differ only in case or form: "
                f"{texts[twin]!r} and {text!r} ({_place(values, cell)}). Pass case='merge' if "
                "they are the same, or case='keep' if they are not."
            )
    return texts


def _located(values: "pd.Series[Any]", cells: list[Any]) -> str:
    return f"{listing(map(as_label, cells), 5)} (first in {_place(values, cells[0])})"


def _place(values: "pd.Series[Any]", cell: Any) -> str:
    return f"{values.index.name} {values.isin([cell]).idxmax()}"
