"""CSV and TSV: find the dialect, check that the rows are whole, and let pandas parse them."""

import csv
import gzip
import io
import re
import warnings
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.errors import InputError, Remedy
from bayint.data.spelling import decimal_mark
from bayint.readers.layout import HEAD, find_header, lay_out
from bayint.readers.records import QUOTED_NA, Options, Source

_NO_MARK = "\x01"  # as the decimal mark, makes pandas leave fractions as text


def read_delimited(path: Path, options: Options) -> Source:
    lines = _read_lines(path, options.encoding)
    delimiter = options.delimiter or _find_delimiter(lines[:HEAD])
    head = _first_rows(lines, delimiter)
    last_of_header, names = find_header(head)
    rows = [row for number, row in head.items() if number > last_of_header]

    width = max(len(names), _commonest_width(rows))
    if width == len(head[last_of_header]) + 1 and _have_r_row_names(
        lines[last_of_header:HEAD], rows
    ):
        names = ["", *names]
    names += [""] * (width - len(names))
    used = [i for i, name in enumerate(names) if name and options.uses(name)]
    measured = [i for i in used if names[i] not in options.categorical]
    sample = (row[i] for row in rows if len(row) == width for i in measured)
    decimal = options.decimal or ("." if delimiter == "," else decimal_mark(sample))

    body, numbers = _whole_rows(lines, delimiter, width, last_of_header)
    if options.categorical:
        body = _with_quoted_na_marked(body, delimiter, width)
    markers: Any = {i: list(options.markers_in(name)) for i, name in enumerate(names)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # tidy_column sees to these
        warnings.filterwarnings("ignore", ".*float_precision")  # the default from pandas 3.1
        cells = pd.read_csv(
            io.BytesIO("".join(body).encode()),
            sep=delimiter,
            names=range(width),
            dtype={i: str for i in range(width) if i not in measured},
            decimal=decimal or _NO_MARK,
            float_precision="round_trip",
            na_values=markers,
            keep_default_na=False,
            skipinitialspace=True,
        )
    return lay_out(cells.set_axis(numbers), names, decimal, options)


def _read_lines(path: Path, encoding: str | None) -> list[str]:
    """Every kind of line end becomes a line feed."""
    data = path.read_bytes()
    try:
        if path.suffix.lower() == ".gz":
            data = gzip.decompress(data)
        text = data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"It is damaged, or not gzipped ({error}). Export it again.") from error
    except UnicodeDecodeError as error:
        raise _wrong_encoding(data, error.start, encoding) from error
    if "\0" in text:
        raise _wrong_encoding(data, data.index(b"\0"), encoding)
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8").readlines()


def _wrong_encoding(data: bytes, position: int, encoding: str | None) -> InputError:
    line = len(data[: position + 1].splitlines())
    return InputError(
        f"Line {line} is not {encoding or 'UTF-8'} text (byte {data[position]:#04x}). ",
        Remedy(
            "Save it as UTF-8, or give its encoding: often {encoding} for a CSV from Excel or "
            "SPSS, and ",
            encoding="cp1252",
        ),
        Remedy("{encoding} for Excel's Unicode text.", encoding="utf-16"),
    )


def _first_rows(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """Those that are not empty, each by the line that it ends on."""
    reader = csv.reader(lines[:HEAD], delimiter=delimiter, skipinitialspace=True)
    try:
        return {reader.line_num: row for row in reader if "".join(row).strip()}  # noqa: B035
    except csv.Error as error:
        raise _misquoted(reader.line_num, error) from error


def _misquoted(line: int, error: csv.Error) -> InputError:
    return InputError(
        f"Line {line} has a quotation mark out of place ({error}). Correct it in the file."
    )


def _commonest_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(sorted(widths), key=widths.__getitem__, default=0)


def _find_delimiter(lines: list[str]) -> str:
    """The mark that most lines have equally often. A comma loses ties, as it may be decimal."""
    unquoted = re.sub(r'"[^"]*"', "", "".join(lines)).split("\n")

    def lines_that_agree(mark: str) -> int:
        counts = Counter(line.count(mark) for line in unquoted if mark in line)
        return max(counts.values(), default=0)

    return max("\t;,|", key=lines_that_agree)


def _have_r_row_names(lines: list[str], rows: list[list[str]]) -> bool:
    """R's write.table quotes row names, and gives them no place in the header."""
    quoted = all(line.startswith('"') for line in lines if line.strip())
    return quoted and any(row[-1].strip() for row in rows)


def _whole_rows(
    lines: list[str], delimiter: str, width: int, skipped: int
) -> "tuple[list[str], pd.Index[int]]":
    """The lines of the rows that are not empty, and the number of the line that each ends on.

    The widths are checked here because pandas would silently pad a short row.
    """
    body, ends, done = lines[skipped:], [], 0
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            start, done = done, reader.line_num
            if not (row and (row[0].strip() or "".join(row).strip())):  # row[0] first, for speed
                body[start:done] = [""] * (done - start)
            elif len(row) == width:
                ends.append(done)
            else:
                raise InputError(
                    f"Line {skipped + done} has {len(row)} fields instead of {width}: "
                    f"{delimiter.join(row)[:60]!r}. ",
                    Remedy("Correct or delete it, or check {delimiter}."),
                )
    except csv.Error as error:
        raise _misquoted(skipped + done + 1, error) from error
    return body, pd.Index(np.array(ends, dtype=int) + skipped, name="line")


def _with_quoted_na_marked(lines: list[str], delimiter: str, width: int) -> list[str]:
    """Parsing drops quotation marks. They mean nothing in a row that has them on every field."""
    field = re.compile(rf'(?<![^{delimiter}])"NA"(?![^{delimiter}\n])')
    return [
        field.sub(f'"{QUOTED_NA}"', line)
        if '"NA"' in line and line.count('"') < 2 * width
        else line
        for line in lines
    ]
