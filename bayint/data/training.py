"""The training table: checked once, at the door."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import as_tuple, check_choice, check_known, listing
from bayint._support.arrays import Floats, Ints
from bayint.data.coding import encode, encode_column
from bayint.data.columns import Categorical, Column, Constant, Numeric
from bayint.data.frames import check_frame, choose_predictors, incomplete_rows, select_columns
from bayint.data.kinds import check_not_identifier, read_column
from bayint.data.outcome import read_outcome


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that a model is fitted to."""

    columns: tuple[Column, ...]
    outcome: Numeric | Categorical
    rows: pd.DataFrame  # the predictors as given
    x: Floats  # (predictors, rows), encoded
    y: Floats  # (rows,), in the outcome's units, or 0 and 1
    n_dropped: int
    thinly_imputed: tuple[int, ...] = ()  # predictors in which a few rows tell the copies apart

    def subset(self, positions: Ints) -> "Training":
        """Some of the rows, coded as they would be alone. Each column keeps its kind."""
        rows, y = self.rows.iloc[positions], self.y[positions]
        outcome = _narrowed(self.outcome, y)
        if isinstance(outcome, Constant):
            raise ValueError(f"The outcome {outcome.name!r} is constant in these rows. Use more.")
        columns = tuple(map(_narrowed, self.columns, self.x[:, positions]))
        return Training(columns, outcome, rows, encode(rows, columns), y, n_dropped=0)

    def cautions(self) -> Iterator[str]:
        """What a user should know about columns that can nevertheless be fitted."""
        if constant := [column.name for column in self.columns if isinstance(column, Constant)]:
            yield f"Constant in the rows used, and so given no effect: {listing(constant)}."
        if isinstance(self.outcome, Categorical) and (separating := list(self._separating())):
            yield (
                f"The outcome is separated by {listing(separating)}: on one side of some value, "
                "all rows have the same outcome. The data then set no limit on the effect, and its "
                "mean and importance come from the prior. Read only the end of its intervals "
                "nearer to 0, or leave it out with exclude=."
            )

    def _separating(self) -> Iterator[Hashable]:
        is_event = self.y == 1
        for column, values in zip(self.columns, self.x, strict=True):
            two_levels = isinstance(column, Categorical) and len(column.levels) == 2
            if two_levels or isinstance(column, Numeric):
                events, others = values[is_event], values[~is_event]
                if events.min() >= others.max() or others.min() >= events.max():
                    yield column.name


def read_training(
    data: pd.DataFrame,
    outcome: Hashable,
    *,
    predictors: Any = None,
    exclude: Any = (),
    family: str | None = None,
    event: Hashable | None = None,
    categorical: Any = (),
    missing: str = "error",
) -> Training:
    """See `bayint.fit` for the arguments."""
    check_choice("family", family, (None, "gaussian", "binomial"))
    check_choice("missing", missing, ("error", "drop"))
    check_frame("data", data)
    names = choose_predictors(data, outcome, predictors, exclude)
    declared = as_tuple(categorical)
    check_known("categorical", declared, data.columns, "the columns of data")
    used = select_columns("data", data, [*names, outcome])
    if predictors is None:
        for name in names:
            check_not_identifier(name, used[name])

    used = _complete_rows(used, missing)
    outcome_column = read_outcome(outcome, used[outcome], family, event)
    columns = tuple(read_column(name, used[name], name in declared) for name in names)
    if all(isinstance(column, Constant) for column in columns):
        raise ValueError("Every predictor is constant in the rows used. Add one that varies.")
    return Training(
        columns=columns,
        outcome=outcome_column,
        rows=used.iloc[:, :-1],
        x=encode(used, columns),
        y=encode_column(used[outcome], outcome_column).copy(),
        n_dropped=len(data) - len(used),
    )


def _narrowed(column: Column, values: Floats) -> Column:
    """The column, as described by some of its encoded values."""
    if isinstance(column, Constant) or np.ptp(values) == 0:
        return Constant(column.name)
    if isinstance(column, Numeric):
        return Numeric.of(column.name, values)
    present, counts = np.unique(values.astype(int), return_counts=True)
    return Categorical(
        column.name, tuple(column.levels[i] for i in present), tuple(counts.tolist())
    )


def _complete_rows(frame: pd.DataFrame, missing: str) -> pd.DataFrame:
    incomplete, counts = incomplete_rows(frame)
    if not incomplete.any():
        return frame
    if incomplete.all():
        raise ValueError(
            f"data has no complete rows ({counts}). Leave the emptiest columns out with exclude=."
        )
    if missing == "error":
        raise ValueError(
            f"data has {incomplete.sum():,} incomplete rows out of {len(frame):,} ({counts}). "
            'Pass missing="drop" to use the complete cases, impute the values, or leave those '
            "columns out with exclude=."
        )
    return frame[~incomplete]
