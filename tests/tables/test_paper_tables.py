"""Tables for print, against pandas and `effects`; and what reaches Word, LaTeX and Markdown."""

import re

import docx
import numpy as np
import pandas as pd
import pytest
from helpers import cohort, imputed, quick_fit
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from numpy.testing import assert_allclose

import bayint
from bayint._support.formats import with_interval
from bayint.effects.distribution import Distribution
from bayint.tables.printed import PrintedTable

FIGURES = ["mean", "lower", "upper"]
USUAL = {"gaussian": "mean_difference", "binomial": "odds_ratio", "gamma": "mean_ratio"}
ODD = "a|b *c* _d_ <i>&amp; $e$ [f](g) `h` 5% #1 \\"


def numbers(text):
    return [float(each) for each in re.findall(r"-?[\d.]+", text.replace(",", " "))]


def test_the_cohort_is_described_by_strata(data):
    data["dose"] = np.random.default_rng(0).lognormal(sigma=1.5, size=len(data))
    table = quick_fit(data, "y").cohort_table("sex")
    assert table.columns.tolist() == ["All", "sex: f", "sex: m"]
    assert table.index.unique(0).tolist()[1:] == ["age", "bmi", "smoker", "region", "dose", "y"]
    for name, rows in zip(table, [data, *dict(list(data.groupby("sex"))).values()], strict=True):
        cells, east = table[name], rows.region == "east"
        assert cells["Participants", "n"] == str(len(rows))
        assert cells["age", "mean (SD)"] == f"{rows.age.mean():.1f} ({rows.age.std():.1f})"
        assert cells["region", "east"] == f"{east.sum()} ({100 * east.mean():.1f})"
        quartiles = numbers(cells["dose", "median (Q1, Q3)"])
        assert_allclose(quartiles, rows.dose.quantile([0.5, 0.25, 0.75]), atol=0.005)


def test_the_outcome_can_make_the_strata_whichever_level_is_the_event():
    data = cohort(binary=True).assign(y=lambda t: t.y.map({True: "case", False: "control"}))
    table = quick_fit(data, "y", event="case").cohort_table("y")
    assert table.loc[("Participants", "n"), "y: case"] == str((data.y == "case").sum())


def test_imputed_values_are_missing_and_not_described(data):
    table = quick_fit(imputed(data), "y").cohort_table()["All"]
    observed = data.bmi[np.arange(200) % 4 > 0]
    assert table["bmi", "missing, n"] == "50"
    assert_allclose(numbers(table["bmi", "mean (SD)"]), observed.agg(["mean", "std"]), atol=0.05)


def test_a_survey_is_described_as_its_population(data):
    data["w"] = np.where(data.age > 50, 1, 4)
    population = data.loc[data.index.repeat(data.w)]
    fitted = quick_fit(data, "y", survey=bayint.Survey("w"))
    table = fitted.cohort_table()["All"]
    assert table["smoker", "True"] == f"{data.smoker.sum()} ({100 * population.smoker.mean():.1f})"
    assert_allclose(numbers(table["age", "mean (SD)"]), population.age.agg(["mean", "std"]), 0.005)
    median = population.age.quantile(0.5, interpolation="lower")
    assert fitted.effect_curve("age").attrs["reference"] == pytest.approx(median, abs=0.3)
    values = fitted.shapley()
    ages = values.summary().query("feature == 'age'")["mean"]
    dots = values.plot_beeswarm(max_features=1).collections[0].get_offsets()[:, 0]
    assert dots.mean() == pytest.approx(np.average(ages, weights=data.w), abs=0.03 * ages.std())


def test_the_table_of_effects_is_effects_in_the_usual_measure(every_fit):
    measure = USUAL.get(every_fit.family, "rate_ratio")
    expected = pd.concat(
        every_fit.effects(name, change, measure=measure, conditional=True)
        for name, change in [("age", 10), ("region", None)]
    )
    found = every_fit.effect_table(["age", "region"], formatted=False)
    assert found["contrast"].tolist() == ["per 10", "north vs east", "west vs east"]
    assert_allclose(found[FIGURES], expected[FIGURES])


