"""The file: a group of arrays for each imputation, and a description of the rest.

docs/saving.md gives the layout. A change to it needs a step in migrations.py.

HDF5 never opens the file itself: it crashes the interpreter after meeting a full disk, and reports
another program's lock as it does damage.
"""

from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from bayint._support.atomic import written_whole
from bayint._support.errors import InputError, Wording
from bayint.data.coding import decode_column
from bayint.data.columns import Constant
from bayint.data.training import Training
from bayint.data.units import Units
from bayint.engines.records import Draws
from bayint.families.choosing import FAMILIES
from bayint.families.follow_up import FollowUp
from bayint.families.survival.baseline import Baseline
from bayint.posterior.posterior import Posterior
from bayint.storage.description import from_json, to_json
from bayint.storage.disclosure import without_rows
from bayint.storage.migrations import FORMAT, migrated
from bayint.version import __version__

_DRAW_AXES = "chain", "draw"


def write(
    path: str | PathLike[str],
    settings: dict[str, Any],
    posteriors: Sequence[Posterior],
    include_data: bool,
) -> None:
    target = Path(path).expanduser().resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"path must name a file in a folder that exists, but got {str(path)!r}.")
    if target.exists() and not _is_replaceable(target):
        raise FileExistsError(
            f"{str(path)!r} exists and is not a saved bayint fit, so it stays. Choose another "
            "path, or delete that file first."
        )
    attrs = {"bayint_format": FORMAT, "bayint_version": __version__}
    groups = {"/": xr.Dataset(attrs=attrs), "/settings": xr.Dataset(_description(settings))}
    for number, posterior in enumerate(posteriors if include_data else without_rows(posteriors)):
        groups[f"/imputation_{number}"] = _group(posterior, include_data)
        for cause, competing in enumerate(posterior.competing, 1):  # their rows are the same
            groups[f"/competing_{cause}_of_{number}"] = _group(competing, include_data=False)
    for group in groups.values():
        for name, variable in group.variables.items():
            variable.encoding = {"fletcher32": variable.size > 0, "zlib": name == "description"}
    content = xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf")
    with written_whole(target) as partial:
        partial.write_bytes(content)


def read(path: str | PathLike[str]) -> tuple[dict[str, Any], list[Posterior]]:
    source = BytesIO(Path(path).expanduser().read_bytes())
    refusal = (
        f"{str(path)!r} is not a saved bayint fit, or it is truncated or damaged. Use a file that ",
        Wording("fit.save", "bayint fit"),
        " wrote, and copy it again if it was transferred.",
    )
    try:
        with xr.open_datatree(source, engine="h5netcdf", phony_dims="sort") as tree:
            version, writer = tree.attrs["bayint_format"], tree.attrs["bayint_version"]
            if version <= FORMAT:
                count = sum(name.startswith("imputation_") for name in tree.children)
                posteriors = [_imputation(tree, number, version) for number in range(count)]
                return _described(tree["settings"]), posteriors
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(refusal) from error
    raise InputError(
        f"{str(path)!r} has format {version}, from the newer bayint {writer}; this bayint "
        f"{__version__} reads up to format {FORMAT}. Upgrade bayint."
    )


def _is_replaceable(path: Path) -> bool:
    """Whether it is a saved fit, or an empty file such as `tempfile` hands out."""
    if not path.is_file():
        return False
    with path.open("rb") as content:
        try:
            with h5py.File(content) as file:
                return "bayint_format" in file.attrs
        except (OSError, KeyError, RuntimeError):
            return path.stat().st_size == 0


def _group(posterior: Posterior, include_data: bool) -> xr.Dataset:
    draws = posterior.draws
    described: dict[str, Any] = {
        "columns": posterior.columns,
        "family": posterior.family.name,
        "outcome": posterior.family.outcome,
        "person_time": posterior.family.person_time,
        "design": posterior.design,
        "diagnostics": posterior.diagnostics,
        "n_rows": posterior.n_rows,
        "n_dropped": posterior.n_dropped,
        "withheld": posterior.withheld,
        "robust": posterior.robust,
        "imputation": posterior.imputation,
        "scales": list(draws.scales),
        "sample_stats": list(draws.sample_stats),
    }
    arrays: dict[str, Any] = {"coef": ((*_DRAW_AXES, "term"), draws.coef)}
    for name, values in (draws.scales | draws.sample_stats).items():
        arrays[name] = (*_DRAW_AXES, f"{name}_of")[: values.ndim], values
    if posterior.baseline:
        described |= {"timing": posterior.family.timing, "knots": posterior.baseline.knots}
        arrays["baseline"] = ("piece", "sample"), posterior.baseline.increments
    if posterior.grouping:
        described |= {"grouping": posterior.grouping, "by_units": posterior.robust_by_units}
    if include_data:
        training = posterior.own_rows("Leave include_data=True out")
        arrays |= {"x": (("predictor", "row"), training.x), "y": ("row", training.y)}
        if training.person_time is not None:
            arrays["person_time"] = "row", training.person_time
        if training.imputed is not None:
            arrays["imputed"] = ("predictor", "row"), training.imputed
        if posterior.sampled_coef is not None:
            arrays["sampled_coef"] = (*_DRAW_AXES, "term"), posterior.sampled_coef
        if training.follow_up:
            arrays |= {name: ("row", each) for name, each in training.follow_up._asdict().items()}
        if units := training.units:
            arrays |= {"unit": ("row", units.codes), "unit_stratum": ("row", units.stratum)}
            arrays |= {} if units.weights is None else {"weight": ("row", units.weights)}
            described["labels"] = units.labels
        described["rows"] = _rows_described(training)
    elif posterior.saved_means is not None:
        arrays["background_means"] = ("term", "subset"), posterior.saved_means
    return xr.Dataset(_description(described) | arrays)


