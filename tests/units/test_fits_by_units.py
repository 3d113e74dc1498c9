"""Fits with clusters or a survey: both engines and routes, and all that follows a fit."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from grouped_rows import SLOPES, clustered, surveyed
from helpers import assert_same_distribution, fit, fit_by, inside, quick_fit, run
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

import bayint

DESIGN = bayint.Survey("weight", "stratum", "psu")
STRAIGHT = bayint.LinkedShrinkage(curvature=False)


@cache
def centres(family):
    table, options = clustered(family, 40, 25, sd=1.0)
    table["centre"] = "hospital " + table["centre"].astype(str)
    return table, fit(table, "y", cluster="centre", chains=2, draws=500, model=STRAIGHT, **options)


@cache
def survey():
    table = surveyed("gaussian", size=30)[0]
    table["y"] += 0.5 * table.within**2
    return table, fit(table, "y", survey=DESIGN, chains=2, draws=500)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "negative_binomial", "survival"])
@pytest.mark.parametrize("grouped", ["cluster", "survey"])
def test_the_engines_and_routes_agree(cmdstan, family, grouped):
    """Stan draws the intercepts, where the Gibbs engine integrates them out."""
    table, options = clustered(family, 50, 4) if grouped == "cluster" else surveyed(family, size=7)
    options |= {"cluster": "centre"} if grouped == "cluster" else {"survey": DESIGN}
    options |= {"model": STRAIGHT, "robust": False, "chains": 2}
    stan = inside(fit(table, "y", engine="stan", **options)).draws.coef
    for route in ["condensed"] if family == "gaussian" else ["resampled", "exact"]:
        assert_same_distribution(inside(fit_by(route, table, "y", **options)).draws.coef, stan)


def test_the_sd_has_its_exact_posterior_in_a_balanced_table():
    """With flat priors on the means, that of the ratio of the sds is in closed form."""
    rng, n_clusters, size = np.random.default_rng(0), 12, 8
    centre, x = np.repeat(np.arange(n_clusters), size), np.tile(np.arange(size), n_clusters)
    table = pd.DataFrame({"centre": centre, "x": x, "y": rng.normal(rng.normal(size=12)[centre])})
    model = bayint.LinkedShrinkage(curvature=False, unpenalized="x")
    found = inside(fit(table, "y", cluster="centre", model=model)).relative_cluster_sd
    means = table.groupby("centre").y.transform("mean")
    within = np.polyfit(x, table.y - means, 1, full=True)[1]
    ratio = np.linspace(0.01, 6, 3000)
    inflation = 1 + size * ratio**2
    squares = within + means.var(ddof=0) * len(table) / inflation
    density = (
        inflation ** (-(n_clusters - 1) / 2) * squares ** (1 - len(table) / 2) / (1 + ratio**2)
    )
    below = np.interp(
        np.quantile(found, [0.1, 0.5, 0.9]), ratio, np.cumsum(density) / density.sum()
    )
    assert_allclose(below, [0.1, 0.5, 0.9], atol=0.035)  # four Monte Carlo errors


@pytest.mark.parametrize("family", ["gaussian", "binomial", "survival"])
def test_intervals_match_the_spread_over_studies_when_slopes_vary(family):
    design = bayint.studies.Clusters(30, sd=0.7, slopes={"x1": 0.5}, between=["x2"])
    truth = bayint.studies.null(n_predictors=2, family=family, design=design)
    options = {"time": "y_time"} if family == "survival" else {}
    model = bayint.LinkedShrinkage(curvature=False, interactions="none", unpenalized=["x1", "x2"])
    z = []
    for seed in range(30):
        table = truth.sample(900, seed)
        fitted = quick_fit(table, "y", cluster="cluster", model=model, draws=100, **options)
        terms = fitted.summary().iloc[1:]
        z += list(terms["mean"] / terms.sd)
    # The log of a root mean square of 60 has an sd of 0.09. Without the clusters it is over 2.
    assert abs(np.log(np.sqrt(np.mean(np.square(z))))) < 0.4


def test_the_printout_has_the_clusters():
    facts = centres("binomial")[1]._facts()
    assert facts["Clusters"].startswith("40 in centre")
    sd = np.median(inside(centres("binomial")[1]).cluster_sd)
    assert facts["Intraclass correlation"].startswith(f"{sd**2 / (sd**2 + np.pi**2 / 3):.2f}")
    assert "39 degrees of freedom" in facts["Intervals"]


def test_a_known_cluster_gets_its_shrunk_mean_residual():
    table, fitted = centres("gaussian")
    typical, known = (fitted.predict(table, cluster=c)["mean"] for c in ("typical", "known"))
    residuals = (table.y - typical).groupby(table.centre)
    ratio = np.median(inside(fitted).relative_cluster_sd) ** 2 * residuals.transform("size")
    assert_allclose(known - typical, residuals.transform("mean") * ratio / (1 + ratio), atol=1e-6)
    with pytest.raises(ValueError, match="never saw: 'elsewhere'"):
        fitted.predict(table.assign(centre="elsewhere"), cluster="known")


def test_a_new_observation_has_the_spread_of_the_clusters():
    table, fitted = centres("gaussian")
    new, known = (fitted.predict(interval="observation", cluster=c) for c in ("typical", "known"))
    for interval in (new, known):
        assert 0.92 < table.y.between(interval.lower, interval.upper).mean() < 0.98
    assert (new.upper - new.lower).mean() > 1.25 * (known.upper - known.lower).mean()


def test_a_marginal_effect_is_averaged_over_clusters():
    table, fitted = centres("binomial")
    posterior, nodes = inside(fitted), norm.ppf((np.arange(200) + 0.5) / 200)[:, None, None]
    draws = slice(None, None, 4)

    def risk(rows):
        eta = posterior.eta(posterior.read("", rows).x)[::10, draws]
        return expit(eta + nodes * posterior.cluster_sd[draws]).mean()

    expected = risk(table.assign(within=table.within + 1)) - risk(table)
    own = fitted.effects("within", change=1, data=table[::10], corrected=False).iloc[0]
    assert abs(own["mean"] - expected) < 0.002  # in a typical cluster it is 0.015 more
    corrected = fitted.effects("within", change=1).iloc[0]
    assert abs(corrected["mean"] - expected) < 0.1 * (corrected.upper - corrected.lower)


def test_mean_risks_over_frailties_follow_kaplan_meier():
    check = centres("survival")[1].check()
    assert not check.flagged.any()
    assert "left-out clusters" in check.finding["accuracy"]


def test_a_left_out_cluster_is_predicted_as_by_a_refit():
    table, fitted = centres("gaussian")
    rows = table.centre == table.centre[table.between.abs().idxmax()]
    refit = fit(table[~rows], "y", cluster="centre", model=STRAIGHT).predict(table[rows])["mean"]
    gap = (fitted.predict(table[rows])["mean"] - refit).abs().mean()
    assert (fitted.check().rows.expected[rows] - refit).abs().mean() < 0.4 * gap


def test_a_saved_fit_holds_no_cluster(tmp_path):
    table, fitted = centres("binomial")
    fitted.save(path := tmp_path / "fit.nc")
    loaded = bayint.load(path)
    assert "hospital" not in repr(vars(inside(loaded)))
    assert loaded.cluster == "centre"
    pd.testing.assert_frame_equal(loaded.effects("within", data=table), fitted.effects("within"))
    with pytest.raises(ValueError, match="saved without its training rows"):
        loaded.predict(table, cluster="known")
    fitted.save(path, include_data=True)
    known = (each.predict(table, cluster="known") for each in (fitted, bayint.load(path)))
    pd.testing.assert_frame_equal(*known)


def test_the_scale_of_the_weights_does_not_matter():
    table = survey()[0]
    fits = (quick_fit(table.assign(weight=table.weight * k), "y", survey=DESIGN) for k in (1, 1e-7))
    assert_allclose(*(inside(each).coef for each in fits))


def test_results_describe_the_population():
    table, fitted = survey()
    values = fitted.shapley()
    draws = values.draws().stack(sample=["chain", "draw"]).to_numpy()
    eta = fitted.predict()["mean"]
    assert_allclose(values.baseline.mean(), np.average(eta, weights=table.weight))
    importance = np.average(np.abs(draws).mean(axis=2), axis=0, weights=table.weight)
    assert_allclose(values.importance()["mean"][["within", "between"]], importance)
    pair = np.abs(values.interaction_draws().to_numpy()[..., 0, 1]).mean(axis=(0, 1))
    assert_allclose(values.pairs()["mean"], np.average(pair, weights=table.weight))
    # The mean slope is 0.5 in the sample, and 1 in the population, where `within` has mean 0.5.
    slope = SLOPES["within"] + np.average(table.within, weights=table.weight)
    effect = fitted.effects("within", change=0.01).iloc[0]
    for found in (fitted.summary().loc["within"], 100 * effect[["lower", "upper"]]):
        assert abs((found.lower + found.upper) / 2 - slope) < found.upper - found.lower < 0.4


def test_fits_with_other_units_are_not_compared():
    table, fitted = centres("gaussian")
    with pytest.raises(ValueError, match="differ in their clusters"):
        bayint.compare(fitted, quick_fit(table, "y", exclude=["centre"]))
    with pytest.raises(ValueError, match="leave out each cluster"):
        fitted.to_arviz(log_likelihood=True)


def test_a_master_table_gives_whole_clusters():
    table = centres("gaussian")[0]
    truth, rng = bayint.studies.MasterTable(table, "y", cluster="centre"), np.random.default_rng(0)
    training = truth.training(300, truth.target(10, 300, rng), rng)
    assert 8 <= training.units.grouping.n_units <= 16


def test_the_command_line_takes_a_survey(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = surveyed("gaussian")[0].assign(kept=lambda rows: 1 * (rows.within > -1))
    table.to_csv("rows.csv", index=False)
    design = "--weights weight --strata stratum --psu psu --subset kept"
    assert (
        "15 degrees" in run(f"fit rows.csv --outcome y --out out --seed 1 --quiet {design}").stdout
    )
    assert run("effects out --exposure within --data rows.csv --out effects.csv").exit_code == 0
    fitted = fit(table, "y", survey=bayint.Survey("weight", "stratum", "psu", "kept"))
    assert_allclose(pd.read_csv("effects.csv")["upper"], fitted.effects("within").upper, rtol=1e-4)
    assert "needs --weights" in run("fit rows.csv --outcome y --out other --psu psu").stderr


@pytest.mark.parametrize(
    "model", [bayint.LinkedShrinkage(), bayint.RuleEnsemble(n_trees=20, max_rules=60)]
)
def test_a_persons_many_visits_do_not_give_away_their_baseline_value(model, tmp_path):
    table = clustered("gaussian", 80, 12)[0]
    saved = []
    for income in (4000.0, 4321.0):
        table.loc[table.centre == 0, "between"] = income
        quick_fit(table, "y", cluster="centre", model=model).save(tmp_path / "fit.nc")
        saved.append(inside(bayint.load(tmp_path / "fit.nc")))
    assert saved[0].columns == saved[1].columns
    own = [[f for f in each.design.terms.factors if f.predictor == 1] for each in saved]
    assert "4000" not in repr(own)
    assert own[0][0] == own[1][0]
    assert "clusters stand apart in 'between'" in saved[0].withheld
