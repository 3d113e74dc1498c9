"""The comparison of Kasperek (2024): each approach against Shapley values by refitting."""

from common import options, show, split_table
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from bayint import studies

NUMERIC = "interventional", "gaussian", "copula", "empirical", "combined", "ctree"

if __name__ == "__main__":
    given = options(__doc__, rows=100, trees=50, only="")
    tasks = {
        "rice": (
            ["Convex_Area"],
            make_pipeline(StandardScaler(), LogisticRegression(C=1e6, solver="newton-cholesky")),
            "Class",
            {"approaches": NUMERIC, "shares": (0.6, 1), "event": "Osmancik"},
        ),
        "concrete": (
            [],
            XGBRegressor(n_estimators=100, max_depth=3),
            "compressive_strength",
            {"approaches": NUMERIC, "shares": (0.2, 1)},
        ),
        "seismic_bumps": (
            ["nbumps5", "nbumps6", "nbumps7", "nbumps89", "maxenergy"],
            RandomForestClassifier(given.trees, min_samples_leaf=10),
            "class",
            {"shares": [0.2], "n_samples": 500, "event": "hazardous"},
        ),
    }
    for name, (without, learner, outcome, settings) in tasks.items():
        if not name.startswith(given.only):
            continue
        train, test = split_table(given.data, name, without)
        rows = test.head(given.rows)
        table = studies.approximation(
            learner, train, outcome, rows, progress=False, **settings
        ).table
        show(name, table.assign(error=table["error"].map("{:.4g}".format)))
