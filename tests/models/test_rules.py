"""Where rules come from, and how they read."""

import pickle
import re

import numba
import numpy as np
import pandas as pd
import pytest
from helpers import cohort, fit, inside, quick_fit
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.interpolate import PchipInterpolator
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from bayint import RuleEnsemble
from bayint.data.training import read_training
from bayint.models.rules.bins import Bins, Ordering, bin_tops
from bayint.models.rules.candidates import ranked_rules
from bayint.models.rules.conditions import Between, wording
from bayint.models.rules.ramps import QuantileScale, Ramp
from bayint.models.rules.trees import Split

SMALL = RuleEnsemble(n_trees=50, max_rules=300)


def rules_of(fitted):
    """The label and the training values of each rule."""
    first, design = len(fitted.summary(n_rules=0)), inside(fitted).design
    stop = len(design.table.labels) - len(design.table.bends)  # curves come last
    values = design.terms.evaluate(inside(fitted).training.x)
    return dict(zip(design.table.labels[first:stop], values[first:stop], strict=True))


def test_a_tree_gives_every_subset_of_every_path_with_bounds_merged():
    data = pd.DataFrame({"a": np.arange(50) % 10, "b": np.arange(50) // 10, "y": np.arange(50.0)})
    training = read_training(data, "y")
    bins = Bins.of(training)
    ordering = Ordering(bins, {})
    tree = Split(0, 6.5, Split(1, 1.5, None, Split(0, 2.5, None, None)), None)
    found = [wording(rule, training.columns) for rule in ranked_rules(bins, [(tree, ordering)], 99)]
    assert set(found[:7]) == {"a ≤ 6", "a > 6", "b ≤ 1", "b > 1", "a ≤ 2", "a > 2", "2 < a ≤ 6"}
    assert set(found[7:]) == {
        "a ≤ 6 and b ≤ 1",
        "a ≤ 6 and b > 1",
        "a ≤ 2 and b > 1",
        "a > 2 and b > 1",
        "2 < a ≤ 6 and b > 1",
    }


def test_grown_rules_are_distinct_useful_and_say_what_they_do():
    data = cohort(500).round({"age": 0})
    data["bmi"] = np.exp(data.bmi - 30)  # so skewed that its sd says nothing about most cuts
    rules = rules_of(quick_fit(data, "y", model=RuleEnsemble(smooth=False, max_rules=700)))
    assert len(rules) == 700
    seen = set()
    for label, values in rules.items():
        query = re.sub(r"\{(.*?)\}", lambda m: repr(m[1].split(", ")), label)
        query = re.sub(r" = (\w+)", r" == '\1'", query).replace("≤", "<=")
        assert (data.astype({"smoker": str}).eval(query) == values).all(), label
        assert 0.01 <= values.mean() <= 0.99
        names = [name for name in data.columns[:-1] if name in label]
        assert len(names) == label.count(" and ") + 1 <= 3
        assert names not in (["smoker"], ["sex"], ["region"])
        seen.add((*names, (values == values[0]).tobytes()))
    assert len(seen) == 700
    lengths = [min(label.count(" and "), 1) for label in rules]
    assert lengths == sorted(lengths)


def test_many_predictors_leave_room_for_interactions():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 41)))
    labels = rules_of(quick_fit(data, 40, model=RuleEnsemble(n_trees=100, max_rules=300)))
    assert sum(" and " in label for label in labels) > 30


def test_rules_on_copies_of_a_predictor_all_stay(data):
    given = [[("age", ">", 50)], [("cubed", ">", 50**3)]]
    fitted = quick_fit(data.assign(cubed=data.age**3), "y", model=RuleEnsemble(rules=given))
    assert list(rules_of(fitted)) == ["age > 50", "cubed > 125000"]


def test_units_and_labels_do_not_change_the_rules():
    data = cohort(400)
    region = data.region.map({"north": "a", "east": "c", "west": "b"}).astype(str)
    disguised = data.assign(age=1e9 + 365 * data.age, bmi=data.bmi * 1e-9, region=region)
    left, right = (
        np.array(list(rules_of(quick_fit(table, "y", model=SMALL)).values()))
        for table in (data, disguised)
    )
    assert_allclose(left[:250], right[:250], atol=1e-6)


def test_a_seed_gives_the_same_fit_on_any_number_of_cores(data, monkeypatch):
    fits = []
    for cores in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", cores)
        fits.append(pickle.loads(pickle.dumps(quick_fit(data, "y", model=SMALL))))
    assert_frame_equal(fits[0].predict(), fits[1].predict(), check_exact=True)


