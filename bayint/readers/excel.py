"""Excel and OpenDocument workbooks, read by calamine."""

import io
import zipfile
import zlib
from itertools import islice
from pathlib import Path

import pandas as pd

from bayint.readers.layout import HEAD, find_header, lay_out
from bayint.readers.records import Options, Source, as_damage, import_extra


def read_excel(path: Path, options: Options) -> Source:
    calamine = import_extra("python_calamine", "excel")
    with as_damage(calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        book = calamine.CalamineWorkbook.from_filelike(_repacked(path.read_bytes()))
        titles = book.sheet_names
        if options.sheet is not None:
            titles = [options.choose_table(titles, "sheets")]
        sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
    filled = [title for title in titles if sheets[title].height] or titles[:1]
    sheet = sheets[options.choose_table(filled, "sheets")]
    grid = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = {
        number: [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        for number, row in enumerate(grid, start=1)
        if any(str(cell).strip() for cell in row)
    }
    header, names = find_header(dict(islice(rows.items(), HEAD)))
    cells = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="row"), dtype=object)
    return lay_out(cells[cells.index > header], names, options.decimal, options)


def _repacked(content: bytes) -> io.BytesIO:
    """The workbook with fresh zip headers.

    A zip describes each entry twice. Some writers put different times in the two, which Excel
    accepts and calamine does not.
    """
    if not content.startswith(b"PK"):  # .xls is no zip
        return io.BytesIO(content)
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
        for name in dict.fromkeys(old.namelist()):
            new.writestr(name, old.read(name))
    packed.seek(0)
    return packed
