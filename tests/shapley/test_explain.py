"""`explain` against shapr, shap, closed forms and enumeration."""

import pickle
import threading
import tracemalloc
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shap
import statsmodels.api as sm
from helpers import assert_within_error, brute_interactions, brute_shapley, cohort
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bayint
from bayint.shapley.estimated.coalitions import choose_coalitions, least_coalitions

APPROACHES = ["interventional", "ctree", "gaussian", "copula", "empirical", "combined"]
DIABETES = load_diabetes(as_frame=True, scaled=False).data[["age", "bmi", "bp", "s1", "s2", "s5"]]


def progression(d):
    linear = 5 * d.bmi + d.bp - 0.4 * d.s1 + 0.3 * d.s2 + 50 * d.s5
    return linear + 0.1 * (d.age - 50) * (d.bmi - 26) + 20 * (d.bmi > 28) * (d.s5 > 4.7)


def explain(predict, data, background, approach="ctree", **options):
    return bayint.explain(
        predict, data, background, approach, **{"seed": 1, "progress": False} | options
    )


def matrix(values, column="mean"):
    return values.summary()[column].to_numpy().reshape(-1, len(values.features))


def game(n_players, worth):
    subsets = (s for size in range(n_players + 1) for s in combinations(range(n_players), size))
    return {frozenset(s): worth(list(s)) for s in subsets}


def correlated(n, p, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n, p)) + rng.normal(size=(n, 1))).add_prefix("x")


@pytest.mark.parametrize(
    ("approach", "limit"),
    [("gaussian", 0.03), ("copula", 0.03), ("empirical", 0.001), ("ctree", 0.08)],
)
def test_agrees_with_shapr(approach, limit):
    reference = pd.read_csv(Path(__file__).parents[1] / "reference" / "diabetes_conditional.csv")
    expected = reference.query("approach == @approach").pivot(
        index="row", columns="feature", values="value"
    )
    found = matrix(explain(progression, DIABETES.head(10), DIABETES, approach))
    assert np.abs(found - expected[DIABETES.columns]).sum(axis=None) < limit * expected.abs().sum(
        axis=None
    )


def test_interventional_values_agree_with_shap():
    rows, background = DIABETES.tail(3), DIABETES.head(80)
    peer = shap.KernelExplainer(
        lambda x: progression(pd.DataFrame(x, columns=rows.columns)), background
    )
    expected = peer.shap_values(rows, l1_reg=False, silent=True)
    assert_allclose(
        matrix(explain(progression, rows, background, "interventional")), expected, atol=1e-8
    )


def test_a_linear_model_on_gaussian_data_has_the_closed_form():
    background, coef = correlated(300, 4) * [1, 1e6, 1e-6, 5] + 7, np.array([1, -2e-6, 3e6, 0])
    centred, covariance = (background - background.mean()).to_numpy(), background.corr().to_numpy()
    z, slopes = centred[:5] / background.std().to_numpy(), coef * background.std().to_numpy()
    worth = game(
        4, lambda s: z[:, s] @ np.linalg.solve(covariance[np.ix_(s, s)], covariance[s] @ slopes)
    )
    values = explain(lambda d: d @ coef, background.head(), background, "gaussian")
    assert_allclose(matrix(values), brute_shapley(worth), atol=1e-7)
    pairs = values.interactions()["mean"].to_numpy().reshape(5, 4, 4)
    assert_allclose(pairs, brute_interactions(worth), atol=1e-7)


def test_a_copula_follows_monotone_changes_of_the_columns():
    normal, coef = correlated(4000, 3), np.array([1.0, -1, 2])
    expected = matrix(explain(lambda d: d @ coef, normal.head(20), normal, "gaussian"))
    skewed = np.exp(normal)
    found = matrix(explain(lambda d: np.log(d) @ coef, skewed.head(20), skewed, "copula"))
    # Empirical quantiles of 4,000 rows are off by about 0.03 sd, in a model whose sd is 3.
    assert np.abs(found - expected).mean() < 0.1


def test_ctree_credits_a_proxy_of_a_category_and_interventional_values_do_not():
    group = np.repeat(["a", "b", "c"], 100)
    data = pd.DataFrame({"group": group, "proxy": np.repeat([0, 5, 9], 100)})

    def predict(d):
        assert (d.group.dtype, d.proxy.dtype) == (data.group.dtype, data.proxy.dtype)
        return 6.0 * (d.group == "c")

    assert_allclose(matrix(explain(predict, data.iloc[[0, 299]], data)), [[-1, -1], [2, 2]])
    found = matrix(explain(predict, data.iloc[[0, 299]], data, "interventional"))
    assert_allclose(found, [[-2, 0], [4, 0]], atol=1e-12)


