"""The inputs of a model from elsewhere: encoded like a fit's, and handed back as they came."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayint.arguments import as_tuple, check_known
from bayint.arrays import Floats
from bayint.data.coding import read_rows
from bayint.data.columns import Categorical, Column, Numeric
from bayint.data.frames import select_columns
from bayint.data.kinds import holds_numbers, read_column


class Inputs:
    """Numbers are numeric, however few their values; all else is a category of both frames."""

    def __init__(
        self,
        data: pd.DataFrame,
        background: pd.DataFrame,
        names: Sequence[Hashable],
        categorical: Any,
    ) -> None:
        check_known("categorical", as_tuple(categorical), names, "the model's columns")
        own, others = (
            select_columns("data", data, names),
            select_columns("background", background, names),
        )
        self._names, self._types = others.columns, {}
        self._levels: dict[int, Any] = {}
        self.columns: list[Column] = []
        for position, name in enumerate(names):
            if holds_numbers(others[name]) and name not in as_tuple(categorical):
                self.columns.append(Numeric(name, 0.0, 1.0))
                if others[name].dtype.kind in "iu" and np.all(
                    pd.to_numeric(own[name], "coerce") % 1 == 0
                ):
                    self._types[position] = np.int64
            else:
                self._levels[position] = _levels(name, own[name], others[name])
                self.columns.append(Categorical(name, tuple(self._levels[position].tolist()), ()))
        self.rows = read_rows("data", own, self.columns)
        self.background = read_rows("background", others, self.columns).x

    def frame(self, x: Floats, whole_numbers: bool) -> pd.DataFrame:
        """With `whole_numbers`, x holds only values that occur, so integers stay integers."""
        types = self._types if whole_numbers else {}
        if not (types or self._levels):
            return pd.DataFrame(x.T, columns=self._names, copy=False)
        decoded = {
            position: self._levels[position].take(values.astype(np.intp))
            if position in self._levels
            else values.astype(types.get(position, float), copy=False)
            for position, values in enumerate(x)
        }
        frame = pd.DataFrame(decoded, copy=False)
        frame.columns = self._names
        return frame


def _levels(name: Hashable, own: "pd.Series[Any]", others: "pd.Series[Any]") -> Any:
    """An array of each level once, of the background's type where that can hold them all."""
    if isinstance(others.dtype, pd.CategoricalDtype) and own.isin(others.cat.categories).all():
        own = own.astype(others.dtype)
    both = pd.concat([others, own], ignore_index=True).dropna()
    read_column(name, both, declared=True)  # refuses what cannot serve as levels
    return pd.factorize(both, sort=True)[1].array