@pytest.mark.parametrize(
    "learner",
    [
        DecisionTreeRegressor(),
        ensemble.RandomForestRegressor(10),
        ensemble.ExtraTreesRegressor(10),
        ensemble.GradientBoostingRegressor(n_estimators=10),
        ensemble.HistGradientBoostingRegressor(max_iter=10),
        XGBRegressor(n_estimators=10, n_jobs=1),
        LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_a_users_learner_finds_the_exact_rule(learner):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"dose": rng.integers(0, 6, 600), "site": rng.choice(list("abcd"), 600)})
    data["y"] = 9 * ((data.dose > 3) & data.site.isin(["a", "c"])) + rng.normal(size=600)
    model = RuleEnsemble(learner=learner, smooth=False)
    first, again = (rules_of(quick_fit(data, "y", model=model)) for _ in range(2))
    assert "dose > 3 and site in {a, c}" in first
    assert list(first) == list(again)
    assert learner.get_params()["random_state"] is None


@pytest.mark.parametrize(
    ("learner", "setting"),
    [
        (XGBRegressor(n_estimators=10, n_jobs=1), {"missing": 0}),
        (XGBRegressor(n_estimators=10, n_jobs=1), {"missing": 3}),
        (LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1), {"zero_as_missing": True}),
    ],
)
def test_no_bin_is_missing_to_a_learner(data, learner, setting):
    plain, told = (
        list(rules_of(quick_fit(data, "y", model=RuleEnsemble(learner=each, smooth=False))))
        for each in (learner, clone(learner).set_params(**setting))
    )
    assert told == plain


def test_a_users_learner_splits_many_levels_whatever_their_labels():
    rng = np.random.default_rng(0)
    site, dose = rng.integers(0, 12, 1000), rng.normal(size=1000)
    y = 2 * dose * (site % 2) + rng.normal(0, 0.5, 1000)
    model = RuleEnsemble(learner=DecisionTreeRegressor(), max_depth=2, smooth=False)
    for labels in (rng.permutation(list("abcdefghijkl")) for _ in range(3)):
        data = pd.DataFrame({"dose": dose, "site": labels[site], "y": y})
        halves = ["{" + ", ".join(sorted(labels[odd::2])) + "}" for odd in (0, 1)]
        found = rules_of(quick_fit(data, "y", model=model))
        assert any(half in label for half in halves for label in found)


@pytest.mark.parametrize("binary", [False, True])
def test_data_that_yield_no_rules(engine, binary):
    fitted = fit(cohort(binary=binary), "y", ["sex"], model=RuleEnsemble(), engine=engine)
    assert list(fitted.summary().index) == ["intercept", "sex (m vs f)"]
    assert not fitted.shapley().draws("rule").any()
    assert fitted.shapley().draws("linear").all()


def test_no_grown_rule_singles_out_fewer_than_five_rows(data):
    rows = data.head(60)
    rows = rows.assign(y=rows.y + 100 * (rows.age.rank() > 57))
    support = quick_fit(rows, "y", model=RuleEnsemble()).summary(n_rules=None)["support"]
    assert round(60 * np.minimum(support, 1 - support).min()) == 5


def test_with_no_rules_it_is_least_squares(data):
    model = RuleEnsemble(max_rules=0)
    table = fit(data, "y", ["age", "bmi"], model=model, draws=5000, robust=False).summary()
    x = np.column_stack([np.ones(200), data[["age", "bmi"]] - data[["age", "bmi"]].mean()])
    slopes, (squares,), *_ = np.linalg.lstsq(x, data.y)
    assert_allclose((table["mean"] - slopes) / table["sd"], 0, atol=4 / np.sqrt(table["ess"].min()))
    assert_allclose(table["sd"] ** 2, np.diag(np.linalg.inv(x.T @ x)) * squares / 197, rtol=0.05)


def test_only_categories():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.choice(list("abc"), 600) for name in "pqr"})
    truth = 3.0 * ((data.p == "b") & (data.q != "a"))
    fitted = fit(data.assign(y=truth + rng.normal(size=600)), "y", model=RuleEnsemble())
    assert np.std(fitted.predict()["mean"] - truth) < 0.25


def test_heavy_ties_and_a_constant():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "packs": rng.exponential(size=600) * (rng.random(600) < 0.08),
            "capped": np.minimum(rng.normal(size=600), -0.5),
            "three": rng.integers(0, 3, 600),
            "site": 1,
        }
    )
    truth = 3.0 * (data.packs > 0) + 2 * (data.three == 1)
    with pytest.warns(UserWarning, match="Constant"):
        fitted = fit(data.assign(y=truth + rng.normal(size=600)), "y", model=RuleEnsemble())
    assert np.std(fitted.predict()["mean"] - truth) < 0.25
    assert not fitted.shapley().draws().sel(feature="site").any()


@given(seed=st.integers(0, 1000), tied=st.floats(0.1, 0.9))
def test_a_much_tied_value_gets_its_own_bin(seed, tied):
    rng = np.random.default_rng(seed)
    values = np.clip(rng.normal(size=500), None, np.quantile(rng.normal(size=500), 1 - tied / 2))
    values[: int(250 * tied) + 25] = values.max()
    tops = bin_tops(values)
    assert len(tops) <= 20
    assert ((values > tops[-2]) == (values == values.max())).all()


