"""One clear message and an exit code, in the words of the command line."""

import os
import re
import signal
import sys
import warnings
from typing import Any

import click

STAN_UNAVAILABLE, BAD_INPUT, NOT_CONVERGED, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 130, 141
_EXPECTED = ValueError, TypeError, OSError, ImportError, RuntimeError, MemoryError
_ARGUMENT = re.compile(
    r"""(?<!\w)'[^']*'|\b[A-Z]\w+\(.*?\)"""  # quoted data and reprs, which stay as they are
    r"""|\b([a-z_]+)=(\[[^\]]*\]|"[^"]*"|'[^']*'|[\w-]+(?:\.\d+)?|\.\.\.)?"""
)
_SYNONYMS = {"columns": "predictors"}
_PHRASES = {
    "Use .set_index() with their identifier.": "Name their identifier with --id.",
    "a DataFrame of": "a file of",
    "save the original again with include_data=True": "fit again with --include-data",
    "fit.save": "bayint fit",
    " columns names ": " The model names ",
    ", or join features with groups=": "",
    "Use .set_index() with their identifier, or .reset_index(drop=True) if they are in the same "
    "order.": "Give the files the same rows, and name their identifier with --id.",
}


class Refusal(click.ClickException):
    exit_code = BAD_INPUT


class Command(click.Command):
    """Turns the library's errors and warnings into plain lines on standard error."""

    def invoke(self, ctx: click.Context) -> Any:
        def show(message: Any, *_: Any, **__: Any) -> None:
            text = self.reworded(str(message))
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
        except click.exceptions.Exit:
            raise
        except BrokenPipeError:  # as after `| head`; what is still buffered must go nowhere
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(PIPE_CLOSED)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except _EXPECTED as error:
            raise Refusal(self.reworded(str(error) or repr(error))) from error
        finally:
            signal.signal(signal.SIGTERM, before)

    def reworded(self, message: str) -> str:
        """missing="drop" becomes --missing drop, for the options that this command has."""
        flags = {flag for parameter in self.params for flag in parameter.opts}

        def as_flag(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0]
            flag = "--" + _SYNONYMS.get(match[1], match[1]).replace("_", "-")
            value = (match[2] or "").strip("[]")
            plain = re.sub(r"""^(["'])([\w.-]+)\1$""", r"\2", value)
            return f"{flag} {plain}".strip() if flag in flags else match[0]

        for phrase, in_commands in _PHRASES.items():
            message = message.replace(phrase, in_commands)
        message = re.sub(r"\bdata\[(\d+)\]", lambda match: f"file {int(match[1]) + 1}", message)
        return _ARGUMENT.sub(as_flag, re.sub(r", as with data\[.*(?=\.$)", "", message))
