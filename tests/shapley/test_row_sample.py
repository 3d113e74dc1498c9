"""Importance and pairs from a sample of very many rows, against those from all."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit

from bayint.shapley import row_sample


@pytest.fixture(scope="module")
def fitted():
    """One predictor has a long tail, and one matters for six rows only."""
    rng, n_rows = np.random.default_rng(0), 35_000
    table = pd.DataFrame({"a": rng.lognormal(size=n_rows), "b": rng.normal(size=n_rows)})
    table["null"], table["rare"] = rng.normal(size=n_rows), table.index % 6000 == 7
    return quick_fit(table.assign(y=rng.normal(table.a * (1 + table.b) + 5 * table.rare)), "y")


@pytest.mark.parametrize(
    "table_of",
    [
        lambda values: values.importance(),
        lambda values: values.importance(by=lambda rows: rows.b > 2),
        lambda values: values.pairs().set_index(["feature", "other"]),
    ],
)
def test_the_sample_errs_by_little_beside_the_interval(fitted, table_of, monkeypatch):
    sampled = table_of(fitted.shapley())
    monkeypatch.setattr(row_sample, "MOST_ROWS", 10**6)
    whole = table_of(fitted.shapley()).loc[sampled.index]
    errors = (sampled - whole)[["mean", "lower", "upper"]].abs().max(axis=1)
    assert errors.max() > 0
    assert (errors <= 0.05 * (whole.upper - whole.lower)).all()
    assert ((sampled.tail_prob - whole.tail_prob).abs() < 0.1).all()
