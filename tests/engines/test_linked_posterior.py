"""The linked shrinkage posterior against a peer, an integral, and the other engine."""

from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    as_sampled,
    assert_same_distribution,
    assert_within_error,
    cohort,
    eta_draws,
    fit,
    fit_by,
    inside,
    mean_and_error,
)
from scipy.linalg import null_space
from scipy.special import softmax
from sklearn.datasets import load_diabetes

from bayint import LinkedShrinkage
from bayint.engines.gibbs import model_samplers
from bayint.models import linked
from bayint.models.bases import bases_of
from bayint.terms.curves import Excess, Step

OPTIONS = {
    "default": {},
    "published": {"curvature": False},
    "main effects": {"interactions": "none"},
    "pairs": {"interactions": [("smoker", "age"), ("region", "smoker")]},
    "exposure": {"interactions": "smoker", "unpenalized": ["smoker", ("age", "smoker")]},
    "unshrunk main effects": {"unpenalized": ["age", "smoker", "region"]},
    "nothing shrunk": {"interactions": "none", "unpenalized": ["age", "smoker", "region"]},
    "additive": {"link": "additive"},
    "fixed scale": {"interaction_scale": 2.0},
}
CURVED = {name: options for name, options in OPTIONS.items() if name != "published"}
PREDICTORS = ["age", "smoker", "region"]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_matches_the_authors_program(engine, family):
    data = load_diabetes(as_frame=True, scaled=False).frame
    if family == "binomial":
        data["target"] = data["target"] > 140
    reference = pd.read_csv(Path(__file__).parents[1] / "reference" / f"diabetes_{family}.csv")
    fitted = fit(data, "target", model=LinkedShrinkage(curvature=False), engine=engine, draws=2500)
    draws = fitted.shapley(data.iloc[:20]).draws()
    draws = draws.sel(row=reference["row"].to_xarray(), feature=reference["feature"].to_xarray())

    # The reference's divergences are allowed for as if they halved its ESS.
    ess = reference["ess"].to_numpy() / 2
    mean, error = mean_and_error(draws)
    assert_within_error(mean - reference["mean"], np.hypot(error, reference["sd"] / np.sqrt(ess)))
    for end, share in (("lower", 0.025), ("upper", 0.975)):
        below, error = mean_and_error(draws.values < reference[end].to_numpy())
        assert_within_error(below - share, np.hypot(error, np.sqrt(0.025 * 0.975 / ess)))


@pytest.mark.parametrize("binary", [False, True], ids=["gaussian", "binomial"])
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_engines_agree(cmdstan, options, binary):
    data = cohort(120, binary=binary)
    settings = {"predictors": PREDICTORS, "model": LinkedShrinkage(**options), "draws": 2000}
    gibbs, stan = (fit(data, "y", engine=engine, **settings) for engine in ("gibbs", "stan"))
    assert set(gibbs.to_arviz().posterior) == set(stan.to_arviz().posterior)
    assert_same_distribution(parameters(gibbs), parameters(stan))


def parameters(fitted):
    posterior = as_sampled(fitted).to_arviz().posterior
    return np.dstack([np.atleast_3d(posterior[name]) for name in sorted(posterior)])


@pytest.mark.parametrize("route", ["resampled", "exact"])
def test_each_route_agrees_with_stan_on_curves(cmdstan, route):
    data, settings = cohort(500, binary=True), {"predictors": ["age", "smoker"], "draws": 1500}
    gibbs, stan = fit_by(route, data, "y", **settings), fit(data, "y", engine="stan", **settings)
    assert "age (bend)" in gibbs.summary().index
    assert_same_distribution(parameters(gibbs), parameters(stan))


def published_blocks(data, model):
    """The documented coding, by other means than the package's: (predictors, columns) for each."""
    age = ((data.age - data.age.mean()) / data.age.std()).to_numpy()
    region = pd.get_dummies(data.region).to_numpy() @ null_space(np.ones((1, 3))) * np.sqrt(3)
    coded = {"age": age[:, None], "smoker": 2.0 * data[["smoker"]].to_numpy(), "region": region}
    coded = {name: values - values.mean(axis=0) for name, values in coded.items()}
    blocks = [((name,), values) for name, values in coded.items()]
    for a, b in combinations(coded, 2):
        chosen = model.interactions
        if chosen in ("all", a, b) or (isinstance(chosen, tuple) and {a, b} in map(set, chosen)):
            products = coded[a][:, :, None] * coded[b][:, None, :]
            blocks.append(((a, b), products.reshape(len(data), -1)))
    return blocks


