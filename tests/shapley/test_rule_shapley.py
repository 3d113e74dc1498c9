"""Shapley values of rules, against enumeration and against shap."""

import numpy as np
import pandas as pd
import pytest
import shap
from helpers import brute_interactions, brute_shapley, coalition_values, cohort, quick_fit
from numpy.testing import assert_allclose

from bayint import RuleEnsemble

EXACT = {"atol": 1e-9, "rtol": 0}
RULES = [
    [("age", ">", 40), ("age", "<=", 60), ("region", "in", ["north", "west"])],
    [("age", ">=", 60), ("bmi", "<", 30), ("smoker", "==", True)],
    [("age", "<", 70), ("bmi", ">", 27), ("sex", "!=", "m"), ("region", "not in", ["west"])],
    [("bmi", ">=", 30)],
]
ON_CUTS = cohort(4, seed=5).assign(age=[40.0, 60, 60, 70], bmi=[27.0, 30, 29, 30])
BACKGROUND = pd.concat([cohort(40, seed=6).query("age > 55"), ON_CUTS])
MODELS = {
    "given": RuleEnsemble(rules=RULES),
    "given, smooth": RuleEnsemble(rules=RULES, smooth=True),
    "grown": RuleEnsemble(smooth=False, n_trees=20, max_depth=4),
    "grown, smooth": RuleEnsemble(n_trees=20),
}


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    data = cohort(400, binary=request.param == "given, smooth").round({"age": -1, "bmi": 0})
    return quick_fit(data, "y", model=MODELS[request.param], draws=8)


@pytest.mark.parametrize("groups", [{}, {"a": ["age", "region"], "b": ["bmi", "sex"]}])
def test_values_and_interactions_equal_enumeration(fitted, groups):
    values = fitted.shapley(ON_CUTS, BACKGROUND, groups)
    players = [groups.get(feature, [feature]) for feature in values.features]
    game = coalition_values(fitted, ON_CUTS, BACKGROUND, players)

    assert values.parts == ("linear", "rule")
    assert_allclose(values.draws(), brute_shapley(game), **EXACT)
    assert_allclose(values.draws("linear") + values.draws("rule"), values.draws(), **EXACT)
    assert_allclose(values.interaction_draws(), brute_interactions(game), **EXACT)
    assert_allclose(values.interaction_draws("rule").sum("other"), values.draws("rule"), **EXACT)


def test_one_draw_equals_shaps_exact_values():
    fitted = quick_fit(cohort(400), "y", model=MODELS["given"])
    effect = fitted.to_arviz().posterior["effect"][1, 7].to_series()

    def as_numbers(rows):
        north, west = (rows.region == level for level in ("north", "west"))
        columns = [rows.age, rows.bmi, rows.smoker, rows.sex == "m", north + 2 * west]
        return np.column_stack(columns).astype(float)

    def predict_by_hand(x):
        age, bmi, smoker, male, region = x.T
        rules = [
            (age > 40) & (age <= 60) & (region > 0),
            (age >= 60) & (bmi < 30) & (smoker == 1),
            (age < 70) & (bmi > 27) & (male == 0) & (region != 2),
            bmi >= 30,
        ]
        return effect.to_numpy()[1:] @ [age, bmi, smoker, male, region == 1, region == 2, *rules]

    masker = shap.maskers.Independent(as_numbers(BACKGROUND), max_samples=len(BACKGROUND))
    expected = shap.ExactExplainer(predict_by_hand, masker)(as_numbers(ON_CUTS)).values
    assert_allclose(fitted.shapley(ON_CUTS, BACKGROUND).draws()[1, 7], expected, **EXACT)
    assert list(effect.index[-4:]) == [
        "40 < age ≤ 60 and region in {north, west}",
        "age ≥ 60 and bmi < 30 and smoker = True",
        "age < 70 and bmi > 27 and sex = f and region in {east, north}",
        "bmi ≥ 30",
    ]


@pytest.mark.parametrize("binary", [False, True])
def test_a_smooth_fit_credits_all_that_is_linear_to_the_slopes(binary):
    data = cohort(400, binary=binary)
    fitted = quick_fit(data, "y", model=MODELS["grown, smooth"])
    values, eta = fitted.shapley(), fitted.predict(scale="link")["mean"]
    coded = pd.get_dummies(data.drop(columns="y"), drop_first=True).astype(float)
    slopes = np.linalg.lstsq(np.column_stack([np.ones(400), coded - coded.mean()]), eta)[0]

    assert_allclose(fitted.summary(n_rules=0)["mean"], slopes, atol=1e-7)
    linear = values.summary("linear").query("feature == 'age'")["mean"]
    assert_allclose(linear, slopes[1] * (data.age - data.age.mean()), atol=1e-7)
    plug_in = abs(values.draws("rule").mean(["chain", "draw"])).mean("row").to_series()
    assert_allclose(values.importance()["plug_in_rule"][plug_in.index], plug_in, **EXACT)
