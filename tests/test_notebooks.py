"""The notebooks run, and give what they show: their words, and their figures up to chance."""

import re
import shutil
from base64 import b64decode
from io import BytesIO
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from helpers import with_few_replicates
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
NUMBER = re.compile(r"(?<![\w.])-?\d(?:,\d{3}|\d)*\.?\d*(?:e[-+]\d+)?")
# Words that chance may change: a ranking within a line, a last remark, and "<0.001".
BY_CHANCE = re.compile(r"Missing information.*|The\s+approximation[\s\S]*|<")


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def results(cell):
    return [output.data for output in cell.outputs if "data" in output]


def lines_of(text):
    """Each line's words and numbers. They are sorted, since chance may reorder a ranking."""
    lines = [
        (NUMBER.sub(" ", line).split(), [float(n.replace(",", "")) for n in NUMBER.findall(line)])
        for line in BY_CHANCE.sub("", text).splitlines()
    ]
    return sorted(lines, key=lambda line: line[0])


def assert_same_text(found, shown):
    """Another machine's arithmetic leads to other draws, so numbers agree only roughly."""
    found, shown = lines_of(found), lines_of(shown)
    assert [words for words, _ in found] == [words for words, _ in shown]
    close = [
        np.isclose(new, old, rtol=0.1, atol=0.1 * np.median(np.abs(old)))
        for (_, new), (_, old) in zip(found, shown, strict=True)
        if old
    ]
    assert np.mean(np.concatenate(close)) >= 0.8, (found, shown)


def assert_same_picture(found, shown):
    def ink(png):
        darkness = 1 - plt.imread(BytesIO(b64decode(png)))[..., :3].mean(axis=-1)
        strips = np.array_split(darkness, 8)
        return [block.mean() for strip in strips for block in np.array_split(strip, 8, axis=1)]

    assert np.corrcoef(ink(found), ink(shown))[0, 1] > 0.8


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_gives_the_tables_and_figures_that_it_shows(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    shutil.copytree(FOLDER / "data", tmp_path / "data")
    before, after = code_cells(path), code_cells(path)
    for cell in after:
        cell.source = with_few_replicates(cell.source)
    is_whole = [cell.source for cell in after] == [cell.source for cell in before]
    notebook = nbformat.v4.new_notebook(cells=after)
    NotebookClient(notebook, timeout=400, resources={"metadata": {"path": tmp_path}}).execute()
    for new, old in zip(notebook.cells, before, strict=True):
        assert results(old)
        assert list(map(sorted, results(new))) == list(map(sorted, results(old)))
        for found, shown in zip(results(new), results(old), strict=True) if is_whole else ():
            if "image/png" in shown:
                assert_same_picture(found["image/png"], shown["image/png"])
            else:
                assert_same_text(found["text/plain"], shown["text/plain"])


@pytest.mark.parametrize("name", ["survey", "trial", "mixture"])
def test_a_papers_script_is_short_and_is_its_notebooks_code(name):
    script = (FOLDER / f"{name}.py").read_text(encoding="utf-8").splitlines()
    assert len(script) < 30
    cells = "\n".join(cell.source for cell in code_cells(FOLDER / f"{name}.ipynb")).splitlines()
    shown = [line for line in cells if line and not line.isidentifier()]  # a bare name only shows
    assert [re.sub(r"^print\((.*)\)$", r"\1", line) for line in script[1:] if line] == shown
