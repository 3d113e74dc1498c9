"""Shapley values from coefficients that were fitted elsewhere."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import check_between, check_known
from bayint._support.arrays import Floats
from bayint._support.errors import InputError, InputTypeError
from bayint._support.scales import Scale
from bayint.data.coding import read_rows
from bayint.data.columns import Categorical, Column, Numeric
from bayint.data.foreign import as_pandas
from bayint.data.frames import check_frame, read_weights, select_columns
from bayint.data.kinds import holds_numbers
from bayint.shapley.closed_form import background_means
from bayint.shapley.explanation import Explanation
from bayint.shapley.games import ClosedForm
from bayint.shapley.players import assign_players
from bayint.terms.design import main_and_interaction
from bayint.terms.factors import ByLevel, Factor, Standardized
from bayint.terms.terms import INTERCEPT, MAX_FACTORS, Terms
from bayint.values import ShapleyValues


@dataclass(frozen=True)
class Level:
    """An indicator, as a term for `shapley_from_coefficients`: 1 in one level, and otherwise 0.

    Parameters
    ----------
    column
        The name of a column of categories.
    level
        One of its values.

    Examples
    --------
    >>> coefficients = {bayint.Level("smoking", "current"): 2.5}
    """

    column: Hashable
    level: Hashable


def shapley_from_coefficients(
    coefficients: "Mapping[Any, Any] | pd.Series[float] | pd.DataFrame",
    data: pd.DataFrame,
    background: pd.DataFrame | None = None,
    groups: Mapping[Any, Iterable[Hashable]] | None = None,
    *,
    intercept: Any = 0.0,
    prob: float = 0.95,
    background_weights: Any = None,
    scale: str = "linear predictor",
) -> ShapleyValues:
    """Exact Shapley values of a regression from other software, such as a lasso or brms.

    Parameters
    ----------
    coefficients
        By term: a numeric column's name, a `Level`, or a tuple of those for their product. Each
        is a number, or draws of shape (draws,) or (chains, draws). Numbers alone give no intervals.
    data
        The rows to explain, on the scale that the model was fitted on: nothing is standardised.
    background, groups, prob, background_weights
        As for `Fit.shapley`; the background defaults to `data`.
    intercept
        A number or draws. It affects only the baseline.
    scale
        The units of the linear predictor, in words, such as "log-odds".

    Examples
    --------
    >>> male = bayint.Level("sex", "male")
    >>> coefficients = {"age": 0.4, male: 3, ("age", male): -0.1}
    >>> bayint.shapley_from_coefficients(coefficients, bayint.datasets.load_nhanes()).importance()
    """
    check_between("prob", prob, 0, 1)
    coefficients, data, background = map(as_pandas, (coefficients, data, background))
    if not isinstance(coefficients, Mapping | pd.Series | pd.DataFrame) or not len(coefficients):
        raise InputTypeError(
            "coefficients must be a dict, Series or DataFrame with at least one term, as in "
            f"{{'age': 0.4, ('age', 'bmi'): 0.1}}, but got {coefficients!r}."
        )
    keys, values = zip(*coefficients.items(), strict=True)
    products = [key if isinstance(key, tuple) else (key,) for key in keys]
    background = data if background is None else background
    columns = _columns(products, data, background)
    terms = Terms.of([INTERCEPT, *(tuple(_factor(f, columns) for f in key) for key in products)])
    features, player_of = assign_players([column.name for column in columns], groups)
    rows = read_rows("data", data, columns)
    weights = read_weights("background_weights", background_weights, background)
    means = background_means(terms, read_rows("background", background, columns).x, weights)
    coef = _as_draws(["intercept", *keys], [intercept, *values])
    game = ClosedForm(terms, main_and_interaction(terms), coef, rows.x, means, player_of)
    return ShapleyValues(
        Explanation([game], columns, [rows], features, player_of, prob, Scale(scale, scale))
    )


def _columns(
    products: Sequence[tuple[Any, ...]], data: pd.DataFrame, background: pd.DataFrame
) -> list[Column]:
    """The columns that the terms use, in the order of `data`."""
    check_frame("data", data)
    for key in products:
        if not 1 <= len(key) <= MAX_FACTORS:
            raise InputError(
                f"The term {key!r} must have 1 to {MAX_FACTORS} factors. Give an intercept as "
                "intercept=."
            )
    factors = [factor for key in products for factor in key]
    numbers = [factor for factor in factors if not isinstance(factor, Level)]
    labelled = [factor.column for factor in factors if isinstance(factor, Level)]
    check_known("coefficients", numbers + labelled, data.columns, "the columns of data")
    names = [name for name in data.columns.unique() if name in numbers or name in labelled]
    given, compared = (
        select_columns("data", data, names),
        select_columns("background", background, names),
    )

    def column(name: Hashable) -> Column:
        if name not in labelled and holds_numbers(given[name]):
            return Numeric(name, 0.0, 1.0)
        if name in numbers:
            raise InputError(
                f"coefficients uses {name!r} as a number, but it is a category here. Name its "
                f"levels throughout, as in bayint.Level({name!r}, {given[name].tolist()[0]!r})."
            )
        found = (pd.Categorical(rows[name]).categories.tolist() for rows in (given, compared))
        return Categorical(
            name, tuple(dict.fromkeys(level for each in found for level in each)), ()
        )

    return [column(name) for name in names]


def _factor(factor: Any, columns: Sequence[Column]) -> Factor:
    name = factor.column if isinstance(factor, Level) else factor
    position = [column.name for column in columns].index(name)
    column = columns[position]
    if not isinstance(column, Categorical):
        return Standardized(position, 0.0, 1.0)
    check_known("coefficients", [factor.level], column.levels, f"the levels of {name!r}")
    return ByLevel(position, tuple(float(level == factor.level) for level in column.levels))


def _as_draws(names: Sequence[Any], values: Sequence[Any]) -> Floats:
    """Shape (chains, draws, terms); a single number stands for every draw."""
    arrays = [np.atleast_2d(value) for value in values]
    shape = max((array.shape for array in arrays), key=np.prod)
    for name, array in zip(names, arrays, strict=True):
        if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
            raise InputError(
                f"The coefficient of {name!r} must be finite numbers, but got {array.ravel()}. "
                "Use 0 for a term that was dropped."
            )
        if array.ndim > 2 or array.shape not in (shape, (1, 1)):
            raise InputError(
                f"The coefficient of {name!r} has shape {array.shape}. Give each term one number, "
                f"or the same (chains, draws) as the others: {shape[-2:]}."
            )
    return np.stack(np.broadcast_arrays(*arrays), axis=-1).astype(np.float64)
