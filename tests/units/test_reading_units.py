"""What survey files and clustered tables hold, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from grouped_rows import clustered, surveyed
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayint
from bayint.data.training import read_training

DESIGN = bayint.Survey("weight", "stratum", "psu")


def variance_of_total(table, values):
    """The textbook formula, over the whole design."""
    totals = values.groupby([table.stratum, table.psu]).sum().groupby(level=0)
    return (totals.var() * totals.size()).sum()


@given(st.integers(0, 1000), st.floats(0.05, 0.9))
def test_a_subset_keeps_the_whole_design(seed, share):
    table, rng = surveyed("gaussian", 10, 3, 4)[0], np.random.default_rng(seed)
    table["kept"] = (rng.random(len(table)) < share) | (table.stratum == 0) | (table.stratum == 1)
    table.loc[rng.random(len(table)) < 0.05, "weight"] = 0
    table.loc[rng.random(len(table)) < 0.05, "within"] = np.nan
    design = bayint.Survey("weight", "stratum", "psu", "kept")
    training = read_training(table, "y", survey=design, missing="drop")
    assert list(training.rows) == ["within", "between"]
    used = table.index.isin(training.rows.index)
    assert (used == (table.kept & (table.weight > 0) & table.within.notna())).all()
    (error,) = training.units.standard_errors(training.y[:, None])
    assert_allclose(error**2, variance_of_total(table, table.y.where(used, 0)))


def test_many_units_are_merged_with_little_error():
    table = surveyed("gaussian", 3, 4000, 1)[0]
    training = read_training(
        table, "y", survey=bayint.Survey("weight", "stratum", "psu", table.y > 0)
    )
    assert len(training.units.groups) <= 1002
    (error,) = training.units.standard_errors(training.y[:, None])
    # A variance from 1,000 groups has an sd of 4.5%.
    assert_allclose(error**2, variance_of_total(table, table.y.clip(0)), rtol=0.18)


def test_a_lonely_psu_is_taken_from_zero_with_a_warning():
    table = surveyed("gaussian")[0]
    table = table[(table.stratum > 0) | (table.psu == 0)]
    training = read_training(table, "y", survey=DESIGN)
    (error,) = training.units.standard_errors(training.y[:, None])
    alone = table.y[table.stratum == 0].sum()
    assert_allclose(error**2, variance_of_total(table, table.y) + alone**2)
    assert "In 1 of the 15 strata of 'stratum' there is only one PSU" in next(training.cautions())


@pytest.mark.parametrize("as_subset", [np.asarray, pd.Series, lambda kept: "words"])
def test_a_subset_is_a_mask_or_a_column(as_subset):
    table = surveyed("gaussian")[0]
    kept = table.within > 0
    table["words"] = kept.map({True: "Yes", False: "no"})
    table.loc[~kept, "weight"] = np.nan
    design = bayint.Survey("weight", "stratum", "psu", as_subset(kept))
    assert read_training(table, "y", survey=design).rows.index.equals(table.index[kept])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: {"weight": t.weight.mask(t.index == 3, -1)},
            "'weight' must be 0 or more.* 1 rows",
        ),
        (lambda t: {"weight": t.weight.mask(t.index < 2)}, "'weight' must be 0 or more.* 2 rows"),
        (lambda t: {"weight": t.weight.astype(str)}, "'weight' must be numbers"),
        (lambda t: {"weight": 0}, "'weight' are 0 in every row"),
        (lambda t: {"weight": t.weight.mask(t.index == 3, 1e9)}, "so uneven"),
        (lambda t: {"psu": t.psu.mask(t.index == 3)}, "design is unknown in 1 rows.*'psu'"),
        (lambda t: {"psu": 1}, "15 PSUs of 15 strata"),
    ],
)
def test_a_bad_design_is_refused_by_name(change, message):
    table = surveyed("gaussian")[0]
    with pytest.raises(ValueError, match=message):
        read_training(table.assign(**change(table)), "y", survey=DESIGN, missing="drop")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: {"centre": t.centre % 3}, {}, "has 3 values.*at least 4"),
        (lambda t: {"centre": t.index}, {}, "differs in every row"),
        (lambda t: {"y": t.between}, {}, "never varies within a cluster"),
        (lambda t: {"centre": t.centre.mask(t.index == 0)}, {}, "'centre': 1 missing"),
        (lambda t: {}, {"predictors": ["within", "centre"]}, "cannot also be in predictors"),
        (lambda t: {}, {"survey": bayint.Survey("within")}, "as Survey's psu"),
    ],
)
def test_bad_clusters_are_refused_by_name(change, options, message):
    table = clustered("gaussian", 10, 5)[0]
    with pytest.raises(ValueError, match=message):
        read_training(table.assign(**change(table)), "y", cluster="centre", **options)


def test_one_follow_up_in_periods_is_no_cluster():
    table = clustered("survival", 50, 1)[0].assign(entry=0.0)
    halves = table.assign(time=table.time / 2, y=False), table.assign(entry=table.time / 2)
    with pytest.raises(ValueError, match="cut into periods"):
        read_training(pd.concat(halves), "y", time="time", entry="entry", cluster="centre")
