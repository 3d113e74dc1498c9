"""Processor time of rule ensembles and of values in probability, beside the last release.

`--released` names a checkout of it. `--only` takes a pattern for the titles.
"""

import json
import re
from pathlib import Path

from common import options, python, show

import bayint

CHECKOUT = Path(bayint.__file__).parents[1]
# These run in a checkout's folder, so they may use only what every release has.
START = """
import json, time, warnings, numpy as np, pandas as pd, bayint
warnings.simplefilter("ignore")
nhanes, quiet = bayint.datasets.load_nhanes(), dict(seed={seed}, progress=False)
def timed(call):
    began, result = time.process_time(), call()
    return time.process_time() - began, result
"""
RULES = """
data, model = pd.read_csv({path!r}), bayint.RuleEnsemble()
given = dict(predictors=data.columns.drop({outcome!r}), **{event})
fit = lambda rows, **more: bayint.fit(rows, {outcome!r}, model=model, **given, **quiet, **more)
fit(data.sample(400, random_state=0), draws=8, warmup=0, chains=1)  # loads or compiles the kernels
seconds, fitted = timed(lambda: fit(data))
found = fitted.diagnostics
print(json.dumps(dict(seconds=seconds, ESS=found.ess, converged=found.converged)))
"""
VALUES = """
fit = bayint.fit(nhanes, "diabetes", **quiet)
values = lambda n, **more: fit.shapley(nhanes.head(n), scale="response", **quiet, **more).summary()
exact = values({checked}, n_samples=len(nhanes))
seconds, found = timed(lambda: values({rows}))
errors = (found.head(len(exact))[["mean", "upper"]] - exact[["mean", "upper"]]).pow(2).mean() ** 0.5
print(json.dumps({{"seconds a row": seconds / {rows}, **(100 * errors).add_suffix(" error, %")}}))
"""
TABLES = {
    "concrete": ("compressive_strength", {}),
    "seismic_bumps": ("class", {"event": "hazardous"}),
    "rice": ("Class", {"event": "Cammeo"}),
}


def scripts(folder):
    for name, (outcome, event) in TABLES.items():
        path = str(folder.resolve() / f"{name}.csv.gz")
        yield f"rules, {name}", RULES.format(path=path, outcome=outcome, event=event)
    yield "values in probability", VALUES.format(rows=30, checked=4)


if __name__ == "__main__":
    given = options(__doc__, released="", only="", seed=1)
    checkouts = {"this": CHECKOUT} | ({"released": given.released} if given.released else {})
    for title, script in scripts(given.data):
        if re.search(given.only, title):
            whole = START.format(seed=given.seed) + script
            for name, folder in checkouts.items():
                show(f"{title}, {name}", [json.loads(python("-c", whole, cwd=folder).stdout)], 4)
