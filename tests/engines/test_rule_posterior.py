"""The horseshoe posterior against quadrature and the other engine, and what it finds."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_same_distribution,
    assert_within_error,
    eta_draws,
    fit,
    fit_by,
    friedman,
    inside,
    mean_and_error,
    quick_fit,
)
from scipy import special, stats

from bayint import RuleEnsemble
from bayint.data.training import read_training
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs import running
from bayint.engines.gibbs.regression import Regression
from bayint.engines.gibbs.rules import exact, integrated
from bayint.engines.gibbs.rules import sampler as rule_gibbs
from bayint.engines.gibbs.rules.sweep import MoveCounts
from bayint.models.rules import ensemble

MOVES = {  # tau has no other update, so it always moves
    "single rules": MoveCounts(0.0, 0.0, 1),
    "swaps": MoveCounts(20.0, 0.0, 1),
    "resizing": MoveCounts(0.0, 1.0, 1),
    "tau": MoveCounts(0.0, 0.0, 6),
    "all": MoveCounts(20.0, 1.0, 1),
}
LOG_GRID = np.linspace(-16, 9, 101)


def fit_with(counts, route, monkeypatch, data, cuts):
    monkeypatch.setattr(rule_gibbs, "MoveCounts", lambda swaps: counts)
    monkeypatch.setattr(rule_gibbs, "N_NEIGHBOURS", 1)  # so that their numbers differ
    model = RuleEnsemble(rules=[[("x", ">", cut)] for cut in cuts])
    draws = inside(fit_by(route, data, "y", predictors=["x"], model=model, draws=15_000)).draws
    return draws.coef[..., 2:], np.log(draws.scales["tau"])


def rules_and_scales(x, cuts):
    rules = np.array([x > cut for cut in cuts], dtype=float).T
    support = rules.mean(axis=0)
    return rules, np.sqrt(np.minimum(support, 1 - support) / np.maximum(support, 1 - support))


def half_cauchy_in_logs(log_ratio):
    return 1 / np.cosh(log_ratio)


@pytest.fixture(scope="module")
def gaussian_problem():
    """Three near-duplicates. The grid is over each log(tau A lambda); the rest is conjugate."""
    rng = np.random.default_rng(1)
    x, cuts = np.arange(200.0), (150, 153, 160)
    data = pd.DataFrame({"x": x, "y": 1.1 * (x > 155) + rng.normal(size=200)})
    rules, scale = rules_and_scales(x, cuts)
    linear = np.column_stack([np.ones_like(x), x])
    residual_maker = np.eye(200) - linear @ np.linalg.pinv(linear)
    rules, y = residual_maker @ rules, residual_maker @ data.y / data.y.std()

    grid = LOG_GRID[::2]
    one = [half_cauchy_in_logs(grid[:, None] - LOG_GRID - np.log(a)) for a in scale]
    prior, log_tau = (
        np.einsum("it,jt,kt,t->ijk", *one, half_cauchy_in_logs(LOG_GRID) * f).ravel()
        for f in (1, LOG_GRID)
    )
    variance = np.exp(2 * np.stack(np.meshgrid(grid, grid, grid, indexing="ij"), -1)).reshape(-1, 3)
    covariance = np.linalg.inv(rules.T @ rules + np.eye(3) / variance[:, None])
    mean = covariance @ (rules.T @ y)
    shape, rate = 1 + 198 / 2, 0.001 + (y @ y - mean @ (rules.T @ y)) / 2
    log_evidence = (np.linalg.slogdet(covariance)[1] - np.log(variance).sum(axis=1)) / 2
    weight = special.softmax(np.log(prior) + log_evidence - shape * np.log(rate))
    square = mean**2 + np.einsum("gii->gi", covariance) * (rate / (shape - 1))[:, None]
    moments = [*weight @ mean * data.y.std(), *weight @ square * data.y.var()]
    return data, cuts, [*moments, weight @ (log_tau / prior)]


@pytest.fixture(scope="module")
def binomial_problem():
    """Two near-duplicates. The grid is over all four coefficients, by cells of prior mass."""
    values, cuts = np.array([0.0, 1, 2, 3, 4, 5, 6]), (3, 4)
    rows, events = np.array([40, 40, 40, 40, 8, 30, 30]), np.array([8, 6, 9, 7, 4, 21, 19])
    y = np.concatenate([np.arange(n) < k for n, k in zip(rows, events, strict=True)])
    data = pd.DataFrame({"x": np.repeat(values, rows), "y": y})
    scale = rules_and_scales(data.x, cuts)[1]

    edges = 0.2 * np.sinh(np.linspace(-4.3, 4.3, 142))
    centres = (edges[1:] + edges[:-1]) / 2
    sds = np.arange(-22, 14, 0.25)
    normal_mass = np.diff(stats.norm.cdf(edges[:, None] / np.exp(sds)), axis=0)
    one = [normal_mass @ half_cauchy_in_logs(sds[:, None] - LOG_GRID - np.log(a)) for a in scale]
    prior, log_tau = (one[0] * half_cauchy_in_logs(LOG_GRID) * f @ one[1].T for f in (1, LOG_GRID))

    z = (values - data.x.mean()) / data.x.std()
    coef = np.stack(np.meshgrid(centres, centres, indexing="ij"), -1)
    rule_eta, likelihood = coef @ rules_and_scales(values, cuts)[0].T, 0
    for intercept in np.arange(-3.6, 0.8, 0.14):
        for slope in np.arange(-1.8, 2.2, 0.14):
            eta = intercept + slope * z + rule_eta
            log_density = (eta @ events - np.logaddexp(0, eta) @ rows) - (
                intercept**2 + slope**2
            ) / 200
            likelihood += np.exp(log_density + 120)
    weight = prior * likelihood / np.sum(prior * likelihood)
    moments = [np.tensordot(weight, coef**power) for power in (1, 2)]
    return data, cuts, [*moments[0], *moments[1], np.sum(weight * log_tau / prior)]


@pytest.mark.parametrize("route", ["condensed", "resampled", "exact"])
@pytest.mark.parametrize("counts", MOVES.values(), ids=MOVES)
def test_each_move_keeps_the_posterior(request, monkeypatch, route, counts):
    family = "gaussian" if route == "condensed" else "binomial"
    data, cuts, expected = request.getfixturevalue(f"{family}_problem")
    coef, log_tau = fit_with(counts, route, monkeypatch, data, cuts)
    found, error = mean_and_error(np.dstack([coef, coef**2, log_tau]))
    assert_within_error(found - expected, error)


def test_rounding_error_does_not_build_up_in_a_long_run(monkeypatch):
    rng, errors, run = np.random.default_rng(0), [], rule_gibbs.exact_sweeps
    data = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"])
    data["y"] = rng.logistic(size=600) < 0.7 * data.a + (data.b > 0.5) - 3.5

    def spy(density, normalizer, rows, position, surrogate, *rest):
        run(density, normalizer, rows, position, surrogate, *rest)
        eta = position.coef @ rows.factors[rows.slots].prod(axis=1)
        coef, residual, _ = rest[3].regression
        errors.append(np.abs(position.eta - eta).max())
        errors.append(np.abs(surrogate.target - residual - coef @ surrogate.columns).max())

    monkeypatch.setattr(rule_gibbs, "exact_sweeps", spy)
    model = RuleEnsemble(rules=[[("b", ">", 0.5)], [("a", ">", 1)]])
    fit_by("exact", data, "y", model=model, draws=10_000)
    assert max(errors) < 1e-9


def test_an_unchanged_set_gives_its_coefficients_back():
    """Else the moves that keep their noise would not be reversible."""
    rng, variance, link = np.random.default_rng(0), np.arange(1.0, 6), np.empty(5)
    columns = rng.normal(size=(6, 20))
    likelihood, coef = Condensed.of(columns @ columns.T, 20), rng.normal(size=5)
    for term in range(5):
        state = Regression.at(likelihood, coef.copy())
        group = integrated.open_set(likelihood, state, variance, np.arange(5), 5)
        noise = integrated.pop(group, term)
        information = integrated.project_term(likelihood, state, group, term, link)
        score = integrated.score_of(state, group, likelihood.columns[term], link)
        integrated.push(group, term, link, information + 1 / variance[term], score, noise)
        integrated.close_set(likelihood, state, group, False, rng)
        np.testing.assert_allclose(state.coef, coef)


def test_a_proposal_is_charged_for_the_surrogate_alone_and_not_for_the_linear_prior():
    """The sampler holds that prior among its pseudo-observations."""
    table, rng = read_training(friedman(100, None), "y"), np.random.default_rng(0)
    plan = RuleEnsemble(max_rules=20).plan(table, table.likelihood, np.random.SeedSequence(0))
    terms = plan.design.terms
    surrogate = Condensed.of(terms.cross_products(table.x, 4 * table.y - 2), 100)
    sampler = rule_gibbs.RuleGibbs(plan.prior, surrogate, False)
    chain = sampler.start(rng)

    def log_likelihood():
        eta = sampler.original_coef(chain.regression.coef) @ terms.evaluate(table.x)
        return -np.sum((4 * table.y - 2 - eta) ** 2) / 2

    model = sampler.likelihood, sampler.horseshoe, sampler.counts
    for kind in range(exact.N_KINDS):
        before = log_likelihood()
        gain = exact._move_on_surrogate(*model, chain, kind, 0, 1, 0.0, rng)
        assert gain == pytest.approx(log_likelihood() - before, abs=1e-4)


@pytest.mark.parametrize("subgroup", ["rule", "level"])
@pytest.mark.parametrize("event", [True, False])
def test_a_subgroup_with_one_outcome_in_a_large_table_is_not_resampled(subgroup, event):
    """Its weights can look even, although the surrogate has cut off a long tail."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=2000)
    data = pd.DataFrame({"x": x, "y": (rng.random(2000) < 0.1) & (x < 0.985)})
    if subgroup == "level":
        data["x"] = pd.cut(x, [0, 0.5, 0.985, 1], labels=list("abc"))
    model = RuleEnsemble(rules=[[("x", ">", 0.985)]] * (subgroup == "rule"))
    assert quick_fit(data, "y", model=model, event=event, draws=300).diagnostics.route == "exact"
    data.loc[np.flatnonzero(x > 0.985)[:3], "y"] = True
    assert (
        quick_fit(data, "y", model=model, event=event, draws=300).diagnostics.route == "resampled"
    )


