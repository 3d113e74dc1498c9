"""Effects on a time to event, against predictions, statsmodels and the exact draws."""

import numpy as np
import pytest
import statsmodels.api as sm
from cohorts import EVERYTHING, TIMED, deaths, followed, unshrunk
from helpers import fit, quick_fit
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayint

FIGURES = ["mean", "lower", "upper"]
MODEL = unshrunk("age", "bmi", "smoker")


@pytest.fixture(scope="module")
def competing():
    return fit(followed(1200), "cause", model=MODEL, **EVERYTHING)


def assert_close(left, right, scale=np.asarray):
    """A 2.5% quantile of 4,000 draws errs by about 0.05 sd; a first-order interval has no skew."""
    left, right = (scale(np.asarray(each, dtype=float)) for each in (left, right))
    sd = (right[..., 2:] - right[..., 1:2]) / 3.92
    assert np.max(np.abs(left - right) / sd) < 4 * 0.07


def test_hazard_ratios_are_coxs_also_within_strata():
    data = deaths(1500)
    fitted = quick_fit(
        data, "died", predictors=["age", "smoker"], draws=2000, model=unshrunk(), **TIMED
    )
    heavy = data.bmi > 27
    lines = [fitted.effects("smoker").iloc[0], fitted.effects("smoker", by=heavy).iloc[1]]
    for line, rows in zip(lines, (data, data[heavy]), strict=True):
        cox = sm.PHReg(
            rows.time, rows[["smoker", "age"]].astype(float), rows.died, ties="efron"
        ).fit()
        assert (line["measure"], line["kind"]) == ("hazard ratio", "conditional")
        assert_close(np.log(line[FIGURES].astype(float)), [cox.params[0], *cox.conf_int()[0]])


def test_the_models_own_risks_are_averages_of_its_predictions(competing):
    rows, own = followed(40, seed=1), {"at": 6, "since": 1, "corrected": False}
    never, always = (competing.predict(rows.assign(smoker=v), at=6, since=1) for v in (False, True))
    rise = always["mean"] - never["mean"]
    table = competing.effects("smoker", data=rows, by="centre", **own)
    assert_allclose(table["mean"], rise.groupby(rows.centre).mean())
    assert_allclose(competing.individual_effects("smoker", data=rows, at=6, since=1)["mean"], rise)
    curves = competing.risk_curves("smoker", data=rows, **own | {"at": [3, 6]}).query("time == 6")
    assert_allclose(curves["mean"], [never["mean"].mean(), always["mean"].mean()])


def test_a_restricted_mean_is_the_area_above_the_risks_of_all_causes():
    data, times = followed(), np.linspace(0, 8, 401)
    fitted = quick_fit(data, "cause", model=MODEL, **EVERYTHING)
    posterior, rows = fitted._posteriors[0], data.head(5)
    areas = []
    for value in (False, True):
        x = posterior.read("data", rows.assign(smoker=value)).x
        hazard = sum(
            np.exp(cause.eta(x))[:, None]
            * [cause.baseline.cumulative(s, times) for s in 1 * (rows.centre == "west")]
            for cause in posterior.causes
        )
        areas.append(np.trapezoid(np.exp(-hazard), times, axis=1).mean())
    found = fitted.effects("smoker", data=rows, at=8, measure="rmst_difference", corrected=False)
    assert_allclose(found["mean"], np.diff(areas), rtol=2e-3)


@pytest.mark.parametrize("measure", ["risk_difference", "risk_ratio", "rmst_difference"])
def test_without_shrinkage_the_correction_changes_nothing(competing, measure):
    """The one is to first order about a refit, and the other is exact in every draw."""
    asked = {"data": followed(100, seed=1), "at": 7, "measure": measure}
    corrected, exact = (competing.effects("smoker", corrected=c, **asked) for c in (True, False))
    assert_close(corrected[FIGURES], exact[FIGURES], np.log if "ratio" in measure else np.asarray)


def test_so_are_curves_and_the_joint_table(competing):
    asked = {"data": followed(100, seed=1), "since": 1}
    curves = (
        competing.risk_curves("smoker", at=[4, 9], corrected=c, **asked) for c in (True, False)
    )
    assert_close(*(each[FIGURES] for each in curves))
    pair = "smoker", "age", {"age": (50, 70)}
    risks = competing.joint_effects(*pair, at=9, **asked).set_index(["contrast", "measure"])["mean"]
    cells = risks.xs("risk", level="measure").to_numpy()
    reri = (cells[3] - cells[2] - cells[1] + cells[0]) / cells[0]
    assert risks.xs("RERI, from risk ratios", level="measure").item() == pytest.approx(
        reri, abs=0.03
    )
    hazards = competing.joint_effects(*pair)
    assert set(hazards["kind"]) == {"conditional"}
    assert "standardised outcome" not in set(hazards["quantity"])
    assert "RERI, from hazard ratios" in set(hazards["measure"])


def test_curves_start_at_0_and_are_plotted(competing):
    assert (competing.risk_curves("smoker", at=[0])[FIGURES] == 0).all(axis=None)
    ax = competing.plot_risk_curves("bmi", (25, 30), prob=0.9)
    table = competing.risk_curves("bmi", (25, 30), prob=0.9)
    assert_allclose(np.concatenate([line.get_ydata() for line in ax.lines]), table["mean"])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["25", "30"]


def test_a_loaded_fit_takes_its_rows_again(competing, tmp_path):
    competing.save(tmp_path / "fit.nc")
    loaded = bayint.load(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="'cause', 'time', 'entry', 'centre'"):
        loaded.effects("smoker", at=5)
    assert_frame_equal(
        loaded.effects("smoker", at=5, data=followed(1200)), competing.effects("smoker", at=5)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": 50}, "outside the follow-up"),
        ({"at": [1, 2]}, "one time"),
        ({"measure": "risk_ratio"}, "needs at="),
        ({"since": 1}, "needs at="),
        ({"at": 5, "measure": "hazard_ratio"}, "holds at all times"),
        ({"at": 0, "measure": "risk_ratio"}, "later time"),
        ({"at": 9, "by": followed(1200).time < 5}, "follow-up there ends"),
        ({"by": followed(1200).cause == "alive"}, "No row in the stratum True has an event"),
    ],
)
def test_what_the_follow_up_cannot_answer_is_refused(competing, options, message):
    with pytest.raises(ValueError, match=message):
        competing.effects("smoker", **options)


def test_other_families_take_no_time(gaussian_fit):
    for call in (
        lambda: gaussian_fit.effects("sex", at=5),
        lambda: gaussian_fit.risk_curves("sex"),
    ):
        with pytest.raises(ValueError, match="for a time to event"):
            call()
