"""What pyreadstat does not check in a SAS transport file: how many tables, and whether whole.

The layout is in SAS's technical note TS-140. A file is a series of 80-byte records: a library
header, and then for each table ("member") its headers and its rows, padded with blanks.
"""

import re

from bayint._support.errors import InputError
from bayint.readers.records import Options

_RECORD = 80
_MEMBER = re.compile(rb"HEADER RECORD\*{7}(MEMBER|MEMBV8)  HEADER RECORD!{7}")
_ROWS = re.compile(rb"HEADER RECORD\*{7}(OBS  |OBSV8)   HEADER RECORD!{7}(.{15})")


def choose_member(content: bytes, options: Options) -> bytes:
    """The file as it would be with only the table to read."""
    headers = [found for found in _MEMBER.finditer(content) if found.start() % _RECORD == 0]
    if len(headers) < 2:
        return content
    ends = [header.start() for header in headers[1:]] + [len(content)]
    members: dict[str, slice] = {}
    for header, end in zip(headers, ends, strict=True):
        name_at = header.start() + 2 * _RECORD + 8
        name = content[name_at : name_at + (8 if header[1] == b"MEMBER" else 32)]
        title = name.decode("latin-1").strip()
        members[f"{title} ({len(members) + 1})" if title in members else title] = slice(
            header.start(), end
        )
    chosen = members[options.choose_table(list(members), "tables")]
    # Files that were simply joined repeat the library header before each table.
    library = content[: headers[0].start()]
    return library + content[chosen].partition(library[:_RECORD])[0]


def check_whole(member: bytes, row_length: int) -> None:
    """Refuse a table that ends within a record or a row, or has fewer rows than it states."""
    header = _ROWS.search(member)
    n_bytes = len(member) - header.start() - _RECORD if header else 0
    n_rows, left_over = divmod(n_bytes, max(row_length, 1))
    padding = member[len(member) - left_over :]
    states_count = header and header[1] == b"OBSV8" and header[2].strip().isdigit()
    too_few = header and states_count and n_rows < int(header[2])
    if len(member) % _RECORD or left_over >= _RECORD or padding.strip(b" \0") or too_few:
        raise InputError(f"It is cut off after {n_rows:,} rows. Copy or export it again.")
