"""Decide a column's kind, refusing columns for which any guess could mislead."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayint._support.arguments import listing
from bayint._support.arrays import Floats
from bayint.data.columns import Categorical, Column, Constant, Numeric

MAX_LEVELS = 500
MAX_UNDECLARED_LEVELS = 50  # more than this is seldom meant as a category
MAX_TEXT_CODES = 10  # text such as "1", "2", "3" is a set of codes only up to this many
MIN_IDENTIFIER_ROWS = 100

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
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

    counts = _level_counts(name, values)
    levels = tuple(counts.index.tolist())
    if not declared:
        _check_labels(name, levels, typed=isinstance(values.dtype, pd.CategoricalDtype))
    if len(levels) == 1:
        return Constant(name)
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS}. "
            "Merge levels, or leave it out with exclude=."
        )
    return Categorical(name, levels, tuple(counts.tolist()))


def check_not_identifier(name: Hashable, values: "pd.Series[Any]") -> None:
    """Refuse text or whole numbers that differ in every row."""
    if holds_numbers(values):
        if not all(all_whole(as_floats(part.dropna())) for part in _head_then_all(values)):
            return
    elif infer_dtype(values) not in {"string", "categorical"}:
        return
    if not all(part.dropna().is_unique for part in _head_then_all(values)):
        return
    present = values.dropna()
    if len(present) >= MIN_IDENTIFIER_ROWS:
        if not holds_numbers(present):
            _check_not_numbers_as_text(name, present.astype(str), most_codes=len(present))
        raise ValueError(
            f"Column {name!r} looks like an identifier: it differs in each of its "
            f"{len(present):,} rows ({listing(present.iloc[:3])}, ...). Leave it out with "
            f"exclude=[{name!r}], or, if it is a real predictor, name it in predictors=."
        )


def _head_then_all(values: "pd.Series[Any]") -> "tuple[pd.Series[Any], pd.Series[Any]]":
    return values.iloc[:_HEAD], values


def _level_counts(name: Hashable, values: "pd.Series[Any]") -> "pd.Series[int]":
    """Rows per level that occurs, in a pandas category's own order, or else sorted."""
    unusable = TypeError(
        f"Column {name!r} holds values such as {listing(values.iloc[:1])}, which cannot serve as "
        "numbers or labels. Convert them, or leave the column out with exclude=."
    )
    if values.dtype.kind == "c":
        raise unusable
    try:
        codes, levels = pd.factorize(values, sort=True)
    except TypeError as error:
        raise unusable from error
    return pd.Series(np.bincount(codes), index=levels)


def _check_labels(name: Hashable, levels: tuple[Hashable, ...], typed: bool) -> None:
    """Refuse what is probably not meant as a category; `typed` says that pandas holds it as one."""
    labels = [str(level) for level in levels]
    dated = sum(_DATE_TEXT.match(label) is not None for label in labels)
    if infer_dtype(levels) in _TIMES or dated > max(2, len(labels) / 2):
        raise ValueError(
            f"Column {name!r} holds dates or times (such as {labels[0]}). Turn it into a number, "
            f"such as years since baseline, or leave it out with exclude=[{name!r}]."
        )
    if twins := sorted(set(labels) & {label.strip() for label in labels if label != label.strip()}):
        raise ValueError(
            f"Column {name!r} has {listing(twins)} both with and without spaces around it. "
            f"Merge them with data[{name!r}].str.strip(), or pass categorical=[{name!r}]."
        )
    if len(labels) > (MAX_TEXT_CODES if typed else 2):
        most_codes = len(labels) if typed else MAX_TEXT_CODES
        _check_not_numbers_as_text(name, pd.Series(labels), most_codes)
    if len(labels) > MAX_UNDECLARED_LEVELS:
        raise ValueError(
            f"Column {name!r} has {len(labels):,} different labels ({listing(labels[:3])}, ...), "
            f"too many to take for a category unasked. Pass categorical=[{name!r}] if it is one "
            f"(up to {MAX_LEVELS} levels), merge its levels, or leave it out with exclude=."
        )


def _check_not_numbers_as_text(name: Hashable, labels: "pd.Series[str]", most_codes: int) -> None:
    numeric = np.isfinite(as_floats(pd.to_numeric(labels.str.replace(",", "."), errors="coerce")))
    if numeric.mean() <= 0.5 or (numeric.all() and len(labels) <= most_codes):
        return
    strays = "" if numeric.all() else f", along with {listing(labels[~numeric], 5)}"
    raise ValueError(
        f"Column {name!r} holds numbers stored as text ({listing(labels[numeric][:3])}, ...)"
        f"{strays}. Convert it, as with pd.to_numeric(data[{name!r}], errors='coerce'), which "
        f"makes other text missing; or pass categorical=[{name!r}] if these are labels."
    )
