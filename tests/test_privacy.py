"""Attempts to recover a participant's values from a default saved fit, and from the report."""

import re
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from helpers import FIT, cohort, imputed, inside, quick_fit, run
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayint
from bayint import privacy
from bayint.data.columns import Numeric
from bayint.effects.distribution import Distribution
from bayint.models.bases import Basis
from bayint.models.rules.bins import bin_tops
from bayint.models.rules.conditions import Between
from bayint.models.rules.ramps import QuantileScale, Ramp
from bayint.privacy import DominanceCheck, Itself
from bayint.storage.description import to_json
from bayint.terms.curves import Excess, Fenced, Spline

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


@pytest.mark.parametrize("smooth", [False, True])
def test_slopes_stay_per_unit_when_the_scale_is_guarded(smooth):
    data = with_incomes(RICH)
    model = bayint.RuleEnsemble(smooth=smooth, max_rules=0)
    fitted = quick_fit(data, "y", predictors=["income"], model=model, draws=2000)
    line = fitted.summary().iloc[1]
    fence = inside(fitted).design.terms.factors[0].upper if smooth else None
    slope = np.polyfit(data.income.clip(upper=fence), data.y, 1)[0]
    assert abs(line["mean"] - slope) < 4 * line["sd"] / line["ess"] ** 0.5


def position_of(posterior, label):
    table = posterior.design.table
    return table.own_terms[table.labels.index(label)]


@pytest.mark.parametrize("curvature", [False, True])
def test_the_only_womans_dose_cannot_be_recovered_from_the_means(reloaded, curvature):
    model, guesses = bayint.LinkedShrinkage(curvature=curvature), []
    for dose in (15.0, 35.0, 55.0, 75.0):
        data = with_doses()
        data.loc[[0, 1], "dose"] = dose, 90 - dose
        fitted = quick_fit(data, "y", predictors=["dose", "sex"], model=model)
        original, loaded = inside(fitted), inside(reloaded(fitted))
        at, unit = position_of(original, "dose × sex (m vs f)"), data.dose.std() / 2
        exact = original.background_means()[at, 0]
        assert dose_from_product(exact * unit, data) == pytest.approx(dose)
        if loaded.saved_means is not None:
            guesses.append(loaded.saved_means[at, 0])
    assert len(set(guesses)) <= 1
    ordinary = quick_fit(with_doses(10), "y", predictors=["dose", "sex"], model=model)
    assert inside(reloaded(ordinary)).withheld == ""


def test_means_are_withheld_if_coarse_ones_would_move_shapley_values(reloaded):
    data = with_doses().assign(y=lambda t: t.y + 30 * t.dose * (t.sex == "m"))
    loaded = reloaded(quick_fit(data, "y", predictors=["dose", "sex"]))
    assert inside(loaded).saved_means is None
    with pytest.raises(ValueError, match="stand apart in 'dose' × 'sex'"):
        loaded.shapley(data)


@pytest.mark.parametrize("n_rows", [200, 500])
def test_a_small_cohort_keeps_coarse_means_that_serve_as_a_background(model, reloaded, n_rows):
    data = bayint.datasets.load_nhanes().sample(n_rows, random_state=0)
    fitted = quick_fit(data, "sbp", model=model, draws=100)
    exact, coarse = fitted.shapley().draws(), reloaded(fitted).shapley(data).draws()
    shift = np.abs((coarse - exact).mean(("chain", "draw"))) / exact.std(("chain", "draw"))
    assert shift.max() < 0.25
    assert shift.max() > 0 or isinstance(model, bayint.RuleEnsemble)


def test_coarse_means_do_not_count_a_rare_pair_of_levels(reloaded):
    def counts(shared):
        row = np.arange(N)
        data = cohort(N).assign(a=row < 250, b=(row >= 250 - shared) & (row < 400 - shared))
        fitted = quick_fit(data, "y", predictors=["a", "b", "age"])
        at = position_of(inside(fitted), "a (True vs False) × b (True vs False)")
        means = inside(fitted).background_means(), inside(reloaded(fitted)).saved_means
        return [N * (each[at, 0] / 4 + 0.5 * 0.3) for each in means]

    exact, saved = np.transpose([counts(shared) for shared in (1, 2, 3, 4)])
    assert_allclose(exact, [1, 2, 3, 4])
    assert len(set(saved)) <= 2


