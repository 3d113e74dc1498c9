"""Cross-validated R² on the achievement table with five noise columns, as in the RuleSHAP paper."""

import numpy as np
import pandas as pd
from common import bart, options, show
from imodels import RuleFitRegressor
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LassoCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import bayint

OUTCOME = "MeanFYG"


def squared_errors(table, train, test):
    x, y = pd.get_dummies(table.drop(columns=OUTCOME)).to_numpy(float), table[OUTCOME].to_numpy()
    predicted = {}
    for name, smooth in (("rule ensemble", True), ("rule ensemble, published", False)):
        model = bayint.RuleEnsemble(smooth=smooth)
        fit = bayint.fit(table.iloc[train], OUTCOME, model=model, seed=0, progress=False)
        predicted[name] = fit.predict(table.iloc[test])["mean"].to_numpy()
    peers = {
        "forest": RandomForestRegressor(
            500, max_features=1 / 3, min_samples_leaf=5, random_state=0
        ),
        "RuleFit": RuleFitRegressor(random_state=0),
        "tree": GridSearchCV(DecisionTreeRegressor(min_samples_leaf=7), {"max_depth": range(1, 7)}),
        "lasso": make_pipeline(StandardScaler(), LassoCV()),
    }
    predicted |= {
        name: peer.fit(x[train], y[train]).predict(x[test]) for name, peer in peers.items()
    }
    predicted["BART"] = bart(x[train], y[train], x[test], seed=0)
    return pd.DataFrame({name: (y[test] - values) ** 2 for name, values in predicted.items()})


if __name__ == "__main__":
    chosen = options(__doc__, folds=10)
    students = pd.read_csv(chosen.data / "achievement_synthetic.csv.gz").drop(columns="Credits")
    students = bayint.studies.add_noise(students.dropna(), 5, seed=0)
    folds = KFold(chosen.folds, shuffle=True, random_state=0).split(students)
    errors = pd.concat(Parallel(-1)(delayed(squared_errors)(students, *fold) for fold in folds))
    shares = errors / np.var(students[OUTCOME])
    gaps = shares.sub(shares["rule ensemble"], axis=0)
    show("Achievement", {"R²": 1 - shares.mean(), "se of the gap to the rule ensemble": gaps.sem()})
