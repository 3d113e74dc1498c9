"""CSV and TSV: find the dialect, check that the rows are whole, and let pandas parse them."""

import csv
import gzip
import io
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from bayint.data.spelling import MISSING, decimal_mark
from bayint.readers.layout import HEAD, find_header, lay_out
from bayint.readers.records import Options, Source

_NO_MARK = "\x01"  # as the decimal mark, makes pandas leave fractions as text


def read_delimited(path: Path, options: Options) -> Source:
    data = _as_utf8(path, options.encoding)
    stream = io.BytesIO(data)
    lines = [line.decode() for line in islice(stream, HEAD)]
    delimiter = options.delimiter or _find_delimiter(lines)
    head = dict(_numbered_rows(lines, delimiter, strict=False))
    last_of_header, names = find_header(head)
    rows = [row for number, row in head.items() if number > last_of_header]

    width = max(len(names), _commonest_width(rows))
    if width == len(head[last_of_header]) + 1 and _have_r_row_names(lines[last_of_header:], rows):
        names = ["", *names]
    names += [""] * (width - len(names))
    used = [i for i, name in enumerate(names) if name and options.uses(name)]
    measured = [i for i in used if names[i] not in options.categorical]
    sample = (row[i] for row in rows if len(row) == width for i in measured)
    decimal = options.decimal or ("." if delimiter == "," else decimal_mark(sample))

    stream.seek(sum(len(line.encode()) for line in lines[:last_of_header]))
    body, numbers = _whole_rows(stream, delimiter, width, last_of_header)
    unchanged = body is stream and not options.encoding and len(data) == path.stat().st_size
    from_disk = unchanged and last_of_header == 1  # which pandas can read on several cores
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # tidy_column sees to these
        warnings.filterwarnings("ignore", ".*float_precision")  # the default from pandas 3.1
        cells = pd.read_csv(
            path.absolute() if from_disk else body,
            skiprows=int(from_disk),
            sep=delimiter,
            names=range(width),
            dtype={i: str for i in range(width) if i not in measured},
            decimal=decimal or _NO_MARK,
            float_precision="round_trip",
            na_values=list(MISSING),
            keep_default_na=False,
            skipinitialspace=True,
        )
    return lay_out(cells.set_axis(numbers), names, decimal, options)


def _as_utf8(path: Path, encoding: str | None) -> bytes:
    """The text, with every line ended by a line feed."""
    data = path.read_bytes()
    try:
        if path.suffix.lower() == ".gz":
            data = gzip.decompress(data)
        if encoding or not data.isascii():
            data = data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"It is damaged, or not gzipped ({error}). Export it again.") from error
    except LookupError as error:
        raise ValueError(f"encoding={encoding!r} is unknown. Try encoding='cp1252'.") from error
    except UnicodeDecodeError as error:
        raise _wrong_encoding(data, error.start, encoding) from error
    if b"\0" in data:
        raise _wrong_encoding(data, data.index(b"\0"), encoding)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def _wrong_encoding(data: bytes, position: int, encoding: str | None) -> ValueError:
    line = len(data[: position + 1].splitlines())
    return ValueError(
        f"Line {line} is not {encoding or 'UTF-8'} text (byte {data[position]:#04x}). Save it as "
        "UTF-8, or give its encoding: often encoding='cp1252' for a CSV from Excel or SPSS, and "
        "encoding='utf-16' for Excel's Unicode text."
    )


def _numbered_rows(
    lines: Iterable[str], delimiter: str, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line that it ends on."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    done = 0
    try:
        for row in reader:
            done = reader.line_num
            if "".join(row).strip():
                yield done, row
    except csv.Error as error:
        raise ValueError(
            f"Line {done + 1} has a quotation mark out of place ({error}). Correct it in the file."
        ) from error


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
    stream: io.BytesIO, delimiter: str, width: int, skipped: int
) -> "tuple[io.BytesIO | io.StringIO, pd.Index[int]]":
    """The rest of the stream without empty rows, and its line numbers. pandas pads short rows."""
    if count := _count_if_regular(stream.getvalue(), stream.tell(), delimiter, width):
        return stream, pd.RangeIndex(skipped + 1, skipped + 1 + count, name="line")
    body, numbers = io.StringIO(), []
    writer = csv.writer(body, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    stream.seek(0)
    for number, row in _numbered_rows(map(bytes.decode, stream), delimiter, strict=True):
        if number > skipped:
            if len(row) != width:
                raise ValueError(
                    f"Line {number} has {len(row)} fields instead of {width}: "
                    f"{delimiter.join(row)[:60]!r}. Correct or delete it, or check delimiter=."
                )
            writer.writerow(row)
            numbers.append(number)
    body.seek(0)
    return body, pd.Index(numbers, name="line")


def _count_if_regular(data: bytes, start: int, delimiter: str, width: int) -> int:
    """The number of lines from `start` if each is plainly one full row, or else 0. Fast."""
    mark = delimiter.encode()
    if re.compile(rb'\n[ \t"%b]*\n' % mark).search(data, start - 1):
        return 0
    content = bytes(set(range(256)) - set(mark + b'"\n'))
    skeleton = data.translate(None, content)[len(data[:start].translate(None, content)) :]
    unquoted = re.sub(rb'"[^"\n]*"', b"", skeleton.replace(b'""', b""))
    count = len(unquoted) // width
    return count if unquoted == (mark * (width - 1) + b"\n") * count else 0
