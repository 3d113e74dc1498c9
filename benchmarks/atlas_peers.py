"""Other software, as models in a coverage study: a released bayint, and mgcv."""

import json
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayint._support.errors import InputError
from bayint.data.columns import numbers_of_levels
from bayint.studies.estimates import Comparator, Estimate

HERE = Path(__file__).parent
# On a busy machine, threads in R's BLAS make mgcv many times slower.
ONE_THREAD = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def numbered(x):
    """Encoded rows, with plain names that any program takes."""
    return pd.DataFrame(x.T).add_prefix("x")


def categories(training):
    return [f"x{at}" for at, count in enumerate(numbers_of_levels(training.columns)) if count]


@cache
def released_worker(folder):
    """One for each process, as importing takes longer than a fit. It ends with its input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = sys.executable, HERE / "atlas_released.py", folder
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": folder}, **pipes)


@dataclass(frozen=True)
class Released(Comparator):
    """The default model of the bayint whose source is in `folder`."""

    folder: str
    draws: int

    def estimate(self, training, x, prob):
        worker = released_worker(self.folder)
        settings = {"family": training.family.name, "categorical": categories(training)}
        table = numbered(training.x).assign(y=training.y)
        pickle.dump((table, numbered(x), prob, settings | {"draws": self.draws}), worker.stdin)
        worker.stdin.flush()
        answer = pickle.load(worker.stdout)
        if isinstance(answer, str):
            raise InputError(answer)
        return Estimate(*answer)


@dataclass(frozen=True)
class Mgcv(Comparator):
    """`bam` with `s` for every number, `ti` for every pair, and select=TRUE."""

    rscript: str
    time_limit: float | None = field(default=None, repr=False)  # seconds; a longer fit has failed

    def estimate(self, training, x, prob):
        found = self.run(training, x)
        mean, se = (np.reshape(found[name], x.shape).T for name in ("shapley", "se"))
        margin = ndtri((1 + prob) / 2) * se
        p_values = np.reshape(found["p_values"], (len(x), len(x)))
        shapley = np.array([mean, mean - margin, mean + margin])
        return Estimate(shapley, np.array(found["eta"]), bool(found["converged"][0]), p_values)

    def run(self, training, x, discrete=True):
        """What atlas_mgcv.R writes, by name. `discrete` is the faster of bam's two methods."""
        with TemporaryDirectory() as folder:
            numbered(training.x).assign(y=training.y).to_csv(Path(folder, "train.csv"), index=False)
            numbered(x).to_csv(Path(folder, "test.csv"), index=False)
            script, family = HERE / "atlas_mgcv.R", training.family.name
            command = self.rscript, script, folder, family, str(discrete), *categories(training)
            try:
                done = subprocess.run(
                    command, capture_output=True, text=True, timeout=self.time_limit, env=ONE_THREAD
                )
            except subprocess.TimeoutExpired:
                raise InputError(f"mgcv took over {self.time_limit:g} seconds.") from None
            if done.returncode:
                raise InputError(f"mgcv failed: {' '.join(done.stderr.split())}")
            return json.loads(Path(folder, "found.json").read_text())
