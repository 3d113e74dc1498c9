"""SPSS, Stata and SAS, read by pyreadstat, which makes their declared missing codes missing."""

import codecs
import io
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.errors import Remedy
from bayint.readers import transport
from bayint.readers.records import (
    Options,
    Source,
    as_damage,
    import_extra,
    numbered,
    trimmed,
    unreadable_column,
)

_ICONV_NAMES = {"utf-8-sig": "utf-8", "mac-roman": "macintosh"}


def read_labelled(path: Path, options: Options) -> Source:
    readstat = import_extra("pyreadstat", "stats")
    suffix = path.suffix.lower()[1:]
    kind = {"zsav": "sav", "xpt": "xport"}.get(suffix, suffix)
    encoding = options.encoding and _iconv_name(options.encoding)
    member = transport.choose_member(path.read_bytes(), options) if kind == "xport" else None

    def read(**arguments: Any) -> Any:
        file = str(path) if member is None else io.BytesIO(member)
        return getattr(readstat, f"read_{kind}")(file, encoding=encoding, **arguments)

    errors = readstat.ReadstatError, readstat.PyreadstatError, UnicodeDecodeError
    remedy = Remedy("Export it again; or, if its text is at fault, give {encoding}.")
    with as_damage(*errors, remedy=remedy):
        # SPSS's declared codes are reported only if asked to be kept.
        keep_codes = {"user_missing": True} if kind == "sav" else {}
        _, about = read(metadataonly=True, disable_datetime_conversion=True, **keep_codes)
        if member is not None:
            transport.check_whole(member, sum(about.variable_storage_width.values()))
        frame = _read_columns(read, [n for n in about.column_names if options.uses(trimmed(n))])
        labels = about.variable_value_labels
        if kind in ("sas7bdat", "xport") and (catalog := options.catalog or _catalog_beside(path)):
            formats = readstat.read_sas7bcat(str(catalog), encoding=encoding)[1].value_labels
            labels = _labels_by_column(about.variable_to_label, formats)
    ranges = {
        name: [(each["lo"], each["hi"]) for each in declared]
        for name, declared in about.missing_ranges.items()
    }
    return Source(
        numbered(frame, about.column_names),
        typed=True,
        decimal=options.decimal,
        value_labels=labels,
        missing_ranges=ranges,
        fraction_bits=_fraction_bits(about, is_sas=kind in ("sas7bdat", "xport")),
    )


def _iconv_name(encoding: str) -> str:
    """pyreadstat decodes with iconv, which does not know Python's aliases, such as latin-1."""
    name = codecs.lookup(encoding).name
    return _ICONV_NAMES.get(name, name).replace("iso8859", "iso-8859").replace("_", "-").upper()


def _read_columns(read: Any, names: list[str]) -> pd.DataFrame:
    try:
        frame: pd.DataFrame = read(usecols=names)[0]
    except OverflowError as error:
        if len(names) == 1:
            raise unreadable_column(names[0], error) from error
        for half in (names[: len(names) // 2], names[len(names) // 2 :]):  # to find which
            _read_columns(read, half)
        raise
    return frame


def _catalog_beside(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own. A transport file is sent without one."""
    usual = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next(filter(Path.is_file, usual), None) if path.suffix.lower() != ".xpt" else None


def _labels_by_column(format_of: dict[str, str], formats: dict[str, Any]) -> dict[str, Any]:
    by_name = {_without_width(name): labels for name, labels in formats.items()}
    return {column: by_name.get(_without_width(name), {}) for column, name in format_of.items()}


def _without_width(sas_format: str) -> str:
    """$SEX for $SEX6. or $sex: a format's own name cannot end in a digit."""
    return sas_format.upper().rstrip("0123456789.")


def _fraction_bits(about: Any, is_sas: bool) -> dict[Hashable, int]:
    """Stata has single precision. SAS cuts a double, with its 12 other bits, to fewer bytes."""
    bits: dict[Hashable, int] = {}
    for name, kind in about.readstat_variable_types.items():
        if kind == "float":
            bits[name] = np.finfo(np.float32).nmant
        elif is_sas and kind == "double" and (width := about.variable_storage_width[name]) < 8:
            bits[name] = 8 * width - 12
    return bits