def no_events_in_a_rule_and_a_level(smooth, **options):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(size=200), "site": rng.choice([*"aaaabbbbc"], 200)})
    data["y"] = (rng.random(200) < 0.4) & (data.x < 0.85) & (data.site != "c")
    model = RuleEnsemble(rules=[[("x", ">", 0.85)]], smooth=smooth)
    return data, fit(data, "y", model=model, **options)


def test_the_default_bounds_a_rule_without_events_in_both_engines(cmdstan):
    fits = [
        no_events_in_a_rule_and_a_level(True, engine=engine, draws=draws)[1]
        for engine, draws in (("gibbs", 8000), ("stan", 2000))
    ]
    assert fits[0].diagnostics.route == "exact"
    gibbs, stan = (inside(fitted).draws for fitted in fits)
    assert_same_distribution(*(np.dstack([d.coef, d.scales["tau"]]) for d in (gibbs, stan)))
    assert -10 < gibbs.coef[..., -2].mean() < -1
    assert gibbs.coef[..., -2].min() > -60


def test_the_published_model_leaves_a_rule_without_events_the_tail_of_its_prior():
    """Far out, the likelihood is flat."""
    data, fitted = no_events_in_a_rule_and_a_level(False, draws=10_000)
    assert fitted.diagnostics.route == "exact"
    assert fitted.summary()["ess"].min() > 1000

    log_sd = np.arange(-30.05, 30, 0.1)  # the log of a product of two half-Cauchy variables
    sd = np.exp(log_sd) * rules_and_scales(data.x, [0.85])[1]
    far, further = (stats.norm.sf(end / sd) @ (log_sd / np.sinh(log_sd)) for end in (15, 45))
    coef = inside(fitted).draws.coef[..., -1:]
    assert (coef < -45).mean() > 0.01
    assert_within_error(*mean_and_error((coef < -45) - further / far * (coef < -15)))


