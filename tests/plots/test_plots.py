"""Plots show the tables' figures, in the data's units, and stay legible."""

from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import cohort, imputed, quick_fit
from numpy.testing import assert_allclose

import bayint

PLOTS = {
    "dependence": lambda v, **k: v.plot_dependence(v.features[0], v.features[-1], **k),
    "levels": lambda v, **k: v.plot_dependence(v.features[-1], v.features[1], **k),
    "band": lambda v, **k: v.plot_dependence(v.features[0], simultaneous=True, **k),
    "pair": lambda v, **k: v.plot_pair(v.features[-1], v.features[0], **k),
    "importance": lambda v, **k: v.plot_importance(**k),
    "waterfall": lambda v, **k: v.plot_waterfall(4, **k),
    "beeswarm": lambda v, **k: v.plot_beeswarm(**k),
    "interactions": lambda v, **k: v.plot_interactions(**k),
}


@pytest.fixture(autouse=True)
def _nothing_is_shown(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("show() is the user's to call"))


def texts(figure):
    return " ".join(text.get_text() for text in figure.findobj(plt.Text)).replace("\n", " ")


def tick_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_every_plot_uses_and_returns_ax_and_names_the_scale(every_fit):
    values = every_fit.shapley()
    for plot in [*PLOTS.values(), lambda _, ax: every_fit.plot_forest(ax=ax)]:
        figure, ax = plt.subplots()
        assert plot(values, ax=ax) is ax
        assert values.scale in texts(figure)
        assert plt.get_fignums() == [figure.number]
        plt.close(figure)
    _, given = plt.subplots(2, 3)
    assert values.plot_grid(ax=given).tolist() == given.ravel()[:5].tolist()
    labels = [ax.get_ylabel() for ax in values.plot_parts("age", ax=given[0])]
    assert [part in label for part, label in zip(values.parts, labels[1:], strict=True)] == [1, 1]


def test_dependence_shows_the_summary_and_marks_what_excludes_zero(gaussian_fit):
    values = gaussian_fit.shapley()
    table = values.summary("interaction").query("feature == 'age'").sort_values("value")
    ax = values.plot_dependence("age", part="interaction")
    (dots,) = ax.collections
    assert_allclose(dots.get_offsets(), table[["value", "mean"]].astype(float))
    assert_allclose(ax.lines[1].get_ydata().reshape(-1, 3)[:, :2], table[["lower", "upper"]])
    hollow = (dots.get_facecolors() == 1).all(axis=1)
    assert hollow.tolist() == (table.lower * table.upper < 0).tolist()
    assert 0 < hollow.sum() < len(hollow)


def test_levels_stand_over_their_labels_and_rare_ones_survive_thinning():
    data = cohort(2000).assign(site=["rare"] + ["b", "z"] * 999 + ["b"])
    values = quick_fit(data, "y").shapley()
    ax = values.plot_dependence("site", max_rows=50)
    across, mean = ax.collections[0].get_offsets().T
    assert [label.get_text() for label in ax.get_xticklabels()] == ["b", "rare", "z"]
    assert_allclose(mean[np.round(across) == 1], values.summary().query("value == 'rare'")["mean"])
    assert f"{len(mean)} of 2,000 rows shown" in texts(ax.figure)


def test_rows_within_a_level_show_no_trend(gaussian_fit):
    across, mean = gaussian_fit.shapley().plot_dependence("smoker").collections[0].get_offsets().T
    smokers = across > 0.5
    assert abs(np.corrcoef(across[smokers], mean[smokers])[0, 1]) < 4 / np.sqrt(smokers.sum())


