"""What `fit` accepts, and what it says about the rest."""

import datetime
import decimal
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, quick_fit
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from bayint import LinkedShrinkage

N = 1200
BIG = cohort(N)
MEASURED = BIG.bmi.round(1).astype(str)
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(N) % 30, unit="D")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (DAYS, "'odd' holds dates.*years since baseline"),
        (DAYS.date, "'odd' holds dates"),
        (DAYS.strftime("%d/%m/%Y"), "'odd' holds dates"),
        (DAYS.strftime("%Y-%m-%dT%H:%M"), "'odd' holds dates"),
        (DAYS.strftime("%d%b%Y"), "'odd' holds dates"),
        (DAYS.strftime("%B %d, %Y"), "'odd' holds dates"),
        (pd.Categorical(DAYS), "'odd' holds dates"),
        (pd.Categorical([*range(29), "refused"] * 40), "stored as text.*'refused'"),
        (BIG.sex.mask(BIG.index < 4, " "), "'odd': 4 blank"),
        (BIG.sex.astype(object).mask(BIG.index < 4, ""), "'odd': 4 blank"),
        (BIG.sex.mask(BIG.index < 4, "f "), "'odd' has 'f' both with and without spaces"),
        (pd.arrays.FloatingArray(np.resize([1, 2, np.nan], N), np.zeros(N, bool)), "400 missing"),
        (DAYS - DAYS[0], "'odd' holds dates or times"),
        (np.arange(N), r"'odd' looks like an identifier.*exclude=\['odd'\].*predictors="),
        (np.arange(N) + 1e6, "'odd' looks like an identifier"),
        ([f"P{i}" for i in range(N)], "'odd' looks like an identifier"),
        ([f"{i % 3 + 1}1 000" for i in range(N)], "'odd' holds numbers stored as text"),
        (pd.Categorical([f"€ {i % 20}" for i in range(N)]), "stored as text"),
        ([f"{i % 20}%" for i in range(N)], "stored as text"),
        ([f"{i % 20} kg" for i in range(N)], "stored as text"),
        (pd.Series([1, "1", 2] * (N // 3)), "'1'.*both number and text"),
        (BIG.sex.mask(BIG.index == 7, "#DIV/0!"), "'odd' holds a spreadsheet's error.*#DIV/0!"),
        (BIG.region.cat.rename_categories({"east": "#N/A"}), "spreadsheet's error"),
        ([f"P{i // 2}" for i in range(N)], "'odd' has 600 different labels"),
        (pd.Categorical([f"P{i // 2}" for i in range(N)]), "'odd' has 600 different labels"),
        (MEASURED.mask(BIG.index == 7, "n/a"), "'odd' holds numbers stored as text.*'n/a'"),
        (BIG.bmi.astype(object).mask(BIG.index == 7, "n/a"), "stored as text.*'n/a'"),
        (BIG.bmi.astype(str).mask(BIG.index == 7, "n/a"), "stored as text.*'n/a'"),
        (MEASURED.str.replace(".", ","), "'odd' holds numbers stored as text"),
        (["1", "2", "3", "n/a"] * (N // 4), "stored as text.*'n/a'.*categorical="),
        (BIG.bmi.mask(BIG.index < 3), "'odd': 3 missing.*missing=\"drop\""),
        (BIG.bmi.mask(BIG.index < 2, np.inf), "'odd': 2 infinite.*missing=\"drop\""),
        (np.full(N, np.nan), "no complete rows.*'odd': 1,200 missing"),
        ([[i] for i in range(N)], "'odd' holds values such as"),
        (BIG.bmi * 1j, "'odd' holds values such as"),
    ],
)
def test_unusable_columns_are_refused_by_name(column, message):
    with pytest.raises((ValueError, TypeError), match=message):
        quick_fit(BIG.assign(odd=column), "y")


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        ([3.5], {}, "'y' is constant: it is 3.5"),
        ([1, 2], {}, "either could be the event. Pass event=1 or event=2"),
        (["case", "control"], {}, 'event="case" or event="control"'),
        ([0, 1], {"event": "yes"}, 'event="yes" is not a value.*0, 1'),
        ([1, 2, 3, 4, 5], {}, 'values 1, 2, 3, 4, 5.*family="gaussian"'),
        (["no", "yes", "borderline"], {}, "levels 'borderline', 'no', 'yes'"),
        (["no", "yes"], {"family": "gaussian"}, "Gaussian outcome needs numbers"),
        ([0, 1, 2], {"family": "binomial"}, "needs an outcome with exactly two levels"),
        ([0.5, 1.5, 2.5], {"event": 1}, "event=1 needs a binomial outcome"),
    ],
)
def test_an_unclear_outcome_is_never_guessed(data, outcome, options, message):
    with pytest.raises(ValueError, match=message):
        quick_fit(data.assign(y=np.resize(outcome, len(data))), "y", **options)


@pytest.mark.parametrize(
    ("other", "event", "options"),
    [
        (0, 1, {}),
        (0.0, 1.0, {}),
        ("No", "Yes", {}),
        ("no", "YES", {}),
        (2, 1, {"event": 1}),
        ("control", "case", {"event": "case"}),
        (True, False, {"event": False}),
    ],
)
def test_the_event_is_modelled_and_shown(binomial_fit, other, event, options):
    data = cohort(binary=True)
    fitted = quick_fit(data.assign(y=np.where(data.y, event, other)), "y", **options)
    assert f"event = {event!r}" in repr(fitted)
    assert_allclose(fitted.predict(), binomial_fit.predict())


def test_codes_are_gaussian_on_request(data):
    for codes in ([0, 1], [1, 2, 3]):
        fitted = quick_fit(data.assign(y=np.resize(codes, len(data))), "y", family="gaussian")
        assert fitted.predict()["mean"].mean() == pytest.approx(np.mean(codes), abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "Y"}, "outcome names 'Y'.*Did you mean 'y'"),
        ({"predictors": ["age", "weight"]}, "predictors names 'weight'"),
        ({"predictors": ["age", "y"]}, "outcome 'y' is also in predictors"),
        ({"predictors": []}, "No predictors"),
        ({"exclude": ["id"]}, "exclude names 'id'"),
        ({"categorical": ["site"]}, "categorical names 'site'"),
        ({"family": "beta"}, "'gaussian', 'binomial', .* but got 'beta'"),
        ({"missing": "mean"}, "'error', 'drop', 'impute'"),
        ({"engine": "jags"}, "'gibbs', 'stan'"),
        ({"model": LinkedShrinkage}, "model must be bayint.LinkedShrinkage"),
        ({"chains": 0}, "chains must be a whole number of at least 1"),
        ({"draws": 10.5}, "draws must be a whole number"),
        ({"draws": 10**9}, "posterior would be too large"),
        ({"warmup": -1}, "warmup must be"),
        ({"seed": "one"}, "seed must be"),
        ({"model": LinkedShrinkage(interactions="al")}, "interactions names 'al'"),
        ({"model": LinkedShrinkage(interactions=[("age", "x")])}, "interactions names 'x'"),
        ({"model": LinkedShrinkage(unpenalized="y")}, "unpenalized names 'y'"),
        (
            {"model": LinkedShrinkage(interactions="none", unpenalized=[("age", "sex")])},
            "not in interactions='none'",
        ),
        ({"data": BIG.iloc[:0]}, "data has no rows"),
        ({"data": BIG.to_numpy()}, "must be a pandas DataFrame, but got a ndarray"),
        ({"data": BIG[["age", "age", "y"]]}, "duplicated columns named 'age'"),
        ({"data": BIG[["y"]].assign(a=1)}, "Every predictor is constant"),
        ({"data": BIG.assign(a=np.arange(N) // 2), "categorical": "a"}, "600 levels.*limit is 500"),
    ],
)
def test_bad_arguments_are_named(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        quick_fit(**{"data": data, "outcome": "y"} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"link": "sum"}, "'product', 'additive'"),
        ({"interaction_scale": 0}, "interaction_scale must be a number above 0"),
        ({"interactions": ["age", "sex"]}, "pairs of two different columns.*got 'age'"),
        ({"unpenalized": [("age", "age")]}, "pairs of two different columns"),
        ({"curvature": "no"}, "curvature must be one of True, False"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        LinkedShrinkage(**options)


@pytest.mark.parametrize(
    ("shape", "binary", "message"),
    [
        ((200, 1000), False, "502,501 terms.*limit is 8,000"),
        ((100_000, 100), True, "limit is 4 GB"),
    ],
)
def test_a_design_too_large_is_refused_before_memory_is_spent(shape, binary, message, request):
    if binary:  # only Stan holds rows × terms whole
        request.getfixturevalue("cmdstan")
    data = pd.DataFrame(np.random.default_rng(0).normal(size=shape))
    data["y"] = data[0] > 0 if binary else data[0]
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        quick_fit(data, "y", engine="stan" if binary else "gibbs")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * data.memory_usage().sum() + 20e6


def test_storage_types_do_not_matter(data, gaussian_fit):
    retyped = data.astype(
        {"age": "Float64", "smoker": "boolean", "sex": "string", "region": object}
    )
    retyped["bmi"] = data.bmi.map(decimal.Decimal)
    fitted = quick_fit(retyped, "y")
    assert_frame_equal(fitted.summary(), gaussian_fit.summary())
    assert_frame_equal(fitted.predict(data), gaussian_fit.predict(retyped))


def test_dropping_gives_the_complete_case_fit_and_the_count(data):
    gappy = data.copy()
    gappy.loc[[1, 2], "age"] = [np.nan, np.inf]
    gappy.loc[3, "sex"] = None
    gappy.loc[4, "y"] = np.nan
    fitted = quick_fit(gappy.assign(unused=np.nan), "y", exclude="unused", missing="drop")
    assert "196 (4 incomplete rows dropped)" in repr(fitted)
    assert_frame_equal(fitted.predict(), quick_fit(data.drop([1, 2, 3, 4]), "y").predict())


def test_a_constant_column_is_reported_and_gets_zero(data, gaussian_fit):
    with pytest.warns(UserWarning, match="Constant.*'site', 'dose'"):
        fitted = quick_fit(data.assign(site="A", dose=0.1 * data.bmi / data.bmi), "y")
    assert "site, dose" in repr(fitted)
    values = fitted.shapley().draws()
    assert not values.sel(feature=["site", "dose"]).any()
    assert_allclose(values[..., :5], gaussian_fit.shapley().draws())


def test_codes_become_a_category_on_request(data, gaussian_fit):
    fitted = quick_fit(data.assign(region=data.region.cat.codes), "y", categorical="region")
    assert "region (2 vs 0)" in fitted.summary().index
    assert_allclose(fitted.predict(), gaussian_fit.predict())


def test_named_predictors_may_differ_in_every_row(data):
    fitted = quick_fit(data.assign(day=range(200)), "y", predictors=["day", "age"])
    assert fitted.predictors == ("day", "age")


@pytest.mark.parametrize("n", [3, 40, 200])
@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("options", [{}, {"predictors": ["name", "age"]}, {"categorical": "name"}])
def test_text_that_differs_in_every_row_is_an_identifier(data, n, dtype, options):
    names = pd.Series([f"person {i}" for i in range(n)], dtype=dtype)
    with pytest.raises(ValueError, match="'name' looks like an identifier"):
        quick_fit(data[["age", "y"]][:n].assign(name=names), "y", **options)


def test_text_that_seldom_repeats_is_a_category_only_on_request(data):
    namesakes = data[:40].assign(name=[f"person {i % 35}" for i in range(40)])
    with pytest.raises(ValueError, match="30 of its 40 rows have a label of their own"):
        quick_fit(namesakes, "y", categorical="name")
    pairs = data[:40].assign(name=[f"pair {i // 2}" for i in range(40)])
    with pytest.raises(ValueError, match=r"20 different labels in 40 rows.*categorical="):
        quick_fit(pairs, "y")
    assert (
        len(quick_fit(pairs, "y", predictors=["name"], categorical="name").columns[0].levels) == 20
    )


@pytest.mark.parametrize("options", [{}, {"categorical": "months"}])
def test_number_codes_held_as_text_are_in_the_order_of_their_values(data, options):
    fitted = quick_fit(data.assign(months=["12", "3", "24", "6"] * 50), "y", **options)
    assert fitted.columns[-1].levels == ("3", "6", "12", "24")


def test_names_may_come_from_any_iterable(data):
    assert quick_fit(data, "y", exclude=iter(["age", "sex"])).predictors[:2] == ("bmi", "smoker")
    assert quick_fit(data, "y", predictors=iter(["sex", "age"])).predictors == ("sex", "age")
    assert quick_fit(data, "y", predictors={"sex", "age", "bmi"}).predictors == (
        "age",
        "bmi",
        "sex",
    )


def test_bands_and_few_codes_are_categories(data):
    bands = ["2009-10", "2011-12", "10000-14999", "1.5-2.5", "3 days"]
    table = quick_fit(data.assign(band=bands * 40, code=list("1234") * 50), "y").summary()
    assert {"band (2011-12 vs 1.5-2.5)", "code (4 vs 1)"} <= set(table.index)


def test_other_columns_may_hold_anything(data):
    cluttered = pd.concat([data, *[pd.Series(datetime.date.min, data.index, name="x")] * 2], axis=1)
    assert quick_fit(cluttered, "y", exclude="x").predictors == tuple(data)[:-1]


def test_odd_names_stay_as_they_are(data, gaussian_fit):
    names = ["a:b", "BMI (kg/m²) $<b>", "chain", 7, "row", "draw"]
    renamed = data.set_axis(names, axis=1)
    fitted = quick_fit(renamed, "draw")
    values = fitted.shapley(renamed)
    assert_allclose(values.draws(), gaussian_fit.shapley().draws())
    assert values.summary()["feature"][:5].tolist() == names[:5]
    assert values.draws().feature.values.tolist() == names[:5]
    assert fitted.to_arviz(log_likelihood=True).posterior.predictor.values.tolist() == names[:5]
    for shown in (fitted, values):
        assert "$&lt;b&gt;" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()


def test_a_column_named_like_a_term_keeps_its_own_row(data):
    table = quick_fit(data.rename(columns={"age": "intercept"}), "y").summary()
    assert table.index.is_unique


def test_the_fit_and_the_frame_do_not_change_each_other(data):
    before = data.copy()
    fitted = quick_fit(data, "y")
    assert_frame_equal(data, before)
    expected = fitted.shapley().summary()
    data.loc[:, "age"] = 0.0
    assert_frame_equal(fitted.shapley().summary(), expected)
