"""Shapley values against their definition, and the tables made from them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import (
    brute_interactions,
    brute_shapley,
    coalition_values,
    cohort,
    eta_draws,
    quick_fit,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayint import LinkedShrinkage
from bayint._support.intervals import equal_tails

ROWS = cohort(4, seed=5)
BACKGROUND = cohort(60, seed=6).query("age > 60")
EXACT = {"atol": 1e-9, "rtol": 0}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "groups", [{}, {"body": ["age", "bmi"]}, {"a": ["region", "age"], "b": ["sex", "smoker"]}]
)
def test_values_and_interactions_equal_enumeration(any_fit, groups, weighted):
    weights = np.arange(len(BACKGROUND)) if weighted else None
    values = any_fit.shapley(ROWS, BACKGROUND, groups, background_weights=weights)
    players = [groups.get(feature, [feature]) for feature in values.features]
    game = coalition_values(any_fit, ROWS, BACKGROUND, players, weights)

    assert_allclose(values.draws(), brute_shapley(game), **EXACT)
    assert_allclose(values.interaction_draws(), brute_interactions(game), **EXACT)
    assert_allclose(values.baseline, game[frozenset()][..., 0], **EXACT)


@given(seed=st.integers(0, 10_000), group_of=st.lists(st.integers(0, 3), min_size=5, max_size=5))
def test_everything_adds_up_for_any_rows_and_groups(gaussian_fit, seed, group_of):
    rows, background = cohort(3, seed), cohort(1 + seed % 7, seed + 1)
    groups = {}
    for column, group in zip(gaussian_fit.predictors, group_of, strict=True):
        groups.setdefault(group, []).append(column)
    values = gaussian_fit.shapley(rows, background, groups)
    total = values.draws()

    assert_allclose(total.sum("feature") + values.baseline, eta_draws(gaussian_fit, rows), **EXACT)
    assert_allclose(sum(values.draws(part) for part in values.parts), total, **EXACT)
    assert_allclose(values.interaction_draws().sum("other"), total, **EXACT)


@pytest.mark.parametrize(("factor", "offset"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_values_add_up_for_huge_and_tiny_outcomes(data, factor, offset):
    fitted = quick_fit(data.assign(y=data.y * factor + offset), "y")
    values = fitted.shapley()
    assert_allclose(values.draws().sum("feature") + values.baseline, eta_draws(fitted, data), 1e-13)


def test_main_part_depends_on_its_own_feature_alone(gaussian_fit):
    values = gaussian_fit.shapley(ROWS.assign(age=70.0))
    assert np.ptp(values.draws("main").sel(feature="age").values, axis=-1).max() < 1e-9
    assert np.ptp(values.draws("interaction").sel(feature="age").values, axis=-1).min() > 1e-3


def test_without_interactions_that_part_is_zero(data):
    values = quick_fit(data, "y", model=LinkedShrinkage(interactions="none")).shapley()
    assert not values.summary("interaction")[["mean", "sd", "lower", "upper"]].to_numpy().any()


@pytest.mark.parametrize("part", ["total", "main", "interaction"])
def test_summary_describes_the_draws(any_fit, part):
    rows = cohort(1100, seed=2)  # several blocks
    rows.index = rows.index[::-1] * 3
    values = any_fit.shapley(rows, prob=0.8)
    table, draws = values.summary(part), values.draws(part)
    flat = draws.values.reshape(60, -1)

    assert list(table) == ["row", "feature", "value", "mean", "sd", "lower", "upper"]
    assert draws.dims == ("chain", "draw", "row", "feature")
    assert_allclose(table["mean"], flat.mean(axis=0), **EXACT)
    assert_allclose(table["sd"], flat.std(axis=0, ddof=1), **EXACT)
    assert_allclose(table[["lower", "upper"]].T, np.quantile(flat, [0.1, 0.9], axis=0), **EXACT)
    for _, line in table.sample(20, random_state=0).iterrows():
        assert line["value"] == rows.loc[line["row"], line["feature"]]
        assert line["mean"] == pytest.approx(
            float(draws.sel(row=line["row"], feature=line["feature"]).mean())
        )


def test_interaction_table_describes_its_draws(gaussian_fit):
    values = gaussian_fit.shapley(ROWS)
    table = values.interactions().set_index(["row", "feature", "other"])
    upper = values.interaction_draws().quantile(0.975, ["chain", "draw"]).to_series()
    assert_allclose(table["upper"], upper.loc[table.index], **EXACT)


def test_importance_follows_its_definition(any_fit):
    values = any_fit.shapley(cohort(700, seed=3))
    table, draws, over = values.importance(), values.draws(), ["chain", "draw"]
    per_draw = abs(draws).mean("row")
    excludes_zero = (draws.quantile(0.025, over) > 0) | (draws.quantile(0.975, over) < 0)
    expected = {
        "mean": per_draw.mean(over),
        "lower": per_draw.quantile(0.025, over),
        "upper": per_draw.quantile(0.975, over),
        "plug_in": abs(draws.mean(over)).mean("row"),
        "plug_in_main": abs(values.draws("main").mean(over)).mean("row"),
        "plug_in_interaction": abs(values.draws("interaction").mean(over)).mean("row"),
        "share_excluding_zero": excludes_zero.mean("row"),
    }
    assert list(table) == [*expected, "tail_prob"]
    assert table["mean"].is_monotonic_decreasing
    for column, figures in expected.items():
        assert_allclose(table[column], figures.to_series()[table.index], **EXACT)


@given(n=st.integers(8, 300), prob=st.floats(1e-6, 1 - 1e-9), ties=st.booleans())
def test_interval_ends_are_numpys_quantiles(n, prob, ties):
    draws = np.random.default_rng(n).normal(size=(3, n)).round(0 if ties else 15)
    expected = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=1)
    assert_allclose(equal_tails(draws, prob), expected, **EXACT)


def test_the_whole_background_is_used(gaussian_fit):
    background = cohort(30_000, seed=4).sort_values("age")
    baseline = gaussian_fit.shapley(ROWS, background).baseline
    assert_allclose(baseline, eta_draws(gaussian_fit, background).mean(axis=-1), **EXACT)


def test_weights_are_matched_by_label_or_column(gaussian_fit):
    weights = pd.Series(np.arange(len(BACKGROUND)), BACKGROUND.index)
    repeated = BACKGROUND.loc[BACKGROUND.index.repeat(weights)]
    expected = gaussian_fit.shapley(ROWS, repeated).draws()
    for given_as in (weights[::-1], "w", list(weights)):
        found = gaussian_fit.shapley(
            ROWS, BACKGROUND.assign(w=weights), background_weights=given_as
        )
        assert_allclose(found.draws(), expected, **EXACT)


def test_every_result_names_its_scale(gaussian_fit, binomial_fit):
    values = binomial_fit.shapley(ROWS)
    for table in (values.summary(), values.importance(), values.interactions()):
        assert "log-odds" in table.to_string()
        assert table.attrs["scale"] == "log-odds of y = True"
    assert values.draws().scale == values.baseline.scale == "log-odds of y = True"
    assert "log-odds of y = True" in repr(values)
    assert "y units" in gaussian_fit.shapley(ROWS).summary().to_string()


def test_summaries_never_hold_all_the_draws(data):
    values = quick_fit(data, "y", draws=2000).shapley(cohort(10_000))
    values.summary("main")  # compiles
    tracemalloc.start()
    values.summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 10_000 * 5 * 8 / 4


def test_draws_past_the_limit_are_refused(data):
    values = quick_fit(data, "y", draws=2000).shapley(cohort(30_000))
    with pytest.raises(ValueError, match=r"30,000 rows.*limit is 4 GB.*fewer rows"):
        values.draws()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": {"g": ["age", "bmx"]}}, "'bmx'.*Did you mean 'bmi'"),
        ({"groups": {"g": ["age"], "h": ["age"]}}, "'age' is in the groups 'g' and 'h'"),
        ({"groups": {"sex": ["age", "bmi"]}}, "'sex' has the name of a column"),
        ({"groups": {"g": []}}, "'g' is empty"),
        ({"groups": ["age"]}, "groups must map"),
        ({"prob": 95}, "prob must be a number between 0 and 1, but got 95"),
        ({"approach": "magic"}, "approach must be one of 'interventional'"),
        ({"background": ROWS.iloc[:0]}, "background has no rows"),
        ({"background_weights": [1, 2]}, "each of the 200 rows"),
        ({"background": ROWS, "background_weights": [1, -1, 1, 1]}, "none negative.*-1"),
        ({"background": ROWS, "background_weights": [0] * 4}, "only zeros"),
        ({"background": ROWS, "background_weights": pd.Series(1, range(1, 5))}, "index"),
    ],
)
def test_bad_arguments_are_named(gaussian_fit, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gaussian_fit.shapley(**options)


def test_an_unknown_part_gets_the_choices(gaussian_fit):
    with pytest.raises(ValueError, match="'total', 'main', 'interaction', but got 'rule'"):
        gaussian_fit.shapley().summary("rule")
