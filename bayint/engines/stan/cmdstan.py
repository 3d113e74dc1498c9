"""Find CmdStan, and compile programs into the user's cache."""

import hashlib
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from bayint._support.errors import Remedy, SetupError


def find_cmdstan() -> Path:
    import cmdstanpy  # only this engine should pay for the import

    try:
        return Path(cmdstanpy.cmdstan_path()).resolve()
    except ValueError as error:
        raise SetupError(
            Remedy("{engine} needs CmdStan 2.37 or later, ", engine="stan"),
            f"which was not found ({error}) Get it with "
            "`conda install -c conda-forge cmdstan` or `python -m cmdstanpy.install_cmdstan`, or "
            "set the CMDSTAN variable to its folder. ",
            Remedy("{engine} samples the same posterior and needs no CmdStan.", engine="gibbs"),
        ) from error


def executable(name: str, source: str, progress: bool) -> Path:
    """Compile the program, once for each content and each CmdStan."""
    import cmdstanpy

    # The folder counts too, because an executable loads libraries from it.
    identity = hashlib.sha256(f"{find_cmdstan()} {cmdstanpy.cmdstan_version()} {source}".encode())
    folder = user_cache_path("bayint") / "stan" / f"{name}-{identity.hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)

    program = folder / f"{name}.stan"
    finished = folder / "finished"  # names the executable; absent if compiling was cut short
    with FileLock(folder / "lock"):
        if not (finished.exists() and (folder / finished.read_text()).is_file()):
            if progress:
                print(f"Compiling {program.name} (first use only)", file=sys.stderr)
            (program).write_text(source, encoding="utf-8")
            built = cmdstanpy.compile_stan_file(program, force=True, stanc_options={"O1": True})
            finished.write_text(Path(built).name)
        return folder / finished.read_text()
