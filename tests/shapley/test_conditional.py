"""Conditional and response-scale values of fits, against `explain` on single draws."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_within_error,
    brute_shapley,
    coalition_values,
    cohort,
    eta_draws,
    family_fit,
    imputed,
    inside,
    quick_fit,
)
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import bayint
from bayint import studies
from bayint.shapley.estimated import response

ROWS = cohort(4, seed=5)
QUIET = {"progress": False}


def numeric(table):
    return table[["age", "bmi", "y"]].assign(smoker=table.smoker + 1, ratio=table.bmi / table.age)


@pytest.fixture(scope="module")
def numeric_fit(model):
    return quick_fit(numeric(cohort()), "y", model=model)


def last_draw(fitted, part):
    """One draw's part of the model, as a function of numeric rows."""
    posterior = inside(fitted)
    coef = posterior.coef[:, -1]
    coef = coef if part == "total" else posterior.design.parts[part].matrix @ coef

    def predict(rows):
        x = rows[list(fitted.predictors)].assign(smoker=rows.smoker - 1).to_numpy(dtype=float).T
        return coef @ posterior.design.terms.evaluate(np.ascontiguousarray(x))

    return predict


@pytest.mark.parametrize("approach", ["ctree", "empirical", "gaussian", "copula", "combined"])
def test_each_draw_and_part_is_explained_as_a_model_of_its_own(numeric_fit, approach):
    rows, background = (numeric(table).drop(columns="y") for table in (ROWS, cohort()))
    values = numeric_fit.shapley(rows, approach=approach, n_samples=4000, **QUIET)
    for part in ("total", *values.parts):
        predict = last_draw(numeric_fit, part)
        peer = bayint.explain(
            predict, rows, background, approach, 7, n_samples=4000, **QUIET
        ).summary()
        difference = values.draws(part)[-1, -1].to_numpy().ravel() - peer["mean"]
        # Both may have sampled, and each error is itself estimated from ten batches.
        error = np.hypot(peer["mc_error"], peer["mc_error"].mean()) * np.sqrt(2)
        assert_within_error(difference, error + 1e-7)
    assert_allclose(values.draws().sum("feature") + values.baseline, eta_draws(numeric_fit, rows))
    assert (values.summary().eval("upper - lower") > 0).all()
    sampled = approach == "copula" or (approach == "gaussian" and "rule" in values.parts)
    assert values.summary()["mc_error"].any() == sampled


def test_ctree_takes_categories_groups_and_imputations(model):
    fitted = quick_fit(imputed(cohort(binary=True), 2), "y", model=model)
    options = {"approach": "ctree", "groups": {"body": ["age", "bmi"]}, **QUIET}
    values = fitted.shapley(ROWS, **options)
    one, rows = fitted.imputations[1], ROWS.drop(columns="y")
    peer = bayint.explain(lambda d: eta_draws(one, d)[0, 0], rows, imputed(cohort())[1], **options)
    assert_allclose(values.draws()[2, 0], peer.draws()[0, 0], atol=1e-9)
    assert_allclose(values.interaction_draws()[2, 0], peer.interaction_draws()[0, 0], atol=1e-9)
    assert_allclose(sum(values.draws(part) for part in values.parts), values.draws(), atol=1e-9)


