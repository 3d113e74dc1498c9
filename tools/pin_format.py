"""Save small fits in the current file format, with their results, for the tests to keep opening.

Run it once for each new format. It never replaces a file.
"""

import json
import warnings
from pathlib import Path

import numpy as np

import bayint
from bayint.storage.migrations import FORMAT

FOLDER = Path(__file__).parents[1] / "tests" / "storage" / "saved"
PREDICTORS = ["age", "bmi", "sex", "smoking"]

warnings.simplefilter("ignore", bayint.ConvergenceWarning)
data = bayint.datasets.load_nhanes().head(150)
rows = data[PREDICTORS].head(4)
copies = [data.assign(bmi=np.append(np.roll(data.bmi[:20], k), data.bmi[20:])) for k in (1, 2)]
cases = {
    "linked": (data, "total_chol", bayint.LinkedShrinkage(unpenalized="sex")),
    "rules": (data, "diabetes", bayint.RuleEnsemble(n_trees=20, max_rules=40)),
    "imputed": (copies, "sbp", bayint.LinkedShrinkage(interactions="age")),
}

FOLDER.mkdir(exist_ok=True)
rows.to_csv(FOLDER / "rows.csv", index=False)
for name, (table, outcome, model) in cases.items():
    fit = bayint.fit(table, outcome, PREDICTORS, model=model, chains=2, draws=10, seed=1)
    values = fit.shapley(rows)
    expected = {
        "terms": fit.summary().index.tolist(),
        "coefficients": fit.summary()["mean"].tolist(),
        "predictions": fit.predict(rows, interval="observation").to_numpy().tolist(),
        "fitted": fit.predict()["mean"].tolist() if name == "imputed" else None,
        "parameters": sorted(fit.to_arviz().posterior),
        **{part: values.summary(part)["upper"].tolist() for part in values.parts},
    }
    with (FOLDER / f"format-{FORMAT}-{name}.json").open("x", encoding="utf-8") as file:
        json.dump(expected, file)
    fit.save(FOLDER / f"format-{FORMAT}-{name}.nc", include_data=name == "imputed")
