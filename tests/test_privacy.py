"""Attempts to recover a participant's values from a default saved fit, and from the report."""

import re
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FIT, cohort, imputed, inside, quick_fit, run
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayint
from bayint import privacy
from bayint.models.rules.bins import bin_tops
from bayint.models.rules.conditions import Between
from bayint.models.rules.ramps import QuantileScale, Ramp
from bayint.privacy import DominanceCheck, Itself
from bayint.report.bins import binned
from bayint.storage.description import to_json

N = 500
RICH = 48_700_000.0
DOSES = [37.31, 12.57, 81.93, 55.19, 23.77, 64.41, 48.23, 91.67, 29.83, 73.49]


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(fitted):
        fitted.save(tmp_path / "fit.nc")
        return bayint.load(tmp_path / "fit.nc")

    return save_and_load


def with_incomes(*outliers):
    income = np.random.default_rng(1).normal(50_000, 15_000, N)
    income[: len(outliers)] = outliers
    return cohort(N).assign(income=income)


def with_doses(n_women=1):
    """Ten rows have a dose, the first of them being women."""
    data = cohort(N).assign(dose=DOSES + [0] * (N - 10))
    data.loc[:9, "sex"] = ["f"] * n_women + ["m"] * (10 - n_women)
    return data


def described(loaded):
    """All of the file but its draws and their diagnostics."""
    posterior = inside(loaded)
    return to_json([posterior.columns, posterior.family.outcome, posterior.design.terms])


def dose_from_product(mean_of_product, data):
    """mean((dose - its mean) (is male - its mean)), solved for the women's total dose."""
    return data.dose.sum() * (data.sex == "f").mean() - len(data) * mean_of_product


@pytest.mark.parametrize("n_outliers", [1, 4])
def test_an_outliers_size_leaves_no_trace_in_the_columns_or_terms(reloaded, n_outliers):
    tables = [with_incomes(*size * np.arange(1, n_outliers + 1)) for size in (RICH / 9, RICH / 4)]
    first, second = (reloaded(quick_fit(table, "y")) for table in tables)
    assert described(first) == described(second)
    income, rest = inside(first).columns[-1], tables[0].income[n_outliers:]
    assert_allclose([income.mean, income.sd], [rest.mean(), rest.std()])


def test_an_outliers_income_and_age_cannot_be_recovered(model, reloaded):
    data = with_incomes(RICH)
    fitted = quick_fit(data, "y", model=model)
    loaded = reloaded(fitted)
    income = inside(loaded).columns[-1]
    assert data.income.mean() + data.income.std() * (N - 1) / N**0.5 == pytest.approx(RICH, 1e-3)
    assert income.mean + income.sd * (N - 1) / N**0.5 < RICH / 100
    assert max(map(float, re.findall(r"\d+\.\d+(?!\d*e-)", described(loaded)))) < RICH / 100
    assert inside(loaded).saved_means is None
    with pytest.raises(ValueError, match=r"background=.*under 5 rows stand apart in 'income'"):
        loaded.shapley(data)
    assert_frame_equal(loaded.summary(n_rules=None), fitted.summary(n_rules=None), check_exact=True)
    assert_frame_equal(loaded.predict(data), fitted.predict(), check_exact=True)
    assert_frame_equal(loaded.shapley(data, data).summary(), fitted.shapley().summary())


def test_an_outlying_outcome_is_not_in_its_mean_and_sd(reloaded):
    data = cohort()
    outcome = inside(reloaded(quick_fit(data.assign(y=[9e3, *data.y[1:]]), "y"))).family.outcome
    assert_allclose([outcome.mean, outcome.sd], [data.y[1:].mean(), data.y[1:].std()])


@pytest.mark.parametrize("size", [RICH, 1e15])
@pytest.mark.parametrize("binary", [False, True])
def test_a_row_of_outliers_fits_and_is_explained_exactly(model, size, binary):
    data = with_incomes(size).assign(y=cohort(N, binary=binary).y)
    data.loc[0, ["age", "bmi"]] = RICH / 3000
    fitted = quick_fit(data, "y", model=model)
    values, eta = fitted.shapley(), fitted.predict(scale="link")["mean"]
    total = values.draws().sum("feature").mean(("chain", "draw"))
    assert_allclose(total, eta - eta.mean(), atol=1e-5 * eta.std())
    assert_allclose(
        sum(map(values.draws, values.parts))[..., 1:, :], values.draws()[..., 1:, :], atol=1e-4
    )


