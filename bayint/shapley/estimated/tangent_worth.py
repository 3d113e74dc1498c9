"""The worth of coalitions for a mean's tangent, which serves every posterior draw.

A term is the product of its known factors and its remainder. Rows that are completed from one set
share their remainders, so eta and the tangent's means are two small matrix products.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.parallel import in_threads
from bayint.shapley.estimated.completions import Completions
from bayint.shapley.estimated.function_worth import joined
from bayint.shapley.estimated.means import Mean
from bayint.shapley.estimated.solving import Task, Worth
from bayint.shapley.estimated.term_worth import Split
from bayint.terms.terms import Terms, products

_REMAINDER_CELLS, _MOST_COMPLETIONS = 1_000_000, 100_000  # that are held at once


@dataclass(frozen=True, eq=False)
class TangentValuer:
    mean: Mean
    n_samples: int

    @property
    def mixture(self) -> Floats:
        return np.eye(1, 1 + len(self.mean.terms)).ravel()

    def at(self, x: Floats) -> Floats:
        return self.mean.tangent(x)

    def worth(self, tasks: Sequence[Task]) -> list[Worth]:
        factors = self.mean.terms.factor_values(np.hstack([task.x for task in tasks]))
        ends = np.cumsum([task.x.shape[1] for task in tasks])
        jobs = list(zip(tasks, np.split(factors, ends[:-1], axis=1), strict=True))
        return list(in_threads(lambda job: joined(self._runs(*job)), jobs))

    def _runs(self, task: Task, factors: Floats) -> Iterator[Worth]:
        split, start = Split.of(self.mean.terms, task.known), 0
        own = products(np.ascontiguousarray(factors), split.known)
        remainders = Terms(self.mean.terms.factors, split.remainders).compacted()
        for completions in task.completions(self.n_samples):
            sharing = len(completions.set_of) / len(np.unique(_set_of(task, completions)))
            capacity = min(_MOST_COMPLETIONS, sharing * _REMAINDER_CELLS / len(remainders))
            for piece in completions.pieces(int(capacity)):
                rows = slice(start, start := start + len(piece.set_of))
                yield self._of_piece(
                    piece, _set_of(task, piece), own[:, rows], remainders, split.remainder_of
                )

    def _of_piece(
        self, piece: Completions, set_of: Ints, own: Floats, remainders: Terms, remainder_of: Ints
    ) -> Worth:
        """`own` is the known factors' product, of shape (terms, rows)."""
        mean, n_rows = self.mean, len(set_of)
        firsts = np.unique(set_of, return_index=True)[1]
        x, shifts = piece.x[:, firsts], piece.shifts[:, firsts]
        shared = replace(piece, x=x, set_of=piece.set_of[firsts], shifts=shifts)
        filled = shared.filled()
        unknown = remainders.evaluate(filled)
        # Shape (linear predictors, rows, remainders): what multiplies each remainder in eta.
        order = np.argsort(remainder_of)
        starts = remainder_of[order].searchsorted(np.arange(len(remainders)))
        coef = np.add.reduceat((mean.centre[:, None] * own.T)[..., order], starts, axis=2)

        at_centre, sums = np.empty((1, piece.size)), np.empty((len(coef), len(remainders), n_rows))
        for first, begin, end in zip(firsts, [0, *shared.ends], shared.ends, strict=False):
            rows, values = np.flatnonzero(set_of == set_of[first]), unknown[:, begin:end]
            etas = coef.take(rows, axis=1) @ values
            last = piece.x[-1, rows, None] if piece.known[-1] else filled[-1, begin:end]
            means, slopes = mean.curve.at_centre(
                etas.reshape(len(etas), -1), np.broadcast_to(last, etas.shape[1:]).ravel()
            )
            at_centre[0, (piece.ends[rows, None] + np.arange(begin - end, 0)).ravel()] = means
            weights = piece.sets.weights[piece.sets.bounds[piece.set_of[first]] :][: end - begin]
            sums[..., rows] = values @ (slopes.reshape(etas.shape) * weights).swapaxes(1, 2)
        means, deviations = piece.averages(at_centre, 0)
        return Worth(np.vstack([means, own * sums[mean.owner, remainder_of]]), deviations[:, 0])


def _set_of(task: Task, completions: Completions) -> Ints:
    """Rows share their unknown values only if those are borrowed from the background."""
    return completions.set_of if task.approach.borrows else np.arange(len(completions.set_of))
