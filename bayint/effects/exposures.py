"""An exposure and the values that it is compared at, from a user's arguments."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayint._support.arguments import as_tuple, check_between, check_known, is_several, listing
from bayint._support.arrays import Floats
from bayint._support.errors import InputError, InputTypeError
from bayint.data.columns import Categorical, Column, Constant, Numeric
from bayint.effects.distribution import Distribution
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
    predictor, column = find("predictor", columns, name)
    if isinstance(column, Categorical) or is_several(change):
        return _at_values("change", predictor, column, change)
    amount = 1 if change is None else change
    check_between(f"change, for the numeric column {name!r},", amount, -np.inf, np.inf)
    return Exposure(column, [Setting(predictor, by, True) for by in (0.0, float(amount))], [])


def read_values(
    columns: Sequence[Column], name: Hashable, values: Any, argument: str = "values"
) -> Exposure:
    """Values to set it to; by default all levels."""
    return _at_values(argument, *find("predictor", columns, name), values)


def is_mixture(columns: Sequence[Column], predictor: Any) -> bool:
    """Whether it is several names. A tuple may also be one column's name."""
    is_name = isinstance(predictor, tuple) and predictor in [column.name for column in columns]
    return is_several(predictor) and not is_name


def read_mixture(
    columns: Sequence[Column],
    spread: Sequence[Distribution],
    names: Any,
    argument: str,
    quantiles: Any,
) -> list[Exposure]:
    """Numbers that move together, each to its own quantiles; by default the two quartiles."""
    found = dict(find("predictor", columns, name) for name in as_tuple(names))
    if not found:
        raise InputError("predictor is an empty list. Name the exposures of the mixture.")
    if others := [column.name for column in found.values() if not isinstance(column, Numeric)]:
        raise InputError(
            f"The exposures of a mixture move through their quantiles, but {listing(others)} has "
            "levels. Leave it out of the list; it is still adjusted for."
        )
    shares = (0.25, 0.75) if quantiles is None else as_tuple(quantiles)
    if len(shares) < 2 or isinstance(quantiles, set | frozenset):
        raise InputError(
            f"For a mixture, {argument} must be a tuple of two or more quantiles, the reference "
            f"first, such as (0.25, 0.75), but got {quantiles!r}."
        )
    for share in shares:
        check_between(f"For a mixture, each quantile in {argument}", share, 0, 1)
    words = [f"quantile {share:g}" for share in shares]
    return [
        Exposure(column, [Setting(j, at) for at in spread[j].quantiles(shares).tolist()], words)
        for j, column in found.items()
    ]


def contrasts(exposures: Sequence[Exposure]) -> list[str]:
    """Each later setting against the first, in words, for exposures that move together."""
    *others, last = exposures
    names = "".join(f"{each.column.name}, " for each in others)
    return [names + last.contrast(at) for at in range(1, len(last.settings))]


def read_pair(
    columns: Sequence[Column], first: Hashable, second: Hashable, levels: Any
) -> tuple[Exposure, Exposure]:
    found = find("first", columns, first), find("second", columns, second)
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


def find(argument: str, columns: Sequence[Column], name: Hashable) -> tuple[int, Column]:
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
