"""A large real table as the truth: the design of van de Wiel, Amestoy and Hoogland (2024)."""

import hashlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from bayint._support.arguments import as_tuple, check_choice, check_known
from bayint._support.errors import InputError, Remedy
from bayint.data.foreign import as_pandas
from bayint.data.training import Training, read_training
from bayint.studies.least_squares import LeastSquares
from bayint.studies.truth import Target, Truth


class MasterTable(Truth):
    """The truth is least squares with all interactions on every row; replicates are subsets.

    For any family but the Gaussian, that is maximum likelihood.
    Rows are numbered by their position among those used.

    Parameters
    ----------
    data, outcome
        As for `bayint.fit`. The table should be many times as large as a training set.
    noise
        The columns that are negative controls, such as those from `add_noise`.
    **options
        Those of `bayint.fit` that describe the table: predictors, exclude, family, event,
        person_time, categorical, missing, cluster, survey, and those of a time to event. A training
        set has whole clusters; that of a survey has rows of all its PSUs, with their weights.

    Examples
    --------
    >>> truth = bayint.studies.MasterTable(bayint.datasets.load_nhanes(), "sbp", exclude=["race"])
    """

    def __init__(
        self, data: pd.DataFrame, outcome: Hashable, noise: Iterable[Hashable] = (), **options: Any
    ) -> None:
        check_choice("missing", options.get("missing", "error"), ("error", "drop"))
        self._whole = read_training(as_pandas(data), outcome, **options)
        self._noise = as_tuple(noise)
        check_known("noise", self._noise, self._whole.rows.columns, "the predictors")

    def __repr__(self) -> str:
        whole = self._whole
        arrays = (each for each in (whole.x, whole.y, whole.person_time) if each is not None)
        design = (each for each in (whole.unit_codes, whole.weights) if each is not None)
        content = b"".join(each.tobytes() for each in (*arrays, *(whole.follow_up or ()), *design))
        checksum = hashlib.sha256(content).hexdigest()[:16]
        outcome, family = whole.family.outcome.name, whole.family.name
        return f"MasterTable({len(whole.y):,} rows, {outcome=}, {family=}, {checksum=})"

    def target(self, n_test: int, n_train: int, rng: Generator) -> Target:
        whole = self._whole
        if n_test + n_train > len(whole.y):
            raise InputError(
                f"The master table has {len(whole.y):,} rows, too few for both sets. ",
                Remedy("Lower {n_train} or {n_test}.", n_train=n_train, n_test=n_test),
            )
        chosen = np.sort(rng.choice(len(whole.y), n_test, replace=False))
        truth = LeastSquares().estimate(whole, whole.x[:, chosen], prob=0.95)
        if not truth.converged:
            raise InputError(
                "The master table gives no truth: some term separates its outcome. "
                "Merge rare levels, or use fewer predictors."
            )
        rows, scale = whole.rows.iloc[chosen].set_axis(chosen), whole.family.link_scale
        return Target(rows, truth.shapley[0], truth.eta, self._noise, scale)

    def training(self, n_train: int, target: Target, rng: Generator) -> Training:
        others = np.delete(np.arange(len(self._whole.y)), target.rows.index.to_numpy())
        if (clusters := self._whole.clusters) is None:
            return self._whole.subset(rng.choice(others, n_train, replace=False))
        turns = rng.permutation(clusters.max() + 1)[clusters[others]]
        return self._whole.subset(others[np.argsort(turns, kind="stable")[:n_train]])