@pytest.mark.parametrize(
    ("sd", "smooth"), [(3, False), (None, True)], ids=["gaussian-sharp", "binomial-smooth"]
)
def test_engines_get_the_same_rules_and_agree(cmdstan, sd, smooth):
    """Each prior and each likelihood, with many rules. `test_routes.py` has every family."""
    data, model = friedman(250, sd), RuleEnsemble(max_rules=100, smooth=smooth)
    gibbs = fit(data, "y", model=model, draws=4000, robust=False)
    stan = fit(data, "y", model=model, engine="stan", draws=1500, robust=False)
    assert inside(gibbs).design.terms.factors == inside(stan).design.terms.factors
    assert inside(gibbs).design.table.labels == inside(stan).design.table.labels
    assert len(inside(gibbs).design.terms) == 7 + 100

    def everything(fitted):
        values = fitted.shapley(data.iloc[:6])
        parts = [values.draws(part).stack(value=["row", "feature"]) for part in values.parts]
        return np.dstack([*parts, values.baseline, *inside(fitted).draws.scales.values()])

    assert_same_distribution(everything(gibbs), everything(stan))


def test_the_default_prior_scales_are_as_documented():
    data = friedman(300, 3)
    table = read_training(data, "y")
    rule = [("x0", ">", 0.3), ("x1", ">", 0.5)]
    support = ((data.x0 > 0.3) & (data.x1 > 0.5)).mean()
    odds = support / (1 - support)
    plans = [
        RuleEnsemble(rules=[rule], **options).plan(
            table, table.likelihood, np.random.SeedSequence(0)
        )
        for options in ({}, {"support_exponent": 1, "length_exponent": 3}, {"smooth": True})
    ]
    scales = [plan.prior.rule_scale / plan.prior.length for plan in plans]
    assert scales[0] == pytest.approx([odds**0.5 / 4])
    assert scales[1] == pytest.approx([odds / 8])
    assert [plan.prior.tau_power for plan in plans] == [0, 0, 10]

    linear, rules = np.split(plans[2].design.terms.evaluate(table.x).T, [7], axis=1)
    left = (rules - linear @ np.linalg.lstsq(linear, rules)[0]).std(axis=0)
    sharp = odds**0.5 / 2
    expected = [sharp, sharp * np.sqrt(support * (1 - support)) / left[1], 4 / left[2]]
    assert scales[2] == pytest.approx(expected)


