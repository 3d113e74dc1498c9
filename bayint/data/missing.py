"""What `missing=` does with the rows that have gaps."""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import as_tuple, check_known, listing
from bayint._support.errors import BayintWarning, InputError, Name, Remedy
from bayint.data.frames import gaps_by_kind, gaps_of, incomplete_rows

MISSING = "error", "drop", "impute"
LEAST_OBSERVED = 10  # values, in a column that is to be imputed
_MOST_NAMED = 5


def usable_rows(
    frame: pd.DataFrame, missing: str, predictors: Sequence[Hashable] = ()
) -> pd.DataFrame:
    """Those to fit. Of the frame's columns, only the predictors can be imputed."""
    incomplete, counts = incomplete_rows(frame)
    if not incomplete.any():
        return frame
    if missing == "impute":
        return _rows_to_impute(frame, predictors)
    n_left, n_rows = len(frame) - incomplete.sum(), len(frame)
    if not n_left:
        raise InputError(
            f"data has no complete rows ({counts}). ",
            Remedy(
                "Pass {missing}, or leave the emptiest columns out with {exclude}.",
                missing="impute",
            ),
        )
    if missing == "error":
        raise InputError(
            f"data has {incomplete.sum():,} incomplete rows out of {n_rows:,} ({counts}). ",
            Remedy("Pass {missing} to use every row that has the outcome, ", missing="impute"),
            Remedy("or {missing} to use only the ", missing="drop"),
            f"{n_left:,} complete ones. {_costliest(frame, predictors)}",
        )
    if n_left < n_rows / 2:
        message = (
            Remedy("{missing} keeps only ", missing="drop"),
            f"{n_left:,} of the {n_rows:,} rows, which may be unlike the rest ({counts}). ",
            Remedy("Pass {missing} to use every row that has the outcome. ", missing="impute"),
            _costliest(frame, predictors),
        )
        warnings.warn(BayintWarning(message), stacklevel=5)
    return frame[~incomplete]


def read_auxiliary(
    auxiliary: Any, missing: str, data: pd.DataFrame, modelled: Sequence[Hashable]
) -> tuple[Hashable, ...]:
    """`modelled` are the columns that were named in other roles."""
    names = as_tuple(auxiliary)
    check_known("auxiliary", names, data.columns, "the columns of data")
    if names and missing != "impute":
        raise InputError(
            Name("auxiliary"),
            Remedy(" names columns that help to impute, so it needs {missing}.", missing="impute"),
        )
    if twice := [n for at, n in enumerate(names) if n in modelled or n in names[:at]]:
        raise InputError(
            Name("auxiliary"),
            f" has {listing(twice)}, which is named twice, or is in the model and so helps to "
            "impute already. Remove it from there.",
        )
    return names


def check_none_infinite(argument: str, rows: pd.DataFrame) -> None:
    """An infinite value, such as the log of 0, is not missing at random."""
    counts = {
        name: np.sum(gaps_by_kind(values).get("infinite", 0)) for name, values in rows.items()
    }
    if found := [f"{name!r}: {count:,} infinite" for name, count in counts.items() if count]:
        raise InputError(
            f"{argument} has infinite values ({', '.join(found)}), which are not imputed. Correct "
            "them, or make them missing if they are."
        )


def _rows_to_impute(frame: pd.DataFrame, predictors: Sequence[Hashable]) -> pd.DataFrame:
    is_predictor = np.array([name in predictors for name in frame.columns])
    unusable, counts = incomplete_rows(frame.loc[:, ~is_predictor])
    if unusable.all():
        raise InputError(f"No row of data has its outcome ({counts}). Check those columns.")
    frame = frame[~unusable]
    check_none_infinite("data", frame)
    for name in predictors:
        gaps = gaps_of(frame[name])
        if gaps.any() and np.sum(~gaps) < LEAST_OBSERVED:
            raise InputError(
                f"Column {name!r} has {np.sum(~gaps)} values and {gaps.sum():,} missing, and "
                f"imputing needs at least {LEAST_OBSERVED}. ",
                Remedy("Leave it out with {exclude}.", exclude=[name]),
            )
    return frame


def _costliest(frame: pd.DataFrame, predictors: Sequence[Hashable]) -> str:
    """In words, the predictors to leave out in turn, each time the one that costs most rows."""
    gaps = {name: rows for name, values in frame.items() if (rows := gaps_of(values)).any()}
    n_gaps, steps = np.sum(list(gaps.values()), axis=0), list[str]()
    candidates = [name for name in predictors if name in gaps]
    while candidates and len(steps) < min(_MOST_NAMED, len(predictors) - 1):
        name = max(candidates, key=lambda each: np.sum(1 / n_gaps[gaps[each]]))
        candidates.remove(name)
        n_gaps -= gaps[name]
        steps.append(f"{'also ' * bool(steps)}without {listing([name])}, {np.sum(n_gaps == 0):,}")
    return f"The rows that would be complete: {'; '.join(steps)}." if steps else ""
