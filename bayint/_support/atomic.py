"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `path` if the block ends well."""
    path = path.resolve()  # a link stays one
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        if path.exists():  # a private file stays private
            partial.touch(path.stat().st_mode | 0o600)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
