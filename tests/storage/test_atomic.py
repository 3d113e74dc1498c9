"""A set of files changes together or not at all."""

import errno
import os
import re
from pathlib import Path

import pytest
from helpers import FIT, cohort, run

import bayint
from bayint._support.atomic import written_together


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def lock(monkeypatch, name, error=None):
    """As on Windows, where a file that Excel has open can be neither moved nor replaced."""
    replace = os.replace

    def unless_locked(source, target):
        if name in (Path(source).name, Path(target).name):
            raise error or PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", unless_locked)


@pytest.mark.parametrize("locked", "abc")
@pytest.mark.parametrize("existing", ["", "b", "ac", "abc"])
@pytest.mark.parametrize("error", [None, KeyboardInterrupt])
def test_a_failure_at_any_file_leaves_all_as_it_was(tmp_path, monkeypatch, existing, locked, error):
    def write():
        with written_together(tmp_path / name for name in "abc") as partials:
            for partial in partials:
                partial.write_bytes(b"new")

    for name in existing:
        (tmp_path / name).write_text(f"old {name}")
    before = contents(tmp_path)
    with monkeypatch.context() as patch:
        lock(patch, locked, error)
        with pytest.raises(error or PermissionError, match=None if error else f"{locked}'$"):
            write()
    assert contents(tmp_path) == before
    write()
    assert contents(tmp_path) == dict.fromkeys("abc", b"new")


def test_a_locked_output_leaves_the_earlier_analysis_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohort().to_csv("cohort.csv", index=False)
    assert run(FIT).exit_code == 0
    before = contents(tmp_path / "out")
    lock(monkeypatch, "importance.csv")
    refused = run(f"{FIT} --seed 2 --force")
    assert (refused.exit_code, contents(tmp_path / "out")) == (2, before)
    assert "importance.csv" in refused.stderr


def test_tempfile_is_never_pointed_at_a_folder():
    """On Windows it retries for hours if the folder is not writable."""
    call = re.compile(r"(Temporary\w+|mk[sd]temp)\([^)]*\bdir=")
    sources = Path(bayint.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if call.search(path.read_text(encoding="utf-8"))] == []
