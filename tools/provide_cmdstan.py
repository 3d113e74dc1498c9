"""Print the folder of a CmdStan for the tests, installing one if there is none.

In order: one that cmdstanpy finds, conda-forge's through micromamba or conda, or cmdstanpy's own
installer. The package itself never downloads anything.
"""

import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import cmdstanpy
from filelock import FileLock
from platformdirs import user_cache_path

PREFIX = user_cache_path("bayint", ensure_exists=True) / "cmdstan"


def from_conda_forge(conda: str) -> Path:
    folder, finished = PREFIX / "bin" / "cmdstan", PREFIX / "finished"
    if not finished.exists():
        shutil.rmtree(PREFIX, ignore_errors=True)  # what an interrupted run left
        channel = ["--override-channels", "--channel", "conda-forge"]
        create = [conda, "create", "--yes", "--quiet", "--prefix", PREFIX, *channel]
        subprocess.run([*create, "cmdstan>=2.37"], check=True, stdout=sys.stderr)
        # This build links only with conda's compiler. Naming it spares activating the environment.
        find = [conda, "run", "--prefix", PREFIX, "sh", "-c", 'command -v "$CXX"']
        compiler = subprocess.run(find, check=True, capture_output=True, text=True).stdout.strip()
        # conda hard-links files to its package cache, so this one is replaced, not edited.
        local = folder / "make" / "local"
        settings = local.read_text()
        local.unlink()
        local.write_text(f"{settings}\nCXX={compiler}\nPRECOMPILED_HEADERS=true\n")
        # That header takes 1 GB, and a third off the time that each program takes to compile. It is
        # built now, since two compilations that both built it would spoil it.
        header = ["make", "--eval", "header: ; $(MAKE) $(PRECOMPILED_MODEL_HEADER)", "header"]
        subprocess.run(header, cwd=folder, check=True, stdout=sys.stderr)
        finished.touch()
    return folder


def provide() -> Path:
    try:
        return Path(cmdstanpy.cmdstan_path())
    except ValueError:
        if conda := shutil.which("micromamba") or shutil.which("conda"):
            return from_conda_forge(conda)
    if not cmdstanpy.install_cmdstan():
        sys.exit("CmdStan could not be installed. Install it, and set CMDSTAN to its folder.")
    return Path(cmdstanpy.cmdstan_path())


if __name__ == "__main__":
    with FileLock(PREFIX.with_suffix(".lock")), redirect_stdout(sys.stderr):
        cmdstan = provide()
    print(cmdstan)
