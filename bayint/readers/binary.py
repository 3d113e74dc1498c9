"""Excel, Parquet, SPSS, Stata and SAS, each read by the library of an optional extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from bayint._support.arguments import check_known, listing
from bayint.readers.layout import HEAD, find_header, lay_out
from bayint.readers.records import Options, Source, import_extra


def read_excel(path: Path, options: Options) -> Source:
    calamine = import_extra("python_calamine", "excel")
    with _explained(calamine.CalamineError), path.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
        if options.sheet is not None:
            check_known("sheet", [options.sheet], book.sheet_names, "its sheets")
        titles = book.sheet_names if options.sheet is None else [options.sheet]
        sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in titles]
    filled = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(filled) > 1:
        titles = [sheet.name for sheet in filled]
        raise ValueError(f"It has the sheets {listing(titles)}. Choose one with sheet=.")
    grid = filled[0].to_python(skip_empty_area=False, preserve_errors=True)
    rows = {
        number: [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        for number, row in enumerate(grid, start=1)
        if any(str(cell).strip() for cell in row)
    }
    header, names = find_header(dict(islice(rows.items(), HEAD)))
    cells = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="row"), dtype=object)
    return lay_out(cells[cells.index > header], names, options.decimal, options)


def read_parquet(path: Path, options: Options) -> Source:
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    with path.open("rb") as file, _explained(arrow.ArrowException, OSError):
        # As floats, long identifiers with gaps among them would lose digits.
        frame = parquet.ParquetFile(file).read().to_pandas(integer_object_nulls=True)
    if named := [name for name in frame.index.names if name not in (None, *frame.columns)]:
        frame = frame.reset_index(named)
    return Source(_numbered(frame), True, options.decimal, row_names=frame.index)


def read_labelled(path: Path, options: Options) -> Source:
    """SPSS, Stata and SAS, whose declared missing codes pyreadstat makes missing."""
    readstat = import_extra("pyreadstat", "stats")
    kind = path.suffix.lower()[1:]
    read = getattr(readstat, "read_" + {"zsav": "sav", "xpt": "xport"}.get(kind, kind))
    errors = readstat.ReadstatError, readstat.PyreadstatError, UnicodeDecodeError
    with _explained(*errors, remedy="Export it again; or, if its text is at fault, give encoding="):
        frame, about = read(str(path), encoding=options.encoding)
        labels = about.variable_value_labels
        catalogs = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
        if kind == "sas7bdat" and (catalog := next(filter(Path.is_file, catalogs), None)):
            formats = readstat.read_sas7bcat(str(catalog), encoding=options.encoding)[
                1
            ].value_labels
            labels = {name: formats.get(key, {}) for name, key in about.variable_to_label.items()}
        ranges = {}
        if kind in ("sav", "zsav"):  # it reports the declared codes only if asked to keep them
            _, about = read(
                str(path), encoding=options.encoding, metadataonly=True, user_missing=True
            )
            ranges = {
                name: [(r["lo"], r["hi"]) for r in each]
                for name, each in about.missing_ranges.items()
            }
    return Source(
        _numbered(frame), True, options.decimal, value_labels=labels, missing_ranges=ranges
    )


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns=lambda name: name.strip() if isinstance(name, str) else name)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


@contextmanager
def _explained(*errors: Any, remedy: str = "Export it again") -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise ValueError(
            f"It is damaged, protected, or not what its extension says ({error}). {remedy}."
        ) from error
