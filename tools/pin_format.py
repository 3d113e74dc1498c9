"""Save small fits in the current file format, with their results, for the tests to keep opening.

Run it once for each new format. It never replaces a file.
"""

import json
import warnings
from pathlib import Path

import numpy as np

import bayint
from bayint.imputation import record
from bayint.posterior import imputing
from bayint.storage.migrations import FORMAT

FOLDER = Path(__file__).parents[1] / "tests" / "storage" / "saved"
PREDICTORS = ["age", "bmi", "sex", "smoking"]

warnings.simplefilter("ignore", bayint.ConvergenceWarning)
# Two imputations of a few draws keep the file small.
record.LEAST_IMPUTATIONS = record.MOST_IMPUTATIONS = imputing.LEAST_IMPUTATIONS = 2
imputing._FIRST_FEW, imputing._LEAST_DRAWS = 2, 10
data = bayint.datasets.load_nhanes().head(150)
rows = data[PREDICTORS].head(4)
copies = [data.assign(bmi=np.append(np.roll(data.bmi[:20], k), data.bmi[20:])) for k in (1, 2)]
at = np.arange(len(data))
made_up = data.assign(
    centre=at % 15,
    weight=1 + at % 4,
    years=1 + at * 7 % 10 + at / 1000,
    visits=data.sbp // 10 % 6,
    cause=np.array(["alive", "heart", "other"])[at * 11 // 4 % 3],
)
with_gaps = data.assign(bmi=data.bmi.mask(at % 10 == 9))
by_age = bayint.LinkedShrinkage(interactions="age")
survey = bayint.Survey("weight", psu="centre")
counts = {"family": "negative_binomial", "person_time": "years"}
causes = {"time": "years", "event": "heart", "censored": "alive"}
cases = {
    "linked": (data, "total_chol", {"model": bayint.LinkedShrinkage(unpenalized="sex")}),
    "rules": (data, "diabetes", {"model": bayint.RuleEnsemble(n_trees=20, max_rules=40)}),
    "imputed": (copies, "sbp", {"model": by_age}),
    "clusters": (made_up, "visits", {"model": by_age, "cluster": "centre"} | counts),
    "survey": (made_up, "cause", {"model": by_age, "survey": survey} | causes),
    "gaps": (with_gaps, "sbp", {"model": by_age, "family": "gamma", "missing": "impute"}),
}

FOLDER.mkdir(exist_ok=True)
rows.to_csv(FOLDER / "rows.csv", index=False)
for name, (table, outcome, options) in cases.items():
    fit = bayint.fit(table, outcome, PREDICTORS, chains=2, draws=10, seed=1, **options)
    values, asked = fit.shapley(rows), {"at": 5} if fit.time else {"interval": "observation"}
    expected = {
        "terms": fit.summary().index.tolist(),
        "coefficients": fit.summary()["mean"].tolist(),
        "predictions": fit.predict(rows.assign(years=2), **asked).to_numpy().tolist(),
        "fitted": fit.predict()["mean"].tolist() if name == "imputed" else None,
        "parameters": sorted(fit.to_arviz().posterior),
        **{part: values.summary(part)["upper"].tolist() for part in values.parts},
    }
    with (FOLDER / f"format-{FORMAT}-{name}.json").open("x", encoding="utf-8") as file:
        json.dump(expected, file)
    fit.save(FOLDER / f"format-{FORMAT}-{name}.nc", include_data=name == "imputed")
