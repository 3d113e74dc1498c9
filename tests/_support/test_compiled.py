"""numba's cache serves one version of the package only."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayint

CALLER = """
from bayint._support.compiled import kernel
from bayint.constant import VALUE

@kernel
def value():
    return VALUE
"""
SCRIPT = "from bayint.caller import value; print(value(), len(value.stats.cache_hits))"


@pytest.mark.parametrize("read_only", [False, True])
def test_a_cached_kernel_is_used_until_any_file_changes(tmp_path, read_only):
    package = tmp_path / "bayint"
    source = Path(bayint.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "caller.py").write_text(CALLER)
    if read_only:  # even for root, since a file takes the folder's place
        (package / "_support" / "__pycache__").touch()

    def value_and_cache_hits(value):
        (package / "constant.py").write_text(f"VALUE = {value}")
        environment = os.environ | {
            "PYTHONPATH": str(tmp_path),
            "XDG_CACHE_HOME": str(tmp_path / "c"),
        }
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert value_and_cache_hits(1) == ["1", "0"]
    assert value_and_cache_hits(1) == ["1", "1"]
    assert value_and_cache_hits(2) == ["2", "0"]
    assert len(list(package.rglob("*.nbc"))) == (0 if read_only else 2)
