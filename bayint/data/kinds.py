"""Decide a column's kind, refusing columns for which any guess could mislead."""

import re
from collections import Counter
from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayint._support.arguments import listing
from bayint._support.arrays import Floats
from bayint._support.errors import InputError, InputTypeError, Remedy, Wording
from bayint.data.columns import Categorical, Column, Constant, Numeric
from bayint.data.spelling import (
    has_thousands,
    is_quantity,
    is_spreadsheet_error,
    level_order,
    possible_marks,
)
from bayint.privacy import FEW_ROWS

MAX_LEVELS = 500
MAX_UNDECLARED_LEVELS = 50  # more than this is seldom meant as a category
_MAX_SMALL_LEVELS = 10  # and so is more than this, with under FEW_ROWS rows each on average
MAX_TEXT_CODES = 10  # text such as "1", "2", "3" is a set of codes only up to this many
MIN_IDENTIFIER_ROWS = 100  # in fewer rows, a measurement in whole numbers may well never repeat

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_TEXTS = {"string", "mixed", "mixed-integer"}
_TIMES = {"datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period"}
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_TEXT = re.compile(  # 2020-01-31, 31/1/20, 31Jan2020 or January 31, 2020
    rf"\s*(\d{{1,4}}([-/.])\d\d?\2\d\d|\d\d?\W?{_MONTH}\W?\d\d|{_MONTH} \d\d?, \d{{4}})",
    re.IGNORECASE,
)
_HEAD = 200  # a look at this many rows settles most questions without a pass over the column


def holds_numbers(values: "pd.Series[Any]") -> bool:
    return infer_dtype(values) in _NUMBERS


def as_floats(values: "pd.Series[Any]") -> Floats:
    return values.to_numpy(dtype=np.float64, na_value=np.nan)


def all_whole(numbers: Floats) -> bool:
    return bool(np.all(numbers == np.floor(numbers)))


def read_column(name: Hashable, values: "pd.Series[Any]", declared: bool = False) -> Column:
    """Describe a complete column; `declared` says that the user called it categorical."""
    if holds_numbers(values) and not declared:
        numbers = as_floats(values)
        if np.ptp(numbers) <= 4 * np.spacing(abs(numbers[0])):  # rounding error at most
            return Constant(name)
        if len(np.unique(numbers[:_HEAD])) > 2 or len(pd.unique(numbers)) > 2:
            return Numeric.of(name, numbers)

    counts = level_counts(name, values)
    levels = tuple(counts.index.tolist())
    labels = [str(level) for level in levels]
    _check_no_spreadsheet_errors(name, labels)
    if not declared:
        _check_labels(name, levels, typed=isinstance(values.dtype, pd.CategoricalDtype))
    if len(levels) == 1:
        return Constant(name)
    if len(levels) > 2 or infer_dtype(levels) == "string":
        _check_levels_are_groups(name, counts, declared)
    check_level_count(name, len(levels))
    return Categorical(name, levels, tuple(counts.tolist()))


def check_not_identifier(name: Hashable, values: "pd.Series[Any]") -> None:
    """Refuse whole numbers that differ in every row. `read_column` sees to labels that do."""
    parts = (part.dropna() for part in (values.iloc[:_HEAD], values))
    if (
        holds_numbers(values)
        and all(all_whole(as_floats(part)) and part.is_unique for part in parts)
        and values.count() >= MIN_IDENTIFIER_ROWS
    ):
        raise InputError(
            f"Column {name!r} looks like an identifier: it differs in each of its "
            f"{values.count():,} rows ({listing(values.dropna().iloc[:3])}, ...). ",
            Remedy(
                "Leave it out with {exclude}, or, if it is a real predictor, name it in "
                "{predictors}.",
                exclude=[name],
            ),
        )


def level_counts(name: Hashable, values: "pd.Series[Any]") -> "pd.Series[int]":
    """Rows per level that occurs, in a pandas category's own order, or else sorted."""
    unusable = InputTypeError(
        f"Column {name!r} holds values such as {listing(values.iloc[:1])}, which cannot serve as "
        "numbers or labels. ",
        Remedy("Convert them, or leave the column out with {exclude}."),
    )
    if values.dtype.kind == "c":
        raise unusable
    try:
        codes, levels = pd.factorize(values, sort=True)
    except TypeError as error:
        raise unusable from error
    counts = pd.Series(np.bincount(codes), index=levels)
    if infer_dtype(values) in _TEXTS and len(levels) <= MAX_LEVELS:
        return counts.iloc[sorted(range(len(levels)), key=lambda i: level_order(str(levels[i])))]
    return counts