def test_subgroups_are_taken_in_turn_and_drawn(binomial_fit):
    asked = {"bmi": 5}, ["sex", "age"]
    found = binomial_fit.effect_table(*asked, measure="risk_ratio", formatted=False)
    cut = float(found["subgroup"].iloc[-1].removeprefix("> "))
    assert cut == pytest.approx(cohort().age.median(), abs=1)
    strata = None, "sex", cohort().age > cut
    expected = [binomial_fit.effects("bmi", 5, by=by, measure="risk_ratio") for by in strata]
    assert_allclose(
        found[["rows", *FIGURES]].astype(float), pd.concat(expected)[["rows", *FIGURES]]
    )
    compared = binomial_fit.effects("bmi", 5, by="sex", measure="risk_ratio", compare=True)
    assert found["tail_prob"][1] == compared["tail_prob"][0]

    text = binomial_fit.effect_table(*asked, measure="risk_ratio")["Risk ratio (95% CrI)"]
    assert text["by sex", "m"] == "{:.2f} ({:.2f}, {:.2f})".format(*found.loc[2, FIGURES])
    ax = binomial_fit.plot_effect_forest(*asked, measure="risk_ratio")
    ends = np.array(ax.collections[0].get_segments())
    assert ax.get_xscale() == "log"
    assert_allclose(ends[..., 0], found[["lower", "upper"]])
    assert ax.get_yticklabels()[int(ends[2, 0, 1])].get_text() == f"m (n = {found['rows'][2]})"


def test_an_effect_without_overlap_is_not_estimable(data):
    fitted = quick_fit(data.assign(male=data.sex == "m"), "y")
    with pytest.warns(UserWarning, match="determined by"):
        table = fitted.effect_table(["age", "male"])
    assert table.iloc[:, 0].eq("not estimable").tolist() == [False, True]
    with pytest.raises(ValueError, match="determined by 'sex'"):
        fitted.effect_table("male")


@given(st.floats(-6, 6), st.floats(0.1, 2), st.integers(0, 99))
def test_a_usual_change_suits_any_units(power, skew, seed):
    values = 10**power * np.random.default_rng(seed).lognormal(sigma=skew, size=300)
    change = Distribution(values, None).usual_change()
    if isinstance(change, tuple):
        assert_allclose([np.mean(values < at) for at in change], [0.25, 0.75], atol=0.06)
    else:
        assert values.std() / 5 < change <= values.std(ddof=1)


@pytest.mark.parametrize(
    ("figures", "is_ratio", "text"),
    [
        ((1.3249, 1.1, 1.578), True, "1.32 (1.10, 1.58)"),
        ((1.0021, 1.0004, 1.0038), True, "1.002 (1.000, 1.004)"),
        ((0.02, 0.0013, 0.4), True, "0.020 (0.001, 0.400)"),
        ((2.44e-6, -1e-9, 5e-6), False, "0.0000024 (0.0000000, 0.0000050)"),
    ],
)
def test_figures_have_the_digits_that_their_interval_needs(figures, is_ratio, text):
    assert with_interval(*figures, is_ratio) == text


def test_users_text_stays_text_in_every_format(tmp_path):
    table = PrintedTable.of([["[x]", ODD, "1.10"], ["[x]", "two\nlines", "<0.001"]], [ODD], ODD)
    cells = ["", "", ODD, "[x]", ODD, "1.10", "", "two lines", "<0.001", ODD]
    tokens = MarkdownIt().enable("table").parse(table.to_markdown())
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for parts in inline for part in parts} == {"text"}
    assert ["".join(part.content for part in parts) for parts in inline] == cells

    table.iloc[:2].to_word(tmp_path / "table.docx")
    document = docx.Document(tmp_path / "table.docx")
    found = [cell.text for row in document.tables[0].rows for cell in row.cells]
    assert [*found, document.paragraphs[-1].text] == cells

    table.to_latex(tmp_path / "table.tex")
    latex = (tmp_path / "table.tex").read_text()
    assert not re.search(r"(?<!\\)[$%#_]", latex)
    assert latex.count(r"\&amp;") == 3
    assert "{}[x]" in latex
