"""Coverage of effects under confounding, for every family and measure; and with imputed values.

A line gives coverage with its Monte Carlo error, the bias in sds of the estimate, the interval
score, and the same for corrected=False. For a Gaussian outcome it adds the width beside that of
least squares with HC1 errors. --peer also runs DoubleML, with boosted trees.
"""

from itertools import product

import numpy as np
import pandas as pd
import statsmodels.api as sm
from common import DEFAULT_MODELS, FAMILIES, options, show, timed, without_extensions
from joblib import Parallel, delayed
from scipy import special

import bayint
from bayint.families.choosing import FAMILIES as KINDS

N_CONFOUNDERS, EFFECT, POPULATION = 12, 0.4, 1_000_000
DESIGNS = "binary", "numeric", "rare", "curved", "varying", "stratum"
MEASURES = {"gaussian": ["mean_difference"], "gamma": ["mean_difference", "mean_ratio"]}
MEASURES |= {"binomial": ["risk_difference", "risk_ratio", "odds_ratio"]}
MEASURES |= {name: ["rate_difference", "rate_ratio"] for name in ("poisson", "negative_binomial")}
# For a time to event, in place of a family: the baseline's cumulative hazard. The shares censored
# are about 55%, 85% and 95%.
HAZARDS = {
    "rising": lambda t: 1.4 * t**2,
    "falling": lambda t: 0.3 * t**0.5,
    "bathtub": lambda t: 0.045 * (t**0.3 + t**5),
}
MEASURES |= {name: ["hazard_ratio", "risk_difference", "risk_ratio"] for name in HAZARDS}
AT = 0.8
SCALES = {"difference": np.asarray, "ratio": np.log, "odds_ratio": special.logit}


def cohort(design, n_rows, rng):
    """The predictors; eta without exposure, and its rise with it; and the stratum of interest.

    Each confounder is strong for the exposure, and weak for the outcome.
    """
    c = rng.normal(size=(N_CONFOUNDERS, n_rows))
    burden, rise, inside = c.sum(axis=0) / np.sqrt(N_CONFOUNDERS), EFFECT, np.full(n_rows, True)
    if design == "curved":
        burden = (c[0] ** 2 - 1 + c[1] * c[2] + 1.5 * np.abs(c[3]) + 2 * burden - 1.2) / 2.8
    if design == "varying":
        rise = EFFECT + 0.3 * c[0]
    if design == "stratum":  # which is no predictor
        inside = rng.random(n_rows) < 0.5
        rise = np.where(inside, EFFECT, -EFFECT)
    exposure = 1.0 * (1.2 * burden + rng.logistic(size=n_rows) > (2.35 if design == "rare" else 0))
    if design == "numeric":
        exposure = 1.5 * burden + rng.normal(size=n_rows)
        rise /= 2
    table = pd.DataFrame(c.T).add_prefix("c").assign(exposure=exposure)
    return table, 0.35 * burden - 0.7, rise, inside


def true_effects(design, family):
    table, eta, rise, inside = cohort(design, POPULATION, np.random.default_rng(0))
    before = eta + rise * table["exposure"].to_numpy() * (design == "numeric")
    etas = np.array([before, before + rise])[:, inside]
    if family in HAZARDS:
        means = -np.expm1(-np.exp(etas) * HAZARDS[family](AT))
    else:
        means = KINDS[family].link.mean(etas)
    marginal = {m: np.diff(_scale(m)(means.mean(axis=1))).item() for m in MEASURES[family]}
    return marginal | {"hazard_ratio": np.diff(etas.mean(axis=1)).item()}


def outcome(family, eta, noise, rng):
    """Its columns, and the arguments that fit it."""
    if family in HAZARDS:
        grid, end = np.linspace(0, 1.1, 5000) ** 2, np.minimum(rng.uniform(0.3, 2, len(eta)), 1.2)
        time = np.interp(rng.exponential(size=len(eta)) / np.exp(eta), HAZARDS[family](grid), grid)
        return {"y": time < end, "time": np.minimum(time, end)}, {"time": "time"}
    kind = KINDS["negative_binomial" if family == "poisson" else family]  # so, overdispersed
    return {"y": kind.simulate(eta, noise, 2.0, rng)}, {"family": family}


def _scale(measure):
    return SCALES.get(measure) or SCALES[measure.split("_")[1]]


def replicate(design, family, n_rows, model, seed, peer):
    """Lines of (method, measure, estimate, lower, upper, seconds), with ratios as logs."""
    without_extensions()
    rng = np.random.default_rng(seed)
    table, eta, rise, inside = cohort(design, n_rows, rng)
    noise = np.where(table["exposure"] * (design == "rare"), 2.5, 1)
    columns, settings = outcome(family, eta + rise * table["exposure"].to_numpy(), noise, rng)
    settings |= {"model": DEFAULT_MODELS[model], "chains": 1, "draws": 1000}
    fitting, fit = timed(
        lambda: bayint.fit(table.assign(**columns), "y", seed=seed[-1], progress=False, **settings)
    )
    by, lines = inside if design == "stratum" else None, []
    for measure, corrected in product(MEASURES[family], (True, False)):
        asked = {"by": by, "measure": measure, "corrected": corrected}
        if family in HAZARDS and measure != "hazard_ratio":
            asked["at"] = AT
        seconds, effect = timed(lambda asked=asked: fit.effects("exposure", **asked))
        figures = effect[["mean", "lower", "upper"]].to_numpy()[-1]
        figures = np.log(figures) if measure.endswith("ratio") else figures
        lines.append(
            ("bayint" if corrected else "uncorrected", measure, *figures, fitting + seconds)
        )
    table, y, first = table[inside], columns["y"][inside], MEASURES[family][0]
    if family == "gaussian":
        found = sm.OLS(y, sm.add_constant(table)).fit(cov_type="HC1")
        ends = found.conf_int().loc["exposure"]
        lines.append(("least squares", first, found.params["exposure"], *ends, np.nan))
    if peer and family in ("gaussian", "binomial"):
        seconds, figures = timed(lambda: double_ml(table.assign(y=1.0 * y), design, seed[-1]))
        lines.append(("DoubleML", first, *figures, seconds))
    return lines


