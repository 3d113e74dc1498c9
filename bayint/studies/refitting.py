"""Exact Shapley values, by refitting a learner on every subset of the features."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from bayint._support.arguments import check_count
from bayint._support.arrays import Floats, check_size
from bayint._support.errors import InputError, InputTypeError
from bayint._support.learners import seeded_copy
from bayint._support.progress import progress_bar
from bayint.data.coding import encode
from bayint.data.columns import Categorical, Column
from bayint.data.foreign import as_pandas
from bayint.data.frames import check_frame, choose_predictors, incomplete_rows, select_columns
from bayint.data.inputs import Inputs
from bayint.data.outcome import read_outcome
from bayint.explaining import as_function, point_values
from bayint.shapley.estimated.coalitions import MAX_COALITIONS, every_coalition
from bayint.shapley.estimated.solving import Solution
from bayint.shapley.players import assign_players
from bayint.values import ShapleyValues

MAX_FEATURES = MAX_COALITIONS.bit_length() - 1


def shapley_by_refitting(
    learner: Any,
    train: pd.DataFrame,
    outcome: Hashable,
    data: pd.DataFrame,
    *,
    predictors: Iterable[Hashable] | None = None,
    event: Hashable | None = None,
    categorical: Iterable[Hashable] = (),
    groups: Mapping[Any, Iterable[Hashable]] | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool = True,
) -> ShapleyValues:
    """A coalition is worth the prediction of the learner when fitted to its columns alone.

    That estimates E[y | x_S] directly, at the price of 2^p fits. The empty coalition is worth the
    mean outcome.

    Parameters
    ----------
    learner
        A scikit-learn regressor, or a classifier for a binary outcome. It gets an array, with a
        category as indicators of its levels.
    train, outcome, predictors, event, categorical
        The table to fit, as for `bayint.fit`.
    data, groups
        The rows to explain, and columns that play as one. There may be up to 16 players.
    seed
        Replaces each `random_state` of the learner that is None.
    n_jobs
        joblib's workers; -1 is one to a core.
    progress
        Show a progress bar.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> data = bayint.datasets.load_nhanes()[["sbp", "age", "bmi"]]
    >>> values = bayint.studies.shapley_by_refitting(Ridge(), data[100:], "sbp", data[:100])
    """
    train, data = as_pandas(train), as_pandas(data)
    task = Refitting(learner, train, outcome, data, predictors, event, categorical, seed)
    return task.exact(groups, n_jobs, progress)


class Refitting:
    """A learner with the table that it is fitted to, and the rows to explain."""

    def __init__(
        self,
        learner: Any,
        train: pd.DataFrame,
        outcome: Hashable,
        data: pd.DataFrame,
        predictors: Any,
        event: Hashable | None,
        categorical: Any,
        seed: int,
    ) -> None:
        from sklearn.base import BaseEstimator, is_classifier

        if not isinstance(learner, BaseEstimator):
            raise InputTypeError(
                f"learner must be a scikit-learn estimator, such as Ridge(), but got {learner!r}."
            )
        check_count("seed", seed, 0)
        check_frame("train", train)
        self.names = choose_predictors(train, outcome, predictors, ())
        self.inputs = Inputs(data, train, self.names, categorical)
        if counts := incomplete_rows(select_columns("train", train, [outcome]))[1]:
            raise InputError(f"train has incomplete outcomes ({counts}). Remove those rows.")
        read_as = "binomial" if is_classifier(learner) else "gaussian"
        family, self.y = read_outcome(outcome, train[outcome], read_as, event)
        self.units = family.response_scale
        self._learner = seeded_copy(learner, seed)

    def whole_model(self) -> Any:
        """The learner on all columns, as a function of a DataFrame."""
        columns = self.inputs.columns
        predict = _fitted(self._learner, _design(columns, self.inputs.background), self.y)
        return lambda rows: predict(_design(columns, encode(rows, columns)))

    def exact(self, groups: Any, n_jobs: int, progress: bool) -> ShapleyValues:
        inputs = self.inputs
        features, player_of = assign_players(self.names, groups)
        if len(features) > MAX_FEATURES:
            raise InputError(
                f"{len(features)} features would need 2^{len(features)} fits, and the limit is "
                f"{MAX_FEATURES} features. Choose fewer with predictors=, or use groups=."
            )
        coalitions = every_coalition(len(features))
        members, operator = coalitions.members, coalitions.with_pairs(len(inputs.rows.given))
        train, test = (_design(inputs.columns, x) for x in (inputs.background, inputs.rows.x))
        check_size(
            "The refitted predictions", "Explain fewer rows.", fits=len(members), rows=len(test)
        )
        owners = np.repeat(player_of, [_width(column) for column in inputs.columns])
        fits = (delayed(_worth)(self._learner, train, self.y, test, s[owners]) for s in members)
        worth = np.empty((len(members), len(test)))
        with progress_bar("Refitting", len(members), "fits", progress) as bar:
            for line, found in zip(
                worth, Parallel(n_jobs, return_as="generator")(fits), strict=True
            ):
                line[:] = found - self.y.mean()
                bar.update()
        solution = Solution((operator @ worth)[:, None], np.zeros((len(test), len(features))))
        method = f"refitting {type(self._learner).__name__} on all {len(members) + 1:,} coalitions"
        baseline = self.y.mean(keepdims=True)
        return point_values(solution, baseline, inputs, features, player_of, self.units, method)


def _worth(learner: Any, train: Floats, y: Floats, test: Floats, used: Any) -> Any:
    return _fitted(learner, train[:, used], y)(test[:, used])


def _fitted(learner: Any, design: Floats, y: Floats) -> Any:
    from sklearn.base import clone

    return as_function(clone(learner).fit(design, y))[0]


def _width(column: Column) -> int:
    return len(column.levels) if isinstance(column, Categorical) else 1


def _design(columns: Sequence[Column], x: Floats) -> Floats:
    """Shape (rows, numbers and indicators)."""
    blocks = [
        values == np.arange(_width(column))[:, None] if isinstance(column, Categorical) else values
        for column, values in zip(columns, x, strict=True)
    ]
    return np.vstack(blocks, dtype=np.float64).T
