"""The regression table of a model with curves: average slopes, and how much each effect bends.

A slope is the effect of a small rise in the predictor, per unit, averaged over the training rows.
Every factor has mean 0 there, so a product adds to a slope only through a covariance.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayint._support.arrays import Floats, Ints, sample_rows
from bayint.data.columns import Column, Numeric, numbers_of_levels
from bayint.models.bases import Basis
from bayint.privacy import DominanceCheck, Itself, guarded_means
from bayint.terms.contrasts import Bend, Reading, TermTable, distinct_labels, linear_reading
from bayint.terms.curves import Excess, Spline, Step
from bayint.terms.design import Table
from bayint.terms.factors import Factor, Standardized
from bayint.terms.terms import Term, Terms

_MOST_ROWS = 20_000  # on which covariances are found


class _Margin:
    """The factors of one predictor, the coded columns first."""

    def __init__(
        self, column: Column, basis: Basis, factors: list[Factor], x: Floats, weights: Floats
    ) -> None:
        self.name, self.labels = column.name, linear_reading(column).labels
        self.has_one_bin = len(basis.points) == 1
        self.position = {factor: at for at, factor in enumerate(factors)}
        self.n_straight, values = len(basis.straight), basis.at_points(factors)
        # A category's contrasts, or a number's mean slope; of shape (labels, factors).
        self.changes = (values[:, 1:] - values[:, :1]).T
        self.rows = basis.evaluate(factors, x)
        self.row_slopes = np.zeros_like(self.rows)  # less their mean
        if isinstance(column, Numeric):
            self.changes = _mean_slopes(basis, factors)[None]
            self.row_slopes = (basis.evaluate(factors, x + basis.rise) - self.rows) / basis.rise
            self.row_slopes[[not isinstance(factor, Spline | Step) for factor in factors]] = 0
            self.row_slopes -= np.average(self.row_slopes, 1, weights, keepdims=True)
        self.is_excess = np.array([isinstance(factor, Excess) for factor in factors])
        values[self.is_excess] = 0
        values -= np.average(values, 1, basis.shares, keepdims=True)
        self.gram = (values * basis.shares) @ values.T
        own = self.gram[: self.n_straight]
        self.straight_gram = own.T @ np.linalg.pinv(own[:, : self.n_straight]) @ own

    def reading(self, places: Ints) -> Reading:
        return Reading(self.labels, self.changes[:, places])


def _mean_slopes(basis: Basis, factors: list[Factor]) -> Floats:
    """Far values take no part."""
    points, shares = basis.points, basis.shares
    rises = basis.evaluate(factors, points + basis.rise) - basis.at_points(factors)
    slopes = rises @ shares / basis.rise
    for at, factor in enumerate(factors):
        if isinstance(factor, Standardized):
            slopes[at] = 1 / factor.sd
        elif isinstance(factor, Excess):
            slopes[at] = 0
    return np.asarray(slopes)


class _Block(NamedTuple):
    """The terms of one predictor, or of one pair."""

    terms: Ints
    sides: list[
        tuple[_Margin, Ints]
    ]  # each predictor, and the position there of each term's factor

    @property
    def bends(self) -> bool:
        """A term for far values is no bend, nor is one on a column that few rows vary in."""
        if any(margin.has_one_bin for margin, _ in self.sides):
            return False
        curved = np.any([places >= margin.n_straight for margin, places in self.sides], axis=0)
        far = np.any([margin.is_excess[places] for margin, places in self.sides], axis=0)
        return bool((curved & ~far).any())

    def bend(self, row: int) -> tuple[str, Bend]:
        """The root mean square of what no straight term expresses, with predictors independent."""
        whole = np.prod([margin.gram[np.ix_(at, at)] for margin, at in self.sides], axis=0)
        line = np.prod([margin.straight_gram[np.ix_(at, at)] for margin, at in self.sides], axis=0)
        label = " × ".join(str(margin.name) for margin, _ in self.sides)
        return f"{label} (bend)", Bend.of(row, self.terms, whole - line)


def _sample(table: Table) -> tuple[Floats, Floats]:
    """Some rows, and their weights, of mean 1."""
    rows = sample_rows(table.x.shape[1], _MOST_ROWS)
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    return table.x[:, rows], weights / weights.mean()


def _blocks(
    table: Table, bases: Sequence[Basis], terms: dict[int, Term]
) -> dict[tuple[int, ...], _Block]:
    """By their predictors, from terms by their positions."""
    own: list[dict[Factor, None]] = [dict.fromkeys(basis.straight) for basis in bases]
    members: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for at, term in terms.items():
        members[tuple(factor.predictor for factor in term)].append(at)
        for factor in term:
            own[factor.predictor][factor] = None
    sample, weights = _sample(table)
    margins = {
        j: _Margin(table.columns[j], bases[j], list(own[j]), sample[j], weights)
        for j in set().union(*members)
    }

    def side(j: int, slot: int, ats: list[int]) -> tuple[_Margin, Ints]:
        return margins[j], np.array([margins[j].position[terms[at][slot]] for at in ats])

    return {
        key: _Block(np.array(ats), [side(j, slot, ats) for slot, j in enumerate(key)])
        for key, ats in members.items()
    }


def bends_of(
    table: Table, bases: Sequence[Basis], terms: dict[int, Term], first_row: int
) -> list[tuple[str, Bend]]:
    """A labelled row for each predictor and pair among these terms, which are given by position."""
    blocks = [block for block in _blocks(table, bases, terms).values() if block.bends]
    return [block.bend(row) for row, block in enumerate(blocks, first_row)]


def slopes_and_bends(table: Table, bases: Sequence[Basis], terms: Terms) -> TermTable:
    """A row for each slope or contrast of a predictor or a pair, and one for each that bends."""
    blocks = _blocks(table, bases, {at: term for at, term in enumerate(terms) if term})
    hidden = _exposed(table, [key for key in blocks if len(key) == 2 and blocks[key].bends])
    labels, bends, first_row, weights = ["intercept"], [], {}, _sample(table)[1]
    entries = [(0, np.zeros(1, np.int64), np.ones((1, 1)))]  # a first row, terms, and a matrix
    for key, block in blocks.items():
        first_row[key] = len(labels)
        reading = reduce(Reading.along_terms, (margin.reading(at) for margin, at in block.sides))
        entries.append((len(labels), block.terms, reading.matrix))
        labels += reading.labels
        if not block.bends:
            continue
        label, bend = block.bend(len(labels))
        labels.append(label)
        bends.append(bend)
        if len(key) == 2 and not any(set(each) <= set(key) for each in hidden):
            (left, a), (right, b) = block.sides
            for row, one, other in (
                (key, left.row_slopes, right.row_slopes),
                (key[:1], left.row_slopes, right.rows),
                (key[1:], left.rows, right.row_slopes),
            ):
                covariances = guarded_means(one[a] * other[b] * weights)
                entries.append((first_row[row], block.terms, covariances[None]))
    rows = [first + np.indices(matrix.shape)[0].ravel() for first, _, matrix in entries]
    columns = [np.tile(ats, len(matrix)) for _, ats, matrix in entries]
    figures = np.concatenate([matrix.ravel() for *_, matrix in entries])
    cells, shape = (np.concatenate(rows), np.concatenate(columns)), (len(labels), len(terms))
    return TermTable(
        distinct_labels(labels), sparse.csr_array((figures, cells), shape), bends=tuple(bends)
    )


def _exposed(table: Table, pairs: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Predictors whose covariances would rest on a few rows. The table is saved, so they get 0."""
    products = [tuple(map(Itself, pair)) for pair in pairs]
    found = DominanceCheck(table.x, numbers_of_levels(table.columns)).of(products)
    return [*found, *((j,) for j in table.thinly_imputed)]
