"""Parquet, read by pyarrow."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayint.readers.records import (
    Options,
    Source,
    as_damage,
    import_extra,
    numbered,
    unreadable_column,
)


def read_parquet(path: Path, options: Options) -> Source:
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    with path.open("rb") as file, as_damage(arrow.ArrowException, OSError):
        table = parquet.ParquetFile(file).read()
    for position in _unused_positions(table, options):  # their values could fail to convert
        field = table.field(position)
        table = table.set_column(position, field.name, arrow.nulls(len(table), field.type))
    frame = _to_pandas(table)
    if named := [name for name in frame.index.names if name not in (None, *frame.columns)]:
        frame = frame.reset_index(named)
    cells = numbered(frame, ())
    bits = {
        name: np.finfo(f"f{dtype.itemsize}").nmant
        for name, dtype in cells.dtypes.items()
        if dtype.kind == "f" and dtype.itemsize < 8
    }
    return Source(cells, True, options.decimal, row_names=frame.index, fraction_bits=bits)


def _unused_positions(table: Any, options: Options) -> list[int]:
    """Parquet stores a name as text, though pandas restores one that was a number."""
    as_stored = replace(
        options,
        columns=options.columns and tuple(map(str, options.columns)),
        exclude=tuple(map(str, options.exclude)),
    )
    index_names = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return [
        position
        for position, name in enumerate(table.column_names)
        if not as_stored.uses(name.strip()) and name not in index_names
    ]


def _to_pandas(table: Any) -> Any:
    try:
        # As floats, long identifiers with gaps among them would lose digits.
        return table.to_pandas(integer_object_nulls=True)
    except (ValueError, OverflowError) as error:
        if table.num_columns == 1:
            raise unreadable_column(table.column_names[0], error) from error
        for position in range(table.num_columns):  # to find which
            _to_pandas(table.select([position]))
        raise
