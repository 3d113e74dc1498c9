"""The worth of coalitions for any function, by calling it on completed rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.parallel import in_threads
from bayint.shapley.estimated.completions import Completions
from bayint.shapley.estimated.solving import Task, Worth

_CELLS_PER_CALL = 800_000


@dataclass(frozen=True, eq=False)
class FunctionValuer:
    at: Callable[[Floats], Floats]  # (outputs, rows), from x of shape (columns, rows)
    mixture: Floats
    n_samples: int
    thread_safe: bool = False  # a user's function is called from their own thread only

    def worth(self, tasks: Sequence[Task]) -> list[Worth]:
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each
        # call may map its arrays afresh, which takes longer than a linear model's prediction.
        np.empty(5 * _CELLS_PER_CALL)
        if self.thread_safe:
            return list(in_threads(lambda task: self._worth([task])[0], tasks))
        return self._worth(tasks)

    def _worth(self, tasks: Sequence[Task]) -> list[Worth]:
        n_columns = len(tasks[0].known)
        capacity = max(1, _CELLS_PER_CALL // max(n_columns, len(self.mixture)))
        pieces = (
            (number, piece)
            for number, task in enumerate(tasks)
            for completions in task.completions(self.n_samples)
            for piece in completions.pieces(capacity)
        )
        found: list[list[Worth]] = [[] for _ in tasks]
        for pack, size in packs(pieces, capacity):
            completed = np.empty((n_columns, size))
            for _, piece, start in pack:
                piece.fill(completed, start)
            values = np.ascontiguousarray(self.at(completed))
            for number, piece, start in pack:
                means, deviations = piece.averages(values, start)
                found[number].append(Worth(means, self.mixture @ deviations))
        return [joined(each) for each in found]


def joined(runs: Iterable[Worth]) -> Worth:
    """From successive runs of rows."""
    return Worth(*map(np.hstack, zip(*runs, strict=True)))


def packs(
    pieces: Iterable[tuple[int, Completions]], capacity: int
) -> Iterator[tuple[list[tuple[int, Completions, int]], int]]:
    """Small pieces share a call, since a call has a cost of its own. Each gets its start."""
    pack, size = [], 0
    for number, piece in pieces:
        pack.append((number, piece, size))
        size += piece.size
        if 2 * size >= capacity:
            yield pack, size
            pack, size = [], 0
    if pack:
        yield pack, size