def double_ml(table, design, seed):
    import doubleml
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    np.random.seed(seed)  # noqa: NPY002  (its folds take no seed)
    small = {"max_depth": 3, "learning_rate": 0.08, "max_iter": 100}
    data, outcome = (
        doubleml.DoubleMLData(table, "y", "exposure"),
        HistGradientBoostingRegressor(**small),
    )
    if design == "numeric":
        found = doubleml.DoubleMLPLR(data, outcome, outcome).fit()
    else:
        found = doubleml.DoubleMLIRM(data, outcome, HistGradientBoostingClassifier(**small)).fit()
    return found.coef[0], *found.confint().iloc[0]


def scores(lines, truth):
    """For each measure and method."""
    table = pd.DataFrame(lines, columns=["method", "measure", "mean", "lower", "upper", "seconds"])
    true = table["measure"].map(truth)
    miss = np.maximum(table["lower"] - true, 0) + np.maximum(true - table["upper"], 0)
    width = table["upper"] - table["lower"]
    table = table.assign(coverage=miss == 0, bias=table["mean"] - true, width=width)
    groups = table.assign(score=width + 40 * miss).groupby(["measure", "method"], sort=False)
    found = groups[["coverage", "bias", "width", "score", "seconds"]].mean()
    error = np.sqrt(found["coverage"] * (1 - found["coverage"]) / groups.size())
    return found.assign(error=error, bias=found["bias"] / groups["mean"].std())


def as_line(methods):
    own = methods.loc["bayint"]
    line = "{coverage:.3f}±{error:.3f} bias {bias:+.2f} score {score:.3g} {seconds:.2f} s"
    others = (
        f"{name} {other.coverage:.2f}, bias {other.bias:+.2f}, our width ×"
        f"{own.width / other.width:.2f}, our score ×{own.score / other.score:.2f}"
        + (f", {other.seconds:.2f} s" if name == "DoubleML" else "")
        for name, other in methods.drop("bayint").iterrows()
    )
    return " | ".join([line.format(**own), *others])


def imputation(data, lost, rng):
    """x from its regression on the other columns, with parameters drawn from their posterior."""
    known = np.column_stack([np.ones(len(data)), data.drop(columns="x")])
    coef, (squares,), *_ = np.linalg.lstsq(known[~lost], data.x[~lost])
    variance = squares / rng.chisquare(np.sum(~lost) - known.shape[1])
    coef = rng.multivariate_normal(coef, variance * np.linalg.inv(known[~lost].T @ known[~lost]))
    return data.assign(x=data.x.mask(lost, rng.normal(known @ coef, np.sqrt(variance))))


def incomplete(seed):
    """30% of x is missing among 500 rows, more often where the outcome is high."""
    without_extensions()
    rng = np.random.default_rng(seed)
    z, w, own, noise = rng.normal(size=(4, 500))
    data = pd.DataFrame({"x": 0.6 * z + 0.8 * own, "z": z, "w": w})
    data["y"] = 0.5 * data.x + 0.5 * z + noise
    lost = (data.y + rng.logistic(size=len(data))).rank(pct=True).to_numpy() > 0.7
    copies = [imputation(data, lost, rng) for _ in range(20)]
    tables = {"20 imputations": copies, "one imputation": copies[0], "complete cases": data[~lost]}
    fits = (
        bayint.fit(t, "y", chains=1, draws=250, seed=seed, progress=False) for t in tables.values()
    )
    effects = (fit.effects("x").loc[0, ["mean", "lower", "upper"]] for fit in fits)
    return [(name, "x", *effect, np.nan) for name, effect in zip(tables, effects, strict=True)]


if __name__ == "__main__":
    chosen = options(
        __doc__,
        tables=False,
        designs=[*DESIGNS, "imputed"],
        families=[*FAMILIES, *HAZARDS],
        sizes=[200, 2000, 20_000],
        models=list(DEFAULT_MODELS),
        replicates=200,
        seed=0,
        jobs=2,
        peer=0,
    )
    run, count = Parallel(chosen.jobs), range(chosen.replicates)
    designs = [design for design in chosen.designs if design in DESIGNS]
    for cell in product(designs, chosen.families, chosen.sizes, chosen.models):
        key = chosen.seed, DESIGNS.index(cell[0]), cell[2]
        found = run(delayed(replicate)(*cell, (*key, r), chosen.peer) for r in count)
        table = scores([line for lines in found for line in lines], true_effects(*cell[:2]))
        for measure, methods in table.groupby(level=0, sort=False):
            label = " ".join(map(str, (*cell, measure))).ljust(50)
            print(label, as_line(methods.droplevel(0)), flush=True)
    if "imputed" in chosen.designs:
        found = run(delayed(incomplete)(r) for r in count)
        show(incomplete.__doc__, scores([line for lines in found for line in lines], {"x": 0.5}))