@pytest.mark.parametrize("approach", ["ctree", "empirical", "gaussian", "copula"])
def test_a_surveys_conditional_values_describe_its_population(approach):
    """The sample's a and b are independent. The population's have a correlation of 0.6."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 1.5, (2, 20_000))
    weight = stats.multivariate_normal([0.5, 0], [[1, 0.6], [0.6, 1]]).pdf(np.c_[a, b])
    weight /= stats.norm(0, 1.5).pdf(a) * stats.norm(0, 1.5).pdf(b)
    table = pd.DataFrame({"a": a, "b": b, "weight": weight, "y": b + rng.normal(0, 0.01, len(b))})
    model = bayint.LinkedShrinkage(curvature=False)
    fitted = quick_fit(table, "y", model=model, survey=bayint.Survey("weight"))
    rows = pd.DataFrame({"a": np.linspace(-1, 2, 40), "b": 0.0})
    found = fitted.shapley(rows, approach=approach, **QUIET).draws().mean(["chain", "draw"])
    # Half of E[b | a]. Ignoring the weights gives 0, which is off by 0.27; a leaf's mean by 0.04.
    assert np.sqrt(np.mean((found.sel(feature="a") - 0.3 * (rows.a.to_numpy() - 0.5)) ** 2)) < 0.08


def test_sampled_coalitions_report_their_error():
    fitted = quick_fit(studies.add_noise(cohort(), 2, seed=0), "y")
    exact = fitted.shapley(approach="ctree", **QUIET).summary()
    table = fitted.shapley(approach="ctree", max_coalitions=60, **QUIET).summary()
    assert 0 < (table["mean"] - exact["mean"]).abs().mean() < 4 * table["mc_error"].mean()


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(
    ("family", "mean", "scale"),
    [
        ("binomial", expit, "probability of y = True"),
        ("poisson", np.exp, "rate of y per unit of years"),
    ],
)
def test_risks_and_rates_are_a_game_of_their_own(model, family, mean, scale, split, monkeypatch):
    fitted = family_fit(family, model=model)
    background, weights = cohort(900, seed=2), np.arange(900.0)
    monkeypatch.setattr(response, "DIRECT_WORK", 0 if split else np.inf)
    values = fitted.shapley(ROWS, background, background_weights=weights, scale="response", **QUIET)
    players = [[name] for name in fitted.predictors]
    exact = brute_shapley(coalition_values(fitted, ROWS, background, players, weights, mean))
    assert (values.scale, values.parts) == (scale, ())
    assert_allclose(values.draws().sum("feature") + values.baseline, mean(eta_draws(fitted, ROWS)))
    if split:  # what is sampled sparsely must add next to nothing to the posterior's spread
        assert (
            1e-20
            < np.mean((values.draws() - exact) ** 2)
            < (1.5 * response.NOISE) ** 2 * exact.var(axis=(0, 1)).mean()
        )
    else:
        assert_allclose(values.draws(), exact, atol=1e-12)


@pytest.mark.parametrize("approach", ["ctree", "gaussian", "empirical"])
def test_the_tangent_and_the_rest_follow_any_approach(approach, monkeypatch):
    fitted = family_fit("binomial", predictors=["age", "bmi"], draws=100)

    def draws(direct_work):
        monkeypatch.setattr(response, "DIRECT_WORK", direct_work)
        values = fitted.shapley(cohort(12, 3), approach=approach, scale="response", **QUIET)
        return values.draws().to_numpy()

    whole, split = draws(np.inf), draws(0)
    # The noise is estimated from a dozen draws, so it may be twice what is tolerated.
    allowed = 2 * response._TOLERATED_EXCESS * response.NOISE**2 * whole.var((0, 1)).mean()
    assert 1e-20 < np.mean((split - whole) ** 2) < allowed


def test_a_gaussian_outcome_has_one_scale(gaussian_fit):
    assert gaussian_fit.shapley(scale="response").summary().equals(gaussian_fit.shapley().summary())


def test_what_cannot_be_conditioned_on_is_refused(gaussian_fit, tmp_path):
    with pytest.raises(ValueError, match=r"'smoker', 'sex', 'region'.*ctree"):
        gaussian_fit.shapley(approach="gaussian")
    with pytest.raises(TypeError, match=r"fit\.shapley"):
        bayint.explain(gaussian_fit, ROWS, ROWS)
    gaussian_fit.save(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="Pass background="):
        bayint.load(tmp_path / "fit.nc").shapley(ROWS, approach="ctree")


def test_refitting_least_squares_is_the_gaussian_approach():
    """Both are linear projections on the known columns."""
    table = studies.add_noise(numeric(cohort(210)), 2, seed=0)
    train, test = table[:200], table[200:]
    approaches = ["gaussian", "interventional"]
    study = studies.approximation(
        LinearRegression(), train, "y", test, approaches, [0.1, 1], n_jobs=1, **QUIET
    )
    table = study.table.set_index(["approach", "coalitions"])
    assert table.index.tolist() == [(name, count) for name in approaches for count in (38, 64)]
    assert table.loc[("gaussian", 64), "error"] < 1e-6
    assert table.loc[("gaussian", 64), "tau"] == pytest.approx(1)
    model, x = LinearRegression().fit(train.drop(columns="y"), train.y), test.drop(columns="y")
    marginal = ((x - train.drop(columns="y").mean()) * model.coef_).to_numpy().ravel()
    error = np.abs(marginal - study.truth.summary()["mean"]).mean()
    assert table.loc[("interventional", 64), "error"] == pytest.approx(error)
    assert_allclose(study.plot("tau").lines[1].get_ydata(), table.loc["interventional", "tau"])


def test_refitting_takes_classifiers_and_categories_and_repeats_on_any_workers():
    train = cohort(binary=True)[["smoker", "region", "y"]]
    learner = LogisticRegression(C=1e9, tol=1e-9)
    values = studies.shapley_by_refitting(learner, train, "y", train.head(3), n_jobs=1, **QUIET)
    alone = [train.groupby(c, observed=True).y.transform("mean")[:3] for c in ("smoker", "region")]
    found = values.draws()[0, 0]
    assert_allclose(found[:, 0] - found[:, 1], alone[0] - alone[1], atol=1e-5)
    pair = found.sum("feature") + 2 * train.y.mean() - alone[0] - alone[1]
    assert_allclose(values.interaction_draws()[0, 0, :, 0, 1], pair / 2, atol=1e-5)
    assert values.baseline.item() == train.y.mean()
    forest, table = RandomForestRegressor(3), numeric(cohort(50))
    tables = [
        studies.shapley_by_refitting(forest, table, "y", table, n_jobs=n, **QUIET).summary()
        for n in (1, 2)
    ]
    assert tables[0].equals(tables[1])


def test_refitting_refuses_too_many_features():
    table = studies.add_noise(cohort(), 12, seed=0)
    with pytest.raises(ValueError, match=r"17 features.*limit is 16"):
        studies.shapley_by_refitting(LinearRegression(), table, "y", table)
