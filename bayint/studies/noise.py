"""Negative controls."""

import numpy as np
import pandas as pd

from bayint._support.arguments import check_count, listing
from bayint._support.errors import InputError
from bayint.data.foreign import as_pandas
from bayint.data.frames import check_frame


def add_noise(
    data: pd.DataFrame, n: int = 5, seed: int | None = None, prefix: str = "noise"
) -> pd.DataFrame:
    """A copy of `data` with `n` more columns of N(0, 1) noise, named noise1, noise2, ...

    They can have no effect, so what a model credits to them shows what chance alone produces.

    Parameters
    ----------
    data
        Any table.
    n
        The number of columns to add.
    seed
        Makes them repeatable.
    prefix
        Of their names.

    Examples
    --------
    >>> data = bayint.studies.add_noise(bayint.datasets.load_nhanes(), 2, seed=1)
    """
    table: pd.DataFrame = as_pandas(data)
    check_frame("data", table)
    check_count("n", n, 1)
    names = [f"{prefix}{k + 1}" for k in range(n)]
    if taken := [name for name in names if name in table.columns]:
        raise InputError(f"data already has the columns {listing(taken)}. Pass another prefix=.")
    # A stream of its own, in case the same seed simulated the data or an earlier set of controls.
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(names[0].encode())))
    return table.assign(**dict(zip(names, rng.normal(size=(n, len(table))), strict=True)))
