"""`bayint doctor`."""

import platform
from typing import NoReturn

import click
import cmdstanpy

from bayint._support.errors import SetupError
from bayint._support.parallel import core_count
from bayint.cli.failures import STAN_UNAVAILABLE
from bayint.datasets import load_nhanes
from bayint.engines.stan.cmdstan import find_cmdstan
from bayint.fitting import fit
from bayint.version import __version__

_MENDING = """\
CmdStan is there, but could not compile or run a program. It needs make and a C++ compiler:
  from conda-forge   activate the environment that holds it, which brings its own compiler
  Debian, Ubuntu     apt-get install build-essential
  macOS              xcode-select --install
  Windows            python -m cmdstanpy.install_cxx_toolchain
bayint needs CmdStan 2.37 or later, and a cache folder that it can write to."""


def check_engines() -> None:
    click.echo(f"bayint {__version__}, Python {platform.python_version()}, {core_count()} cores")
    click.echo(f"The Gibbs engine works: {_trial('gibbs')}.")
    try:
        folder = find_cmdstan()
    except SetupError as error:
        _fail(str(error))
    try:
        click.echo(f"The Stan engine works, with CmdStan in {folder}: {_trial('stan')}.")
    except (ValueError, RuntimeError, OSError) as error:
        last_lines = "\n".join(str(error).strip().splitlines()[-12:])
        _fail(f"{last_lines}\n\n{_MENDING}")


def _trial(engine: str) -> str:
    with cmdstanpy.disable_logging():
        fitted = fit(load_nhanes(), "sbp", ["age", "sex"], engine=engine, seed=1)
    slope = fitted.summary().loc["age"]
    return (
        f"blood pressure rises by {slope['mean']:.2f} (sd {slope['sd']:.2f}) a year in the example"
    )


def _fail(advice: str) -> NoReturn:
    click.echo(f"The Stan engine does not work.\n\n{advice}")
    click.get_current_context().exit(STAN_UNAVAILABLE)