def test_one_far_value_does_not_squeeze_the_rest(data):
    data.loc[0, "bmi"] = 9999
    values = bayint.shapley_from_coefficients({"bmi": 1, "age": 0.01}, data)
    for ax in (values.plot_dependence("bmi"), values.plot_grid()[0], values.plot_beeswarm()):
        ax.figure.canvas.draw()
        dots = np.asarray(ax.collections[0].get_offsets()[:200])
        shares = (ax.transData - ax.transAxes).transform(dots)
        assert ((shares > 0) & (shares < 1)).all()
        spans = np.ptp(np.quantile(shares, [0.05, 0.95], axis=0), axis=0)
        assert spans[: 2 if ax.get_ylabel() else 1].min() > 0.15  # a beeswarm has no y


def test_the_forest_looks_the_same_in_any_units(data):
    fits = (quick_fit(table, "y") for table in (data, data.assign(age=1000 * data.age)))
    drawn = [each.plot_forest(["age", "age × bmi"]).collections[1].get_offsets() for each in fits]
    assert_allclose(*drawn, atol=1.5)  # Monte Carlo error; the units would make it 1,000 times


def test_labels_and_legends_stay_inside_a_small_figure(data):
    values = bayint.shapley_from_coefficients({"age": np.arange(50), "bmi": np.arange(50)}, data)
    for plot in PLOTS.values():
        figure = plot(values).figure
        figure.canvas.draw()
        inside = figure.get_tightbbox()
        assert min(*inside.min, *(figure.get_size_inches() - inside.max)) > 0.05


def test_the_waterfall_ends_at_the_prediction(binomial_fit):
    ax = binomial_fit.shapley().plot_waterfall(7, max_features=3)
    assert tick_labels(ax)[-2:] == ["2 other features", "Prediction"]
    expected = binomial_fit.predict(scale="link").loc[7]
    last = ax.patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(expected["mean"])
    assert_allclose(ax.collections[-1].get_segments()[1][:, 0], expected[["lower", "upper"]])


def test_rankings_show_the_tables(gaussian_fit):
    values = gaussian_fit.shapley()
    ax, table = values.plot_importance(), values.importance()
    assert tick_labels(ax) == table.index.tolist()
    ends = [np.array(lines.get_segments())[..., 0] for lines in ax.collections]
    assert_allclose(ends[0], table[["lower", "upper"]])
    assert_allclose(ends[2][:, 1], table["plug_in_interaction"])

    ax = gaussian_fit.plot_forest(["bmi", "age"], prob=0.5)
    assert tick_labels(ax) == ["bmi, per 2", "age, per 10"]
    expected = gaussian_fit.summary(0.5).loc[["bmi", "age"], ["lower", "upper"]] * np.c_[[2, 10]]
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], expected)

    dots = values.plot_beeswarm().collections[0].get_offsets()
    assert_allclose(np.sort(dots[:, 0]), np.sort(values.summary()["mean"]))


def test_the_heat_map_colours_only_the_pairs_that_are_clear(data):
    noise = np.random.default_rng(0).normal(size=400)
    male = bayint.Level("sex", "m")
    terms = {("age", "bmi"): noise + 0.5, ("age", male): 0.1 + 0.01 * noise}
    values = bayint.shapley_from_coefficients(terms, data)
    pairs, ax = values.pairs(), values.plot_interactions()
    assert pairs["other"].tolist()[:2] == ["bmi", "sex"]  # the largest is not clear
    names, cells = tick_labels(ax), ax.images[0].get_array()
    assert cells.compressed().tolist() == [pairs["mean"][1]] * 2
    assert cells[names.index("age"), names.index("sex")] == pairs["mean"][1]
    assert tick_labels(values.plot_interactions(max_features=2)) == ["age", "sex"]


@pytest.mark.parametrize(
    ("pair", "across"),
    [(("bmi", "age"), "bmi"), (("smoker", "age"), "age"), (("region", "sex"), "region")],
)
def test_a_pairs_plot_shows_its_interaction_values(gaussian_fit, pair, across):
    values, data = gaussian_fit.shapley(), cohort()
    table = values.interactions().query("feature == @pair[0] and other == @pair[1]")
    ax = values.plot_pair(*pair)
    assert ax.get_xlabel() == across
    place = data[across]
    if across == "region":
        place = place.cat.codes + np.where(data.sex == "m", 0.175, -0.175)
    expected = np.column_stack([place, table[["mean", "lower", "upper"]]])
    ends = ax.lines[1].get_ydata().reshape(-1, 3)[:, :2]
    drawn = np.column_stack([ax.collections[0].get_offsets(), ends])
    assert_allclose(drawn[drawn[:, 0].argsort()], expected[expected[:, 0].argsort()])


