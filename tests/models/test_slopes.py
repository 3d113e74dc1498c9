"""The table of a model with curves, against differences between its predictions."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, inside, quick_fit
from numpy.testing import assert_allclose

from bayint.models import screening
from bayint.models.bases import bases_of

PREDICTORS = ["age", "bmi", "smoker", "region"]
# The table is worked out on bins of rows. A figure may be off by this share of its posterior sd.
TOLERANCE = 0.15


@pytest.fixture(scope="module", params=["smooth", "whole years and a step"])
def fitted_to(request):
    data = cohort(600)[[*PREDICTORS, "y"]]
    if "whole" in request.param:
        data["age"] = data.age.round()
    data["y"] += 8 * np.cos(data.age / 12) * (np.log(data.bmi - 22) + 2 * (data.region == "west"))
    data["y"] += 40 * ("step" in request.param) * (data.age > 45)
    with pytest.MonkeyPatch.context() as patch:
        if "step" not in request.param:  # bins count the rows just below a step only roughly
            patch.setattr(screening, "find_steps", lambda *_: [])
        return quick_fit(data, "y"), data


def predictions(fitted, rows):
    """Shape (rows, draws)."""
    return inside(fitted).eta(inside(fitted).read("rows", rows).x)


def changes(fitted, data, name):
    """For each of a predictor's labels: the rows' values after and before, and their distance."""
    if name == "smoker":
        return {"smoker (True vs False)": (True, False, 1)}
    if name == "region":
        return {f"region ({level} vs east)": (level, "east", 1) for level in ("north", "west")}
    rise = bases_of(inside(fitted).training)[PREDICTORS.index(name)].rise
    return {name: (data[name] + rise, data[name], rise)}


def assert_line(table, label, draws):
    line = table.loc[label]
    expected = [draws.mean(), draws.std(ddof=1)]
    assert_allclose(line[["mean", "sd"]], expected, atol=TOLERANCE * line["sd"], err_msg=label)


@pytest.mark.parametrize("name", PREDICTORS)
def test_a_slope_or_contrast_is_the_mean_change_in_the_prediction(fitted_to, name):
    fitted, data = fitted_to
    table = fitted.summary()
    for label, (after, before, size) in changes(fitted, data, name).items():
        high, low = (predictions(fitted, data.assign(**{name: to})) for to in (after, before))
        assert_line(table, label, (high - low).mean(axis=0) / size)
        effect = fitted.effects(name, size if label == name else (before, after), corrected=False)[
            "mean"
        ].item()
        assert abs(effect / size - table.loc[label, "mean"]) < TOLERANCE * table.loc[label, "sd"]


@pytest.mark.parametrize(("first", "second"), list(combinations(PREDICTORS, 2)))
def test_a_pair_has_the_mean_difference_in_differences(fitted_to, first, second):
    fitted, data = fitted_to
    table = fitted.summary()
    for left, (*ours, our_size) in changes(fitted, data, first).items():
        for right, (*theirs, their_size) in changes(fitted, data, second).items():
            both, one, other, neither = (
                predictions(fitted, data.assign(**{first: a, second: b})).mean(axis=0)
                for a in ours
                for b in theirs
            )
            difference = (both - one - other + neither) / (our_size * their_size)
            assert_line(table, f"{left} × {right}", difference)


def test_a_step_adds_to_a_slope_as_its_height_times_the_density_of_rows():
    x, noise = np.random.default_rng(0).uniform(0, 10, (2, 20_000))
    fitted = quick_fit(pd.DataFrame({"x": x, "y": 30 * (x > 4) + x + noise}), "y")
    # About 300 rows lie within a rise of the step, give or take 17 by chance and a bin of 50.
    assert fitted.summary().loc["x", "mean"] == pytest.approx(1 + 30 / 10, rel=0.2)


def straight_projection(data, name):
    """Onto the constant and the coded columns, over the rows."""
    values = data[name].to_numpy()
    coded = values[:, None] if values.dtype == float else values[:, None] == np.unique(values)
    x = np.column_stack([np.ones(len(data)), coded])
    return x @ np.linalg.pinv(x)


@pytest.mark.parametrize("name", ["age", "bmi"])
def test_a_bend_is_the_distance_of_the_mean_curve_from_a_line(fitted_to, name):
    fitted, data = fitted_to
    posterior, j = inside(fitted), PREDICTORS.index(name)
    terms, x = posterior.design.terms, posterior.training.x
    # With the predictors independent, the mean of a product is the product of the means.
    curve = np.ones((len(terms), len(data)))
    for at, term in enumerate(terms):
        for factor in term:
            values = factor(x[factor.predictor])
            curve[at] *= values if factor.predictor == j else values.mean()
    curve = curve.T @ posterior.draws.coef.reshape(-1, len(terms)).T
    left = curve - straight_projection(data, name) @ curve
    assert_line(fitted.summary(), f"{name} (bend)", np.sqrt(np.mean(left**2, axis=0)))


@pytest.mark.parametrize("other", ["bmi", "region"])
def test_the_bend_of_a_pair_is_what_its_straight_products_leave(fitted_to, other):
    """On the grid of every row's age with every row's value of the other."""
    fitted, data = fitted_to
    posterior, pair = inside(fitted), [0, PREDICTORS.index(other)]
    terms, x = list(posterior.design.terms), posterior.training.x
    own = [at for at, term in enumerate(terms) if [f.predictor for f in term] == pair]
    left, right = (np.array([terms[at][i](x[j]) for at in own]) for i, j in enumerate(pair))
    left, right = (side - side.mean(axis=1, keepdims=True) for side in (left, right))
    on_left, on_right = (
        side @ straight_projection(data, name) for side, name in ((left, "age"), (right, other))
    )
    draws = [
        np.sqrt(np.mean(((left.T * coef) @ right - (on_left.T * coef) @ on_right) ** 2))
        for coef in posterior.draws.coef.reshape(-1, len(terms))[:, own]
    ]
    assert_line(fitted.summary(), f"age × {other} (bend)", np.array(draws))
