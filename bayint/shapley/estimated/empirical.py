"""The empirical approach: background rows weighed by nearness (Aas, Jullum and Løland 2021)."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.parallel import row_blocks
from bayint.shapley.estimated.completions import Completions, Conditional, SampleBudget, Sets
from bayint.shapley.estimated.normal import Moments

DROPPED_WEIGHT = 0.05
MOST_NEIGHBOURS = 1000
BANDWIDTHS = np.geomspace(0.02, 2, 13)  # among which AICc chooses
AICC_ROWS = 500
_BLOCK_CELLS = 400_000
_TIED, _MANY_TIES = 1e-9, 40


class Empirical:
    """Weights are exp(-D / (2 h^2)), D being the squared Mahalanobis distance over |S|^2."""

    borrows = True

    def __init__(
        self,
        background: Floats,
        weights: Floats,
        positions: Ints,
        bandwidth: float | str,
        predict: Callable[[Floats], Floats],
    ) -> None:
        self._background, self._bandwidth, self._predict = background, bandwidth, predict
        self._moments, self._weights = Moments.of(background, weights), weights
        self._positions = positions

    def given(self, known: Bools, budget: SampleBudget, rng: Generator) -> Conditional:
        root = np.linalg.cholesky(self._moments.correlation[np.ix_(known, known)])
        whitening = np.linalg.inv(root) / known.sum()

        def whitened(x: Floats) -> Floats:
            return np.transpose(whitening @ self._moments.scores(x)[known])

        others, start = whitened(self._background), rng.random()
        choose = self._aicc(known, others) if self._bandwidth == "aicc" else None

        def complete(x: Floats) -> Iterator[Completions]:
            for rows in row_blocks(x.shape[1], max(1, _BLOCK_CELLS // len(others))):
                own = x[:, rows]
                bandwidth = float(self._bandwidth) if choose is None else choose(own)[:, None]
                distances = cdist(whitened(own), others, "sqeuclidean")
                sets = _nearest(_kernel(distances, bandwidth), self._positions, self._weights)
                set_of, sample = np.arange(own.shape[1]), sets.limited(budget, start)
                yield Completions(known, own, set_of, sample, self._background, np.zeros_like(own))

        return complete

    def _aicc(self, known: Bools, whitened: Floats) -> Callable[[Floats], Floats]:
        """Each row's best bandwidth for smoothing f(x_S, X_rest) along X_S in the background.

        AICc = log(mean squared residual) + (n + tr H) / (n - tr H - 2), for the smoother H
        (Hurvich, Simonoff and Tsai 1998).
        """
        n = min(AICC_ROWS, len(whitened))
        used = np.linspace(0, len(whitened) - 1, n).astype(int)
        distances = cdist(whitened[used], whitened[used], "sqeuclidean")
        smoothers = np.array([_kernel(distances, bandwidth) for bandwidth in BANDWIDTHS])
        smoothers /= smoothers.sum(axis=2, keepdims=True)
        traces = np.trace(smoothers, axis1=1, axis2=2)
        penalty = (n + traces) / np.maximum(n - traces - 2, 1e-9)

        def choose(x: Floats) -> Floats:
            mixed = np.where(known[:, None, None], x[:, None], self._background[:, used, None])
            y = self._predict(mixed.reshape(len(known), -1)).reshape(n, -1)
            y = y - y.mean(axis=0)
            squares = np.array([np.mean((y - each @ y) ** 2, axis=0) for each in smoothers])
            scores = np.log(np.maximum(squares, np.finfo(float).tiny)) + penalty[:, None]
            return np.asarray(BANDWIDTHS[scores.argmin(axis=0)])

        return choose


def _kernel(distances: Floats, bandwidth: Floats | float) -> Floats:
    """Relative to the nearest row, so that a far-out row still has neighbours."""
    exponents = (distances.min(axis=1, keepdims=True) - distances) / (2 * np.square(bandwidth))
    return np.asarray(np.exp(np.maximum(exponents, -100)))


def _nearest(weights: Floats, positions: Ints, own_weights: Floats) -> Sets:
    """Drop the smallest weights: of equal ones, the earliest in the user's order, as shapr does.

    Where many are equal, a sorted table would lose one tail, so they share the places left.
    The rows that are kept then count by their `own_weights` too.
    """
    ordered, rows = np.sort(weights, axis=1), np.arange(len(weights))
    totals = np.cumsum(ordered, axis=1)
    wanted = (totals > DROPPED_WEIGHT * totals[:, -1:]).sum(axis=1)
    counts = np.minimum(wanted, MOST_NEIGHBOURS)
    cut = ordered[rows, -counts]
    row, filling = np.nonzero(weights >= cut[:, None] * (1 - _TIED))
    kept = weights[row, filling]
    tied = np.flatnonzero(kept <= cut[row] * (1 + _TIED))
    tied = tied[np.lexsort((positions[filling[tied]], row[tied]))]
    owner, n_tied = row[tied], np.bincount(row[tied])
    surplus = np.bincount(row) - counts
    turn = np.arange(len(tied)) - (np.cumsum(n_tied) - n_tied)[owner]
    shares = (1 - surplus / n_tied)[owner]
    kept[tied] *= np.where((n_tied > _MANY_TIES)[owner], shares, turn >= surplus[owner])
    kept *= own_weights[filling]
    return Sets.exact(row[kept > 0], filling[kept > 0], kept[kept > 0])
