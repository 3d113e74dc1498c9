"""Impute rows that were not fitted, from their other predictors alone.

Each of a fit's imputations completes a row once. Between them they take evenly spaced quantiles of
each gap's distribution, so that a few are enough. The randomness comes from a row's own values, so
its result does not depend on the rows beside it.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayint._support.arrays import Floats
from bayint._support.parallel import single_threaded_blas
from bayint.data.training import Training
from bayint.imputation.conditional import Conditional, Features, choose
from bayint.imputation.donors import Donors
from bayint.imputation.record import Imputation

_SWEEPS = 10  # over the columns, for rows with several gaps


class NewRowImputer:
    """It learns each column, when first needed, from one imputation's training rows."""

    def __init__(self, training: Training) -> None:
        self._x, self._weights = training.x, training.weights
        self._donors = list(map(Donors.of, training.columns, training.x))
        self._conditionals: dict[int, Conditional] = {}

    def completed(self, x: Floats, imputation: Imputation) -> Floats:
        """`x` is NaN at the gaps."""
        incomplete = np.flatnonzero(np.isnan(x).any(axis=0))
        x = x.copy()
        with single_threaded_blas():
            x[:, incomplete] = self._filled(x[:, incomplete], imputation)
        return x

    def _filled(self, x: Floats, imputation: Imputation) -> Floats:
        gaps, donors = np.isnan(x), self._donors
        values = pd.DataFrame(np.where(gaps, np.inf, x + 0.0).T)  # adding 0 makes -0 into 0
        keys = pd.util.hash_pandas_object(values, index=False).to_numpy()
        scores = list(map(Donors.scores_at, donors, x))
        for own, its_gaps in zip(scores, gaps, strict=True):
            own[:, its_gaps] = 0
        for sweep in range(_SWEEPS):
            due = gaps & (gaps.sum(axis=0) > (sweep > 0))
            for j in np.flatnonzero(due.any(axis=1)).tolist():
                rows, conditional = np.flatnonzero(due[j]), self._conditional(j)
                features = Features.beside(j, donors, [own[:, rows] for own in scores])
                log_weights = conditional.log_probabilities(conditional.mode, features.values)
                bins, through = choose(log_weights, _quantiles(keys[rows], imputation, sweep, j))
                x[j, rows], scores[j][:, rows] = (
                    donors[j].within(bins, through),
                    donors[j].scores[:, bins],
                )
        return x

    def _conditional(self, j: int) -> Conditional:
        if j not in self._conditionals:
            scores = list(map(Donors.scores_at, self._donors, self._x))
            features = Features.beside(j, self._donors, scores)
            conditional = Conditional(self._donors[j], self._x[j], features, self._weights)
            conditional.refit(self._x[j], features.values, tolerance=0.1)
            self._conditionals[j] = conditional
        return self._conditionals[j]


def _quantiles(keys: NDArray[Any], imputation: Imputation, sweep: int, j: int) -> Floats:
    """For each row, this imputation's one of `total` evenly spaced numbers between 0 and 1."""
    rng = np.random.default_rng([imputation.seed, sweep, j])
    shift = (pd.util.hash_array(keys ^ rng.integers(2**63, dtype=np.uint64)) >> 11) / 2**53
    return np.asarray(
        (shift + rng.permutation(imputation.total)[imputation.number] / imputation.total) % 1
    )
