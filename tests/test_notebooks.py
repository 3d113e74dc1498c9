"""The notebooks run, and are committed with their outputs."""

from pathlib import Path

import nbformat
import pytest
from helpers import with_few_replicates
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def kinds_of_output(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [[sorted(out.data) for out in cell.outputs if "data" in out] for cell in cells]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_gives_the_tables_and_figures_that_it_shows(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    shown = kinds_of_output(notebook)
    assert all(shown)
    for cell in notebook.cells:
        cell.source = with_few_replicates(cell.source)
    NotebookClient(notebook, timeout=400, resources={"metadata": {"path": tmp_path}}).execute()
    assert kinds_of_output(notebook) == shown