def _imputation(tree: Any, number: int, version: int) -> Posterior:
    event = _posterior(tree[f"imputation_{number}"], version)
    count = sum(name.endswith(f"_of_{number}") for name in tree.children)
    competing = [_posterior(tree[f"competing_{k + 1}_of_{number}"], version) for k in range(count)]
    if event.training:
        pairs = zip(competing, event.training.competing(), strict=True)
        competing = [replace(cause, training=training) for cause, training in pairs]
    return replace(event, competing=tuple(competing))


def _posterior(group: Any, version: int) -> Posterior:
    described = migrated(_described(group), version)
    arrays = {str(name): variable.to_numpy() for name, variable in group.data_vars.items()}
    scales, stats = ({n: arrays[n] for n in described[key]} for key in ("scales", "sample_stats"))
    timing = described.get("timing")
    family = FAMILIES[described["family"]](described["outcome"], described["person_time"], timing)
    columns, grouping, training = described["columns"], described.get("grouping"), None
    if "rows" in described:
        rows = _rows(described["rows"], columns, arrays["x"])
        x, y, time = arrays["x"], arrays["y"], arrays.get("person_time")
        training = Training(columns, family, rows, x, y, described["n_dropped"], time)
        training = replace(training, imputed=arrays.get("imputed"))
        if timing:
            follow_up = FollowUp(*(arrays[name] for name in FollowUp._fields))
            training = replace(training, follow_up=follow_up)
        if grouping:
            codes = arrays["unit"], arrays["unit_stratum"]
            units = Units(grouping, *codes, arrays.get("weight"), described["labels"])
            training = replace(training, units=units)
    return Posterior(
        columns=columns,
        family=family,
        design=described["design"],
        draws=Draws(arrays["coef"], scales, stats),
        diagnostics=described["diagnostics"],
        n_rows=described["n_rows"],
        n_dropped=described["n_dropped"],
        training=training,
        saved_means=arrays.get("background_means"),
        withheld=described["withheld"],
        robust=described["robust"],
        imputation=described.get("imputation"),
        sampled_coef=arrays.get("sampled_coef"),
        baseline=Baseline(described["knots"], arrays["baseline"]) if timing else None,
        grouping=grouping,
        robust_by_units=described.get("by_units", False),
    )


def _rows_described(training: Training) -> dict[str, Any]:
    """What the encoded rows do not say."""
    rows = training.rows
    constants = [column.name for column in training.columns if isinstance(column, Constant)]
    return {
        "index": [rows.index.get_level_values(k).tolist() for k in range(rows.index.nlevels)],
        "index_names": list(rows.index.names),
        "types": ["ordered" if getattr(t, "ordered", False) else t.name for t in rows.dtypes],
        "constants": {name: rows[name].iloc[0] for name in constants},
    }


def _rows(described: dict[str, Any], columns: Sequence[Any], x: Any) -> pd.DataFrame:
    levels = [pd.Index(level, tupleize_cols=False) for level in described["index"]]
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    decoded = {
        position: [described["constants"][column.name]] * len(values)
        if isinstance(column, Constant)
        else decode_column(values, column, dtype)
        for position, (column, values, dtype) in enumerate(
            zip(columns, x, described["types"], strict=True)
        )
    }
    names = pd.Index([column.name for column in columns], tupleize_cols=False)
    rows = pd.DataFrame(decoded, index=index.set_names(list(described["index_names"])))
    return rows.set_axis(names, axis=1)


def _description(described: dict[str, Any]) -> dict[str, Any]:
    """As an array of bytes, which unlike an attribute gets a checksum."""
    return {"description": ("byte", np.frombuffer(to_json(described).encode(), dtype=np.uint8))}


def _described(group: Any) -> dict[str, Any]:
    return dict(from_json(group["description"].to_numpy().tobytes().decode()))
