"""Which coalitions are valued, and the linear map from their worth to Shapley values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Bools, Floats
from bayint.shapley.closed_form import interaction_formula, shapley_formula, subsets

MAX_COALITIONS = 65_536
REPLICATES = 10  # from whose spread a Monte Carlo error is found
_NUDGE = 1e-5
_MOST_WEIGHT = 10
_MOST_PAIR_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Coalitions:
    """The empty coalition is left out, as its worth is subtracted. The full one comes last."""

    members: Bools  # (coalitions, players)
    operator: Floats  # (players, coalitions): Shapley values = operator @ worth
    deviations: Floats  # (replicates or 0, players, coalitions): errors like that of `operator`

    @property
    def complete(self) -> bool:
        return not len(self.deviations)

    @cached_property
    def weights(self) -> Floats:
        """How far an error in each worth moves the values, relative to the average."""
        sizes = np.linalg.norm(self.operator[:, :-1], axis=0)
        return np.asarray(np.clip(sizes / sizes.mean(), 1 / _MOST_WEIGHT, _MOST_WEIGHT))

    def with_pairs(self, n_games: int) -> Floats:
        """The operator; then a row for each pair i <= k, if all are valued and the results fit."""
        count = len(self.operator)
        if not self.complete or count * (count + 1) // 2 * n_games > _MOST_PAIR_CELLS:
            return self.operator
        weights = interaction_formula([1 << player for player in range(count)])
        return np.vstack([self.operator, *(weights[pair][1:] for pair in sorted(weights))])


def least_coalitions(n_players: int) -> int:
    """The ends, each player alone and all but each, and twice as many more.

    Fewer would be fitted almost exactly, which hides their error.
    """
    return min(1 << n_players, 6 * n_players + 2)


def every_coalition(n_players: int) -> Coalitions:
    weights = shapley_formula([1 << player for player in range(n_players)])
    operator = np.array(list(weights.values()))[:, 1:]
    return Coalitions(subsets(n_players)[1:], operator, np.empty((0, *operator.shape)))


def choose_coalitions(n_players: int, most: int, rng: Generator) -> Coalitions:
    """All if there is room; or else pairs of complements (Covert and Lee 2021)."""
    if 1 << n_players <= most:
        return every_coalition(n_players)
    halves, weights, unsampled = map(
        np.array, zip(*_pairs(n_players, most // 2 - 1, rng), strict=True)
    )
    members = np.vstack([halves, ~halves])
    operator = _least_squares(members, np.tile(weights, 2))
    # Nudging the weights at random moves the solution as another sample would, to first order.
    # A pair's leverage hides part of its residual, which a larger nudge makes up for.
    centred = halves - halves.mean(axis=1, keepdims=True)
    leverage = 2 * np.einsum("cp,pc->c", centred, operator[:, : len(halves)])
    signs = rng.choice([-1, 1], (REPLICATES, len(weights)))
    nudged = np.tile(weights * (1 + _NUDGE * signs * np.sqrt(unsampled) / (1 - leverage)), 2)
    deviations = np.array([_least_squares(members, each) - operator for each in nudged]) / _NUDGE
    return Coalitions(np.vstack([members, np.ones(n_players, bool)]), operator, deviations)


def _pairs(n_players: int, budget: int, rng: Generator) -> Iterator[tuple[Bools, float, float]]:
    """One of each pair, its weight, and the share of its size's pairs that is left out.

    The Shapley kernel gives size s a mass of 1 / (s (p - s)). A size that would be drawn more often
    than it has pairs is taken whole, and so is size 1. The others share the rest by mass.
    """
    sizes = np.arange(1, n_players // 2 + 1)
    mass = np.where(2 * sizes == n_players, 0.5, 1) / (sizes * (n_players - sizes))

    def available(size: int) -> int:
        return math.comb(n_players, size) // (1 + (2 * size == n_players))

    def as_members(players: tuple[int, ...]) -> Bools:
        members = np.zeros(n_players, dtype=bool)
        members[list(players)] = True
        return members

    whole = 0
    while whole == 0 or float(budget * mass[whole] / mass[whole:].sum()) > available(whole + 1):
        count = available(whole + 1)
        for players in combinations(range(n_players), whole + 1):
            yield as_members(players), mass[whole] / count, 0.0
        whole, budget = whole + 1, budget - count

    expected = budget * mass[whole:] / mass[whole:].sum()
    counts = np.diff(np.floor(np.append(0, np.cumsum(expected)) + rng.random())).astype(int)
    for size, count, mean in zip(sizes[whole:].tolist(), counts, expected, strict=True):
        drawn: set[tuple[int, ...]] = set()
        while len(drawn) < min(int(count), available(size)):
            players = tuple(sorted(rng.choice(n_players, size, replace=False).tolist()))
            if 2 * size < n_players or players[0] == 0:
                drawn.add(players)
        unsampled = max(0.0, 1 - mean / min(available(size), 1 << 60))
        for players in sorted(drawn):
            yield as_members(players), mass[whole:].sum() / budget, unsampled


def _least_squares(members: Bools, weights: Floats) -> Floats:
    """Minimises sum w (v(S) - sum_{j in S} phi_j)^2, given that the values add up to v(all).

    Each value is v(all) / p plus a deviation, and the deviations add up to 0.
    """
    n_players = members.shape[1]
    shares = members.mean(axis=1)
    centred = members - shares[:, None]
    weighted = centred.T * weights
    normal = weighted @ centred
    # Adding a constant fills the one direction that `centred` lacks, and moves no solution.
    operator = np.linalg.solve(normal + np.trace(normal) / n_players**2, weighted)
    return np.column_stack([operator, 1 / n_players - operator @ shares])
