"""An exposure and the values that it is compared at, from a user's arguments."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayint._support.arguments import as_tuple, check_between, check_known, is_several
from bayint._support.arrays import Floats
from bayint._support.errors import InputError, InputTypeError
from bayint.data.columns import Categorical, Column, Constant
from bayint.effects.scenarios import Setting


class Exposure(NamedTuple):
    column: Column
    settings: list[Setting]  # the first is the reference
    values: list[str]  # each in words

    @property
    def predictor(self) -> int:
        return self.settings[0].predictor

    def coded(self, x: Floats) -> Floats:
        """Shape (1 or levels, rows): a number, or an indicator of each level that is compared."""
        values = x[self.predictor]
        if isinstance(self.column, Categorical):
            return np.array([values == setting.value for setting in self.settings], dtype=float)
        return np.array([values - values.mean()])

    def at(self, position: int) -> str:
        return f"{self.column.name} = {self.values[position]}"

    def contrast(self, position: int) -> str:
        if self.settings[position].shifts:
            return f"{self.column.name} {self.settings[position].value:+g}"
        return f"{self.column.name}: {self.values[position]} vs {self.values[0]}"


def read_change(columns: Sequence[Column], name: Hashable, change: Any) -> Exposure:
    """By an amount, one unit by default; or between values, by default all levels."""
    predictor, column = _find("predictor", columns, name)
    if isinstance(column, Categorical) or is_several(change):
        return _at_values("change", predictor, column, change)
    amount = 1 if change is None else change
    check_between(f"change, for the numeric column {name!r},", amount, -np.inf, np.inf)
    return Exposure(column, [Setting(predictor, by, True) for by in (0.0, float(amount))], [])


def read_values(columns: Sequence[Column], name: Hashable, values: Any) -> Exposure:
    """Values to set it to; by default all levels."""
    return _at_values("values", *_find("predictor", columns, name), values)


def read_pair(
    columns: Sequence[Column], first: Hashable, second: Hashable, levels: Any
) -> tuple[Exposure, Exposure]:
    found = _find("first", columns, first), _find("second", columns, second)
    if first == second:
        raise InputError(f"first and second are both {first!r}. Name two different predictors.")
    levels = {} if levels is None else levels
    if not isinstance(levels, Mapping):
        raise InputTypeError(
            f"levels must map an exposure to its values, as in {{'bmi': (25, 35)}}, but got "
            f"{levels!r}."
        )
    check_known("levels", levels, (first, second), "the two exposures")
    left, right = (
        _at_values(f"levels[{column.name!r}]", predictor, column, levels.get(column.name))
        for predictor, column in found
    )
    return left, right


def _find(argument: str, columns: Sequence[Column], name: Hashable) -> tuple[int, Column]:
    names = [column.name for column in columns]
    check_known(argument, [name], names, "the predictors")
    predictor = names.index(name)
    if isinstance(columns[predictor], Constant):
        raise InputError(
            f"Column {name!r} was constant in the training rows, so the fit says nothing of its "
            "effect. Fit rows in which it varies."
        )
    return predictor, columns[predictor]


def _at_values(argument: str, predictor: int, column: Column, given: Any) -> Exposure:
    levels = column.levels if isinstance(column, Categorical) else ()
    values: tuple[Any, ...] = levels if given is None else as_tuple(given)
    if len(values) < 2 or isinstance(given, set | frozenset):
        example = levels[:2] or (25, 30)
        raise InputError(
            f"{argument} must be a tuple of two or more values of {column.name!r}, the reference "
            f"first, such as {example!r}, but got {given!r}."
        )
    if levels:
        check_known(argument, values, levels, f"the levels of {column.name!r}")
        encoded = [levels.index(value) for value in values]
    else:
        for value in values:
            check_between(f"Each value of {argument}", value, -np.inf, np.inf)
        encoded = list(values)
    settings = [Setting(predictor, float(value)) for value in encoded]
    return Exposure(column, settings, [str(value) for value in values])
