"""Which curves, steps and curved products a table gets."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import cohort

from bayint import LinkedShrinkage
from bayint.data.training import read_training
from bayint.models import bends
from bayint.terms.curves import Spline, Step


def terms_for(data, **options):
    training = read_training(data, "y")
    plan = LinkedShrinkage(**options).plan(training, training.likelihood, np.random.SeedSequence(0))
    return plan.design.terms, training


def counts(data, **options):
    """The number of terms that bend, for each set of predictors."""
    terms, training = terms_for(data, **options)
    return Counter(
        frozenset(training.columns[factor.predictor].name for factor in term)
        for term in terms
        if any(isinstance(factor, Spline | Step) for factor in term)
    )


def bent_table(n_rows, n_predictors, binary=False):
    """x1 and x2 act only through a product of curves, and x0 through a step."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (n_predictors, n_rows))
    eta = 1.5 * np.cos(np.pi * x[1]) * np.cos(np.pi * x[2]) + 2 * (x[0] > 0.3) - 0.7
    y = rng.logistic(size=n_rows) < eta if binary else rng.normal(eta)
    return pd.DataFrame(x.T).add_prefix("x").assign(y=y), eta


@pytest.mark.parametrize("binary", [False, True], ids=["gaussian", "binomial"])
def test_a_bent_pair_and_a_step_are_found_among_many_predictors(binary):
    data, eta = bent_table(5000, 20, binary)
    terms, training = terms_for(data)
    cuts = [f.cut for f in terms.factors if isinstance(f, Step) and f.predictor == 0]
    assert min(abs(cut - 0.3) for cut in cuts) < 0.02
    x = terms.evaluate(training.x)[(terms.predictors <= 2).all(axis=1)].T
    assert np.var(eta - x @ np.linalg.lstsq(x, eta)[0]) < 0.05 * np.var(eta)


def test_more_rows_resolve_more_terms():
    found = [counts(bent_table(n, 3)[0])[frozenset(["x1", "x2"])] for n in (100, 1000, 30_000)]
    assert found[0] < found[1] < found[2]


def test_only_the_pairs_asked_for_bend():
    data, _ = bent_table(1000, 4)
    assert {len(names) for names in counts(data, interactions="none")} == {1}
    assert all("x1" in names for names in counts(data, interactions="x1") if len(names) == 2)


@pytest.mark.parametrize("spare", [40, 12], ids=["room for some pairs", "room for two curves each"])
def test_the_limit_on_terms_holds(monkeypatch, spare):
    data, _ = bent_table(3000, 6)
    data["y"] += np.sin(7 * data.drop(columns="y")).sum(axis=1)
    limit = len(terms_for(data, curvature=False)[0]) + spare
    assert len(terms_for(data)[0]) > limit
    monkeypatch.setattr(bends, "MAX_TERMS", limit)
    assert len(terms_for(data)[0]) <= limit


@pytest.mark.parametrize(
    "data",
    [bent_table(300, 12)[0], bent_table(2000, 8, binary=True)[0], cohort(60), cohort(3000)],
    ids=["many pairs", "binary", "few rows", "categories"],
)
def test_the_choice_does_not_depend_on_column_order_or_units(data):
    numbers = data.select_dtypes(float).columns
    disguised = data.assign(**{name: 5 + 1000 * data[name] for name in numbers})
    assert counts(disguised.iloc[:, ::-1]) == counts(data)


@pytest.mark.parametrize("n_rows", [150, 3000])
def test_the_choice_does_not_depend_on_the_order_of_levels(n_rows):
    data = cohort(n_rows)
    data["y"] += 10 * (data.region == "west") * np.cos(data.age / 10)
    renamed = data.region.astype(str).map({"north": "a", "east": "c", "west": "b"})
    assert counts(data.assign(region=renamed, smoker=~data.smoker)) == counts(data)
