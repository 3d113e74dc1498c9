"""Twenty imputed copies of a table from other tools, with their default methods."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

N_COPIES, ITERATIONS = 20, 5


def with_cumulative_hazard(table, outcome, time):
    """The Nelson-Aalen estimate at each row's time, as White and Royston (2009) advise."""
    times, which = np.unique(table[time], return_inverse=True)
    at_risk = np.cumsum(np.bincount(which)[::-1])[::-1]
    hazards = np.bincount(which, table[outcome], len(times)) / at_risk
    return table.assign(**{time: np.cumsum(hazards)[which]})


def copies_by(imputer, table, outcome, time, seed):
    """The imputer sees the outcome, and any time as a cumulative hazard."""
    table = table.reset_index(drop=True).astype({outcome: float})
    seen = table if time is None else with_cumulative_hazard(table, outcome, time)
    gappy = table.columns[table.isna().any()]
    return [table.assign(**{c: copy[c].to_numpy() for c in gappy}) for copy in imputer(seen, seed)]


def mice(rscript, table, seed):
    with TemporaryDirectory() as folder:
        given, made = Path(folder, "given.csv"), Path(folder, "made.csv")
        table.to_csv(given, index=False)
        script = Path(__file__).with_name("missing_mice.R")
        subprocess.run([rscript, script, given, made, str(seed)], check=True, capture_output=True)
        return [copy for _, copy in pd.read_csv(made).groupby(".imp")]


def miceforest(table, seed):
    from miceforest import ImputationKernel

    labels = table.columns.difference(table.select_dtypes("number").columns)
    table = table.astype(dict.fromkeys(labels, "category"))
    kernel = ImputationKernel(table, num_datasets=N_COPIES, random_state=seed)
    kernel.mice(ITERATIONS, num_threads=1)
    return [kernel.complete_data(number) for number in range(N_COPIES)]
