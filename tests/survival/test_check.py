"""`check` and `compare` for a time to event. Figures from R are by its package survival."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from cohorts import COMPETING, EVERYTHING, REFERENCE, TIMED, deaths, followed, real, unshrunk
from helpers import imputed, quick_fit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bayint
from bayint.families.follow_up import FollowUp
from bayint.families.survival.estimates import aalen_johansen, concordance

MGUS = {"time": "months", "event": "death", "censored": "none"}


def follow_up(time, cause, entry=0.0, stratum=0):
    time, entry, cause, stratum = np.broadcast_arrays(time, entry, cause, stratum)
    return FollowUp(1.0 * entry, 1.0 * time, 1 * cause, 1 * stratum)


def flagged(check):
    return check.index[check.flagged].tolist()


def test_aalen_johansen_and_its_errors_are_those_of_survfit():
    table, heart = real("mgus2"), real("heart")
    known = pd.read_csv(REFERENCE / "survfit.csv").query("case == 'common cause'")
    cause = table.cause.map({"none": 0, "death": 1, "progression": 2})
    curve = aalen_johansen(follow_up(table.months, cause), known["at"].to_numpy())
    assert_allclose(curve.risk, known.risk, 1e-4)
    assert_allclose(curve.risk * np.exp(1.96 * curve.variance**0.5 / curve.risk), known.upper, 1e-3)
    # survfit(Surv(start, stop, event) ~ 1, heart)
    curve = aalen_johansen(follow_up(heart.stop, heart.event, heart.start), np.array([30, 500]))
    assert_allclose(
        [curve.risk, curve.variance**0.5], [[0.224392, 0.678776], [0.0412216, 0.0477296]], 1e-5
    )


def test_concordance_is_that_of_r():
    """concordance(Surv(...) ~ age, reverse = TRUE), with strata(sex) in the first."""
    table, heart = real("mgus2"), real("heart")
    by_sex = follow_up(table.months, table.cause == "death", stratum=table.sex == "M")
    assert concordance(by_sex, table.age.to_numpy()) == pytest.approx(0.6680353977)
    split = follow_up(heart.stop, heart.event, heart.start)
    assert concordance(split, heart.age.to_numpy()) == pytest.approx(0.5754591724)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 4), min_size=2, max_size=30))
def test_concordance_counts_the_pairs_at_risk(rows):
    entry, length, cause, hazard = np.transpose(rows)
    time, event = entry + length + 1, cause == 1
    t = time[event, None]
    pairs = (entry < t) & ((time > t) | (time == t) & ~event)
    signs = np.sign(hazard[event, None] - hazard)[pairs]
    expected = (1 + signs.mean()) / 2 if signs.size else np.nan
    assert_allclose(concordance(follow_up(time, cause, entry), hazard), expected)


def test_hazards_and_concordance_are_those_of_coxph():
    """cox.zph(transform = "rank") gives these chi-squares, which spread ties a little otherwise."""
    table = real("mgus2").assign(old=lambda t: t.age > 70)
    for name, chi_square in (("old", 19.96), ("sex", 2.99)):
        options = {"predictors": [name], "model": unshrunk(name), "draws": 250}
        check = quick_fit(table, "cause", **MGUS, **options).check()
        z = stats.norm.isf(check.p_value["hazards"] / 2)
        assert z == pytest.approx(chi_square**0.5, rel=0.1)
    assert check.accuracy.concordance == pytest.approx(0.53394299)


def test_crossing_hazards_are_named_and_strata_mend_them():
    rng, data = np.random.default_rng(0), deaths(1200)
    # Age has one hazard ratio in both strata, since a stratum cannot interact with a predictor.
    shape, hazard = np.where(data.smoker, 1.8, 0.9), np.exp((data.age - 60) / 45)
    time = 8 * (rng.exponential(size=len(data)) / hazard) ** (1 / shape)
    data = data.assign(time=np.minimum(time, 10), died=time < 10)
    plain = quick_fit(data, "died", **TIMED, draws=200)
    check = plain.check()
    assert "for smoker, by" in check.finding["hazards"]
    assert "baseline_strata=['smoker']" in check.advice["hazards"]
    shifts = check.plot()[2].lines[0].get_ydata()
    assert shifts[0] < -0.5 < 0.3 < shifts[-1]
    mended = quick_fit(data, "died", **TIMED, baseline_strata="smoker", draws=200)
    assert not flagged(mended.check())
    table = bayint.compare(plain=plain, mended=mended)
    assert table.difference["plain"] < -3 * table.difference_se["plain"]


def test_the_curves_and_the_calibration_are_of_the_predicted_risks():
    table = real("mgus2").drop(columns="lustra")
    fitted = quick_fit(table, "cause", **MGUS, model=unshrunk("age", "sex"), draws=200)
    check = fitted.check(at=60)
    assert "by months = 60" in check.finding["calibration"]
    assert "of Aalen-Johansen" in check.finding["curve"]
    calibration, curve = check.plot()[:2]
    times, predicted = curve.lines[1].get_data()
    risks = fitted.predict(at=[*times[::8], 60.5])["mean"].groupby("at").mean()
    assert_allclose(predicted[::8], risks[times[::8]], atol=0.01)  # rows are left out of the first
    across, up = calibration.lines[0].get_data()
    assert_allclose([np.mean(across), np.mean(up)], risks[60.5], atol=0.01)


def test_censoring_by_a_predictor_is_noted_and_a_wrong_baseline_is_flagged():
    rng, x = np.random.default_rng(0), np.linspace(-2, 2, 3000)
    event, leaving = rng.exponential(np.exp(-x)), np.minimum(rng.exponential(np.exp(-1.5 * x)), 3)
    data = pd.DataFrame({"x": x, "died": event < leaving, "time": np.minimum(event, leaving)})
    fitted = quick_fit(data, "died", **TIMED, draws=100)
    assert not flagged(check := fitted.check())
    assert "censoring depends on the predictors" in check.advice["curve"]
    fitted._posteriors[0].baseline.increments[:] *= 1.3
    assert {"calibration", "curve"} <= set(flagged(fitted.check()))


def test_the_elpd_is_that_of_arviz_with_entry_strata_and_competing_causes():
    fitted = quick_fit(followed(600), "cause", **EVERYTHING, draws=500)
    log_likelihood = fitted.to_arviz(log_likelihood=True)["log_likelihood"]["y"].to_numpy()
    elpd, _, parameters = array_stats.loo(log_likelihood, chain_axis=0, draw_axis=1)
    check = fitted.check()
    assert abs(check.accuracy.elpd - elpd.sum()) < 4 * np.sqrt(2 * parameters.sum() / 500)
    assert not flagged(check)
    assert max(map(len, repr(check).splitlines())) < 100


def test_rules_imputed_copies_and_tiny_cohorts_are_checked(model):
    data = followed(200).drop(columns=["entry", "centre"]).assign(sex=lambda t: t.index % 2)
    check = quick_fit(imputed(data, 2), "cause", **COMPETING, model=model).check()
    assert 0.4 < check.accuracy.concordance < 0.8
    tiny = quick_fit(deaths(12), "died", predictors=["age"], **TIMED, model=model).check()
    assert "curve" not in tiny.index
    assert len(tiny.plot()) == 4


def test_wrong_times_and_unlike_fits_are_refused(gaussian_fit):
    data = deaths(200)
    fitted = quick_fit(data, "died", **TIMED)
    with pytest.raises(ValueError, match="at has the time 11, which is outside the follow-up"):
        fitted.check(at=11)
    with pytest.raises(ValueError, match="at is for a time to event"):
        gaussian_fit.check(at=1)
    with pytest.raises(ValueError, match="density of its time"):
        bayint.compare(fitted, quick_fit(data, "died", exclude="time"))
    with pytest.raises(ValueError, match="different outcomes"):
        bayint.compare(fitted, quick_fit(data.assign(time=12 * data.time), "died", **TIMED))