def test_an_approach_can_be_chosen_for_each_size():
    background = correlated(200, 3)
    x, z = background.head(4).to_numpy(), background.to_numpy()

    def worth(s):
        if len(s) == 2:  # Gaussian, by least squares
            (other,) = {0, 1, 2} - set(s)
            return x[:, s].sum(axis=1) + LinearRegression().fit(z[:, s], z[:, other]).predict(
                x[:, s]
            )
        return (x - z.mean(axis=0))[:, s].sum(axis=1) + z.mean(axis=0).sum()

    values = explain(
        lambda d: d.sum(axis=1), background.head(4), background, ["interventional", "gaussian"]
    )
    assert_allclose(matrix(values), brute_shapley(game(3, worth)), atol=1e-7)


def test_aicc_chooses_the_bandwidth_that_minimises_it():
    from bayint.shapley.estimated.empirical import BANDWIDTHS

    background = correlated(120, 2)
    x, (a, b) = background.head(1), background.to_numpy().T

    def best(known, y):
        distances, scores = np.subtract.outer(known, known) ** 2 / known.var(ddof=1), []
        for bandwidth in BANDWIDTHS:
            kernel = np.exp(-distances / (2 * bandwidth**2))
            hat = kernel / kernel.sum(axis=1, keepdims=True)
            penalty = (1 + np.trace(hat) / 120) / (1 - (np.trace(hat) + 2) / 120)
            scores.append(np.log(np.mean((y - hat @ y) ** 2)) + penalty)
        return BANDWIDTHS[np.argmin(scores)]

    def values(bandwidth):  # knowing x1 settles the prediction, so only x0's bandwidth matters
        return matrix(explain(lambda d: d.x1, x, background, "empirical", bandwidth=bandwidth))

    assert BANDWIDTHS[0] < best(a, b) < BANDWIDTHS[-1]
    assert_allclose(values("aicc"), values(best(a, b)))


def test_thousands_of_tied_neighbours_do_not_depend_on_the_rows_order():
    data = pd.DataFrame({"flag": np.arange(6000) % 2, "trend": np.linspace(0, 1, 6000)})
    values = explain(lambda d: d.trend, data.iloc[[3000]], data, "empirical")
    assert abs(matrix(values)[0, 0]) < 0.02  # the last 1,000 ties alone would give 0.17


@pytest.mark.parametrize("approach", APPROACHES)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_values_add_up_in_any_units_and_any_order_of_columns(approach, unit):
    rows = DIABETES.tail(4)
    plain = explain(progression, rows, DIABETES, approach, max_coalitions=40, n_samples=100)
    assert_allclose(matrix(plain).sum(axis=1) + plain.baseline.item(), progression(rows))
    scale = 2.0 ** np.round(np.log2(unit))  # so that ties and thresholds stay exactly as they are
    scaled = explain(
        lambda d: scale * progression(d / scale),
        scale * rows.iloc[:, ::-1],
        scale * DIABETES.assign(extra=1.0),
        approach,
        max_coalitions=40,
        n_samples=100,
    )
    assert_allclose(matrix(scaled) / scale, matrix(plain), atol=1e-6)


@pytest.mark.parametrize(
    ("approach", "options"),
    [
        ("gaussian", {"n_samples": 40}),
        ("copula", {"n_samples": 40}),
        ("interventional", {"n_samples": 40}),
        ("interventional", {"max_coalitions": 120}),
        ("ctree", {"max_coalitions": 120, "n_samples": 20}),
    ],
)
def test_the_monte_carlo_error_is_the_spread_between_seeds(approach, options):
    background = correlated(200, 9)

    def run(**options):
        return explain(
            lambda d: np.tanh(d.to_numpy() @ np.linspace(-1, 1.5, 9)),
            background.head(3),
            background,
            approach,
            **options,
        )

    runs = [run(seed=seed, **options) for seed in range(20)]
    means, errors = (np.array([matrix(r, name) for r in runs]) for name in ("mean", "mc_error"))
    # The estimate cannot see all the gain from sampling the background evenly, so it is cautious.
    most = 2.5 if (approach, *options) == ("interventional", "n_samples") else 1.5
    assert 0.7 < np.sqrt(np.mean(errors**2) / means.var(axis=0, ddof=1).mean()) < most
    precise = run(n_samples=4000)
    assert_within_error(
        means.mean(axis=0) - matrix(precise), means.std(axis=0, ddof=1) / np.sqrt(20 / 2)
    )
    assert_allclose(matrix(run(seed=0, **options)), means[0])


