"""Several completed copies of one table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import listing
from bayint._support.errors import InputError, Message, Remedy, Wording
from bayint.data.coding import Rows
from bayint.data.columns import Categorical, Column, Numeric
from bayint.data.frames import check_frame
from bayint.data.stacks import unstacked
from bayint.data.training import Training, read_training

Frames = pd.DataFrame | Sequence[pd.DataFrame]


def read_imputations(data: Frames, outcome: Any, **options: Any) -> list[Training]:
    """One training table, or one for each imputation, all with the same rows and kinds."""
    stacked = isinstance(data, pd.DataFrame)
    data = _as_copies("data", data)
    if not isinstance(data, list | tuple):
        return [read_training(data, outcome, **options)]
    if options.get("missing") == "impute":
        raise InputError(
            Remedy("{missing} takes one table with gaps, ", missing="impute"),
            f"but data holds {len(data)} imputed copies. Pass the original table, ",
            Remedy("or leave {missing} out."),
        )
    trainings: list[Training] = []
    names = [
        f"imputation {at + 1}" if stacked else _copy_name("data", at) for at in range(len(data))
    ]
    for name, frame in zip(names, _aligned("data", data), strict=True):
        with _naming(name):
            training = read_training(frame, outcome, **options)
            if trainings:
                _check_alike(training, trainings[0], names[0])
            else:  # later copies then give the same columns, in the same order
                options = options | {"predictors": training.rows.columns.tolist()}
            trainings.append(training)
    return trainings


def per_imputation(argument: str, frames: Frames | None, count: int) -> list[Any]:
    """A frame, or None, for each imputation, from one for all or a list of one for each."""
    frames = _as_copies(argument, frames)
    if not isinstance(frames, list | tuple):
        return [frames] * count
    aligned = _aligned(argument, frames)
    if len(aligned) != count:
        raise InputError(
            f"{argument} is a stack or list of {len(aligned)} frames, but the fit was made from "
            f"{count}. Pass one DataFrame, or one for each imputation."
        )
    return aligned


def shared_cells(copies: Sequence[Rows]) -> Rows:
    """The rows, with a missing value wherever bayint imputed one, or the copies differ."""
    first, *others = copies
    if not others:
        return first
    agree = np.logical_and.reduce([other.x == first.x for other in others])
    if first.imputed is not None:
        agree &= ~first.imputed
    return Rows(first.given.where(agree.T), np.where(agree, first.x, np.nan))


def _as_copies(argument: str, frames: Any) -> Any:
    """A table that stacks imputations becomes a list of them."""
    if not isinstance(frames, pd.DataFrame):
        return frames
    copies = unstacked(argument, frames)
    return copies if len(copies) > 1 else copies[0]


def _aligned(argument: str, frames: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Each frame in the row order of the first."""
    if not frames:
        raise InputError(f"{argument} is an empty list. Pass a DataFrame, or a list of them.")
    for position, frame in enumerate(frames):
        check_frame(f"{argument}[{position}]", frame)
    index = frames[0].index
    for position, frame in enumerate(frames):
        shuffled = index.is_unique and len(frame) == len(index) and index.isin(frame.index).all()
        if not (frame.index.equals(index) or shuffled):
            raise InputError(
                "Imputations must hold the same participants under the same index, but ",
                (_copy_name(argument, 0), f" has {len(index):,} rows ({listing(index[:3])}, ...) "),
                ("and ", _copy_name(argument, position)),
                f" has {len(frame):,} ({listing(frame.index[:3])}, ...). ",
                Wording(
                    "Use .set_index() with their identifier, or .reset_index(drop=True) if they "
                    "are in the same order.",
                    "Give the files the same rows, and name their identifier with --id.",
                ),
            )
    return [frame if frame.index.equals(index) else frame.reindex(index) for frame in frames]


def _copy_name(argument: str, position: int) -> Wording:
    return Wording(f"{argument}[{position}]", f"file {position + 1}")


@contextmanager
def _naming(frame: Message) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError("In ", frame, ": ", error) from None


def _check_alike(training: Training, first: Training, first_name: Message) -> None:
    if not training.rows.index.equals(first.rows.index):
        raise InputError(
            "Other rows are incomplete than in ",
            first_name,
            ". Impute the same cells in every copy.",
        )
    if _strata(training) != _strata(first):
        raise InputError(
            "The baseline's strata are not those in ", first_name, ". Give every copy the same."
        )
    own, firsts = ((each.family.outcome, *each.columns) for each in (training, first))
    for column, reference in zip(own, firsts, strict=True):
        if _kind(column) != _kind(reference):
            raise InputError(
                f"Column {column.name!r} is {_in_words(column)}, but in ",
                first_name,
                f" it is {_in_words(reference)}. Give it the same type and levels in every copy.",
            )


def _strata(training: Training) -> object:
    timing = training.family.timing
    return timing and (list(map(_kind, timing.strata)), timing.levels)


def _kind(column: Column) -> object:
    return column.levels if isinstance(column, Categorical) else type(column)


def _in_words(column: Column) -> str:
    if isinstance(column, Categorical):
        return f"a category with the levels {listing(column.levels)}"
    return "numeric" if isinstance(column, Numeric) else "constant"
