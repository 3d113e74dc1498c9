"""Find CmdStan, and compile the programs in `stan/` into the user's cache."""

import hashlib
import re
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parents[2]
# A wheel carries the programs inside the package; a checkout keeps them beside it.
PROGRAMS = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parent / "stan"


def find_cmdstan() -> Path:
    import cmdstanpy  # only this engine should pay for the import

    try:
        return Path(cmdstanpy.cmdstan_path()).resolve()
    except ValueError as error:
        raise RuntimeError(
            f'engine="stan" needs CmdStan 2.37 or later, which was not found ({error}) Get it with '
            "`conda install -c conda-forge cmdstan` or `python -m cmdstanpy.install_cmdstan`, or "
            'set the CMDSTAN variable to its folder. engine="gibbs" samples the same posterior '
            "and needs no CmdStan."
        ) from error


def executable(program: Path, progress: bool) -> Path:
    """Compile a copy of the program, once for each content and each CmdStan."""
    import cmdstanpy

    source = _with_includes(program)
    # The folder counts too, because an executable loads libraries from it.
    identity = hashlib.sha256(f"{find_cmdstan()} {cmdstanpy.cmdstan_version()} {source}".encode())
    folder = user_cache_path("bayint") / "stan" / f"{program.stem}-{identity.hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)

    finished = folder / "finished"  # names the executable; absent if compiling was cut short
    with FileLock(folder / "lock"):
        if not (finished.exists() and (folder / finished.read_text()).is_file()):
            if progress:
                print(f"Compiling {program.name} (first use only)", file=sys.stderr)
            (folder / program.name).write_text(source, encoding="utf-8")
            built = cmdstanpy.compile_stan_file(
                folder / program.name, force=True, stanc_options={"O1": True}
            )
            finished.write_text(Path(built).name)
        return folder / finished.read_text()


def _with_includes(program: Path) -> str:
    """The whole source. CmdStan's make cannot take an include path that has spaces."""
    return re.sub(
        r"(?m)^ *#include (\S+)$",
        lambda line: _with_includes(program.parent / line[1]),
        program.read_text(encoding="utf-8"),
    )
