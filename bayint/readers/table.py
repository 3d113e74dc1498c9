"""Read a table from any of the formats."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from bayint._support.arguments import as_tuple, check_choice, check_known, listing
from bayint._support.errors import InputError, Remedy, Wording
from bayint.data.stacks import stack_columns
from bayint.readers.delimited import read_delimited
from bayint.readers.excel import read_excel
from bayint.readers.labelled import read_labelled
from bayint.readers.missing import labelled_codes
from bayint.readers.parquet import read_parquet
from bayint.readers.records import Options, Source
from bayint.readers.values import read_identifiers, tidy_column

_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat"], read_delimited),
    **dict.fromkeys([".csv.gz", ".tsv.gz", ".txt.gz", ".dat.gz"], read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_excel),
    **dict.fromkeys([".sav", ".zsav", ".dta", ".sas7bdat", ".xpt"], read_labelled),
    ".parquet": read_parquet,
}


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    index: Hashable | None = None,
    categorical: Iterable[Hashable] = (),
    numeric: Iterable[Hashable] = (),
    na_values: Iterable[str | float] | Mapping[Hashable, Any] | float = (),
    not_missing: Iterable[str] | Mapping[Hashable, Any] = (),
    case: Literal["error", "keep", "merge"] = "error",
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    catalog: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Read a local CSV, TSV, Excel, Parquet, SPSS, Stata or SAS file, known by its extension.

    Text and value labels become categories. What could be read in two ways is refused with a
    ValueError that names the option to settle it. Options that a format has no use for are ignored.

    Parameters
    ----------
    path
        The file.
    columns, exclude
        The columns to read, or to leave out. The values of the others are not checked. Those
        that tell stacked imputations apart, such as `.imp` and `.id`, are always kept.
    index
        A column of identifiers, to label the rows with exactly as it is written.
    categorical
        Columns of codes to keep as labels, as written but for spaces around them.
    numeric
        Columns that must hold numbers. Their value labels are ignored.
    na_values
        Further text, codes or value labels that mean missing; or a dict of them by column.
    not_missing
        Text such as "NA" that is a label, though it usually means missing; or a dict by column.
    case
        For labels that differ only in case: refuse them, "keep" them apart, or "merge" them by
        putting all labels in lower case. Columns in `categorical` are always kept as they are.
    encoding
        Such as "cp1252". By default UTF-8, or what an SPSS, Stata or SAS file declares.
    delimiter
        By default a comma, semicolon, tab or bar, whichever makes a table of the first lines.
    decimal
        "." or ",". Giving it also allows the other as a thousands separator.
    sheet
        The name of the sheet, or of the table in an XPT file, if there are several.
    catalog
        The .sas7bcat file with the value labels of a SAS table.

    Examples
    --------
    >>> bayint.datasets.load_nhanes().to_csv("cohort.csv", index=False)
    >>> data = bayint.read_table("cohort.csv", na_values={"age": [999]})
    """
    check_choice("case", case, ("error", "keep", "merge"))
    check_choice("decimal", decimal, (None, ".", ","))
    check_choice("delimiter", delimiter, (None, ",", ";", "\t", "|", " ", ":"))
    _check_encoding(encoding)
    options = Options(
        columns=None
        if columns is None
        else tuple(dict.fromkeys(as_tuple(columns) + as_tuple(index))),
        exclude=tuple(name for name in as_tuple(exclude) if name != index),
        categorical=as_tuple(categorical) + as_tuple(index),
        numeric=as_tuple(numeric),
        na_values=na_values if isinstance(na_values, Mapping) else as_tuple(na_values),
        not_missing=not_missing if isinstance(not_missing, Mapping) else as_tuple(not_missing),
        case=case,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        sheet=sheet,
        catalog=None if catalog is None else _existing(catalog),
    )
    if both := [name for name in options.numeric if name in options.categorical]:
        raise InputError(
            Remedy("{numeric} and {categorical} both name "), f"{listing(both)}. Choose one."
        )
    file = _existing(path)
    try:
        for extension, read in _READERS.items():
            if file.name.lower().endswith(extension):
                return _tidy(read(file, options), options, index)
        raise InputError(f"The extension must be one of {listing(_READERS, len(_READERS))}.")
    except InputError as error:
        raise InputError(f"Cannot read {file}. ", error) from error


def _existing(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {str(path)!r} (looked for {file.absolute()}).")
    return file


def _check_encoding(encoding: str | None) -> None:
    try:
        "text".encode(encoding or "utf-8")
    except LookupError as error:
        raise InputError(
            f"The encoding {encoding!r} is unknown. ", Remedy("Try {encoding}.", encoding="cp1252")
        ) from error


def _tidy(source: Source, options: Options, label: Hashable | None) -> pd.DataFrame:
    check_known("index", as_tuple(label), source.cells.columns, "its columns")
    names = [name for name in _chosen_names(source.cells.columns, options) if name != label]
    if len(source.cells) == 0:
        raise InputError("It has column names, but no rows. Export it again.")
    stacking = {
        name: _stack_column(name, source, options)
        for name in stack_columns(source.cells)
        if name != label
    }
    tidied = {
        name: (
            stacking[name] if name in stacking else tidy_column(source.cells[name], source, options)
        ).array
        for name in [*names, *stacking]
    }
    index = source.row_names
    if label is not None:
        index = read_identifiers(source.cells[label], source, options)
    elif index is not None and index[0] in (0, 1):
        counter = pd.RangeIndex(index[0], index[0] + len(index))
        index = None if index.equals(counter) else index
    table = pd.DataFrame(tidied, index=index, copy=False)
    for name in names:  # the same codes in another file come without their meaning
        named = [(code, code) for code in labelled_codes(name, source, options)]
        if ranges := [*source.missing_ranges.get(name, ()), *named]:
            table.attrs.setdefault("missing_ranges", {})[name] = ranges
    return table


def _stack_column(name: Hashable, source: Source, options: Options) -> "pd.Series[Any]":
    """Kept whatever was asked for, lest stacked imputations pass for one large cohort.

    Value labels and missing codes are not meant for it.
    """
    cells = source.cells[name]
    has_text = pd.to_numeric(cells.astype(object), errors="coerce").isna().any()
    plain = replace(options, na_values=(), numeric=(), categorical=(name,) if has_text else ())
    return tidy_column(cells, replace(source, value_labels={}), plain)


def _chosen_names(names: "pd.Index[Any]", options: Options) -> list[Hashable]:
    check_known(Wording("columns", "The model"), options.columns or (), names, "its columns")
    for argument in ("exclude", "categorical", "numeric"):
        check_known(argument, getattr(options, argument), names, "its columns")
    for argument in ("na_values", "not_missing"):
        if isinstance(by_column := getattr(options, argument), Mapping):
            check_known(argument, by_column, names, "its columns")
    if repeated := list(filter(options.asks_for, names[names.duplicated()].unique())):
        raise InputError(
            f"Several columns are named {listing(repeated)}. ",
            Remedy("Rename them in the file, or leave them out with {exclude}."),
        )
    if not (chosen := list(filter(options.asks_for, options.columns or names))):
        raise InputError("No columns are left. ", Remedy("Check {columns} and {exclude}."))
    return chosen
