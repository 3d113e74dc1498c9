"""shap, ArviZ and scikit-learn take what bayint gives them."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
import shap
from helpers import cohort, fit
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayint

QUICK = {"chains": 1, "draws": 30, "warmup": 30, "random_state": 0}


def test_shap_draws_its_own_plots(every_fit):
    values = every_fit.shapley()
    explanation = values.to_shap()
    total = explanation.values.sum(axis=1) + explanation.base_values
    assert_allclose(total, every_fit.predict(scale="link")["mean"], atol=1e-9)
    shap.plots.waterfall(explanation[0], show=False)
    labels = " ".join(label.get_text() for label in plt.gcf().axes[0].get_yticklabels())
    assert cohort().region[0] in labels
    plt.close("all")
    shap.plots.beeswarm(explanation, show=False)
    shap.plots.bar(explanation, show=False)
    shap.plots.scatter(explanation[:, "age"], color=explanation[:, "sex"], show=False)
    shap.plots.scatter(explanation[:, "region"], show=False)
    plt.close("all")


@pytest.mark.parametrize("binary", [False, True])
def test_arviz_summarises_traces_and_compares(binary, model):
    def converted(fitted):
        tree = fitted.to_arviz(log_likelihood=True)
        return az.from_datatree(tree) if az.__version__.startswith("0.") else tree

    data = cohort(300, binary=binary)
    full, poor = fit(data, "y", model=model), fit(data, "y", ["sex", "region"])
    table = az.summary(converted(full), var_names=["effect"], round_to=8)
    assert table.loc["effect[age]", "mean"] == pytest.approx(full.summary()["mean"]["age"], 1e-4)
    az.plot_trace(converted(full), var_names=["effect"], coords={"term": ["age", "bmi"]})
    assert plt.get_fignums()
    plt.close("all")
    ranking = az.compare({"poor": converted(poor), "full": converted(full)})
    assert ranking.index.tolist() == ["full", "poor"]
    assert len(az.loo(converted(full), pointwise=True).pareto_k) == 300


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([bayint.BayintRegressor(**QUICK), bayint.BayintClassifier(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::bayint.ConvergenceWarning")
def test_cross_validation_of_a_frame_with_categories(model):
    data = cohort(400).rename(columns={"bmi": "y", "y": "outcome"})
    x, y = data.drop(columns="outcome"), data.outcome
    assert cross_val_score(bayint.BayintRegressor(model, **QUICK), x, y, cv=3).mean() > 0.4
    classifier, labels = bayint.BayintClassifier(model, **QUICK), np.where(y > 120, "high", "low")
    assert cross_val_score(classifier, x, labels, cv=3, scoring="roc_auc").mean() > 0.75
    risks = classifier.fit(x, labels).predict_proba(x)
    assert_allclose(classifier.predict_proba(x.iloc[:, ::-1]), risks)
    assert "event = 'low'" in repr(classifier.fit_)


@pytest.mark.filterwarnings("ignore::bayint.ConvergenceWarning")
def test_a_grid_search_finds_the_curve():
    data = cohort(600)
    search = GridSearchCV(
        bayint.BayintRegressor(**QUICK), {"model__curvature": [False, True]}, cv=2
    )
    search.fit(data[["age", "bmi"]].to_numpy(), data.y)
    assert search.best_estimator_.fit_.model == bayint.LinkedShrinkage(curvature=True)


def test_the_options_of_a_model_and_its_learner_are_parameters():
    tree = DecisionTreeRegressor(max_depth=2)
    estimator = bayint.BayintRegressor(bayint.RuleEnsemble(learner=tree))
    listed = estimator.get_params()
    assert (listed["model__max_rules"], listed["model__learner__max_depth"]) == (2000, 2)
    assert estimator.set_params(**listed).get_params().keys() == listed.keys()
    make_pipeline(estimator).set_params(bayintregressor__model__learner__max_depth=5)
    assert (estimator.model.learner.max_depth, tree.max_depth) == (5, 2)
    assert bayint.BayintClassifier().get_params()["model__curvature"] is True
    for name, message in (("n_trees", "'n_trees'.*curvature"), ("learner__a", "an estimator")):
        with pytest.raises(ValueError, match=message):
            bayint.BayintRegressor().set_params(**{f"model__{name}": 1})