@pytest.fixture
def short_fit(monkeypatch):
    """One short chain that is never extended, so that several tables cost no more than one."""
    monkeypatch.setattr(running, "_THINNING_CAPS", (1, 1))
    return partial(quick_fit, chains=1, draws=300, warmup=200)


@pytest.mark.parametrize("smooth", [False, True], ids=["sharp", "smooth"])
def test_a_linear_truth_leaves_the_rule_part_near_zero(short_fit, smooth):
    squares, covered = [], []
    for seed in range(4):
        data = friedman(600, 1, seed)
        data["y"] = 6 * data.x0 - 4 * data.x1 + np.random.default_rng([1, seed]).normal(size=600)
        fitted = short_fit(data, "y", model=RuleEnsemble(smooth=smooth, max_rules=200))
        rule = fitted.shapley(data.head(100)).summary("rule")
        squares.append(rule["mean"] ** 2)
        covered.append((rule["lower"] <= 0) & (rule["upper"] >= 0))
    # Each feature has over 30 rules. One unshrunk term would fit noise of mean square 1 / 600.
    assert np.mean(squares) < 3 / 600
    assert np.mean(covered) > 0.95


def test_a_threshold_interaction_is_carried_by_its_rule(short_fit):
    errors = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.integers(45, 61, (800, 3)), columns=["age", "waist", "noise"])
        holds = (data.age > 52) & (data.waist <= 50)
        data["y"] = 5 * holds + rng.normal(size=800)
        fitted = short_fit(data, "y", model=RuleEnsemble(smooth=False, max_rules=200))
        line = fitted.summary(n_rules=1).iloc[-1]
        assert line.name == "age > 52 and waist ≤ 50"
        assert line["support"] == pytest.approx(holds.mean())
        assert line["importance"] == pytest.approx(line["mean"] * holds.std(ddof=0), rel=0.01)
        # Least squares that knows the rule is the yardstick, and the other rules cost little.
        known = np.column_stack([holds, np.ones(800), data.drop(columns="y")])
        sd = np.sqrt(np.linalg.inv(known.T @ known)[0, 0])
        errors.append((line["mean"] - 5, sd))
        assert 0.7 * sd < line["sd"] < 3 * sd
    difference, sd = np.transpose(errors)
    assert_within_error(difference.sum(), np.linalg.norm(sd))


def test_a_small_sample_is_not_pushed_into_an_exact_fit(short_fit):
    """Without its knee, the push on tau leaves most of these a tenth of their noise, or less."""
    shares = []
    for seed in range(5):
        data = pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 5)))
        fitted = short_fit(data, 4, model=RuleEnsemble(max_rules=600))
        shares.append(inside(fitted).draws.scales["sigma"].mean() / data[4].std())
    assert np.median(shares) > 0.6


def test_rules_that_separate_the_events_are_held_by_their_bound(short_fit, monkeypatch):
    def largest_log_odds(seed):
        data = pd.DataFrame(np.random.default_rng(seed).normal(size=(120, 2))).add_prefix("x")
        data["y"] = (data.x0.abs() > 0.7) & (data.x1 > -0.5)
        fitted = short_fit(data, "y", model=RuleEnsemble(max_rules=60))
        return np.quantile(np.abs(eta_draws(fitted, data)).max(axis=2), 0.9)

    bounded = list(map(largest_log_odds, range(3)))
    monkeypatch.setattr(ensemble, "LARGEST_SPREAD", np.inf)
    unbounded = list(map(largest_log_odds, range(3)))
    assert np.median(np.divide(unbounded, bounded)) > 3


@pytest.mark.parametrize("sd", [10, 1, None])
def test_defaults_converge(sd):
    fitted = fit(friedman(300, sd), "y", model=RuleEnsemble())
    assert fitted.diagnostics.converged
    assert len(fitted.summary()) == 7 + 20
