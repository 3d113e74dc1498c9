"""Simulated clustered rows, of any family."""

import numpy as np
import pandas as pd

from bayint.families.choosing import FAMILIES

SLOPES = {"within": 0.5, "between": 0.3}
LEVELS = {"binomial": -0.7}


def clustered(family, n_clusters, size, sd=0.8, seed=0):
    """A table with a predictor at each level, and the options that fit its outcome `y`."""
    rng = np.random.default_rng(seed)
    centre = rng.permutation(
        np.repeat(np.arange(n_clusters), 1 + rng.poisson(size - 1, n_clusters))
    )
    within, between = rng.normal(size=len(centre)), rng.normal(size=n_clusters)[centre]
    eta = SLOPES["within"] * within + SLOPES["between"] * between + LEVELS.get(family, 0)
    eta += sd * rng.normal(size=n_clusters)[centre]
    y = FAMILIES[family].simulate(eta, 1.0, 2.0, rng)
    table = pd.DataFrame({"within": within, "between": between, "centre": centre, "y": y})
    if family != "survival":
        return table, {"family": family}
    end = rng.uniform(0.2, 2, len(y))
    return table.assign(time=np.minimum(y, end), y=y < end), {"time": "time"}


def surveyed(family, n_strata=15, n_psus=2, size=20, seed=0):
    """The same, in PSUs that are numbered within strata, with weights that follow `within`."""
    table, options = clustered(family, n_strata * n_psus, size, 0.3, seed)
    stratum, psu = divmod(table.pop("centre"), n_psus)
    return table.assign(weight=1000 * np.exp(0.5 * table.within), stratum=stratum, psu=psu), options
