"""Attach labels to arrays, leaving the user's names exactly as they are."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayint._support.scales import Scale
from bayint._support.tables import Table

if TYPE_CHECKING:
    import xarray as xr


def name_index(names: Iterable[Hashable], name: str) -> "pd.Index[Any]":
    return pd.Index(list(names), name=name, tupleize_cols=False)


def row_index(frame: pd.DataFrame) -> "pd.Index[Any]":
    return frame.index.to_flat_index().rename("row")


def with_scale(table: pd.DataFrame, scale: Scale) -> pd.DataFrame:
    """State the table's scale in its top left corner, and in `attrs`."""
    table = Table(table)
    table.columns.name, table.attrs["scale"] = scale
    return table


def draws_array(values: NDArray[Any], *axes: "pd.Index[Any]", **attrs: str) -> "xr.DataArray":
    """Label values of shape (chains, draws, *axes)."""
    import xarray as xr

    coords: dict[Hashable, Any] = {
        "chain": np.arange(len(values)),
        "draw": np.arange(values.shape[1]),
    }
    coords |= {axis.name: axis.to_numpy() for axis in axes}
    return xr.DataArray(values, coords, dims=list(coords), attrs=attrs)
