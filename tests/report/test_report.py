"""The report, as Chromium shows it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FIT, cohort, cohort_of, run
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright

import bayint
from bayint.engines.gibbs import driver
from bayint.report.axis import Axis

SECTIONS = ["Effects", "Curves", "Pairs that interact", "Importance", "Checks", "Data", "Methods"]
SCRIPT = "<script>document.title='ran'</script>"
IMAGE = '"><img src=x onerror="document.title=\'ran\'">{{7*7}}'


POINTS = "line => [...line.points].map(point => [point.x, point.y])"


def ticks(labels, direction):
    """Their places in percent, and their values."""
    found = [(each.get_attribute(direction)[:-1], each.text_content()) for each in labels.all()]
    return np.array(found, dtype=float).T


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None and os.environ.get("CI") != "true":
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):
    """Fits a table, and gives its report's page and everything that the page asked for."""
    monkeypatch.chdir(tmp_path)

    def open_report(table, flags=""):
        table.to_csv("cohort.csv", index=False)
        result = run(f"{FIT} {flags}")
        assert result.exit_code == 0, result.stderr
        # With the page's own policy off, it is the escaping that is tested.
        page, requests = browser.new_page(offline=True, bypass_csp=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "out/report.html").as_uri())
        return page, requests

    return open_report


def test_the_page_stands_alone_and_shows_the_results(opened):
    table = cohort().assign(bmi=lambda t: t.bmi.mask(t.index < 7))
    page, requests = opened(table, "--missing drop --unpenalized smoker --prob 0.9")
    assert requests == [page.url]
    flow = [line.split("\t") for line in page.inner_text("#flow").splitlines()]
    assert [count for _, count in flow] == ["200", "7", "193"]
    assert "'bmi': 7 missing" in flow[1][0]
    assert page.locator("h2").all_inner_texts() == SECTIONS
    assert page.locator("#columns tbody tr").count() == 6
    assert page.inner_text("#convergence").startswith("The sampler converged")
    importance = pd.read_csv("out/importance.csv")
    assert page.locator("#importance tbody th").all_inner_texts() == importance["feature"].tolist()
    shown = page.locator("#importance tbody .tail").all_inner_texts()
    expected = pytest.approx(importance["tail_prob"].tolist(), abs=0.006)
    assert [float(text.lstrip("<")) for text in shown] == expected
    centres = [dot.bounding_box()["x"] for dot in page.locator("#importance circle").all()]
    assert np.corrcoef(centres, importance["mean"])[0, 1] > 0.9999
    methods = page.inner_text("#methods")
    for phrase in (
        "linear regression",
        "smoker were not shrunk",
        "90% equal-tailed",
        "seed 1",
        "[van de Wiel 2024]",
        "could bend, through natural cubic splines",
        "extension of that prior, except in those main effects.",
    ):
        assert phrase in methods
    for width in (380, 1300):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert min(th.bounding_box()["width"] for th in page.locator(".forest tbody th").all()) > 80


def test_the_findings_are_the_librarys_effects_and_curves(opened):
    page, _ = opened(cohort(600, binary=True), "--exposure smoker --subgroups sex --include-data")
    fitted = bayint.load("out/fit.nc")
    expected = fitted.effect_table("smoker", "sex")["Odds ratio (95% CrI)"]
    assert page.locator("#exposures td.figure").all_inner_texts() == expected.tolist()
    written = pd.read_csv("out/effects.csv").iloc[len(expected) :]
    others = fitted.effect_table(list(written["predictor"].unique()), formatted=False)
    assert_allclose(written["upper"], others["upper"])
    centres = [dot.bounding_box()["x"] for dot in page.locator("#effects circle").all()]
    assert np.corrcoef(centres, np.log(others["mean"]))[0, 1] > 0.9999

    # Read the curve off the page, by its axes' labels.
    figure = page.locator("#curves figure:has-text('age')")
    across, up = np.array(figure.locator("polyline").evaluate(POINTS)).T
    ages = np.polyval(np.polyfit(*ticks(figure.locator(".ruler text"), "x"), 1), across)
    places, ratios = ticks(figure.locator("svg[role] text"), "y")
    reference = float(figure.inner_text().split("against ")[1])
    assert reference == pytest.approx(cohort(600).age.median(), abs=1)
    curve = fitted.effect_curve("age", reference, ages, measure="odds_ratio", conditional=True)
    drawn = np.polyval(np.polyfit(places, np.log(ratios), 1), up)
    assert_allclose(drawn, np.log(curve["mean"]), atol=0.01)


def test_a_survey_is_reported_as_its_population(opened):
    table = cohort().assign(w=lambda t: np.where(t.age > 50, 1, 4) * (t.index >= 10))
    table.loc[20, "bmi"] = 999  # so that the page averages over rows of its own
    page, _ = opened(table, "--weights w --no-curvature --include-data")
    assert [int(n) for n in page.locator("#flow td").all_inner_texts()] == [200, 10, 190]
    median = float(page.inner_text("#curves figure").split("against ")[1])
    assert median == pytest.approx(table.age.repeat(table.w).median(), abs=1)
    assert f"age\tnumber\tmedian {median:g};" in page.inner_text("#columns")
    assert "the survey's design, with 189 degrees of freedom" in page.inner_text("#methods")
    shown = pd.read_csv("out/effects.csv").set_index("predictor").loc["smoker"]
    rows = table[10:].assign(bmi=table.bmi.replace(999, table.bmi[10:].drop(20).mean()))
    expected = bayint.load("out/fit.nc").effects("smoker", data=rows).loc[0]
    assert shown["mean"] == pytest.approx(expected["mean"])


