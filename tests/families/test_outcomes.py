"""Counts, rates and amounts in a fit: what is refused, and what person-time does."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    FIT,
    as_sampled,
    cohort,
    cohort_of,
    eta_draws,
    family_fit,
    imputed,
    inside,
    quick_fit,
    run,
)
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import bayint
from bayint._support.errors import InputError
from bayint.cli.commands import main
from bayint.families.choosing import FAMILIES

RATES = {"family": "poisson", "person_time": "years"}


def spoiled(family, column, value):
    data = cohort_of(family).astype({column: type(value)})
    data.loc[[3, 8], column] = value
    return data


@pytest.mark.parametrize(
    ("family", "column", "value", "message"),
    [
        ("poisson", "y", -9, r"0 or more, but 'y' is not in 2 rows \(-9"),
        ("negative_binomial", "y", -1, "0 or more, but 'y'"),
        ("poisson", "y", 2.5, r"whole number, but 'y' is not in 2 rows \(2.5\).*person_time="),
        ("negative_binomial", "y", 0.1, "whole number, but 'y'"),
        ("poisson", "y", "many", "'y'"),
        ("gamma", "y", 0.0, "above 0, but 'y' is not in 2 rows"),
        ("gamma", "y", -1.0, "above 0, but 'y'"),
        ("poisson", "years", 0.0, "person-time 'years' must be above 0, but is not in 2 rows"),
        ("poisson", "years", -2.0, "person-time 'years' must be above 0"),
        ("poisson", "years", np.nan, "'years': 2 missing"),
        ("poisson", "years", np.inf, "'years': 2 infinite"),
        ("poisson", "years", "long", "person-time 'years' must be numbers"),
    ],
)
def test_impossible_values_are_refused_by_name(family, column, value, message):
    with pytest.raises(InputError, match=message):
        family_fit(family, spoiled(family, column, value))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": None}, 'person_time="years" is for counts.*family="poisson"'),
        ({"family": "gaussian"}, "is for counts, but the family is gaussian"),
        ({"family": "binomial"}, "is for counts"),
        ({"family": "gamma"}, "is for counts"),
        ({"person_time": "y"}, "is the outcome"),
        ({"person_time": "yeras"}, "person_time.*'yeras'"),
        ({"event": 1}, "event=1 needs a binomial outcome"),
    ],
)
def test_arguments_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        quick_fit(cohort_of("poisson"), "y", **RATES | options)


def test_the_command_line_offers_every_family_and_refuses_in_its_own_words(tmp_path, monkeypatch):
    (option,) = (each for each in main.commands["fit"].params if each.name == "family")
    assert list(option.type.choices) == list(FAMILIES)
    monkeypatch.chdir(tmp_path)
    spoiled("poisson", "y", 2.5).to_csv("cohort.csv", index=False)
    for flags, message in [
        ("--family poisson", "as --person-time; for a positive amount, pass --family gamma"),
        ("--person-time years --exclude years", "--person-time years is for counts"),
        ("--family poisson --person-time years --id years", "--id years is also in the model"),
    ]:
        result = run(f"{FIT} {flags}")
        assert result.exit_code == 2
        assert message in result.stderr


def test_a_level_without_any_count_is_warned_of():
    data = cohort_of("poisson")
    with pytest.warns(UserWarning, match="Every count is 0 where 'region' is 'west'"):
        family_fit("poisson", data.assign(y=data.y.mask(data.region == "west", 0)))


def test_a_rate_needs_no_person_time_and_a_new_count_does(poisson_fit):
    data = cohort_of("poisson")
    rates, counts = poisson_fit.predict(cohort()), poisson_fit.predict(interval="observation")
    assert "years" not in poisson_fit.predictors
    assert rates.attrs["scale"] == "rate of y per unit of years"
    assert counts.attrs["scale"] == "count of y over each row's years"
    assert_allclose(rates["mean"], np.exp(eta_draws(poisson_fit, data)).mean(axis=(0, 1)))
    assert_allclose(counts["mean"], rates["mean"] * data.years)
    assert abs(counts["mean"].sum() - data.y.sum()) < 2 * np.sqrt(data.y.sum())
    assert data.y.between(counts["lower"], counts["upper"]).mean() > 0.9
    longer = poisson_fit.predict(data.assign(years=10 * data.years), interval="observation")
    assert_allclose(longer["mean"], 10 * counts["mean"])
    for rows, message in ((cohort(), "no column 'years'"), (data.assign(years=0), "above 0")):
        with pytest.raises(InputError, match=message):
            poisson_fit.predict(rows, interval="observation")
    with pytest.raises(InputError, match="no value on the link scale"):
        poisson_fit.predict(scale="link", interval="observation")


def test_the_unit_of_person_time_only_shifts_the_intercept(poisson_fit):
    data = cohort_of("poisson")
    in_quarters = family_fit("poisson", data.assign(years=4 * data.years))
    assert_allclose(in_quarters.predict(), poisson_fit.predict() / 4, rtol=1e-4)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_arviz_gets_the_log_likelihood_of_what_was_observed(family):
    data, fitted = cohort_of(family), family_fit(family)
    tree = fitted.to_arviz(log_likelihood=True)
    mean = np.exp(eta_draws(as_sampled(fitted), data)) * np.asarray(data.get("years", 1))
    if family == "poisson":
        expected = stats.poisson.logpmf(data.y, mean)
    else:
        shape = tree.posterior["shape"].to_numpy()[..., None]
        assert "Shape" in repr(fitted)
        expected = (
            stats.gamma.logpdf(data.y, shape, scale=mean / shape)
            if family == "gamma"
            else stats.nbinom.logpmf(data.y, shape, shape / (shape + mean))
        )
    assert_allclose(tree.log_likelihood["y"], expected, rtol=1e-6)


def test_each_imputation_has_its_own_person_time(tmp_path):
    first, second = imputed(cohort_of("negative_binomial"), 2)
    copies = [first, second.assign(years=second.years.mask(second.index < 40, 3.0))]
    fitted = family_fit("negative_binomial", copies)
    counts = fitted.predict(interval="observation")
    each = [
        one.predict()["mean"] * c.years for one, c in zip(fitted.imputations, copies, strict=True)
    ]
    assert_allclose(counts["mean"], np.mean(each, axis=0))

    stack = pd.concat([c.assign(**{".imp": k + 1, ".id": c.index}) for k, c in enumerate(copies)])
    stacked = family_fit("negative_binomial", stack.reset_index(drop=True))
    assert_allclose(stacked.predict(interval="observation"), counts)
    assert_allclose(fitted.predict(stack, interval="observation"), counts)

    fitted.save(tmp_path / "fit.nc", include_data=True)
    loaded = bayint.load(tmp_path / "fit.nc")
    assert_frame_equal(loaded.predict(interval="observation"), counts)
    assert_frame_equal(*(each.joint_effects("sex", "smoker") for each in (loaded, fitted)))


def test_rows_without_person_time_can_be_dropped():
    fitted = family_fit("poisson", spoiled("poisson", "years", np.nan), missing="drop")
    assert fitted.n_dropped == 2
    assert_allclose(inside(fitted).training.person_time, cohort_of("poisson").years.drop([3, 8]))


@pytest.mark.filterwarnings("ignore::bayint.ConvergenceWarning")
def test_the_regressor_takes_a_family():
    data = cohort_of("gamma")
    regressor = bayint.BayintRegressor(family="gamma", chains=1, draws=30, random_state=0)
    assert regressor.fit(data.drop(columns="y"), data.y).fit_.family == "gamma"
    assert_allclose(regressor.predict(data), regressor.fit_.predict()["mean"])