def blocks_of_design(fitted):
    """Straight blocks, and groups that bend, whose shrunk columns are in their relative sds."""
    posterior = inside(fitted)
    terms, table = posterior.design.terms, posterior.training
    relative = {}
    for basis in bases_of(table):
        relative |= zip(basis.curves, basis.variances, strict=True)
    straight, groups = defaultdict(list), defaultdict(list)
    for term, values in list(zip(terms, terms.evaluate(table.x), strict=True))[1:]:
        names = tuple(table.columns[factor.predictor].name for factor in term)
        if any(isinstance(factor, Step | Excess) for factor in term):
            own = groups[names, term if len(term) == 1 else "abrupt"]
        else:
            own = groups[names, "smooth"] if set(term) & set(relative) else straight[names]
        variance = np.prod([relative.get(factor, 1.0) for factor in term])
        variance *= 1.0 if own is straight.get(names) else linked.BEND_VARIANCE[len(term)]
        own.append(values * (1.0 if is_unpenalized(fitted.model, names) else np.sqrt(variance)))
    return (
        [(names, np.transpose(own)) for names, own in straight.items()],
        [(names, np.transpose(own)) for (names, _), own in groups.items()],
    )


def is_unpenalized(model, names):
    return (names[0] if len(names) == 1 else names) in model.unpenalized


def draw_from_prior(model, straight, groups, n_rows, noise, rng):
    """The scales by their names, and the variance of each block's coefficients."""
    size, room, floors = len(noise), 1.0, (0.0, 0.0)
    if model.curvature:
        n_free = sum(x.shape[1] for names, x in groups if is_unpenalized(model, names))
        n_straight = 1 + n_free + sum(x.shape[1] for _, x in straight)
        room = min(1.0, n_rows / (linked.ROWS_PER_TERM * n_straight))
        unit = room / max(n_rows, linked.LEAST_INFORMATION)
        floors = unit * linked.MAIN_FLOOR, unit * linked.GROUP_FLOOR
    tau = {name: room * np.abs(rng.standard_cauchy(size)) for (name, *_), _ in straight}
    tau_curve, tau_int = rng.uniform(0.01, 1, (2, size))

    def link(names):
        a, b = tau[names[0]], tau[names[-1]]
        return a * b if model.link == "product" else (a**2 + b**2) / 2

    shrunk = [
        link(names) + floors[0]
        if len(names) == 1
        else link(names) * (model.interaction_scale or tau_int)
        for names, _ in straight
    ]
    for names, _ in groups:
        median = tau_curve * (linked.GROUP_LINK * link(names) + floors[1])
        shrunk.append(rng.standard_cauchy(size) ** 2 * median)
    variances = [
        np.full(size, 100.0) if is_unpenalized(model, names) else noise * variance
        for (names, _), variance in zip(straight + groups, shrunk, strict=True)
    ]
    return tau | {"tau_curve": tau_curve, "tau_int": tau_int}, np.transpose(variances)