def test_a_person_with_many_visits_is_not_shown(opened):
    people = cohort(60).astype({"region": str}).assign(who=[f"person-{k}" for k in range(60)])
    people.loc[0, ["region", "bmi"]] = "Atlantis", 177.7
    visits = pd.concat([people] * 6, ignore_index=True)
    visits["y"] += np.random.default_rng(0).normal(0, 5, len(visits))
    page, _ = opened(visits, "--cluster who --no-curvature")
    assert not any(text in page.content() for text in ("person-", "Atlantis"))
    assert "bmi" not in page.inner_text("#effects")
    assert "60 in who" in page.inner_text("#design")


def test_each_kind_of_pair_gets_its_plot(opened):
    table = cohort(500).assign(z=np.random.default_rng(1).normal(size=500))
    table["y"] += 0.5 * table.z * (table.age - 50) + 25 * table.smoker * (table.sex == "m")
    page, _ = opened(table, "--no-curvature --exclude bmi,region")
    lines = {
        "age × smoker": ("polygon", 2),
        "age × z": ("polygon", 3),
        "smoker × sex": ("circle", 3),
    }
    for pair, (shape, count) in lines.items():
        assert page.locator(f"#pairs figure:has-text('{pair}') {shape}").count() == count


def test_users_text_stays_text_and_the_methods_follow_the_settings(opened):
    table = cohort(binary=True).rename(columns={"age": SCRIPT})
    table["sex"] = table.sex.replace("m", IMAGE)
    page, requests = opened(table, "--model rules --n-trees 20 --max-rules 40 --chains 2")
    assert (page.title(), requests) == ("y: bayint report", [page.url])
    assert page.locator("script, img").count() == 0
    assert SCRIPT in page.locator("figcaption").all_inner_texts()
    assert IMAGE in page.inner_text("#effects")
    assert 0 < page.locator("#rules tbody tr").count() <= 10
    for phrase in ("logistic", "up to 40 rules", "20 trees", "each of 2 chains", "log-odds"):
        assert phrase in page.inner_text("#methods")
    assert "and counted among the rules." in page.inner_text("#methods")


@pytest.mark.parametrize(
    ("route", "limit", "phrase"),
    [
        ("resampled", np.inf, "Gaussian surrogate of the likelihood, with importance resampling."),
        ("exact", 0, "Metropolis and Hamiltonian moves on the likelihood itself."),
    ],
)
def test_the_methods_follow_the_family_and_the_route(opened, monkeypatch, route, limit, phrase):
    monkeypatch.setattr(driver, "UNEVEN_ON_FEW_ROWS", limit)
    flags = "--family negative_binomial --person-time years --predictors age,smoker"
    page, _ = opened(cohort_of("negative_binomial", 600), flags)
    assert bayint.load("out/fit.nc").diagnostics.route == route
    for text in ("negative binomial regression", "offset log(years)", "Exponential(1)", phrase):
        assert text in page.inner_text("#methods")
    assert "years\tperson-time\tmedian 3." in page.inner_text("#columns")


def test_no_rates_are_shown_if_one_participant_has_most_of_the_person_time(opened):
    table = cohort_of("poisson")
    table.loc[0, "years"] = 9999
    page, _ = opened(table, "--family poisson --person-time years --predictors sex")
    assert page.locator("#importance").count() == 0
    assert page.inner_text("#columns").count("not shown") == 2


def test_no_single_participant_is_shown(opened):
    table = cohort().astype({"region": str}).assign(key=[f"subject-{k}" for k in range(200)])
    table.loc[0, ["region", "bmi", "y"]] = "Atlantis", 77.7, 200
    page, _ = opened(
        table.assign(dose=[37.5, 112.25] + [0] * 198, hiv=["yes"] + ["no"] * 199), "--id key"
    )
    shown = {"age", "bmi", "smoker", "sex", "region"}
    assert set(page.locator("#effects b").all_inner_texts()) == shown
    assert set(page.locator("#importance tbody th").all_inner_texts()) == shown
    assert "Atlantis" not in Path("out/effects.csv").read_text()
    assert page.inner_text("#columns").count("not shown") == 2
    assert not any(text in page.content() for text in ("Atlantis", "subject-"))
    assert "77.7" not in page.inner_text("body")
    assert "1 with under 5 rows" in page.inner_text("#columns")


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e9))
def test_ticks_stand_where_their_labels_say(low, span):
    axis = Axis([low, low + span])
    assert 2 <= len(axis.ticks) <= 6
    for place, label in axis.ticks:
        value = float(label.replace("\N{MINUS SIGN}", "-").replace(",", ""))
        assert axis.percent(value) == pytest.approx(place, abs=0.02)


def test_the_check_is_shown_without_naming_a_row(opened):
    table = cohort(1000).assign(who=lambda t: "person" + t.index.astype(str))
    table["y"] -= 0.02 * (table.age - 50) ** 2
    page, _ = opened(table, "--id who --no-curvature")
    assert "Use --curvature" in page.inner_text("#check .flagged:has-text('Predictors')")
    assert page.locator("#calibration circle").count() == 10
    table.loc[123, "y"] += 300
    page, _ = opened(table, "--id who --force")
    assert "At least one row" in page.inner_text("#check .flagged:has-text('Influence')")
    assert page.locator("#calibration").count() == 0  # that row dominates its group
    assert "person123" not in page.content() + run(f"{FIT} --id who --force").output
