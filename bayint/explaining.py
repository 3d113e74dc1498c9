"""`explain`: Shapley values of any model."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import check_between, listing, seed_or_new
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, InputTypeError
from bayint._support.scales import Scale
from bayint.data.foreign import as_pandas
from bayint.data.frames import check_frame
from bayint.data.inputs import Inputs
from bayint.shapley.estimated.function_worth import FunctionValuer
from bayint.shapley.estimated.games import Estimated
from bayint.shapley.estimated.method import Method
from bayint.shapley.estimated.solving import Solution, solve
from bayint.shapley.explanation import Explanation
from bayint.shapley.players import assign_players
from bayint.values import ShapleyValues

_ROWS_PER_CALL = 100_000
_ROWS_TRIED = 200  # to see whether a model depends on the order of its columns


def explain(
    predict: Any,
    data: pd.DataFrame,
    background: pd.DataFrame,
    approach: str | Sequence[str] = "ctree",
    seed: int | None = None,
    *,
    groups: Mapping[Any, Iterable[Hashable]] | None = None,
    categorical: Iterable[Hashable] = (),
    n_samples: int = 1000,
    max_coalitions: int = 2048,
    bandwidth: float | str = 0.1,
    baseline: float | None = None,
    scale: str | None = None,
    progress: bool = True,
) -> ShapleyValues:
    """Conditional or interventional Shapley values of any model.

    There is no posterior, so `mean` holds the values and there are no credible intervals. The
    summary's `mc_error` is the standard error that comes from sampling.

    Parameters
    ----------
    predict
        A function from a DataFrame to a number for each row, or a fitted scikit-learn estimator.
        For a classifier, the probability of its second class is explained.
    data
        The rows to explain. Its columns are the features, unless an estimator names its own.
    background
        The rows to compare with and to learn the dependence from, such as the training rows.
        `predict` gets the columns in their order here, and missing values as they are.
    approach
        How the columns outside a coalition are filled in: "ctree", "interventional" or, for
        numeric columns, "gaussian", "copula", "empirical" or "combined". A list gives one for
        coalitions of 1, 2, ... features, the last serving all larger ones.
    seed
        Makes the values repeatable.
    groups
        Columns that play as one, by the group's name.
    categorical
        Numeric columns that are codes of a category.
    n_samples
        The completions of a row for the average coalition; one that weighs more gets more. A
        background, or a leaf, of up to this many rows is used whole.
    max_coalitions
        Beyond this many, coalitions are sampled.
    bandwidth
        Of the empirical approach: a number, or "aicc" to choose one for each row and coalition.
    baseline
        What the values start from; by default the mean prediction over the background.
    scale
        The units of the predictions, in words.
    progress
        Show a progress bar.

    Examples
    --------
    >>> from sklearn.ensemble import GradientBoostingRegressor
    >>> data = bayint.datasets.load_nhanes()
    >>> x = data[["age", "bmi", "total_chol"]]
    >>> trees = GradientBoostingRegressor().fit(x, data["sbp"])
    >>> values = bayint.explain(trees, x.head(100), x, seed=1)
    >>> values.plot_beeswarm()
    """
    method = Method(approach, n_samples, max_coalitions, bandwidth, seed_or_new(seed), progress)
    if baseline is not None:
        check_between("baseline", baseline, -np.inf, np.inf)
    function, units = as_function(predict)
    data, background = as_pandas(data), as_pandas(background)
    check_frame("data", data)
    check_frame("background", background)
    own_names = _own_names(getattr(predict, "__self__", predict), background.columns)
    names = own_names or _shared_names(data, background)
    inputs = Inputs(data, background, names, categorical, keep_missing=True)
    features, player_of = assign_players([column.name for column in inputs.columns], groups)

    def predictions(x: Floats) -> Floats:
        frame = inputs.frame(x, as_observed=method.borrows)
        return _checked(function(frame), frame)

    def of_copy(x: Floats) -> Floats:
        """`predict` may change what it is given."""
        blocks = np.array_split(x, -(-x.shape[1] // _ROWS_PER_CALL), axis=1)
        return np.concatenate([predictions(block.copy()) for block in blocks])

    rows, others = inputs.rows, inputs.background
    if gaps := inputs.gaps():
        _check_takes_missing(gaps, method, lambda: of_copy(np.hstack([rows.x, others])))
    if not own_names:
        sample = inputs.frame(others[:, :_ROWS_TRIED].copy(), as_observed=True)
        _check_order(function, sample, [name for name in data.columns if name in names])
    weights = np.full(others.shape[1], 1 / others.shape[1])
    problem = method.problem(inputs.columns, rows.x, player_of, others, weights, of_copy)
    start = np.array([of_copy(others).mean() if baseline is None else baseline], dtype=float)
    valuer = FunctionValuer(lambda x: predictions(x)[None], np.ones(1), method.n_samples)
    solution = solve(problem, valuer, start, problem.operator(1))
    words = method.in_words(problem.coalitions, len(weights))
    described = Scale(scale or units, scale or units)
    return point_values(solution, start, inputs, features, player_of, described, words)


def point_values(
    solution: Solution,
    baseline: Floats,
    inputs: Inputs,
    features: Sequence[Hashable],
    player_of: Ints,
    scale: Scale,
    method: str,
) -> ShapleyValues:
    game = Estimated(solution, baseline.reshape(1, 1))
    return ShapleyValues(
        Explanation([game], inputs.columns, [inputs.rows], features, player_of, 0.95, scale, method)
    )


def as_function(model: Any) -> tuple[Callable[[Any], Any], str]:
    """What gives the predictions, and their units."""
    if hasattr(model, "shapley"):
        raise InputTypeError(
            "predict is a bayint Fit. Use fit.shapley(approach=...), which gives intervals too."
        )
    if not hasattr(model, "predict"):
        if not callable(model):
            raise InputTypeError(
                "predict must be a function of a DataFrame, or a fitted scikit-learn estimator, "
                f"but got a {type(model).__name__}."
            )
        return model, "prediction"
    unnamed = hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_")

    def fed(frame: Any) -> Any:
        return np.asarray(frame) if unnamed else frame

    if not hasattr(model, "classes_"):
        return lambda frame: model.predict(fed(frame)), "prediction"
    if len(model.classes_) != 2 or not hasattr(model, "predict_proba"):
        raise InputError(
            f"predict is a classifier of {listing(model.classes_)}, and needs two classes and "
            "predict_proba. Pass a function, such as lambda rows: model.predict_proba(rows)[:, k]."
        )
    units = f"probability of {model.classes_[1]}"
    return lambda frame: model.predict_proba(fed(frame))[:, 1], units


def _check_takes_missing(gaps: str, method: Method, predict_all: Callable[[], Floats]) -> None:
    remedy = "Impute them, or remove those rows, as with .dropna()."
    if numeric_only := method.numeric_only:
        raise InputError(
            f"The {numeric_only[0]} approach needs complete rows, but values are missing in "
            f'{gaps}. {remedy} Or use approach="ctree" or "interventional", which take them.'
        )
    try:
        predict_all()
    except (ValueError, TypeError) as error:
        raise InputError(
            f"predict failed, and values are missing in {gaps}. If the model does not take missing "
            f"values: {remedy} The failure: {error}"
        ) from error


def _check_order(function: Callable[[Any], Any], rows: pd.DataFrame, other: list[Hashable]) -> None:
    """Refuse two orders of the columns, if the model takes both and they change its answers."""
    if other == rows.columns.tolist():
        return
    expected = _checked(function(rows.copy()), rows)
    try:
        reordered = _checked(function(rows[other].copy()), rows)
    except Exception:  # whatever the model raises, it has ruled that order out
        return
    if np.abs(reordered - expected).max() > 1e-6 * np.ptp(expected) + 1e-12 * abs(expected[0]):
        raise InputError(
            f"The model goes by the position of its columns, but data has the order "
            f"{listing(other)} and background has {listing(rows.columns)}. Put both in the order "
            "that the model was fitted with."
        )


def _shared_names(data: pd.DataFrame, background: pd.DataFrame) -> list[Hashable]:
    if absent := [name for name in data.columns if name not in background.columns]:
        raise InputError(
            f"background lacks columns of data: {listing(absent)}. Add them there or, if the model "
            "does not use them, leave them out of data."
        )
    return [name for name in background.columns.unique() if name in data.columns]


def _own_names(model: Any, columns: "pd.Index[Any]") -> list[Hashable]:
    """The columns that a model says it was fitted to, in its order, which it may rely on."""
    spelled = {str(name).replace(" ", "_"): name for name in columns}  # as LightGBM keeps them
    spelled |= {name: name for name in columns}
    if spelled.keys() & set(names := getattr(model, "feature_names_in_", ())):
        return [spelled.get(name, name) for name in names]
    booster = hasattr(model, "feature_name")
    names = (
        model.feature_name()
        if booster
        else getattr(getattr(model, "model", None), "exog_names", ())
    )
    return [spelled[name] for name in names] if spelled.keys() >= set(names) else []


def _checked(returned: Any, frame: pd.DataFrame) -> Floats:
    values = np.asarray(returned)
    if values.shape not in ((len(frame),), (len(frame), 1)) or values.dtype.kind not in "biuf":
        raise InputError(
            f"predict must return one number for each row, but for {len(frame):,} rows it gave "
            f"shape {values.shape} and type {values.dtype}. Pick one column, as with [:, 1]."
        )
    values = values.reshape(-1).astype(np.float64, copy=False)
    if not np.isfinite(values.sum()):
        bad = frame.iloc[np.isfinite(values).argmin()].to_dict()
        raise InputError(
            f"predict gave a missing or infinite value for the row {bad}. It must be defined for "
            'every mix of rows; "gaussian" and "combined" also go outside the range of the data.'
        )
    return values
