"""numba's cache serves one version of the package only."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import bayint

CALLER = """
from bayint._support.compiled import kernel
from bayint.constant import VALUE

@kernel
def value():
    return VALUE
"""
SCRIPT = "from bayint.caller import value; print(value(), len(value.stats.cache_hits))"


def test_a_cached_kernel_is_used_until_any_file_changes(tmp_path):
    package = tmp_path / "bayint"
    source = Path(bayint.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "caller.py").write_text(CALLER)

    def value_and_cache_hits(value):
        (package / "constant.py").write_text(f"VALUE = {value}")
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert value_and_cache_hits(1) == ["1", "0"]
    assert value_and_cache_hits(1) == ["1", "1"]
    assert value_and_cache_hits(2) == ["2", "0"]