def check_level_count(name: Hashable, n_levels: int) -> None:
    if n_levels > MAX_LEVELS:
        raise InputError(
            f"Column {name!r} has {n_levels:,} levels, and the limit is {MAX_LEVELS}. ",
            Remedy("Merge levels, or leave it out with {exclude}."),
        )


def are_measurements(labels: Collection[str]) -> bool:
    """Whether distinct texts are mostly numbers, and too many or too long to be codes."""
    numbers = list(filter(is_quantity, labels))
    unlike_codes = len(numbers) > MAX_TEXT_CODES or any(map(has_thousands, numbers))
    return unlike_codes and len(numbers) > len(labels) / 2


def are_dates(values: Collection[Hashable]) -> bool:
    """Whether distinct values are dates or times, by their type or as text."""
    dated = sum(_DATE_TEXT.match(str(value)) is not None for value in values)
    return infer_dtype(values) in _TIMES or dated > max(2, len(values) / 2)


def _check_no_spreadsheet_errors(name: Hashable, labels: list[str]) -> None:
    if errors := [label for label in labels if is_spreadsheet_error(label.strip())]:
        raise InputError(
            f"Column {name!r} holds a spreadsheet's error values ({listing(errors, 5)}). Correct "
            "them, or make them missing."
        )


def _check_levels_are_groups(name: Hashable, counts: "pd.Series[int]", declared: bool) -> None:
    """Refuse labels that name participants: they predict nothing, and a saved fit lists them."""
    n_rows, n_alone = counts.sum(), (counts == 1).sum()
    examples = listing(counts.index[:3])
    if n_alone > n_rows / 2:
        raise InputError(
            f"Column {name!r} looks like an identifier: {n_alone:,} of its {n_rows:,} rows have a "
            f"label of their own ({examples}, ...). ",
            Remedy("Leave it out with {exclude}, or merge its labels into groups.", exclude=[name]),
        )
    many_and_small = len(counts) > max(_MAX_SMALL_LEVELS, n_rows / FEW_ROWS)
    if not declared and (many_and_small or len(counts) > MAX_UNDECLARED_LEVELS):
        raise InputError(
            f"Column {name!r} has {len(counts):,} different labels in {n_rows:,} rows "
            f"({examples}, ...), and may be an identifier. ",
            Remedy(
                "Pass {categorical} if it is a category, merge its levels, or leave it out with "
                "{exclude}.",
                categorical=[name],
            ),
        )


def _check_labels(name: Hashable, levels: tuple[Hashable, ...], typed: bool) -> None:
    """Refuse what is probably not meant as a category; `typed` says that pandas holds it as one."""
    labels = [str(level) for level in levels]
    if are_dates(levels):
        raise InputError(
            f"Column {name!r} holds dates or times (such as {labels[0]}). ",
            Remedy(
                "Turn it into a number, such as years since baseline, or leave it out with "
                "{exclude}.",
                exclude=[name],
            ),
        )
    stripped = Counter(label.strip() for label in labels)
    if twins := [label for label, count in stripped.items() if count > 1]:
        raise InputError(
            f"Column {name!r} has {listing(twins)} both with and without spaces around it, or as "
            "both number and text. Merge them",
            Wording(f" with data[{name!r}].astype(str).str.strip()"),
            Remedy(", or pass {categorical}.", categorical=[name]),
        )
    if len(labels) > (MAX_TEXT_CODES if typed else 2):
        _check_not_numbers_as_text(name, list(stripped), typed)


def _check_not_numbers_as_text(name: Hashable, labels: list[str], typed: bool) -> None:
    """A pandas category may hold any number of codes, if it holds nothing else."""
    strays = [label for label in labels if not possible_marks(label)]
    codes_and_strays = 0 < len(strays) < len(labels) / 2
    only_codes = typed and not strays and not any(map(has_thousands, labels))
    if codes_and_strays or (are_measurements(labels) and not only_codes):
        numbers = list(filter(is_quantity, labels))[:3]
        others = [label for label in strays if codes_and_strays or not is_quantity(label)]
        along = f", along with {listing(others, 5)}" if others else ""
        raise InputError(
            f"Column {name!r} holds numbers stored as text ({listing(numbers)}, ...){along}. ",
            Remedy(
                "Convert it to plain numbers, without units or thousands separators; or pass "
                "{categorical} if these are labels.",
                categorical=[name],
            ),
        )
