"""Progress bars, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from tqdm import tqdm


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

        with event.install_listener("numba:compile", Announcer()):
            yield bar