def test_slopes_stay_per_unit_when_the_scale_is_guarded():
    data = with_incomes(RICH)
    model = bayint.RuleEnsemble(max_rules=0)
    line = quick_fit(data, "y", predictors=["income"], model=model, draws=2000).summary().iloc[1]
    slope = np.polyfit(data.income, data.y, 1)[0]
    assert abs(line["mean"] - slope) < 4 * line["sd"] / line["ess"] ** 0.5


def test_the_only_womans_dose_cannot_be_recovered_from_the_means(reloaded):
    data = with_doses()
    fitted = quick_fit(data, "y", predictors=["dose", "sex"])
    unsaved = inside(fitted).background_means()[-1, 0] * data.dose.std() / 2
    assert dose_from_product(unsaved, data) == pytest.approx(DOSES[0])
    loaded = reloaded(fitted)
    assert inside(loaded).saved_means is None
    with pytest.raises(ValueError, match="stand apart in 'dose' × 'sex'"):
        loaded.shapley(data)
    assert (
        inside(reloaded(quick_fit(with_doses(10), "y", predictors=["dose", "sex"]))).withheld == ""
    )


def test_nor_from_the_linear_credit_of_a_product(reloaded):
    model = bayint.RuleEnsemble(smooth=True, rules=[[("dose", ">", 0), ("sex", "==", "m")]])

    def recovered(dose):
        data = with_doses()
        data.loc[[0, 1], "dose"] = dose, 50 - dose
        fitted = quick_fit(data, "y", predictors=["dose", "sex"], model=model)
        design = inside(reloaded(fitted)).design
        assert design.table.labels[-1] == "dose × (sex = m)"
        mean = design.parts["linear"].matrix.toarray()[0, -1] * data.dose.std()
        return dose_from_product(mean, data)

    assert np.ptp([recovered(dose) for dose in (20.0, 25.0, 30.0)]) < 2


def test_nor_from_knots_cuts_and_ramps():
    ordered = np.sort(with_doses().dose)
    scale, tops = QuantileScale.of(ordered), bin_tops(ordered)
    assert np.bincount(tops.searchsorted(ordered)).tolist() == [490, 5, 5]
    grid = np.linspace(0, 100, 100_001)
    edge = np.interp(Ramp.across(Between(0, lower=0), scale, ordered).lower, scale(grid), grid)
    guesses = [*scale.knots, *tops, 2 * edge, ordered.sum() - 5 * scale.knots[-1]]
    assert np.abs(np.subtract.outer(guesses, DOSES)).min() > 0.05


def test_two_imputations_do_not_give_the_age_of_the_one_imputed(reloaded):
    data = cohort()
    copies = [data.assign(bmi=[guess, *data.bmi[1:]]) for guess in (20.0, 35.0)]
    model = bayint.RuleEnsemble(smooth=True, rules=[[("age", ">", 50), ("bmi", ">", 30)]])
    loaded = reloaded(quick_fit(copies, "y", predictors=["age", "bmi"], model=model))
    assert all(each.saved_means is None for each in loaded._posteriors)

    def age_from(covariances):
        return data.age.mean() + len(data) * np.diff(covariances)[0] / 15

    assert age_from([c.age.cov(c.bmi, ddof=0) for c in copies]) == pytest.approx(data.age[0])
    stored = [
        each.design.parts["linear"].matrix.toarray()[0, -1]
        * each.columns[0].sd
        * each.columns[1].sd
        for each in loaded._posteriors
    ]
    assert abs(age_from(stored) - data.age[0]) > 3


def test_imputations_are_thin_by_level_or_by_one_large_change():
    left = np.zeros((3, 100))
    right = left.copy()
    right[0, :20], right[1, :20], right[2, :20] = [2] + [1] * 19, [500] + [1] * 19, 1
    assert privacy.thinly_imputed([left, right], [3, 0, 0]) == (0, 1)


def test_an_ordinary_cohort_keeps_its_background_and_its_means_and_sds(model, reloaded):
    data = bayint.datasets.load_nhanes()
    posterior = inside(reloaded(quick_fit(data, "total_chol", model=model)))
    assert posterior.saved_means is not None
    for column in (c for c in posterior.columns if hasattr(c, "sd")):
        values = data[column.name].to_numpy(float)
        assert (column.mean, column.sd) == (values.mean(), values.std(ddof=1))
    assert inside(reloaded(quick_fit(imputed(cohort()), "y", model=model))).withheld == ""


