"""Results as files that appear whole, replace nothing unasked, and are safe in a spreadsheet."""

import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import click
import pandas as pd

from bayint._support.atomic import check_writable, written_together
from bayint._support.errors import InputError
from bayint.data.spelling import as_number

# Where a spreadsheet could start a formula, also if it splits cells at semicolons or tabs.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-+=@\uff0b\uff0d\uff1d\uff20])")

Content = pd.DataFrame | str | Callable[[Path], None]  # the last writes to a path


def check_free(paths: Iterable[Path], force: bool, inputs: Iterable[Path] = ()) -> None:
    """Called before the work, so that none is wasted, and again before writing."""
    paths, inputs = list(paths), list(inputs)
    existing = [path for path in paths if path.exists()]
    for path in existing:
        if not path.is_file() or any(path.samefile(source) for source in inputs):
            raise InputError(
                f"{path} is an input, or no plain file, so it stays. Choose another --out."
            )
    if existing and not force:
        raise InputError(
            f"Results exist already: {', '.join(map(str, existing))}. Choose another --out, or "
            "pass --force to replace them."
        )
    check_writable(next(folder for folder in paths[0].absolute().parents if folder.exists()))


def write_all(contents: Mapping[Path, Content], force: bool) -> None:
    """Write all or none. The slow part is done in memory, so that a killed run leaves nothing."""
    next(iter(contents)).parent.mkdir(parents=True, exist_ok=True)
    spools = {}
    for path, content in contents.items():
        if not callable(content):
            spools[path] = BytesIO()
            _write(content, spools[path], for_excel=True)
            spools[path].seek(0)
    check_free(contents, force)
    with written_together(contents) as partials:
        for (path, content), partial in zip(contents.items(), partials, strict=True):
            if callable(content):
                content(partial)
            else:
                with partial.open("wb") as file:
                    shutil.copyfileobj(spools[path], file)


def write_or_print(table: pd.DataFrame, path: Path | None, force: bool) -> None:
    if path is None:
        _write(table, sys.stdout.buffer, for_excel=False)
    else:
        write_all({path: table}, force)


def show(table: pd.DataFrame) -> None:
    click.echo(table.to_string(float_format="{:.3g}".format))


def _write(content: pd.DataFrame | str, file: BinaryIO, for_excel: bool) -> None:
    if isinstance(content, str):
        file.write(content.encode())
        return
    table = content.reset_index() if content.index.names[0] else content
    table = table.assign(scale=content.attrs["scale"])
    plain = True
    for name in table.columns[[dtype.kind == "O" for dtype in table.dtypes]]:
        texts = [cell for cell in table[name].unique() if isinstance(cell, str)]
        plain &= all(map(str.isascii, texts))
        if changed := {text: safe for text in texts if (safe := _inert(text)) != text}:
            table[name] = table[name].astype(object).replace(changed)
    # Without a byte-order mark, Excel garbles all but ASCII.
    encoding = "utf-8-sig" if for_excel and not plain else "utf-8"
    table.to_csv(file, index=False, encoding=encoding, lineterminator="\n")


def _inert(text: str) -> str:
    """An apostrophe makes a spreadsheet take what follows as text."""
    return (
        text
        if as_number(text, ".") is not None and text[-1].isdigit()
        else _FORMULA.sub(r"\1'", text)
    )
