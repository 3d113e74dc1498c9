"""`Fit.check` finds what was planted, its advice mends that, and it shows well."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, imputed, quick_fit
from numpy.testing import assert_allclose

import bayint

STRAIGHT = bayint.LinkedShrinkage(curvature=False)


def table(n=2000):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    data["group"] = rng.choice(["north", "east", "west"], n)
    return data.assign(y=data.a + data.b / 2 + rng.normal(size=n))


def checked(data, **options):
    return quick_fit(data, "y", draws=200, **options).check()


def flagged(check):
    return check.index[check.flagged].tolist()


def test_a_triple_is_named_and_its_product_mends_it():
    data = table().assign(product=lambda t: t.a * t.c * (t.group == "east"))
    data["y"] += 0.5 * data["product"]
    check = checked(data, exclude="product")
    assert flagged(check) == ["triples"]
    assert "misses a × c × group" in check.finding["triples"]
    assert not flagged(checked(data))


def test_a_pair_that_was_left_out_is_named_with_its_size():
    data = table().assign(y=lambda t: t.y + 0.5 * t.b * t.c)
    check = checked(data, model=bayint.LinkedShrinkage(interactions="a"))
    assert "misses b × c, by about 0.4" in check.finding["pairs"]
    assert "interactions=" in check.advice["pairs"]
    assert not flagged(checked(data))


def test_a_curve_that_lines_miss_is_named_and_drawn():
    data = table().assign(y=lambda t: t.y + 0.5 * t.a**2)
    check = checked(data, model=STRAIGHT)
    assert {"calibration", "predictors"} <= set(flagged(check))
    assert check.finding["predictors"].startswith("The residuals follow a,")
    assert "curvature=True" in check.advice["predictors"]
    axes = check.plot(max_predictors=2)
    assert (len(axes), axes[2].get_xlabel()) == (4, "a")
    residuals = (data.y - check.rows.expected).groupby(pd.qcut(data.a, 10), observed=True).mean()
    assert_allclose(axes[2].lines[0].get_ydata().astype(float), residuals)
    assert not flagged(checked(data))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_noise_is_flagged_only_without_robust_draws(family):
    data, rng = table(), np.random.default_rng(1)
    unequal = data.a + rng.normal(0, np.exp(data.c / 2))
    data["y"] = unequal if family == "gaussian" else rng.poisson(rng.gamma(2, np.exp(data.a / 2)))
    plain, robust = (checked(data, family=family, robust=on) for on in (False, True))
    assert flagged(plain) == ["noise"]
    assert ("with c," if family == "gaussian" else "times the") in plain.finding["noise"]
    assert not flagged(robust)
    assert "robust draws allow" in robust.finding["noise"]


@pytest.mark.parametrize("curvature", [True, False])
@pytest.mark.parametrize(("column", "code"), [("y", 15), ("y", 999), ("a", 999)])
def test_a_missing_code_is_named_by_its_rows_label(column, code, curvature):
    data = table(500).rename(index="id{}".format)
    data.loc["id77", column] = code
    check = checked(data, model=bayint.LinkedShrinkage(curvature=curvature))
    assert check.flagged["influence"]
    assert check.finding["influence"].startswith("Row 'id77' stands")
    assert check.advice["accuracy"] or check.rows.pareto_k["id77"] < 0.7
    assert [text.get_text() for text in check.plot()[1].texts] == ["id77"]


def test_every_fit_prints_briefly_plots_and_pickles(every_fit):
    check = every_fit.check()
    assert not flagged(check)
    assert len(repr(check).splitlines()) < 15
    assert max(map(len, repr(check).splitlines())) < 100
    assert len(check.plot()) == 2 + len(every_fit.predictors)
    assert repr(pickle.loads(pickle.dumps(check))) == repr(check)
    assert "finding" in repr(check[["finding"]])


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_outcomes_units_change_no_test(data, unit):
    scaled = quick_fit(data.assign(y=unit * data.y), "y", model=STRAIGHT).check()
    assert_allclose(scaled.p_value, quick_fit(data, "y", model=STRAIGHT).check().p_value, 1e-3)


def test_names_stay_text_and_odd_tables_are_checked():
    name = r"<b>$\nosuch$"
    data = table(300).assign(y=lambda t: t.y + t.a**2, fixed=1).rename(columns={"a": name})
    with pytest.warns(UserWarning, match="Constant"):
        check = checked(data, predictors=[name, "fixed"], model=STRAIGHT)
    assert "pairs" not in check.index
    assert r"&lt;b&gt;$\nosuch$" in check._repr_html_()
    check.plot()[0].figure.canvas.draw()
    assert len(quick_fit(cohort(12), "y", chains=1, draws=8).check()) == 7


def test_imputed_copies_give_the_median_finding(data):
    pooled = quick_fit(imputed(data), "y")
    each = pd.concat([fit.check().p_value for fit in pooled.imputations], axis=1)
    assert_allclose(pooled.check().p_value, each.median(axis=1))


def test_a_saved_fit_needs_its_rows(gaussian_fit, tmp_path):
    gaussian_fit.save(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match=r"A check needs them.*include_data=True"):
        bayint.load(tmp_path / "fit.nc").check()
    gaussian_fit.save(tmp_path / "fit.nc", include_data=True)
    assert_allclose(bayint.load(tmp_path / "fit.nc").check().rows, gaussian_fit.check().rows)
