"""What a newcomer waits for: the import, and a first fit with nothing compiled."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from common import python, show, timed

import bayint

FIT = """
import bayint
data = bayint.datasets.load_nhanes().head(300)
bayint.fit(data, {outcome!r}, model=bayint.{model}(), engine={engine!r}, seed=1)
"""


def cold_and_warm(script, writable=True):
    """In a copy of the package, with an empty home for its caches."""
    with TemporaryDirectory() as folder:
        package, source = Path(folder) / "bayint", Path(bayint.__file__).parent
        shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copytree(source.parent / "stan", package / "stan")
        for inner in [] if writable else list(package.glob("**/")):
            (inner / "__pycache__").touch()  # a file in the folder's place stops root as well
        environment = os.environ | {"XDG_CACHE_HOME": f"{folder}/cache"}
        cold, warm = (
            timed(lambda: python("-c", script, cwd=folder, env=environment)) for _ in "12"
        )
    return {"first": cold[0], "second": warm[0]}


if __name__ == "__main__":
    table = {"import bayint": cold_and_warm("import bayint")}
    for model in ("LinkedShrinkage", "RuleEnsemble"):
        for outcome in ("total_chol", "diabetes"):
            script = FIT.format(outcome=outcome, model=model, engine="gibbs")
            table[f"{model}, {outcome}"] = cold_and_warm(script)
    linked = {"outcome": "total_chol", "model": "LinkedShrinkage"}
    table["read-only install"] = cold_and_warm(FIT.format(**linked, engine="gibbs"), writable=False)
    table["Stan"] = cold_and_warm(FIT.format(**linked, engine="stan"))
    show("Seconds for a whole process", table)
