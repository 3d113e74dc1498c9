"""A table of text as a journal prints it, and its ways into Word, LaTeX and Markdown."""

import html
import re
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayint._support.atomic import written_whole

_CONTROL = re.compile(r"[\x00-\x1f]+")  # a line break would end a row, and Word refuses the rest
_MARKUP = re.compile(r"[\\`*\[\]|$~&]|<(?![\d ])|(?<![^\W_])_|_(?![^\W_])")
_LATEX_SYMBOLS = str.maketrans(
    {"≤": r"\ensuremath{\leq}", "≥": r"\ensuremath{\geq}", "×": r"\ensuremath{\times}"}
)


class PrintedTable(pd.DataFrame):
    """A DataFrame of text. `attrs["caption"]` says what its figures are."""

    @classmethod
    def of(
        cls, lines: Iterable[Sequence[str]], headings: Sequence[str], caption: str
    ) -> "PrintedTable":
        """The first two cells of a line are its labels."""
        cells = pd.DataFrame(lines)
        table = cls(cells.set_index([0, 1]).rename_axis([None, None]))
        table.columns, table.attrs["caption"] = pd.Index(headings), caption
        return table

    @property
    def _constructor(self) -> "type[PrintedTable]":
        return PrintedTable

    def __repr__(self) -> str:
        return f"{self.to_string()}\n\n{self._caption}"

    def _repr_html_(self) -> str:
        return f"{self.to_html(border=0)}<p>{html.escape(self._caption)}</p>"

    def to_markdown(self, buf: Any = None, **options: Any) -> Any:
        """A pipe table and its caption: as text, or written to the path `buf`."""

        def escaped(text: str) -> str:
            return _MARKUP.sub(r"\\\g<0>", text)

        table = self._flat().map(escaped).rename(columns=escaped)
        text = table.to_markdown(index=False, disable_numparse=True, **options)
        return _given_or_written(f"{text}\n\n{escaped(self._caption)}\n", buf)

    def to_latex(self, buf: Any = None) -> Any:  # type: ignore[override]
        """A table with its caption, for the package booktabs: as text, or written to `buf`."""

        def tabular(cells: pd.DataFrame) -> str:
            text = cells.to_markdown(index=False, disable_numparse=True, tablefmt="latex_booktabs")
            # LaTeX would take a bracket or star that opens a row as an argument of the line break.
            return re.sub(r"(?m)^ (?=[\[*])", " {}", text).translate(_LATEX_SYMBOLS)

        note = tabular(pd.DataFrame({"": [self._caption]})).splitlines()[-3].removesuffix(r"\\")
        lines = r"\begin{table}", rf"\caption{{{note.strip()}}}", tabular(self._flat())
        return _given_or_written("\n".join([*lines, r"\end{table}", ""]), buf)

    def to_word(self, path: str | PathLike[str]) -> None:
        """Write a .docx file, in place of any that is there. It needs the extra `bayint[word]`."""
        try:
            from docx import Document
        except ImportError as error:
            raise ImportError('Word files need: pip install "bayint[word]"') from error

        document, flat = Document(), self._flat()
        table = document.add_table(0, flat.shape[1], style="Light Shading")
        for line in [flat.columns, *flat.to_numpy()]:
            for cell, text in zip(table.add_row().cells, line, strict=True):
                cell.text = text
        document.add_paragraph(self._caption)
        with written_whole(Path(path)) as partial:
            document.save(str(partial))

    @property
    def _caption(self) -> str:
        return _one_line(self.attrs.get("caption", ""))

    def _flat(self) -> pd.DataFrame:
        """With the labels as columns, and a group's name on its first line only."""
        labels = self.index.to_frame(index=False)
        groups = labels.iloc[:, 0]
        labels.isetitem(0, groups.astype(object).mask(groups == groups.shift(), "").array)
        lines = zip(labels.to_numpy(), self.to_numpy(), strict=True)
        return pd.DataFrame(
            [[_one_line(cell) for cell in (*label, *cells)] for label, cells in lines],
            columns=[""] * labels.shape[1] + list(map(_one_line, self.columns)),
        )


def _one_line(value: object) -> str:
    return _CONTROL.sub(" ", str(value))


def _given_or_written(text: str, path: str | PathLike[str] | None) -> str | None:
    if path is None:
        return text
    with written_whole(Path(path)) as partial:
        partial.write_text(text, encoding="utf-8")
    return None
