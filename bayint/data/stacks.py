"""Imputations stacked in one table, as mice, Stata, SAS and SPSS export them."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import listing
from bayint._support.errors import InputError, Wording

# In lower case. `_mj` is from Stata's `mi export ice`, and `_imputat` from an XPT file.
_NUMBER_NAMES = {".imp", "_mi_m", "_mj", "_imputation_", "_imputat", "imputation_"}
_ID_NAMES = {".id", "_mi_id", "_mi"}
_OTHER_NAMES = {"_mi_miss"}


def bookkeeping_columns(names: Iterable[Hashable]) -> list[Hashable]:
    """The columns that the imputing software added; none unless one numbers the imputations."""
    names = list(names)
    if not _among(names, _NUMBER_NAMES):
        return []
    return _among(names, _NUMBER_NAMES | _ID_NAMES | _OTHER_NAMES)


def stack_columns(frame: pd.DataFrame) -> list[Hashable]:
    """Those that number the imputations and identify the rows, if the frame is a stack."""
    return [] if _stacked_by(frame) is None else list(filter(may_describe_stack, frame.columns))


def may_describe_stack(name: Hashable) -> bool:
    return bool(_among([name], _NUMBER_NAMES | _ID_NAMES))


def is_id_name(name: Hashable) -> bool:
    return bool(_among([name], _ID_NAMES))


def check_not_stacked(argument: str, frame: pd.DataFrame) -> None:
    if (name := _stacked_by(frame)) is not None:
        raise InputError(
            f"{argument} stacks several imputations, numbered by {name!r}, so each participant "
            f"would count several times. Here, use one imputation: the rows where {name!r} is 1."
        )


def unstacked(argument: str, frame: pd.DataFrame) -> list[pd.DataFrame]:
    """Each imputation, under the same index, without the original rows. Or else the one frame."""
    if (name := _stacked_by(frame)) is None:
        return [frame]
    numbers = _imputation_numbers(argument, name, _values(frame, name))
    if name in frame.index.names:
        levels = frame.index.nlevels
        frame = frame.droplevel(name) if levels > 1 else frame.reset_index(drop=True)
        frame = frame.assign(**{str(name): numbers})
    present, sizes = np.unique(numbers, return_counts=True)
    if np.ptp(sizes):
        raise InputError(
            f"{argument} stacks imputations of unequal size: {name!r} = {listing(present)} have "
            f"{listing(sizes)} rows. Each must hold every participant, so export them all (in "
            "Stata, after `mi convert flong`), and select rows only by values that were observed."
        )
    copies = [frame[numbers == number] for number in present if number > 0]
    first, ids = copies[0], _among(frame.columns, _ID_NAMES)
    labelled = first.index.is_unique and all(c.index.isin(first.index).all() for c in copies)
    if ids and not (labelled and first.index.name is not None):
        copies = [c.set_axis(pd.Index(c[ids[0]].tolist(), name=ids[0])) for c in copies]
    elif frame.index.is_unique:
        _check_same_order(argument, name, copies)
        return [copy.set_axis(first.index) for copy in copies]
    index = copies[0].index
    if not all(c.index.is_unique and c.index.isin(index).all() for c in copies):
        raise InputError(
            f"The imputations that {argument} stacks by {name!r} must each hold the same "
            f"participants once, but they differ or repeat in {index.name or 'the index'!r}."
        )
    return [copy.reindex(index) for copy in copies]


def _among(names: Iterable[Hashable], known: set[str]) -> list[Hashable]:
    """R puts an X before a name that starts with an underscore."""
    return [n for n in names if isinstance(n, str) and n.lower().removeprefix("x") in known]


def _values(frame: pd.DataFrame, name: Any) -> "pd.Series[Any]":
    if name in frame.columns:
        return frame.iloc[:, frame.columns.tolist().index(name)]
    return pd.Series(frame.index.get_level_values(name))


def _stacked_by(frame: pd.DataFrame) -> Any:
    names = _among([*frame.columns.tolist(), *frame.index.names], _NUMBER_NAMES)
    return next((name for name in names if _values(frame, name).nunique(dropna=False) > 1), None)


def _imputation_numbers(argument: str, name: Hashable, values: "pd.Series[Any]") -> Any:
    """0 for the original rows, to which SPSS gives a label in the user's language."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float, copy=True)
    labels = values[np.isnan(numbers)]
    if str(name).lower() == "imputation_" and labels.nunique() == 1 and 0 not in numbers:
        numbers[np.isnan(numbers) & values.notna().to_numpy()] = 0
    if (odd := ~(numbers >= 0) | (numbers != np.floor(numbers))).any():
        raise InputError(
            f"Column {name!r} of {argument} must number the imputations 1, 2, ..., with 0 for the "
            f"original rows, but has {listing(values[odd].unique(), 3)}. If it means something "
            "else, rename it."
        )
    return numbers.astype(np.int64)


def _check_same_order(argument: str, name: Hashable, copies: list[pd.DataFrame]) -> None:
    """Rows with nothing imputed recur in every copy, and must do so in the same places."""
    first, *others = (
        pd.util.hash_pandas_object(copy.drop(columns=name), index=False, categorize=False)
        for copy in copies
    )
    for other in others:
        if np.sum(first.to_numpy() == other.to_numpy()) < first.isin(other).sum() / 2:
            raise InputError(
                f"The imputations that {argument} stacks by {name!r} seem to be in different "
                "orders, and nothing says which rows are one participant's. ",
                Wording(
                    "Use .set_index() with their identifier.", "Name their identifier with --id."
                ),
            )
