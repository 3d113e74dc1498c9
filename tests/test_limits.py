"""Input past a limit is refused before memory is spent."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource, warnings
import numpy as np, pandas as pd
from sklearn.linear_model import Ridge
import bayint
from bayint import studies

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)

def table(n, p):
    return pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x").assign(y=rng.normal(size=n))

def fit(data, **options):
    return bayint.fit(data, "y", progress=False, **options)

small, long = table(200, 8), table(200_000, 8)
fitted = fit(small)
fitted.shapley(small[:2], approach="gaussian", progress=False)
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 600_000_000, -1))
for call in [
    lambda: fit(table(300, 2000)),
    lambda: fit(long.assign(x0=long.index % 501), categorical="x0"),
    lambda: fit(long.assign(x0=long.index % 400, x1=long.index % 401), categorical=["x0", "x1"]),
    lambda: fit(small, model=bayint.RuleEnsemble(max_depth=7)),
    lambda: fit(small, draws=10_000_000),
    lambda: fitted.shapley(long).draws(),
    lambda: fitted.shapley(long, approach="gaussian", max_coalitions=10**6),
    lambda: fitted.shapley(pd.concat([long] * 6), approach="gaussian"),
    lambda: fitted.effects("x0", data=long, by="x1"),
    lambda: studies.shapley_by_refitting(Ridge(), table(50, 40), "y", table(50, 40)),
]:
    try:
        call()
    except ValueError as error:
        print(error)
"""
REMEDIES = [
    "Use fewer predictors",
    "Merge levels",
    "merge levels of 'x1', 'x0'",
    "from 1 to 6",
    "fewer draws",
    "Explain fewer rows",
    "65,536",
    "Explain fewer rows",
    "pd.cut",
    "Choose fewer",
]


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_each_refusal_comes_under_a_cap_on_memory_and_says_what_to_change():
    printed = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    for message, remedy in zip(printed.stdout.splitlines(), REMEDIES, strict=True):
        assert remedy in message
