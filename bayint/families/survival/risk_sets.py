"""Time cut into pieces, and sums over the rows that are at risk in each, at the cost of one pass.

Row i is at risk for the share E_ik of piece k, but E is never held. A row adds its value to four
bins. Of K pieces' 2 K bins, bin k holds what is at risk in part of piece k, and bin K + k what is
at risk in every earlier piece of the stratum. An exit adds to one of each; an entry subtracts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.compiled import kernel
from bayint._support.elementary import exp
from bayint._support.parallel import in_threads, row_blocks
from bayint.families.likelihood import TermValues

# An entry subtracts a little less than all. Rounding then cannot make a sum too small, even if a
# later entrant has a vast hazard.
_NEARLY_ALL = 1 - 1e-11
_BLOCK_ROWS, _BLOCK_DRAWS = 1024, 1000


class Span(NamedTuple):
    """The rows of one stratum, on a clock that reads k at the end of its k-th piece."""

    rows: Ints
    start: Floats
    stop: Floats
    n_pieces: int

    @property
    def last(self) -> Ints:
        """The piece in which each row stops."""
        return np.asarray(np.clip(np.ceil(self.stop) - 1, 0, self.n_pieces - 1), dtype=np.int64)

    def with_ties_spread(self, ended: Bools) -> "Span":
        """Rows that `ended` at one time are taken to have done so since the time before.

        On average each is then at risk for just under half of that gap, as in a life table. This
        gives nearly Efron's likelihood; without it, heavy ties shrink effects and risks.
        """
        stops, which, n_tied = np.unique(self.stop[ended], return_inverse=True, return_counts=True)
        ended_before = np.cumsum(np.append(0, n_tied))
        last, stop = self.last[ended], self.stop.copy()
        first_in_piece = np.where(last > 0, stops.searchsorted(last, "right"), 0)
        so_far = ended_before[which + 1] - ended_before[first_in_piece]
        gap = np.clip((stop[ended] - last) * n_tied[which] / so_far, 0, (stop - self.start)[ended])
        at_risk = np.sort(self.start).searchsorted(stops) - np.sort(stop).searchsorted(stops)
        risk = n_tied / (np.maximum(at_risk, n_tied) + 0.5)
        lost = (1 / risk + 1 / np.log1p(-risk)) * (1 - 1 / n_tied)  # under a constant hazard
        stop[ended] -= gap * lost[which]
        return self._replace(stop=stop)


@dataclass(frozen=True, eq=False)
class RiskSets:
    bins: Ints  # (rows, 4): the first is the piece in which the row stops
    shares: Floats  # (rows, 4): what multiplies a row's value in each
    events: Floats  # (pieces,): their number
    continues: Bools  # (pieces,): whether the next piece belongs to the same stratum

    @classmethod
    def of(cls, spans: Sequence[Span], y: Floats) -> "RiskSets":
        """From each stratum's span. `y` is 1 for the rows that end in the event."""
        ends = np.cumsum([span.n_pieces for span in spans])
        bins, shares = np.empty((len(y), 4), np.int64), np.empty((len(y), 4))
        for span, end in zip(spans, ends, strict=True):
            last = span.last
            first = np.clip(np.floor(span.start), 0, last).astype(np.int64)
            own = np.column_stack([last, last + ends[-1], first, first + ends[-1]])
            bins[span.rows] = own + end - span.n_pieces
            exits = span.stop - last, last > 0
            entries = _NEARLY_ALL * (first - span.start), -_NEARLY_ALL * (first > 0)
            shares[span.rows] = np.column_stack([*exits, *entries])
        continues = ~np.isin(np.arange(1, ends[-1] + 1), ends)
        return cls(bins, shares, np.bincount(bins[:, 0], y, ends[-1]).astype(float), continues)

    @cached_property
    def matrix(self) -> sparse.csc_array:
        """Shape (bins, rows)."""
        starts, shape = np.arange(0, self.bins.size + 1, 4), (2 * len(self.events), len(self.bins))
        return sparse.csc_array((self.shares.ravel(), self.bins.ravel(), starts), shape)

    def totals(self, binned: Floats) -> Floats:
        """The sums over each piece's rows, from the bins. Both have a last axis of columns."""
        return totals(binned, self.continues)

    def sums(self, values: Floats) -> Floats:
        """E' values, of shape (pieces, columns), from (rows, columns)."""
        return self.totals(self.matrix @ values)

    def accumulated(self, increments: Floats, rows: slice = slice(None)) -> Floats:
        """E increments: over each row's time at risk. Shape (rows, columns), from (pieces, ...)."""
        return np.asarray(self.matrix[:, rows].T @ with_earlier(increments, self.continues))

    def hazard_sums(self, terms: TermValues, x: Floats, coef: Floats, offset: Floats) -> Floats:
        """E' exp(eta + offset), of shape (pieces, draws), from `coef` of shape (draws, terms).

        The product is in single precision, but only of each draw's distance from their mean.
        """
        centre = coef.mean(axis=0)
        distances = np.ascontiguousarray((coef - centre).T, dtype=np.float32)

        def of_draws(draws: slice) -> Floats:
            binned = np.zeros((2 * len(self.events), draws.stop - draws.start))
            for rows in row_blocks(x.shape[1], _BLOCK_ROWS):
                values = terms.evaluate(x[:, rows])
                mean = centre @ values + offset[rows]
                from_mean: Any = values.astype(np.float32).T @ distances[:, draws]
                _bin_hazards(mean, from_mean, self.bins[rows], self.shares[rows], binned)
            return self.totals(binned)

        return np.hstack(list(in_threads(of_draws, row_blocks(len(coef), _BLOCK_DRAWS))))


@kernel
def totals(binned: Floats, continues: Bools) -> Floats:
    n_pieces, n_columns = len(continues), binned.shape[1]
    sums, later = np.empty((n_pieces, n_columns)), np.zeros(n_columns)
    for piece in range(n_pieces - 1, -1, -1):
        for column in range(n_columns):
            throughout = later[column] if continues[piece] else 0.0
            sums[piece, column] = binned[piece, column] + throughout
            later[column] = throughout + binned[n_pieces + piece, column]
    return sums


@kernel
def with_earlier(increments: Floats, continues: Bools) -> Floats:
    """A row for each bin: the increments, and then the sum of those before each in its stratum."""
    n_pieces, n_columns = increments.shape
    table, earlier = np.empty((2 * n_pieces, n_columns)), np.zeros(n_columns)
    for piece in range(n_pieces):
        for column in range(n_columns):
            table[piece, column] = increments[piece, column]
            table[n_pieces + piece, column] = earlier[column]
            following = earlier[column] + increments[piece, column]
            earlier[column] = following if continues[piece] else 0.0
    return table


@kernel
def _bin_hazards(
    mean: Floats, from_mean: Floats, bins: Ints, shares: Floats, binned: Floats
) -> None:
    """`from_mean` has shape (rows, draws)."""
    hazard = np.empty(from_mean.shape[1])
    for row in range(len(mean)):
        centre, distance = mean[row], from_mean[row]
        for draw in range(len(hazard)):
            hazard[draw] = exp(centre + distance[draw])
        for slot in range(4):
            share, total = shares[row, slot], binned[bins[row, slot]]
            if share != 0:
                for draw in range(len(hazard)):
                    total[draw] += share * hazard[draw]