def assert_matches_integration(fitted, data, straight, groups, sigma_range, size=50_000):
    """Weights draws of the scales by their marginal likelihood: y ~ N(0, K + sigma^2 I)."""
    rng, model, n_rows = np.random.default_rng(0), fitted.model, len(data)
    y = ((data.y - data.y.mean()) / data.y.std()).to_numpy()
    noise = np.exp(2 * rng.uniform(*np.log(sigma_range), size))  # sigma^2, reweighted below
    scales, variances = draw_from_prior(model, straight, groups, n_rows, noise, rng)
    posterior = fitted.to_arviz().posterior
    drawn = {name: posterior[name] for name in ("tau_curve", "tau_int") if name in posterior}
    if "tau" in posterior:
        drawn |= {name: posterior.tau.sel(predictor=name) for name in posterior.predictor.values}
    drawn["sigma"], scales["sigma"] = posterior.sigma / data.y.std(), np.sqrt(noise)

    kernels = np.array([x @ x.T for _, x in straight + groups])
    log_weight = (0.5 if model.curvature else -1) * np.log(noise) - 0.001 / noise
    moments = []
    for some in np.split(np.arange(size), size // 1000):
        own = noise[some, None]
        covariance = (
            100 + np.tensordot(variances[some], kernels, 1) + own[..., None] * np.eye(n_rows)
        )
        inverse = np.linalg.inv(covariance)
        log_weight[some] -= (np.linalg.slogdet(covariance)[1] + inverse @ y @ y) / 2
        eta = y - own * (inverse @ y)
        moments.append(np.hstack([eta, eta**2 + own - own**2 * np.einsum("sii->si", inverse)]))
    moments = np.column_stack([np.vstack(moments), *(np.log(scales[name]) for name in drawn)])
    weight = softmax(log_weight)
    assert 1 / (weight @ weight) > 100, "too few draws carry the integral"
    expected = weight @ moments
    expected_error = np.sqrt(weight**2 @ (moments - expected) ** 2)

    eta = (eta_draws(as_sampled(fitted), data) - data.y.mean()) / data.y.std()
    found, error = mean_and_error(np.dstack([eta, eta**2, *map(np.log, drawn.values())]))
    assert_within_error(found - expected, np.hypot(error, expected_error))


@pytest.mark.parametrize("options", CURVED.values(), ids=CURVED)
def test_matches_integration_of_the_published_model(options):
    data, model = cohort(30, seed=3), LinkedShrinkage(**options | {"curvature": False})
    fitted = fit(data, "y", predictors=PREDICTORS, model=model, draws=5000)
    assert_matches_integration(fitted, data, published_blocks(data, model), [], (0.25, 1.8))


@pytest.mark.parametrize("options", CURVED.values(), ids=CURVED)
def test_matches_integration_of_the_model_with_curves(options):
    data, model = cohort(30, seed=3), LinkedShrinkage(**options)
    fitted = fit(data, "y", predictors=PREDICTORS, model=model, draws=5000)
    straight, groups = blocks_of_design(fitted)
    assert groups
    assert_matches_integration(fitted, data, straight, groups, (0.2, 1.8))


@pytest.mark.parametrize("in_blocks", [False, True], ids=["whole", "in blocks"])
def test_matches_integration_with_more_terms_than_rows(monkeypatch, in_blocks):
    """The prior then decides most, tau's median is lowered, and sigma moves with the terms."""
    monkeypatch.setattr(model_samplers, "gains_from_blocks", lambda prior: in_blocks)
    data = cohort(16, seed=3)
    data.loc[0, "bmi"] = 999
    fitted = fit(data, "y", draws=10_000)
    assert len(inside(fitted).design.terms) > len(data)
    straight, groups = blocks_of_design(fitted)
    assert_matches_integration(fitted, data, straight, groups, (0.01, 3), size=150_000)


@pytest.mark.parametrize("n_rows", [15, 120])
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_blocks_of_terms_give_the_same_posterior(monkeypatch, options, n_rows):
    data, settings = cohort(n_rows), {"model": LinkedShrinkage(**options), "draws": 3000}
    whole = fit(data, "y", PREDICTORS, **settings)
    monkeypatch.setattr(model_samplers, "gains_from_blocks", lambda prior: True)
    assert_same_distribution(parameters(fit(data, "y", PREDICTORS, **settings)), parameters(whole))


@pytest.mark.parametrize("binary", [False, True], ids=["gaussian", "binomial"])
def test_units_order_and_labels_do_not_matter(binary):
    data = cohort(80, binary=binary)
    disguised = data.assign(
        age=1e6 - 365 * data.age,
        bmi=data.bmi * 1e-9,
        smoker=np.where(data.smoker, "a", "b"),
        sex=(data.sex == "f") + 1,
        region=data.region.astype(str).map({"north": "a", "east": "c", "west": "b"}),
        y=data.y if binary else 5 - 1000 * data.y,
    ).iloc[:, ::-1]
    plain = fit(data, "y", draws=5000).shapley(data.iloc[:8]).draws()
    other = fit(disguised, "y", draws=5000, seed=2).shapley(disguised.iloc[:8]).draws()
    assert_same_distribution(plain, other.sel(feature=plain.feature) / (1 if binary else -1000))


def test_a_curve_is_found_and_not_mistaken_for_an_interaction():
    rng = np.random.default_rng(0)
    x, null = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 1500).T
    data = pd.DataFrame({"x": x, "null": null, "y": x**2 + rng.normal(size=1500)})
    default = fit(data, "y")
    published = fit(data, "y", model=LinkedShrinkage(curvature=False))

    def z_of_interaction(fitted):
        line = fitted.summary().loc["x × null"]
        return abs(line["mean"]) / line["sd"]

    assert z_of_interaction(default) < 3.5 < 10 < z_of_interaction(published)
    central = data.query("abs(x) < 2")
    main = default.shapley(central).summary("main").query("feature == 'x'")
    assert np.std(main["mean"].to_numpy() - central.x**2) < 0.15 * np.std(central.x**2)
    assert default.shapley().importance().loc["null", "plug_in"] < 0.1
