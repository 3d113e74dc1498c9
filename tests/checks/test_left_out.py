"""Leave-one-out figures against closed forms and ArviZ, and `compare`."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from arviz_stats.base import array_stats
from helpers import cohort, cohort_of, family_fit, imputed, quick_fit
from numpy.testing import assert_allclose
from scipy import stats

import bayint
from bayint.checks import left_out
from bayint.families.choosing import FAMILIES

PREDICTORS = ["age", "bmi", "smoker"]
UNSHRUNK = bayint.LinkedShrinkage(curvature=False, interactions="none", unpenalized=PREDICTORS)


def test_an_unshrunk_fit_has_the_left_out_figures_of_least_squares():
    data = cohort(150)
    data.loc[0, ["bmi", "y"]] = 55.0, 150.0  # so that its weights need smoothing
    rows = quick_fit(data, "y", predictors=PREDICTORS, model=UNSHRUNK, draws=2000).check().rows
    exact = smf.ols("y ~ age + bmi + smoker", data).fit().get_influence()
    leverage, sigma = exact.hat_matrix_diag, np.sqrt(exact.sigma2_not_obsi)
    error = sigma * np.sqrt(leverage / 500)  # of a mean of that many draws
    assert np.all(np.abs(rows.observed - rows.expected - exact.resid_press) < 5 * error)
    elpd = stats.t.logpdf(exact.resid_press, len(data) - 5, scale=sigma / np.sqrt(1 - leverage))
    assert np.all(np.abs(rows.elpd - elpd) < 0.02 + 5 * rows.influence**2 / np.sqrt(250))
    assert 0 < rows.pareto_k[0] < 0.7
    assert rows.pareto_k.count() < 5
    assert_allclose(rows.leverage, leverage, rtol=5 * np.sqrt(2 / 500))
    # Deleting a row moves its own prediction by this many standard errors, and sigma a little.
    assert np.all(rows.influence > 0.75 * (1 - leverage) * np.abs(exact.dffits[0]))
    assert np.corrcoef(rows.influence, np.abs(exact.dffits[0]))[0, 1] > 0.95


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gamma"])
def test_the_elpd_is_that_of_arviz_with_every_draw(family):
    fitted = family_fit(family, cohort_of(family, 400), draws=1000)
    log_likelihood = fitted.to_arviz(log_likelihood=True)["log_likelihood"]["y"].to_numpy()
    elpd, _, parameters = array_stats.loo(log_likelihood, chain_axis=0, draw_axis=1)
    accuracy = fitted.check().accuracy
    # That is the Monte Carlo error of 500 draws, for so many parameters.
    assert abs(accuracy.elpd - elpd.sum()) < 4 * np.sqrt(2 * parameters.sum() / 500)
    assert accuracy.se == pytest.approx(np.sqrt(len(elpd)) * elpd.std(), rel=0.03)
    assert accuracy.parameters == pytest.approx(parameters.sum(), rel=0.15)


@pytest.mark.parametrize("name", ["gaussian", "binomial", "poisson", "negative_binomial", "gamma"])
def test_a_familys_variance_is_that_of_its_outcomes(name):
    family, eta = FAMILIES[name](None), np.full(100_000, 0.7)
    y = family.simulate(eta, 1.5, 3.0, np.random.default_rng(0)).astype(float)
    squares = (y - family.link.mean(eta)) ** 2
    variance = family.variance(family.link.mean(eta), {"sigma": 1.5, "shape": 3.0})
    assert abs(squares.mean() - variance[0]) < 4 * stats.sem(squares)


def test_the_robust_step_changes_no_left_out_figure(data):
    plain, robust = (quick_fit(data, "y", robust=on).check().rows for on in (False, True))
    assert_allclose(plain, robust)


def test_a_fit_of_nearly_every_row_is_called_unreliable():
    data = cohort(9)
    check = quick_fit(data, "y", predictors=PREDICTORS, model=UNSHRUNK, draws=500).check()
    assert (check.rows.pareto_k > left_out.LARGEST_PARETO_K).any()
    assert "held-out rows" in check.advice["accuracy"]


def test_compare_ranks_by_the_rows_differences_whatever_their_order(data):
    full = quick_fit(data, "y", draws=200)
    poor = quick_fit(data.iloc[::-1], "y", predictors=["sex"], family="gamma", draws=200)
    table = bayint.compare(poor, better=full)
    assert table.index.tolist() == ["better", 0]
    differences = poor.check().rows.elpd - full.check().rows.elpd  # pandas aligns them
    assert_allclose(table.difference, [0, differences.sum()])
    assert_allclose(table.difference_se, [0, len(data) * differences.sem()])
    assert table.difference[0] < -3 * table.difference_se[0]
    assert "difference_se" in repr(table)
    assert max(map(len, repr(table).splitlines())) < 100


def test_compare_takes_either_level_as_the_event_and_imputed_copies(binomial_fit):
    copies = imputed(cohort(binary=True), 2)
    pooled = quick_fit(copies, "y", event=False)
    each = [fit.check().accuracy.elpd for fit in pooled.imputations]
    assert bayint.compare(binomial_fit, pooled).elpd[1] == pytest.approx(np.mean(each))


def test_compare_refuses_what_cannot_be_compared(gaussian_fit, poisson_fit, data, tmp_path):
    gaussian_fit.save(tmp_path / "fit.nc")
    counts = quick_fit(cohort_of("poisson"), "y", family="gaussian")
    for fits, message in [
        ([gaussian_fit], "two fits or more"),
        ([[gaussian_fit, gaussian_fit]], "fit 0 is a list"),
        ([gaussian_fit, quick_fit(data[1:], "y")], r"different rows \(200 and 199"),
        ([gaussian_fit, quick_fit(data.rename(index={0: 999}), "y")], "different rows"),
        ([gaussian_fit, quick_fit(data.assign(y=np.log(data.y)), "y")], "different outcomes"),
        ([counts, poisson_fit], "a density, and a Poisson fit gives it a probability"),
        ([gaussian_fit, bayint.load(tmp_path / "fit.nc")], "without its training rows.* fit 1"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            bayint.compare(*fits)