@given(seed=st.integers(0, 1000), skew=st.floats(0.1, 6), zeros=st.sampled_from([0, 0.9, 0.98]))
def test_the_rows_that_are_left_pass_the_rule_in_any_units(seed, skew, zeros):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(sigma=skew, size=300) * (rng.random(300) >= zeros)
    apart = privacy.outlying(values)
    distances = np.sort(np.abs(values[~apart] - np.median(values)))
    assert np.linalg.norm(np.minimum(distances, distances[-5])) >= np.linalg.norm(distances) / 2
    assert (privacy.outlying(7 - 1e-3 * values) == apart).all()


@given(seed=st.integers(0, 1000), n_rows=st.integers(20, 300))
def test_no_knot_is_a_rows_value_or_moves_with_the_outermost_four(seed, n_rows):
    ordered = np.sort(np.random.default_rng(seed).normal(size=n_rows))
    stretched = np.append(ordered[:-4], ordered[-4:] + 1e6)
    knots, others = (
        privacy.blurred(np.quantile(each, np.linspace(0, 1, 11)), each, 0.0, 1.0)
        for each in (ordered, stretched)
    )
    assert (knots == others).all()
    assert not np.isin(knots, ordered).any()


@dataclass(frozen=True)
class Tent:
    """A kind of factor that the rule has never heard of."""

    predictor: int
    peak: float

    def __call__(self, values):
        return np.maximum(0, 1 - np.abs(values - self.peak))


@pytest.mark.parametrize("n_rows", [400, 100_000])
@pytest.mark.parametrize("n_shared", [0, 1, 4, 40])
def test_any_factors_that_meet_in_a_few_rows_are_found(n_rows, n_shared):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, n_rows) + rng.uniform(-0.1, 0.1, (2, n_rows))
    x[:, 1 : 1 + n_shared] = rng.uniform(-0.3, 0.3, (2, n_shared)) + np.array([[0.5], [3.5]])
    found = list(DominanceCheck(x, [0, 0]).of([(Tent(0, 0.5), Tent(1, 3.5))]))
    assert found == ([(0, 1)] if 0 < n_shared < 5 else [])


@pytest.mark.parametrize("count", [1, 4, 5])
def test_a_level_or_a_pair_of_levels_needs_five_rows(count):
    row = np.arange(200)
    x = np.array([row < count, row < 100, row >= 100 - count], dtype=float)
    found = list(DominanceCheck(x, [2, 2, 2]).of([(Itself(0),), (Itself(1), Itself(2))]))
    assert found == ([(0,), (1, 2)] if count < 5 else [])


def test_a_usual_value_may_be_any_number_and_differ_by_level():
    sex, rng = np.arange(400) % 2, np.random.default_rng(0)
    dose = np.where(sex, rng.uniform(0, 100, 400), 7)
    other = np.where(sex, -1, rng.uniform(0, 100, 400))

    def exposed():
        pairs = combinations(map(Itself, range(3)), 2)
        return list(DominanceCheck(np.array([sex, dose, other]), [2, 0, 0]).of(pairs))

    assert exposed() == []
    dose[0] = 60
    assert exposed() == [(0, 1), (1, 2)]


@pytest.fixture
def report_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def page(table):
        table.to_csv("cohort.csv", index=False)
        assert run(f"{FIT} --force").exit_code in (0, 3)
        return Path("out/report.html").read_text(encoding="utf-8")

    return page


def test_the_report_shows_nothing_of_an_outlier_or_of_the_only_womans_dose(report_of):
    page = report_of(with_doses().assign(income=with_incomes(RICH).income))
    assert re.search(r"income</th><td class=\"kind\">number</td><td>not shown", page)
    results = page[page.index("<h2>Importance") :]
    assert "dose" in results
    assert not re.search("income|sex[^<]*× dose", results)


def test_the_report_has_no_results_that_an_outlying_outcome_dominates(report_of):
    page = report_of(cohort().assign(y=lambda t: [9e4, *t.y[1:]]))
    assert "stand apart from the rest in the outcome" in page
    assert not re.search(r"<svg|id=\"terms\"|Gaussian</td><td>mean", page)


def test_subtraction_does_not_give_a_rare_levels_count(report_of):
    page = report_of(cohort().assign(site=["a"] * 120 + ["b"] * 78 + ["c"] * 2))
    assert "a (120); b; 1 with under 5 rows" in page


def test_no_few_rows_dominate_the_centre_of_a_bin():
    data = cohort(400).assign(dose=[0] * 340 + [-3.7] + list(np.linspace(1, 9, 59)))
    values = quick_fit(data, "y", predictors=["dose", "age"]).shapley()
    bins = pd.DataFrame(binned(values._explanation, 0))
    assert bins["rows"].sum() == 400
    assert np.abs(bins["rows"] * bins["centre"] + 3.7).min() > 1
