"""The linear model that rules are added to."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from bayint._support.arguments import listing
from bayint._support.arrays import Floats
from bayint.engines.records import UNPENALIZED_VARIANCE
from bayint.terms.collinearity import collinear_columns


class LinearFit(NamedTuple):
    residual: Floats  # y minus its fitted mean
    weight: Floats | float  # what the Gibbs sampler's weights will be like, for sigma = 1


def least_squares(linear: Floats, y: Floats, owners: Sequence[Hashable]) -> LinearFit:
    """`linear` holds the intercept, then columns of `owners`. A flat prior needs full rank."""
    n_terms, n_rows = linear.shape
    if n_rows <= n_terms:
        raise ValueError(
            f"RuleEnsemble does not shrink its {n_terms} linear terms, so it needs more rows than "
            f"that, but data has {n_rows}. Use fewer predictors, or LinkedShrinkage."
        )
    if (involved := collinear_columns(linear)[1:]).any():
        names = dict.fromkeys(name for name, used in zip(owners, involved, strict=True) if used)
        raise ValueError(
            f"The columns {listing(names)} are exactly collinear, and RuleEnsemble does not shrink "
            "linear terms. Leave one out with exclude=."
        )
    span = np.linalg.qr(linear.T).Q
    return LinearFit(y - span @ (y @ span), 1.0)


def logistic(linear: Floats, y: Floats) -> LinearFit:
    """Residuals are y - p: working residuals would rest on a few rows when events are rare."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(
        C=UNPENALIZED_VARIANCE, fit_intercept=False, solver="newton-cholesky", max_iter=500
    )
    half = np.maximum(np.abs(model.fit(linear.T, y).decision_function(linear.T)) / 2, 1e-8)
    return LinearFit(y - model.predict_proba(linear.T)[:, 1], np.tanh(half) / (4 * half))
