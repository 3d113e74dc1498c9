"""Shapley values from coefficients that were fitted elsewhere."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import brute_shapley, cohort
from numpy.testing import assert_allclose

from bayint import Level, shapley_from_coefficients

ROWS, BACKGROUND = cohort(5, seed=1), cohort(30, seed=2)
EAST, SMOKER = Level("region", "east"), Level("smoker", True)
TERMS = ["age", EAST, ("age", "age"), ("bmi", SMOKER), ("age", "bmi", EAST)]
COLUMNS = ["age", "bmi", "smoker", "region"]


def by_enumeration(coef):
    def predict(d):
        east = d.region == "east"
        return coef @ np.array(
            [d.age, east, d.age**2, d.bmi * d.smoker, d.age * d.bmi * east], float
        )

    def worth(known):
        given = ROWS[[COLUMNS[i] for i in known]]
        mixed = (BACKGROUND.assign(**given.iloc[row]) for row in range(len(ROWS)))
        return np.stack([predict(rows).mean(axis=-1) for rows in mixed], axis=-1)

    game = {frozenset(s): worth(s) for size in range(5) for s in combinations(range(4), size)}
    return brute_shapley(game), game[frozenset()][..., 0]


def test_draws_equal_enumeration():
    coef = np.random.default_rng(0).normal(size=(2, 9, 5))
    given = dict(zip(TERMS, np.moveaxis(coef, 2, 0), strict=True))
    values = shapley_from_coefficients(given, ROWS, BACKGROUND, intercept=7, scale="mmHg")
    expected, baseline = by_enumeration(coef)
    assert values.features == tuple(COLUMNS)
    assert_allclose(values.draws(), expected, atol=1e-9)
    assert_allclose(values.baseline, baseline + 7)
    assert not values.draws("main").sel(feature=["bmi", "smoker"]).any()
    assert "mmHg" in values.importance().to_string()

    flat = pd.DataFrame(coef.reshape(-1, 5), columns=pd.Index(TERMS, tupleize_cols=False))
    table = shapley_from_coefficients(flat, ROWS, BACKGROUND).summary()
    assert_allclose(table["upper"], values.summary()["upper"])


def test_a_point_estimate_has_no_intervals():
    coef = np.array([0.5, -2, 0.01, 0.3, 0.002])
    values = shapley_from_coefficients(dict(zip(TERMS, coef, strict=True)), ROWS, BACKGROUND)
    table, importance = values.summary(), values.importance()
    assert_allclose(table["mean"], by_enumeration(coef)[0].ravel(), atol=1e-9)
    assert table[["sd", "lower", "upper"]].isna().all(axis=None)
    assert importance[["lower", "upper", "share_excluding_zero"]].isna().all(axis=None)
    assert_allclose(importance["mean"], importance["plug_in"])
    assert "none, from a point estimate" in repr(values)


@pytest.mark.parametrize(
    ("coefficients", "message"),
    [
        ({"age:bmi": 1}, "'age:bmi', not among the columns of data"),
        ({"sex": 1}, r"uses 'sex' as a number.*Level\('sex', "),
        ({Level("sex", "male"): 1}, "'male', not among the levels of 'sex'"),
        ({"age": np.nan}, "coefficient of 'age' must be finite"),
        ({"age": "1"}, "coefficient of 'age' must be finite"),
        ({"age": [1, 2, 3], "bmi": [1, 2]}, r"'bmi' has shape \(1, 2\)"),
        ({("age",) * 7: 1}, "1 to 6 factors"),
        ([1, 2], "must be a dict"),
    ],
)
def test_bad_coefficients_are_named(coefficients, message):
    with pytest.raises((ValueError, TypeError), match=message):
        shapley_from_coefficients(coefficients, BACKGROUND)