def test_a_plotted_band_is_over_all_rows_even_if_few_are_shown(gaussian_fit):
    values = gaussian_fit.shapley()
    table = values.summary(simultaneous=True).query("feature == 'age'").sort_values("value")
    ax = values.plot_dependence("age", simultaneous=True, max_rows=2)
    ends = ax.lines[1].get_ydata().reshape(-1, 3)[:, :2]
    assert_allclose(ends, table[["lower", "upper"]].iloc[[0, -1]])
    assert "95% simultaneous band" in texts(ax.figure)


def test_groups_imputations_and_point_estimates_can_be_drawn(data):
    pooled = quick_fit(imputed(data), "y").shapley(groups={"body": ["age", "smoker"]})
    point = bayint.shapley_from_coefficients({"age": 1, ("age", "bmi"): 2}, data)
    for values in (pooled, point):
        for plot in PLOTS.values():
            assert ("interval" in texts(plot(values).figure)) <= (values is pooled)
    assert "bmi (imputed)" in tick_labels(pooled.plot_waterfall(4))
    assert "150 of 200 rows shown" in texts(pooled.plot_dependence("bmi").figure)


def test_a_mostly_zero_colour_keeps_its_range(data):
    values = quick_fit(data.assign(dose=[1, 2, 3] + [0] * 197), "y").shapley()
    assert values.plot_dependence("age", "dose").figure.axes[1].get_ylim() == (0, 3)


@pytest.mark.filterwarnings("error")
def test_many_features_with_long_names_do_not_collide():
    rng = np.random.default_rng(0)
    stem = "In the past twelve months, how many $ or $_^ did you spend on, in all, item number"
    data = pd.DataFrame(rng.normal(size=(300, 39))).add_prefix(f"{stem} ")
    data["_kind"] = rng.choice([f"{stem} {k}" for k in range(12)], 300)
    model = bayint.LinkedShrinkage(interactions="none", curvature=False)
    fitted = quick_fit(data.assign(y=rng.normal(size=300)), "y", model=model)
    values = fitted.shapley()
    assert len({ax.get_xlabel() for ax in values.plot_grid()}) == 40
    for ax in [*(plot(values) for plot in PLOTS.values()), fitted.plot_forest()]:
        ax.figure.canvas.draw()  # warns if the layout collapses; fails if $ starts mathematics
        assert ax.get_window_extent().width > 2 * ax.figure.dpi
        assert len(set(tick_labels(ax))) == len(tick_labels(ax))
        boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
        assert not any(box.overlaps(after) for box, after in pairwise(boxes))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.shapley().plot_dependence("agee"), "Did you mean 'age'"),
        (lambda f: f.shapley().plot_dependence("age", part="rule"), "'main', 'interaction'"),
        (lambda f: f.shapley().plot_pair("age", "age"), "both 'age'"),
        (lambda f: f.shapley(prob=0.99).plot_pair("age", "sex", simultaneous=True), "100 draws"),
        (lambda f: f.shapley().plot_waterfall(200), "200, not among the index labels"),
        (lambda f: f.shapley(cohort().iloc[[1, 1]]).plot_waterfall(1), "label of 2 rows"),
        (lambda f: f.shapley().plot_grid(ax=[]), "5 matplotlib axes"),
        (lambda f: f.plot_forest(["height"]), "not among the terms"),
    ],
)
def test_bad_arguments_leave_no_empty_figure(gaussian_fit, call, message):
    with pytest.raises(ValueError, match=message):
        call(gaussian_fit)
    assert not plt.get_fignums()
