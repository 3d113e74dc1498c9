"""Progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from numba.core import event
from tqdm import tqdm

_TICK_SECONDS = 1.0
_BRIEF_SECONDS = 2.0  # a stage that is over sooner is not shown


def notify(text: str) -> None:
    tqdm.write(text, file=sys.stderr)


@contextmanager
def stage(label: str, shown: bool) -> Iterator[None]:
    """A running clock, for work whose length is not known."""
    layout = {"bar_format": "{desc}: {elapsed}", "delay": _BRIEF_SECONDS, "miniters": 0}
    with (
        tqdm(desc=label, disable=not shown, **layout) as bar,
        _ticking(lambda: bar.update(0), shown),
    ):
        yield


@contextmanager
def progress_bar(label: str, total: int, unit: str, shown: bool, done: int = 0) -> Iterator[Any]:
    """A bar that also says when it is waiting for numba."""
    with tqdm(desc=label, total=total, unit=f" {unit}", disable=not shown, initial=done) as bar:

        class Announcer(event.Listener):  # type: ignore[misc]
            depth = 0

            def on_start(self, _: object) -> None:
                self.depth += 1
                if self.depth == 1:
                    bar.set_description("Compiling (first use only)")

            def on_end(self, _: object) -> None:
                self.depth -= 1
                if self.depth == 0:
                    bar.set_description(label)

        with event.install_listener("numba:compile", Announcer()), _ticking(bar.refresh, shown):
            yield bar


@contextmanager
def _ticking(redraw: Callable[[], object], shown: bool) -> Iterator[None]:
    """Keeps a bar's clock running through a long step, so that it does not seem stuck."""
    finished = Event()

    def tick() -> None:
        while shown and not finished.wait(_TICK_SECONDS):
            redraw()

    (ticker := Thread(target=tick, daemon=True)).start()
    try:
        yield
    finally:
        finished.set()
        ticker.join()
