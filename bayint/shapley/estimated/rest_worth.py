"""The worth of coalitions for what a mean's tangent leaves of each posterior draw.

The draws are dealt into as many hands as there are batches of samples, and each hand gets one
batch. So a draw costs a tenth of the samples, while the posterior mean rests on all of them. A few
draws, the probes, are in every hand, and show how much noise that leaves.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.parallel import in_threads, row_blocks
from bayint.shapley.estimated.coalitions import REPLICATES
from bayint.shapley.estimated.completions import Completions
from bayint.shapley.estimated.function_worth import joined, packs
from bayint.shapley.estimated.means import Mean
from bayint.shapley.estimated.solving import Task, Worth

_PROBES = 12
_CELLS_PER_PACK = 1_600_000
_TASKS_AT_ONCE = 8


class RestValuer:
    """Its outputs are the draws of `hands` in turn. `n_samples` is for one draw."""

    def __init__(self, mean: Mean, n_samples: float) -> None:
        self._mean, self._n_samples, n_draws = mean, n_samples, mean.coef.shape[1]
        dealt = np.arange(n_draws + -n_draws % REPLICATES).reshape(-1, REPLICATES).T % n_draws
        probes = np.linspace(0, n_draws - 1, _PROBES).astype(np.int64)
        self.hands: Ints = np.hstack([dealt, np.tile(probes, (REPLICATES, 1))])
        self.mixture = np.full(self.hands.size, 1 / self.hands.size)
        # In single precision, but only of each draw's distance from the centre.
        self._distances = mean.to_draws[self.hands, 1:].swapaxes(1, 2).astype(np.float32, order="C")

    @property
    def output_of(self) -> Ints:
        """Each draw's own output."""
        turn, hand = np.divmod(np.arange(self._mean.coef.shape[1]), REPLICATES)
        return np.asarray(hand * self.hands.shape[1] + turn)

    def noise(self, values: Floats) -> Floats:
        """The variance of a draw's error for each player, from (players, outputs, rows)."""
        probes = values.reshape(len(values), *self.hands.shape, -1)[:, :, -_PROBES:]
        return np.asarray(probes.var(axis=1, ddof=1).mean(axis=(1, 2)))

    def at(self, x: Floats) -> Floats:
        rest = self._mean.draws(x) - self._mean.to_draws @ self._mean.tangent(x)
        return np.asarray(rest[self.hands.ravel()])

    def worth(self, tasks: Sequence[Task]) -> list[Worth]:
        found = in_threads(
            lambda some: self._worth(tasks[some]), row_blocks(len(tasks), _TASKS_AT_ONCE)
        )
        return [worth for each in found for worth in each]

    def _worth(self, tasks: Sequence[Task]) -> list[Worth]:
        capacity = _CELLS_PER_PACK // max(len(self._mean.terms), self.hands.shape[1]) + 1
        # Systematic batches are each a fair sample only if they are dealt at random.
        deals = [task.rng.permutation(REPLICATES) for task in tasks]

        def pieces() -> Iterator[tuple[int, Completions]]:
            for number, task in enumerate(tasks):
                for completions in task.batches(self._n_samples):
                    yield from ((number, piece) for piece in completions.pieces(capacity))

        found: list[list[Worth]] = [[] for _ in tasks]
        for pack, _ in packs(pieces(), capacity):
            batches = [_by_batch(piece)[:, deals[number]] for number, piece, _ in pack]
            rest = self._of_hands(np.concatenate(batches, axis=2))
            for number, piece, start in pack:
                own = rest[:, start // REPLICATES :][:, : piece.size // REPLICATES]
                means = own.reshape(REPLICATES, len(piece.set_of), -1, own.shape[2]).mean(axis=2)
                of_hand = means.mean(axis=2)
                deviations = (of_hand - of_hand.mean(axis=0)) / np.sqrt(REPLICATES - 1)
                found[number].append(
                    Worth(means.swapaxes(1, 2).reshape(self.hands.size, -1), deviations)
                )
        return [joined(each) for each in found]

    def _of_hands(self, completed: Floats) -> Floats:
        """Shape (hands, completions, draws), from (columns, hands, completions)."""
        mean, x, count = self._mean, completed.reshape(len(completed), -1), completed.shape[2]
        values = mean.terms.evaluate(x)
        etas, single = mean.centre @ values, values.astype(np.float32)
        at_centre, slopes = mean.curve.at_centre(etas, x[-1])
        rest = np.empty((REPLICATES, count, self.hands.shape[1]))
        for hand, own in enumerate(row_blocks(x.shape[1], count)):
            distances = self._distances[hand]
            steps = np.array([single[span, own].T @ distances[span] for span in mean.spans], float)
            rest[hand] = mean.curve.of_draws(
                etas[:, own, None] + steps, x[-1, own], self.hands[hand]
            )
            rest[hand] -= np.einsum("pr,prd->rd", slopes[:, own], steps)
            rest[hand] -= at_centre[own, None]
        return rest


def _by_batch(piece: Completions) -> Floats:
    """Shape (columns, batches, completions). Every row has the same number of them."""
    filled = piece.filled().reshape(len(piece.known), len(piece.set_of), REPLICATES, -1)
    return filled.swapaxes(1, 2).reshape(len(piece.known), REPLICATES, -1)
