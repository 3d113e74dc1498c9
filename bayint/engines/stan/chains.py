"""CmdStan's processes, which end when the fit does.

cmdstanpy's own launcher cannot be stopped part-way, and its progress bars write to standard output.
"""

import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from bayint._support.errors import SetupError
from bayint._support.parallel import thread_pool

_LINES_IN_ERROR = 10


def run_chains(commands: Sequence[Sequence[str]], on_iteration: Callable[[], object]) -> None:
    """Run a command for each chain, one to a core. An error or an interruption kills them all.

    Each must report every iteration (refresh=1). If Python is killed outright, the next report
    meets a closed pipe, which ends the chain.
    """
    processes: list[subprocess.Popen[str]] = []
    stopped, counting = threading.Event(), threading.Lock()

    def run(command: Sequence[str]) -> None:
        messages = []
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            processes.append(process)
            if stopped.is_set():  # too late for the sweep below
                process.kill()
            for line in process.stdout or ():
                if line.startswith("Iteration:"):
                    with counting:
                        on_iteration()
                elif line.strip():
                    messages.append(line)
        if process.returncode:
            last = "".join(messages[-_LINES_IN_ERROR:])
            raise SetupError(f"Stan stopped with code {process.returncode}, after:\n{last}")

    with thread_pool() as pool:
        try:
            list(pool.map(run, commands))
        finally:
            stopped.set()
            for process in processes:
                process.kill()


class _Terminated(SystemExit):
    pass


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """Clean up inside this block before SIGTERM ends the process. A program's own handler stays."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def unwind(number: int, _: object) -> None:
        raise _Terminated(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
    except _Terminated:
        signal.raise_signal(signal.SIGTERM)
        raise
