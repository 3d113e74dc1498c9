"""From the worth of coalitions to Shapley values, in blocks of rows and of coalitions."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Bools, Floats, Ints, check_size
from bayint._support.parallel import row_blocks
from bayint._support.progress import progress_bar
from bayint.shapley.estimated.coalitions import REPLICATES, Coalitions
from bayint.shapley.estimated.completions import (
    EVERY_ROW,
    Approach,
    Completions,
    SampleBudget,
    row_keys,
)

_BLOCK_CELLS = 2_000_000
_COALITIONS_AT_ONCE = 16, 64  # as far as a block's cells allow, between these


class Task(NamedTuple):
    """One coalition to value."""

    approach: Approach
    known: Bools  # (columns,)
    x: Floats  # rows that differ in the known columns
    weight: float  # in the Shapley values, relative to the average coalition
    rng: Generator

    def completions(self, n_samples: int | None) -> Iterator[Completions]:
        """None takes every background row that there is."""
        budget = EVERY_ROW if n_samples is None else SampleBudget.of(n_samples, self.weight)
        return self.approach.given(self.known, budget, self.rng)(self.x)

    def batches(self, per_batch: float) -> Iterator[Completions]:
        """Each batch is a sample by itself: no set is taken whole, however small."""
        unit = 1 if self.approach.borrows else 2  # normal samples come in pairs
        samples = REPLICATES * unit * math.ceil(per_batch * self.weight / unit)
        return self.approach.given(self.known, SampleBudget(samples, 0), self.rng)(self.x)


class Worth(NamedTuple):
    values: Floats  # (outputs, rows)
    deviations: Floats  # (replicates, rows): errors like that of `mixture @ values`


class Valuer(Protocol):
    """Finds the conditional means of a function with several outputs."""

    @property
    def mixture(self) -> Floats:
        """Shape (outputs,): the weighted sum whose Monte Carlo error is wanted."""

    def at(self, x: Floats) -> Floats:
        """The function itself, of shape (outputs, rows)."""

    def worth(self, tasks: Sequence[Task]) -> list[Worth]: ...


class Problem(NamedTuple):
    x: Floats
    player_of: Ints
    coalitions: Coalitions
    approaches: Sequence[Approach]  # by the number of players known; the last serves all larger
    seed: tuple[int, ...]
    progress: bool

    def operator(self, n_outputs: int) -> Floats:
        n_players, n_rows = len(self.coalitions.operator), self.x.shape[1]
        shape = {"rows": n_rows, "features": n_players, "terms or draws": n_outputs}
        check_size("These Shapley values", "Explain fewer rows at a time.", **shape)
        return self.coalitions.with_pairs(n_outputs * n_rows)


class Solution(NamedTuple):
    values: Floats  # (rows of the operator, outputs, rows)
    variance: Floats  # (rows, players): the squared Monte Carlo error


def solve(problem: Problem, valuer: Valuer, baseline: Floats, operator: Floats) -> Solution:
    """`baseline`, of shape (outputs,), is the worth of the empty coalition."""
    coalitions = problem.coalitions
    members, plain, perturbed = coalitions.members, coalitions.operator, coalitions.deviations
    n_rows, n_players = problem.x.shape[1], members.shape[1]
    values, variance = (
        np.zeros((len(operator), len(baseline), n_rows)),
        np.empty((n_rows, n_players)),
    )
    blocks = row_blocks(n_rows, max(1, _BLOCK_CELLS // max(len(baseline), REPLICATES * n_players)))
    at_once = int(np.clip(_BLOCK_CELLS // (len(baseline) * n_rows), *_COALITIONS_AT_ONCE))
    groups = [*row_blocks(len(members) - 1, at_once), slice(-1, None)]
    with progress_bar(
        "Explaining", len(blocks) * len(members), "coalitions", problem.progress
    ) as bar:
        for rows in blocks:
            x = np.ascontiguousarray(problem.x[:, rows])
            keys, deviations = row_keys(x), np.zeros((REPLICATES, n_players, x.shape[1]))
            for group in groups:
                worth, errors = _worth(problem, valuer, range(len(members))[group], x, keys)
                worth -= baseline[:, None]
                values[..., rows] += np.tensordot(operator[:, group], worth, 1)
                deviations += plain[:, group] @ errors.swapaxes(0, 1)
                if len(perturbed):
                    deviations += perturbed[..., group] @ (valuer.mixture @ worth)
                bar.update(len(worth))
            variance[rows] = np.mean(deviations**2, axis=0).T
    return Solution(values, variance)


def _worth(
    problem: Problem, valuer: Valuer, numbers: range, x: Floats, keys: Ints
) -> tuple[Floats, Floats]:
    """Each field of `Worth`, stacked over the coalitions with these numbers."""
    tasks, copies = [], []
    for number in numbers:
        members = problem.coalitions.members[number]
        if members.all():
            return np.array([valuer.at(x.copy())]), np.zeros((1, REPLICATES, x.shape[1]))
        known = members[problem.player_of]
        _, firsts, copy_of = np.unique(keys[known].sum(axis=0), True, True)
        approach = problem.approaches[min(members.sum(), len(problem.approaches)) - 1]
        rng = np.random.default_rng([*problem.seed, 1 + number])
        weight = problem.coalitions.weights[number]
        tasks.append(Task(approach, known, x.take(firsts, axis=1), weight, rng))
        copies.append(copy_of)
    values = np.empty((len(tasks), len(valuer.mixture), x.shape[1]))
    errors = np.empty((len(tasks), REPLICATES, x.shape[1]))
    for at, (worth, copy_of) in enumerate(zip(valuer.worth(tasks), copies, strict=True)):
        worth.values.take(copy_of, axis=1, out=values[at], mode="clip")
        errors[at] = worth.deviations[:, copy_of]
    return values, errors