@given(seed=st.integers(0, 1000), skew=st.floats(0.1, 3), zeros=st.sampled_from([0, 0.6, 0.95]))
def test_ramps_rise_smoothly_through_their_cut(seed, skew, zeros):
    rng = np.random.default_rng(seed)
    ordered = np.sort(rng.lognormal(sigma=skew, size=400) * (rng.random(400) >= zeros))
    scale, grid = QuantileScale.of(ordered), np.linspace(-1, ordered[-1] + 1, 2000)
    assert (np.diff(scale(grid)) > 0).all()
    assert_allclose(scale(np.array(scale.knots)), scale.shares)
    cut = Between(0, lower=ordered[200])
    ramp = Ramp.across(cut, scale, ordered)
    below, above = scale(np.array([cut.lower, ordered[ordered > cut.lower][0]]))
    assert below < ramp.lower < above
    expected = 1 / (1 + np.exp(-6 * (scale(ordered) - ramp.lower)))
    assert_allclose(ramp(ordered), expected)


def test_the_quantile_scale_is_scipys_monotone_cubic_on_even_knots():
    scale = QuantileScale((0, 1, 2, 3, 4), (0, 0.1, 0.5, 0.6, 1))
    inner = np.linspace(1, 3, 50)
    assert_allclose(scale(inner), PchipInterpolator(scale.knots, scale.shares)(inner))


def test_a_product_is_reported_per_unit():
    data = cohort(400)
    data["y"] += 0.5 * data.age * data.bmi
    line = fit(data, "y", model=SMALL).summary().loc["age × bmi"]
    assert abs(line["mean"] - 0.5) < 4 * line["sd"] < 0.4


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ([("age", ">", 200)], "holds for 0 of the 200 rows"),
        ([("region", "==", "east")], "linear terms already express it"),
        ([("age", "<=", 50)], "picks the same rows, or just the others"),
    ],
)
def test_a_useless_given_rule_is_left_out_with_the_reason(data, rule, reason):
    with pytest.warns(UserWarning, match=reason):
        fitted = quick_fit(data, "y", model=RuleEnsemble(rules=[[("age", ">", 50)], rule]))
    assert list(rules_of(fitted)) == ["age > 50"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": ["age > 50"]}, r"list of \(column, comparison, value\)"),
        ({"rules": [("age", ">", 50)]}, r"list of \(column, comparison, value\)"),
        ({"rules": [[("age", "=>", 50)]]}, "comparison for 'age'.*but got '=>'"),
        ({"rules": [[("agee", ">", 50)]]}, "Did you mean 'age'"),
        ({"rules": [[("age", ">", "50")]]}, "bound for 'age' must be a number"),
        ({"rules": [[("age", "in", [50])]]}, "comparison for the number 'age'"),
        ({"rules": [[("sex", ">", "f")]]}, "comparison for the category 'sex'"),
        ({"rules": [[("region", "in", ["south"])]]}, "'south', not among the levels of 'region'"),
        ({"rules": [], "learner": DecisionTreeRegressor()}, "both rules= and learner="),
        ({"learner": ensemble.RandomForestClassifier()}, "must be a regressor.*residuals"),
        ({"learner": "xgboost"}, "must be a regressor"),
        ({"learner": Ridge()}, "cannot read the trees.*Ridge"),
        ({"learner": XGBRegressor(booster="gblinear")}, "cannot read the trees.*linear"),
        (
            {"learner": ensemble.HistGradientBoostingRegressor(categorical_features=[4])},
            "cannot read the trees.*categorical",
        ),
        *(
            ({"learner": XGBRegressor(feature_types=[*"qqqq", kind], **more)}, "feature_types")
            for kind, more in (("c", {"enable_categorical": True}), ("c", {}), ("i", {}))
        ),
        ({"max_depth": 7}, "max_depth must be a whole number from 1 to 6"),
        ({"max_rules": 8000}, "limit is 8,000 terms"),
        ({"n_trees": 0}, "n_trees must be"),
        ({"length_exponent": "2"}, "length_exponent must be a number"),
        ({"smooth": "yes"}, "smooth must be one of"),
    ],
)
def test_bad_options_are_named(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        quick_fit(data, "y", model=RuleEnsemble(**options))


def test_a_flat_prior_needs_full_rank(data):
    with pytest.raises(ValueError, match="columns 'age', 'bmi', 'sum' are exactly collinear"):
        quick_fit(data.assign(sum=data.age + data.bmi), "y", model=SMALL)
    with pytest.raises(ValueError, match=r"3 linear terms, so it needs more rows.*has 3"):
        quick_fit(data.iloc[:3], "y", predictors=["age", "bmi"], model=SMALL)
    binary = cohort(binary=True)
    assert (
        quick_fit(binary.assign(copy=binary.age), "y", model=SMALL).predict().notna().all(axis=None)
    )
