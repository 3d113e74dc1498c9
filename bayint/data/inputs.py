"""The inputs of a model from elsewhere: encoded like a fit's, and handed back as they came."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import as_tuple, check_known
from bayint._support.arrays import Floats
from bayint._support.errors import InputError
from bayint.data.coding import Rows, encode_column, read_rows
from bayint.data.columns import Categorical, Column, Numeric
from bayint.data.frames import select_columns
from bayint.data.kinds import check_level_count, holds_numbers, level_counts


class Inputs:
    """Numbers are numeric, however few their values; all else is a category of both frames.

    With `keep_missing`, a missing value is NaN in the arrays, and missing again in `frame`.
    """

    def __init__(
        self,
        data: pd.DataFrame,
        background: pd.DataFrame,
        names: Sequence[Hashable],
        categorical: Any,
        keep_missing: bool = False,
    ) -> None:
        declared = as_tuple(categorical)
        check_known("categorical", declared, names, "the model's columns")
        own = select_columns("data", data, names)
        others = select_columns("background", background, names)
        self._names = others.columns
        self._types: dict[int, Any] = {}
        self._levels: dict[int, Any] = {}
        self.columns: list[Column] = []
        for position, name in enumerate(names):
            if holds_numbers(others[name]) and name not in declared:
                self.columns.append(Numeric(name, 0.0, 1.0))
            else:
                levels = self._levels[position] = _levels(name, own[name], others[name])
                self.columns.append(Categorical(name, tuple(levels[~levels.isna()].tolist()), ()))
        read = _read_with_gaps if keep_missing else read_rows
        self.rows = read("data", own, self.columns)
        self.background = read("background", others, self.columns).x
        for position, (name, dtype) in enumerate(others.dtypes.items()):
            values = np.append(self.rows.x[position], self.background[position])
            if position not in self._levels and dtype != np.float64 and _holds(name, dtype, values):
                self._types[position] = dtype

    def gaps(self) -> str:
        """The missing values of each column, in words; empty if there are none."""
        found = []
        for argument, x in (("data", self.rows.x), ("background", self.background)):
            counts = zip(self.columns, np.isnan(x).sum(axis=1), strict=True)
            if words := [f"{column.name!r}: {n:,} missing" for column, n in counts if n]:
                found.append(f"{argument} ({', '.join(words)})")
        return " and ".join(found)

    def frame(self, x: Floats, as_observed: bool) -> pd.DataFrame:
        """`as_observed` says that x holds only values that occur, so integers can stay integers."""
        types = {at: kind for at, kind in self._types.items() if as_observed or kind.kind == "f"}
        if not (types or self._levels):
            return pd.DataFrame(x.T, columns=self._names, copy=False)
        decoded = dict(enumerate(x))
        decoded |= {
            at: pd.array(x[at], dtype=kind) if hasattr(kind, "na_value") else x[at].astype(kind)
            for at, kind in types.items()
        }
        for at, levels in self._levels.items():
            # fmin turns NaN into the last position, which holds the missing value.
            taken = levels.take(np.fmin(x[at], len(levels) - 1).astype(np.intp))
            decoded[at] = pd.Series(taken, dtype=levels.dtype, copy=False)  # lest None become NaN
        frame = pd.DataFrame(decoded, copy=False)
        frame.columns = self._names
        return frame


def _read_with_gaps(argument: str, rows: pd.DataFrame, columns: Sequence[Column]) -> Rows:
    x = np.full((len(columns), len(rows)), np.nan)
    for encoded, column in zip(x, columns, strict=True):
        if (present := rows[column.name].notna().to_numpy()).any():
            encoded[present] = encode_column(rows[column.name][present], column)
        if infinite := np.isinf(encoded).sum():
            raise InputError(
                f"{argument} has infinite values ({column.name!r}: {infinite:,} infinite). Make "
                "them missing, or remove those rows."
            )
    return Rows(rows, x)


def _holds(name: Hashable, dtype: Any, values: Floats) -> bool:
    """Whether the background's type of number can hold the rows' values too."""
    if dtype.kind not in "iuf":
        return False
    if dtype.kind == "f" or hasattr(dtype, "na_value"):  # the types that can hold a missing value
        values = values[~np.isnan(values)]
    if dtype.kind != "f" and (np.abs(values) > 2**53).any():
        raise InputError(
            f"Column {name!r} holds whole numbers too large to compute with exactly "
            f"({np.nanmax(np.abs(values)):.3g}). Rescale it, or pass categorical=[{name!r}]."
        )
    with np.errstate(all="ignore"):
        return bool(np.all(values.astype(getattr(dtype, "numpy_dtype", dtype)) == values))


def _levels(name: Hashable, own: "pd.Series[Any]", others: "pd.Series[Any]") -> Any:
    """An array of each level once, and then any missing value, as the frames spell it.

    A pandas category stays one, with room for the rows' levels.
    """
    if isinstance(others.dtype, pd.CategoricalDtype):
        known = others.cat.categories.tolist()
        offered = pd.Categorical(own).categories.tolist()
        if not own.dropna().isin(known).all():
            known = offered if set(offered) >= set(known) else list(dict.fromkeys(known + offered))
            others = others.cat.set_categories(known)
        own = own.astype(object).astype(others.dtype)
    elif own.isna().all():  # so its type is an accident
        own = own.astype(others.dtype if others.dtype.kind == "O" else object)
    both = pd.concat([others, own], ignore_index=True)
    check_level_count(name, len(level_counts(name, both.dropna())))
    codes = pd.factorize(both, sort=True)[0]
    found, firsts = np.unique(codes, return_index=True)
    return both.array.take(np.roll(firsts, -1) if found[0] < 0 else firsts)
