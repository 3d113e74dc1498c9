"""Work on threads, one to a core, with BLAS held to one thread inside each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numba
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from bayint._support.arrays import Floats

Task = TypeVar("Task")
Result = TypeVar("Result")

_controller = cache(ThreadpoolController)
_shared = ExitStack()  # holds the process-wide limit while it has users
_users = 0
_users_lock = Lock()


def core_count() -> int:
    """The cores this process may use: its affinity, or NUMBA_NUM_THREADS, which joblib sets."""
    return int(numba.config.NUMBA_NUM_THREADS)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Avoids oversubscription, and makes rounding, hence seeded draws, the same on any cores.

    MKL and OpenMP builds of OpenBLAS have a limit for each thread. Other builds have one for the
    process, which must last until the last of its overlapping users leaves. So both are set.
    """
    global _users
    with _users_lock:
        if not _users:
            _shared.enter_context(_process_wide_limit())
        _users += 1
    try:
        with _limit():
            yield
    finally:
        with _users_lock:
            _users -= 1
            if not _users:
                _shared.close()


def _limit() -> Any:
    return _controller().limit(limits=1, user_api="blas")


@contextmanager
def _process_wide_limit() -> Iterator[None]:
    """Held by a thread of its own: threadpoolctl lets only the thread that set it lift it."""
    with ThreadPoolExecutor(1) as holder:
        held = ExitStack()
        try:
            holder.submit(lambda: held.enter_context(_limit())).result()
            yield
        finally:
            holder.submit(held.close).result()


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor]:
    """A pool whose waiting tasks are dropped on an error or Ctrl-C."""
    pool = ThreadPoolExecutor(core_count(), initializer=_limit)
    with single_threaded_blas():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def in_threads(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Yield the results in the order of the tasks."""
    with thread_pool() as pool:
        yield from pool.map(function, tasks) if len(tasks) > 1 else map(function, tasks)


def add_up(arrays: Iterable[Floats]) -> Floats:
    """Sum into the first array, holding one other at a time."""
    rest = iter(arrays)
    total = next(rest)
    for array in rest:
        total += array
    return total


def row_blocks(n_rows: int, block_rows: int) -> list[slice]:
    return [slice(start, min(start + block_rows, n_rows)) for start in range(0, n_rows, block_rows)]
