"""A known function on a real table, and the tables by fifth and by pair."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import assert_within_error, brute_shapley, cohort
from numpy.testing import assert_allclose

import bayint
from bayint import studies
from bayint.families.choosing import FAMILIES
from bayint.fitting import fit_tables

TABLE = cohort(60).drop(columns="y").assign(dose=[0] * 30 + list(range(1, 31)), site=[3, 5, 9] * 20)
COMPONENTS = {
    "bmi": np.log,
    "smoker": lambda smokes: 0.5 * ~smokes,
    ("age", "sex"): lambda age, sex: (age - 50) / 20 * (sex == "m"),
}
TRUTH = studies.Plasmode(COMPONENTS, TABLE, categorical="site", sd=0.7, threshold=3.5)
SMALL = {"n_train": 300, "n_test": 40, "n_jobs": 1, "progress": False}


def test_true_values_equal_enumeration():
    truth = studies.Plasmode(COMPONENTS, TABLE.iloc[:, :5])
    rows, background = truth.sample(3, 0), truth.sample(20, 1)

    def f(t):
        return np.log(t.bmi) + 0.5 * ~t.smoker + (t.age - 50) / 20 * (t.sex == "m")

    game = {
        frozenset(known): np.array(
            [f(background.assign(**row.iloc[list(known)])).mean() for _, row in rows.iterrows()]
        )
        for size in range(6)
        for known in combinations(range(5), size)
    }
    assert_allclose(truth.shapley(rows, background), brute_shapley(game), atol=1e-12)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "survival"])
def test_samples_are_the_tables_rows_with_outcomes_that_follow_the_function(family):
    truth = replace(TRUTH, family=family)
    sample = truth.sample(6000, 0)
    assert len(sample.merge(TABLE)) == 6000
    assert_within_error(sample.age.value_counts() - 100, 10)
    training = truth.training(50, None, np.random.default_rng(0))
    assert (training.family.name, training.columns[-1].levels) == (family, (3, 5, 9))
    eta = truth.eta(sample)
    mean = {"gaussian": eta, "binomial": 1 / (1 + np.exp(-eta))}.get(family, np.exp(eta))
    scores = (sample.y - mean).to_numpy()[:, None] * np.column_stack([eta**0, eta])
    assert_within_error(scores.mean(axis=0), scores.std(axis=0) / np.sqrt(6000))


def test_fifths_average_their_rows():
    result = studies.coverage(TRUTH, studies.LeastSquares(), replicates=5, **SMALL)
    rows, fifths = result._study.target.rows, result.by_fifth.set_index("feature")
    assert fifths.loc["site", "fifth"].tolist() == [3, 5, 9]
    assert fifths.loc["dose", "rows"].iloc[0] == (rows.dose == 0).sum()
    assert fifths.loc["age", "fifth"].tolist() == [1, 2, 3, 4, 5]
    assert (fifths.loc["age", "rows"] - 8).abs().max() <= rows.age.value_counts().max()
    for feature in ("age", "dose", "site", "region"):
        own = result.by_row.query("feature == @feature").loc[:, ["coverage", "interval_score"]]
        order = rows[feature].sort_values().index
        pieces = np.split(own.to_numpy()[order], fifths.loc[feature, "rows"].cumsum().tolist()[:-1])
        assert_allclose(fifths.loc[feature, own.columns], [each.mean(axis=0) for each in pieces])
    assert result.by_feature["clear"].isna().all()


@pytest.mark.filterwarnings("ignore::bayint.ConvergenceWarning")
def test_clear_counts_the_fits_with_a_small_tail_prob():
    model, sampling = bayint.LinkedShrinkage(curvature=False), {"chains": 1, "draws": 100}
    result = studies.coverage(TRUTH, model, replicates=3, prob=0.6, **sampling, **SMALL)
    study, features, pairs = result._study, [], []
    for replicate in range(3):
        seed = int(study._seeds(replicate)[1].generate_state(1)[0])
        fit = fit_tables([study.training(replicate)], model, study.sampling, seed, progress=False)
        values = fit.shapley(study.target.rows, study.target.rows)
        features.append(values.importance()["tail_prob"] < 0.4)
        pairs.append(values.pairs().set_index(["feature", "other"])["tail_prob"] < 0.4)
    by_pair = result.by_pair.set_index(["feature", "other"])
    for table, found in ((result.by_feature.set_index("feature"), features), (by_pair, pairs)):
        assert table["clear"].to_dict() == pd.concat(found, axis=1).mean(axis=1).to_dict()
        assert table["clear"].nunique() > 1
    assert by_pair.query("kind == 'signal'").index.tolist() == [("age", "sex")]


def test_a_folder_knows_its_table(tmp_path):
    """Even by a column that has no effect, and so leaves the true values as they are."""
    options = {"replicates": 2, "folder": tmp_path, **SMALL}
    studies.coverage(TRUTH, studies.LeastSquares(), **options)
    changed = replace(TRUTH, data=TABLE.assign(dose=TABLE.dose**2))
    with pytest.raises(ValueError, match="truth was Plasmode"):
        studies.coverage(changed, studies.LeastSquares(), **options)


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(
    ("components", "data", "message"),
    [
        (TABLE, COMPONENTS, "components, the first argument, must be a dict"),
        ({"agee": np.log}, TABLE, "Did you mean 'age'"),
        ({"dose": np.log}, TABLE, "infinite for the row .*'dose': 0"),
        ({}, cohort(), "a column 'y'"),
        ({}, TABLE.assign(bmi=TABLE.bmi.shift(2)), r"2 incomplete rows \('bmi': 2 missing"),
    ],
)
def test_bad_arguments_are_named(components, data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        studies.Plasmode(components, data)