def test_a_far_value_that_dominates_nothing_is_not_the_difference_of_two_means(model, reloaded):
    def saved(income):
        fitted = quick_fit(with_incomes(income), "y", predictors=["income", "age"], model=model)
        loaded = reloaded(fitted)
        assert not privacy.outlying(with_incomes(income).income.to_numpy()).any()
        assert inside(loaded).columns[0].has_far_values
        assert_frame_equal(loaded.predict(with_incomes(income)), fitted.predict(), check_exact=True)
        return loaded

    first, second = saved(2.5e5), saved(4e5)
    assert inside(first).columns == inside(second).columns
    of_income = [
        {f for f in inside(each).design.terms.factors if isinstance(f, Fenced | Excess | Spline)}
        for each in (first, second)
    ]
    assert of_income[0] == of_income[1]
    design = inside(first).design
    (at,) = (at for at, term in enumerate(design.terms) if term and isinstance(term[0], Excess))
    assert inside(first).saved_means[at, 0] == 0
    assert not design.table.matrix[:, [at]].toarray().any()  # a projection would give the age


def test_a_curve_says_nothing_of_a_value_between_two_common_ones():
    def basis(dose):
        values = np.repeat([0, dose, 10, 20, 30], [200, 1, 200, 100, 100])
        return Basis.of(0, Numeric("dose", 12.0, 10.0), values)

    first, second = basis(3.7), basis(6.1)
    assert first.curves
    assert (first.curves, first.rise) == (second.curves, second.rise)


@given(seed=st.integers(0, 1000), n_rows=st.integers(20, 300))
def test_a_mean_that_one_row_makes_is_not_passed_on(seed, n_rows):
    values = np.random.default_rng(seed).uniform(-1, 1, (2, n_rows))
    values[0, 1:] = 0
    assert privacy.guarded_means(values)[0] == 0
    assert n_rows < 40 or privacy.guarded_means(values)[1] == values[1].mean()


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

    def page(table, flags=""):
        table.to_csv("cohort.csv", index=False)
        assert run(f"{FIT} --force {flags}").exit_code in (0, 3)
        return Path("out/report.html").read_text(encoding="utf-8")

    return page


def test_the_report_shows_nothing_of_an_outlier_or_of_the_only_womans_dose(report_of):
    page = report_of(with_doses().assign(income=with_incomes(RICH).income))
    assert re.search(r"income</th><td class=\"kind\">number</td><td>not shown", page)
    results = page[page.index("<h2>Effects") : page.index("Checks</h2>")]
    assert "dose" in results
    assert not re.search("income|sex[^<]*× dose", results)


def test_the_report_has_no_results_that_an_outlying_outcome_dominates(report_of):
    page = report_of(cohort().assign(y=lambda t: [9e4, *t.y[1:]]))
    assert "stand apart from the rest in the outcome" in page
    assert not re.search(r"<svg|Gaussian</td><td>median", page)


def test_subtraction_does_not_give_a_rare_levels_count(report_of):
    page = report_of(cohort().assign(site=["a"] * 120 + ["b"] * 78 + ["c"] * 2))
    assert "a (120); b; 1 with under 5 rows" in page


def test_the_report_has_no_subgroup_with_a_few_exposed(report_of):
    data = cohort().assign(drug=lambda t: ((t.sex == "m") & (t.index % 2 == 0)) | (t.index < 4))
    assert 0 < data.query("sex == 'f'").drug.sum() < 5
    page = report_of(data, "--exposure drug --subgroups sex,smoker --no-curvature")
    assert ("<b>by smoker" in page, "<b>by sex" in page) == (True, False)


@pytest.mark.parametrize("n_rows", [12, 40, 300])
def test_the_reports_quantiles_do_not_move_with_the_outermost_rows(n_rows):
    values = np.sort(np.random.default_rng(0).uniform(100, 200, n_rows))
    moved = values + np.where(np.arange(n_rows) >= n_rows - 4, 0.7, 0)
    found, after = (Distribution(x, None).round_quantiles([0.05, 0.95]) for x in (values, moved))
    assert found == after
    assert values[3] < found[0] <= found[1] < values[-4]
