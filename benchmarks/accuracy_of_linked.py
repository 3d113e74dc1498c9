"""The accuracy study of van de Wiel et al.: 1,000 HELIUS rows against least squares on all."""

import adelie
import numpy as np
import pandas as pd
import shap
from common import PUBLISHED, helius, options, published_plan, tuned_forest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LassoCV

import bayint
from bayint.data.training import read_training
from bayint.shapley import closed_form, reductions
from bayint.shapley.outputs import Linear

MAIN_ONLY = bayint.LinkedShrinkage(curvature=False, interactions="none")
N_EXPLAINED = 50


def hierarchical_lasso(values, y, predictors):
    """Lim and Hastie's overlapping groups: each predictor, and each pair with its main effects."""
    sets = [frozenset(row) - {-1} for row in predictors[1:].tolist()]
    groups = [[t for t, term in enumerate(sets) if term <= group] for group in dict.fromkeys(sets)]
    members, sizes = np.concatenate(groups), [len(group) for group in groups]
    x = np.asfortranarray(values[:, 1:][:, members])
    inputs = {"X": x, "glm": adelie.glm.gaussian(y), "groups": np.cumsum([0, *sizes[:-1]])}
    tuning = adelie.cv_grpnet(
        **inputs, min_ratio=0.01, lmda_path_size=30, seed=0, progress_bar=False
    )
    path = adelie.grpnet(
        **inputs, lmda_path=tuning.lmdas[: tuning.best_idx + 1], progress_bar=False
    )
    return np.append(path.intercepts[-1], np.bincount(members, path.betas[-1].toarray()[0]))


def one_split(table, seed):
    whole = read_training(table, "sbp")
    train, test = np.split(np.random.default_rng(seed).permutation(len(table)), [1000])
    explained = test[:N_EXPLAINED]
    design = published_plan(whole).design
    values, y = design.terms.evaluate(whole.x).T, whole.y
    attribution, _ = closed_form.of_each_predictor(design.terms, *[whole.x[:, explained]] * 2)
    true_coef = np.linalg.lstsq(values, y)[0]

    def shapley(coef):
        return reductions.all_draws(Linear(attribution, coef[:, None]))[0]

    def errors(predicted, shapley_values, coef=np.nan):
        squares = (coef - true_coef) ** 2
        return {
            "R²": 1 - np.mean((y[test] - predicted) ** 2) / y[test].var(),
            **{f"{n} rmse": np.sqrt(squares[p.terms].mean()) for n, p in design.parts.items()},
            "Shapley rmse": np.sqrt(np.mean((shapley_values - shapley(true_coef)) ** 2)),
        }

    def in_common_terms(model):
        """The fit's own coding is centred on its rows, but spans the same functions."""
        fit = bayint.fit(table.iloc[train], "sbp", model=model, seed=seed, progress=False)
        return np.linalg.lstsq(values[:3000], fit.predict(table.iloc[:3000])["mean"])[0]

    lasso = LassoCV().fit(values[train, 1:], y[train])
    coefs = {
        "linked shrinkage": in_common_terms(PUBLISHED),
        "main effects only": in_common_terms(MAIN_ONLY),
        "least squares": np.linalg.lstsq(values[train], y[train])[0],
        "lasso": np.append(lasso.intercept_, lasso.coef_),
        "hierarchical lasso": hierarchical_lasso(values[train], y[train], design.terms.predictors),
    }
    found = {name: errors(values[test] @ coef, shapley(coef), coef) for name, coef in coefs.items()}

    x = whole.x.T  # one column for each predictor, so that the players are the same
    forests = {
        "default forest": RandomForestRegressor(random_state=0, n_jobs=-1).fit(x[train], y[train]),
        "tuned forest": tuned_forest().fit(x[train], y[train]).best_estimator_,
    }
    for name, forest in forests.items():
        explanation = shap.TreeExplainer(forest, x[explained])(x[explained], check_additivity=False)
        found[name] = errors(forest.predict(x[test]), explanation.values)
    return pd.DataFrame(found).T


if __name__ == "__main__":
    chosen = options(__doc__, splits=25)
    cohort = helius(chosen.data)
    splits = pd.concat(one_split(cohort, seed) for seed in range(chosen.splits))
    print(splits.groupby(level=0, sort=False).agg(["mean", "sem"]).round(4).to_string())