@given(st.integers(1, 40), st.integers(0, 300), st.integers(0, 2**32 - 1))
def test_any_sample_of_coalitions_solves_a_two_way_game_exactly(n_players, extra, seed):
    rng, most = np.random.default_rng(seed), least_coalitions(n_players) + extra
    coalitions = choose_coalitions(n_players, most, rng)
    members, operator = coalitions.members, coalitions.operator
    assert min(most - 3, 2**n_players - 1) <= len(np.unique(members, axis=0)) == len(members) < most
    pairs = rng.normal(size=(n_players, n_players))
    worth = np.einsum("cj,jk,ck->c", members, pairs, members)
    assert_allclose(operator @ worth, (pairs.sum(axis=0) + pairs.sum(axis=1)) / 2, atol=1e-8)


def test_the_error_shows_even_with_the_fewest_coalitions():
    corners = pd.DataFrame([np.ones(12), np.zeros(12)])
    runs = [
        explain(
            lambda d: d[0] * d[1] * d[2],
            corners[:1],
            corners[1:],
            "interventional",
            seed=seed,
            max_coalitions=least_coalitions(12),
        )
        for seed in range(60)
    ]
    errors = np.array([matrix(run) for run in runs]) - np.repeat([1 / 3, 0], [3, 9])
    reported = np.array([matrix(run, "mc_error") for run in runs])
    assert 0.7 < np.sqrt(np.mean(reported**2) / np.mean(errors**2)) < 1.5


