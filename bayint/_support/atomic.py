"""Files that appear whole or not at all, and sets of files that change together or not at all.

Nothing here uses `tempfile`, which on Windows retries for hours in a folder that it may not write.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4


def check_writable(folder: Path) -> None:
    """Raise the system's own error if no file can be made in the folder."""
    probe = _hidden(folder, "partial")
    with _blaming({probe: folder}, folder):
        probe.touch()
        probe.unlink()


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `path` if the block ends well."""
    with written_together([path]) as (partial,):
        yield partial


@contextmanager
def written_together(paths: Iterable[Path]) -> Iterator[list[Path]]:
    """Yield a hidden path for each of `paths`. If the block ends well, they replace all or none."""
    targets = [path.resolve() for path in paths]  # a link stays one
    target_of = {_hidden(target.parent, "partial"): target for target in targets}
    try:
        with _blaming(target_of, targets[0].parent if targets[1:] else targets[0]):
            for partial, target in target_of.items():
                _start_like(partial, target)
            yield list(target_of)
            for partial in target_of:
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
            _replace_all(target_of)
    finally:
        _remove(target_of)


def _replace_all(target_of: dict[Path, Path]) -> None:
    """Copies of the earlier files undo the work if one cannot be replaced, as when it is locked."""
    *undoable, last = target_of
    earlier = {
        partial: _hidden(partial.parent, "earlier")
        for partial in undoable
        if target_of[partial].exists()
    }
    try:
        for partial, copy in earlier.items():
            _start_like(copy, target_of[partial])
            shutil.copyfile(target_of[partial], copy)
        for partial, target in target_of.items():
            partial.replace(target)
    except BaseException:
        replaced = [partial for partial in undoable if last.exists() and not partial.exists()]
        for partial in replaced:
            if partial in earlier:
                earlier.pop(partial).replace(target_of[partial])
            else:
                target_of[partial].unlink()
        _remove(earlier.values())  # not reached if the undoing fails, so that nothing is lost
        raise
    _remove(earlier.values())


def _hidden(folder: Path, suffix: str) -> Path:
    return folder / f".{uuid4().hex}.{suffix}"


def _start_like(new: Path, model: Path) -> None:
    """Make an empty file, which is private if `model` is."""
    new.touch(model.stat().st_mode | 0o600 if model.exists() else 0o666)


def _remove(paths: Iterable[Path]) -> None:
    """A leftover hidden file must neither mask an error nor turn a success into one."""
    for path in paths:
        with suppress(OSError):
            path.unlink()


@contextmanager
def _blaming(target_of: dict[Path, Path], otherwise: Path) -> Iterator[None]:
    """Make the system's errors name the user's file, and not a hidden one or none."""
    try:
        yield
    except OSError as error:
        named = target_of.get(Path(error.filename)) if error.filename else otherwise
        if error.errno is None or named is None:
            raise
        raise OSError(error.errno, error.strerror, str(named)) from error
