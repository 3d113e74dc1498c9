"""One clear message and an exit code, in the words of the command line."""

import csv
import io
import os
import shlex
import signal
import sys
import traceback
import warnings
from typing import Any

import click

from bayint._support.errors import Explained, Interface, Message, Wording

STAN_UNAVAILABLE, BAD_INPUT, NOT_CONVERGED = 1, 2, 3
INTERNAL_ERROR, INTERRUPTED, PIPE_CLOSED = 70, 130, 141  # as in sysexits.h, and as shells report
_OF_THE_MACHINE = OSError, ImportError, MemoryError  # a full disk, say, or an absent extra
_OPTION_NAMES = {"columns": "predictors", "index": "id"}


class CommandLine(Interface):
    """Says --missing drop for missing="drop", if the command has that option."""

    def __init__(self, command: click.Command) -> None:
        self._flags = {flag for parameter in command.params for flag in parameter.opts}

    def argument(self, name: str, value: Any) -> str:
        flag = self.name(name)
        if flag not in self._flags:
            return super().argument(name, value)
        if value is ... or value is True:
            return flag
        if value is False:
            return f"--no-{flag[2:]}"
        return (
            f"{flag} {shlex.quote(_with_commas(value) if isinstance(value, list) else str(value))}"
        )

    def name(self, argument: str) -> str:
        flag = "--" + _OPTION_NAMES.get(argument, argument).replace("_", "-")
        return flag if flag in self._flags else argument

    def choose(self, wording: Wording) -> Message:
        return wording.command


def _with_commas(names: list[Any]) -> str:
    """As `options.names` reads them."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()


class Refusal(click.ClickException):
    exit_code = BAD_INPUT


class Command(click.Command):
    """Turns the library's errors and warnings into plain lines on standard error."""

    def invoke(self, ctx: click.Context) -> Any:
        def show(message: Any, *_: Any, **__: Any) -> None:
            text = self._in_own_words(message)
            ctx.meta.setdefault("warnings", []).append(text)
            click.echo(f"Warning: {text}", err=True)

        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        # A scheduler's SIGTERM then unwinds like Ctrl-C, which removes unfinished files.
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)
                warnings.showwarning = show
                return super().invoke(ctx)
        except (click.exceptions.Exit, click.ClickException):
            raise
        except BrokenPipeError:  # as after `| head`; what is still buffered must go nowhere
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(PIPE_CLOSED)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except (Explained, *_OF_THE_MACHINE) as error:
            raise Refusal(self._in_own_words(error)) from error
        except Exception:
            traceback.print_exc()
            click.echo("Internal error: this is a fault in bayint. Please report it.", err=True)
            ctx.exit(INTERNAL_ERROR)
        finally:
            signal.signal(signal.SIGTERM, before)

    def _in_own_words(self, problem: Exception) -> str:
        if isinstance(problem, Explained):
            return CommandLine(self).say(problem)
        return str(problem) or repr(problem)