@pytest.mark.parametrize("approach", ["copula", "empirical"])
def test_a_rare_flag_keeps_its_margin_in_a_sorted_table(approach):
    data = pd.DataFrame({"flag": np.arange(800) % 10 // 9, "trend": np.arange(800) // 10})
    of_flag = explain(lambda d: 100 * d.flag, data.iloc[[400]], data, approach, n_samples=20_000)
    assert_allclose(matrix(of_flag), [[-10, 0]], atol=0.5)
    assert abs(matrix(explain(lambda d: d.trend, data.iloc[[400]], data, approach))[0, 0]) < 0.3


def test_predict_gets_the_types_that_it_was_made_for():
    kinds = {"height": "float32", "count": "Int64", "small": "int8", "site": "category"}
    data = pd.DataFrame(
        {"height": [6.1, 5.7, 5.8], "count": [1, 2, 3], "small": 4, "site": [*"abc"]}
    ).astype(kinds)
    background = data[1:].assign(site=data.site[1:].cat.remove_unused_categories())

    def predict(d):
        assert d.dtypes.equals(data.dtypes)
        return d.height >= 6.1

    values = explain(predict, data, background, "interventional")
    assert_allclose(matrix(values).sum(axis=1), [1, 0, 0], atol=1e-12)


def test_models_that_rely_on_the_order_of_their_columns_get_it():
    data = correlated(200, 2).set_axis(["body mass", "blood pressure"], axis=1)
    trees = LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1).fit(data, data["body mass"])
    for model in (trees, trees.booster_, sm.OLS(data["body mass"], data).fit()):
        values = explain(model, data.iloc[:3, ::-1], data.iloc[:, ::-1], "interventional")
        assert_allclose(
            matrix(values).sum(axis=1) + values.baseline.item(), model.predict(data[:3])
        )


def test_groups_play_as_one():
    rows, groups = DIABETES.head(3), {"serum": ["s1", "s2", "s5"], "body": ["bmi", "bp"]}
    players = [["age"], groups["body"], groups["serum"]]

    def worth(s):
        known = [column for player in s for column in players[player]]
        return np.array(
            [progression(DIABETES.assign(**row[known])).mean() for _, row in rows.iterrows()]
        )

    values = explain(progression, rows, DIABETES, "interventional", groups=groups)
    assert values.features == ("age", "body", "serum")
    assert_allclose(matrix(values), brute_shapley(game(3, worth)), atol=1e-9)


def test_estimators_and_mixed_columns_give_the_usual_tables_and_plots():
    data = cohort(binary=True).assign(y=lambda d: np.where(d.y, "ill", "healthy"))
    coding = make_column_transformer(
        (OneHotEncoder(), ["sex", "region"]), remainder=StandardScaler()
    )
    model = make_pipeline(coding, LogisticRegression()).fit(data.drop(columns="y"), data.y)
    values = pickle.loads(pickle.dumps(explain(model, data.head(20).iloc[:, ::-1], data)))
    total = matrix(values).sum(axis=1) + values.baseline.item()
    assert_allclose(total, model.predict_proba(data.head(20))[:, 1])
    assert values.scale == "probability of ill"
    assert values.summary()[["sd", "lower", "upper"]].isna().all(axis=None)
    assert (
        values.summary().query("feature == 'region'")["value"].tolist() == data.region[:20].tolist()
    )
    assert values.importance().index[0] == "age"
    assert "ctree; all 32 coalitions; 200 background rows" in repr(values)
    for ax in (values.plot_importance(), values.plot_waterfall(0), values.plot_beeswarm()):
        assert values.scale in ax.get_xlabel()
    with pytest.raises(ValueError, match=r"'smoker', 'sex', 'region'.*ctree"):
        explain(model, data, data, "copula")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("approach", APPROACHES)
def test_binary_and_constant_columns_and_an_estimator_without_names(approach):
    data = correlated(100, 2).assign(flag=np.arange(100) % 2, same=3.0)
    model = LinearRegression().fit(data.to_numpy(), data.x0 + data.flag)
    values = matrix(explain(model, data.head(5), data, approach))
    assert_allclose(values.sum(axis=1), (data.x0 + data.flag - data.x0.mean() - 0.5)[:5])
    assert np.abs(values[:, 3]).max() < (0.2 if approach in ("empirical", "combined") else 0.01)


def test_predict_is_called_from_the_users_thread_and_may_change_its_input():
    def careless(d):
        assert threading.current_thread() is threading.main_thread()
        result = progression(d).to_numpy(copy=True)
        d.iloc[:, :] = 0.0
        return result

    before = DIABETES.copy()
    expected = matrix(explain(progression, DIABETES.head(3), DIABETES, "combined"))
    assert_allclose(matrix(explain(careless, DIABETES.head(3), DIABETES, "combined")), expected)
    pd.testing.assert_frame_equal(DIABETES, before)


def test_many_features_take_little_memory():
    background = correlated(500, 30)
    tracemalloc.start()
    values = explain(
        lambda d: d.x0, background.head(20), background, "gaussian", max_coalitions=300
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # all completed rows together take 1.4 GB
    assert "a sample, from 2^30, of 300 coalitions" in repr(values)
    with pytest.raises(ValueError, match="need all 1,073,741,824 coalitions"):
        values.interactions()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"approach": "kernel"}, "'ctree'.*'kernel'"),
        ({"approach": ["ctree", "combined"]}, "Each item of approach"),
        ({"max_coalitions": 10}, "at least 38"),
        ({"max_coalitions": 10**6}, "65,536"),
        ({"bandwidth": "auto"}, "aicc"),
        ({"background": DIABETES.drop(columns="bp")}, "lacks columns of data: 'bp'"),
        ({"data": DIABETES.assign(bp=np.nan)}, "'bp': 442 missing"),
        ({"data": DIABETES.assign(bp=np.inf)}, "'bp': 442 infinite"),
        ({"data": DIABETES.assign(bp=np.nan), "approach": "copula"}, "'bp': 442 missing.*ctree"),
        (
            {"background": DIABETES.assign(s2=DIABETES.s1 - DIABETES.bp), "approach": "gaussian"},
            "'bp', 's1', 's2' are exactly collinear",
        ),
        ({"predict": lambda d: d[["age", "bmi"]]}, "one number for each row"),
        (
            {"predict": lambda d: d.age.where(d.age < 70)},
            "missing or infinite value for the row.*'age': 7",
        ),
        ({"predict": "forest"}, "a function of a DataFrame"),
    ],
)
def test_bad_input_is_named(changes, message):
    arguments = {"predict": progression, "data": DIABETES.head(2), "background": DIABETES}
    with pytest.raises((ValueError, TypeError), match=message):
        explain(**arguments | changes)
