"""The linked shrinkage posterior against a peer, an integral, and the other engine."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_same_distribution,
    assert_within_error,
    cohort,
    eta_draws,
    fit,
    mean_and_error,
)
from scipy.interpolate import CubicSpline
from scipy.linalg import null_space, orth
from sklearn.datasets import load_diabetes

from bayint import LinkedShrinkage
from bayint.engines.gibbs import model_samplers
from bayint.privacy import blurred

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
    posterior = fitted.to_arviz().posterior
    return np.dstack([np.atleast_3d(posterior[name]) for name in sorted(posterior)])


def coded_by_hand(data):
    """The documented coding, by other means than the package's."""
    age = ((data.age - data.age.mean()) / data.age.std()).to_numpy()
    region = pd.get_dummies(data.region).to_numpy() @ null_space(np.ones((1, 3))) * np.sqrt(3)
    coded = {"age": age[:, None], "smoker": 2.0 * data[["smoker"]].to_numpy(), "region": region}
    knots = blurred(np.quantile(age, [0.05, 0.35, 0.65, 0.95]), np.sort(age), 0.0, 1.0)
    spline, inside = CubicSpline(knots, np.eye(4), bc_type="natural"), age.clip(*knots[[0, -1]])
    basis = spline(inside) + spline(inside, 1) * (age - inside)[:, None]
    line = orth(np.column_stack([np.ones_like(age), age]))
    curves = orth(basis - line @ (line.T @ basis), rcond=1e-9) * np.sqrt(len(age) - 1)
    return {name: values - values.mean(axis=0) for name, values in coded.items()}, curves


def posterior_by_integration(data, model, size=60_000):
    """Mean and error of eta and its square, weighting prior scales by their marginal likelihood."""
    rng = np.random.default_rng(0)
    coded, curves = coded_by_hand(data)
    tau = {name: np.abs(rng.standard_cauchy(size)) for name in coded}
    tau_curve, tau_int = rng.uniform(0.01, 1, (2, size))
    noise = np.exp(rng.uniform(np.log(0.08), np.log(2), size))  # sigma^2, reweighted below

    def variance(key, shrunk):
        return np.full(size, 100.0) if key in model.unpenalized else noise * shrunk

    blocks = [(np.ones((len(data), 1)), np.full(size, 100.0))]
    blocks += [(coded[name], variance(name, tau[name] ** 2)) for name in coded]
    if model.curvature:
        blocks.append((curves, variance("age", tau["age"] ** 2 * tau_curve)))
    for a, b in combinations(coded, 2):
        chosen = model.interactions
        if chosen in ("all", a, b) or (isinstance(chosen, tuple) and {a, b} in map(set, chosen)):
            link = tau[a] * tau[b] if model.link == "product" else (tau[a] ** 2 + tau[b] ** 2) / 2
            products = (coded[a][:, :, None] * coded[b][:, None, :]).reshape(len(data), -1)
            blocks.append((products, variance((a, b), link * (model.interaction_scale or tau_int))))
    x = np.hstack([columns for columns, _ in blocks])
    prior = np.column_stack([v for columns, v in blocks for _ in columns.T])

    y = ((data.y - data.y.mean()) / data.y.std()).to_numpy()
    precision = x.T @ x / noise[:, None, None] + np.eye(x.shape[1]) / prior[:, None]
    covariance = np.linalg.inv(precision)
    coef = covariance @ (x.T @ y) / noise[:, None]
    log_weight = -0.5 * (
        len(y) * np.log(noise)
        + np.log(prior).sum(axis=1)
        + np.linalg.slogdet(precision)[1]
        + (y @ y - coef @ (x.T @ y)) / noise
    )
    log_weight -= np.log(noise) + 0.001 / noise
    weight = np.exp(log_weight - log_weight.max())
    weight /= weight.sum()
    eta = coef @ x.T
    moments = np.hstack([eta, eta**2 + np.einsum("ri,sir->sr", x, covariance @ x.T)])
    mean = weight @ moments
    return mean, np.sqrt(weight**2 @ (moments - mean) ** 2)


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_matches_integration_of_the_documented_model(options):
    data, model = cohort(40, seed=3), LinkedShrinkage(**options)
    expected, expected_error = posterior_by_integration(data, model)
    fitted = fit(data, "y", predictors=PREDICTORS, model=model, draws=10_000)
    eta = (eta_draws(fitted, data) - data.y.mean()) / data.y.std()
    found, error = mean_and_error(np.dstack([eta, eta**2]))
    assert_within_error(found - expected, np.hypot(error, expected_error))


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
