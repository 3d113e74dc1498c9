"""The one set of options with which every numba kernel is compiled."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.ccallback import CFunc
from numba.core.sigutils import normalize_signature
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity still compare as they should,
# but `math.isfinite` is always true: numba computes it from x - x, which is folded to 0.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def package_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"\0".join(source.read_bytes() for source in sources)).hexdigest()


# numba stamps a cached kernel with its own file only, although the kernels and constants that it
# takes from other files are compiled into it.
_CACHE_STAMP = package_digest()


@cache
def _cache_folder() -> str:
    """Empty for beside the package, if that is writable.

    numba's own probe, `TemporaryFile`, would retry for hours in a read-only folder on Windows.
    """
    probe = Path(__file__).with_name("__pycache__") / f"{os.getpid()}.probe"
    try:
        probe.parent.mkdir(exist_ok=True)
        probe.touch()
        probe.unlink(missing_ok=True)
    except OSError:
        return str(user_cache_path("bayint") / "numba")
    return ""


def _cache_on_disk(function: Any) -> None:
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = users_folder or _cache_folder()
    with suppress(RuntimeError):  # nowhere is writable, so each process compiles for itself
        function.enable_caching()
        files = function._cache._cache_file
        files._source_stamp = _CACHE_STAMP
        # The index is written first, and another process might follow it to an older kernel.
        files._data_name_pattern = f"{_CACHE_STAMP[:12]}-{files._data_name_pattern}"
    numba.config.CACHE_DIR = users_folder


def kernel(function: Function, inline: bool = True) -> Function:
    """Compile on first use, cache the result on disk, and run without the GIL."""
    dispatcher = numba.njit(nogil=True, forceinline=inline, **_OPTIONS)(function)
    _cache_on_disk(dispatcher)
    return cast("Function", dispatcher)


def large_kernel(function: Function) -> Function:
    """One that is not copied into its callers, which would only take longer to compile."""
    return kernel(function, inline=False)


@cache
def callback(compiled: Any, signature: str) -> Any:
    """A kernel as an argument for others, which are then compiled once for all such arguments."""
    function = CFunc(compiled.py_func, normalize_signature(signature), {}, _OPTIONS)
    _cache_on_disk(function)
    function.compile()
    return function
