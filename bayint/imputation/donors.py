"""The values that a column can be given: its observed ones, in bins of near neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayint._support.arrays import Floats, Ints
from bayint._support.far_values import usual_range
from bayint.data.columns import Column, Numeric
from bayint.privacy import FEW_ROWS, outlying

_MOST_BINS = 32
_SPIKE_SHARE = 0.15  # an end value that so many rows share, such as a dose of 0, stands apart
_LEVELLING = 1.5  # the normal score at which its square and cube begin to level off
_LEAST_SD = 0.3  # an indicator is scaled up no further, so that a rare level keeps a narrow prior


@dataclass(frozen=True, eq=False)
class Donors:
    """A category's bins are its levels. Far values, which may be missing codes, are no donors."""

    values: Floats  # sorted
    edges: Ints  # (bins + 1,): where each bin starts among the values, and where the last ends
    scores: Floats  # (scores, bins): standardised functions that sum up a value
    is_main: Floats  # (scores,): 0 for those that only bend a relation, and otherwise 1

    @classmethod
    def of(cls, column: Column, values: Floats) -> "Donors":
        """From the column's encoded values, which are NaN where they are missing."""
        ordered = np.sort(values[~np.isnan(values)])
        if not isinstance(column, Numeric):
            return cls.of_levels(ordered)
        return cls.of_numbers(_without_far_values(ordered))

    @classmethod
    def of_levels(cls, ordered: Floats) -> "Donors":
        edges = np.append(np.unique(ordered, return_index=True)[1], len(ordered))
        levels = np.eye(len(edges) - 1)[int(len(edges) <= 3) :]  # one serves for two levels
        return cls(ordered, edges, _standardized(levels, edges), np.ones(len(levels)))

    @classmethod
    def of_numbers(cls, ordered: Floats) -> "Donors":
        edges = _bin_edges(ordered)
        return cls(ordered, edges, *_scores_of_number(edges))

    @property
    def counts(self) -> Ints:
        return np.diff(self.edges)

    @property
    def n_main(self) -> int:
        """Those scores come first."""
        return int(self.is_main.sum())

    def scores_at(self, values: Floats) -> Floats:
        """Shape (scores, rows)."""
        return self.scores[:, self.bins_of(values)]

    def bins_of(self, values: Floats) -> Ints:
        return np.asarray(self.values[self.edges[1:-1]].searchsorted(values, "right"))

    def within(self, bins: Ints, shares: Floats) -> Floats:
        """The values that lie these shares, from 0 to under 1, of the way through their bins."""
        return np.asarray(self.values[self.edges[bins] + (shares * self.counts[bins]).astype(int)])


def without_false_ties(values: Floats, observed: Floats, rng: np.random.Generator) -> Floats:
    """A completed number, with copies of one donor moved off it if they would make it common.

    A saved fit may hold a value that several rows share, but those must be several participants.
    """
    imputed = np.isnan(observed)
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    n_observed = np.bincount(which[~imputed], minlength=len(distinct))
    moved = imputed & ((n_observed < FEW_ROWS) & (counts >= FEW_ROWS))[which]
    last, values = len(distinct) - 1, values.copy()
    below, above = (distinct[np.clip(which[moved] + step, 0, last)] for step in (-1, 1))
    values[moved] = rng.uniform(below, above)
    return values


def _without_far_values(ordered: Floats) -> Floats:
    low, high = usual_range(ordered)
    rest = ordered[(ordered >= low) & (ordered <= high)]
    return np.asarray(rest[~outlying(rest)])


def _bin_edges(ordered: Floats) -> Ints:
    """Bins never split a tie, and are finer in the tails, where the values are far apart."""
    count = len(ordered)
    ranks = count * (1 - np.cos(np.linspace(0, np.pi, _MOST_BINS + 1)[1:-1])) / 2
    at_ranks = ordered[ranks.astype(np.intp)]
    edges, least = [0], min(FEW_ROWS, count // 4 + 1)
    for edge in np.union1d(ordered.searchsorted(at_ranks), ordered.searchsorted(at_ranks, "right")):
        if min(edge - edges[-1], count - edge) >= least:
            edges.append(edge)
    return np.array([*edges, count])


def _scores_of_number(edges: Ints) -> tuple[Floats, Floats]:
    """The normal score; whether a value is in a spike; and a square and a cube.

    Those level off in the tails. Else a slight bend among the common values would be carried on to
    a large change in the chances of the rarest.
    """
    shares, quantiles = np.diff(edges) / edges[-1], ndtri(edges / edges[-1])
    normal = -np.diff(np.exp(-(quantiles**2) / 2)) / (
        np.sqrt(2 * np.pi) * shares
    )  # each bin's mean
    bounded = np.tanh(normal / _LEVELLING)
    spikes = [np.eye(len(shares))[end] for end in (0, -1) if shares[end] > _SPIKE_SHARE]
    functions = np.array([np.ones(len(shares)), normal, *spikes, bounded**2, bounded**3])
    root = np.sqrt(shares)
    orthonormal, triangle = np.linalg.qr((functions[: len(shares)] * root).T)
    scores = (orthonormal * np.copysign(1, np.diag(triangle))).T[1:] / root
    return scores, np.asarray(np.arange(len(scores)) <= len(spikes), dtype=np.float64)


def _standardized(indicators: Floats, edges: Ints) -> Floats:
    shares = (indicators @ np.diff(edges) / edges[-1])[:, None]
    return np.asarray((indicators - shares) / np.maximum(np.sqrt(shares - shares**2), _LEAST_SD))
