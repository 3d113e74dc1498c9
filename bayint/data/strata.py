"""Strata of rows, from a user's `by=`."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayint._support.arguments import listing
from bayint._support.arrays import Ints
from bayint._support.errors import InputError
from bayint.data.frames import row_values

MAX_STRATA = 100


class Strata(NamedTuple):
    labels: pd.DataFrame  # a row for each stratum, a column for each of `by`
    codes: Ints  # (frames, rows): the position of each row's stratum


def read_strata(by: Any, frames: Sequence[pd.DataFrame], taken: Collection[str]) -> Strata:
    """`by` is None, a column's name, a value for each row, a function of a frame that gives those,
    or a list of such.

    The frames are imputations of the same rows. Missing values make a stratum of their own.
    The labels avoid the names that are `taken`.
    """
    keys = [] if by is None else by if isinstance(by, list) else [by]
    values = [
        pd.concat([row_values("by", key(f) if callable(key) else key, f) for f in frames])
        for key in keys
    ]
    names: list[Hashable] = []
    for column in values:
        name = "stratum" if column.name is None else column.name
        names.append(f"{name} #{len(names) + 1}" if name in names or name in taken else name)
    n_rows = len(frames[0])
    codes = np.zeros(n_rows * len(frames), dtype=np.int64)
    for column in values:
        positions, levels = pd.factorize(column, sort=True, use_na_sentinel=False)
        codes = np.unique(codes * len(levels) + positions, return_inverse=True)[1]
    firsts = np.unique(codes, return_index=True)[1]
    if len(firsts) > MAX_STRATA:
        raise InputError(
            f"by= ({listing(names)}) makes {len(firsts):,} strata, and the limit is {MAX_STRATA}. "
            "Group a numeric column first, as in by=pd.cut(data['age'], [0, 40, 60, 120])."
        )
    labels = pd.DataFrame(
        {at: column.array[firsts] for at, column in enumerate(values)}, index=range(len(firsts))
    ).set_axis(pd.Index(names, tupleize_cols=False), axis=1)

    by_frame = codes.reshape(len(frames), n_rows)
    counts = np.array([np.bincount(each, minlength=len(firsts)) for each in by_frame])
    if not counts.all():
        raise InputError(
            f"The stratum {listing(labels.iloc[counts.min(axis=0).argmin()])} of by= is empty in "
            "some imputations. Merge it with another."
        )
    return Strata(labels, by_frame)
