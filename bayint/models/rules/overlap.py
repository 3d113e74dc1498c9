"""How much of each rule the linear terms can express, and to which part that is credited."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayint._support.arrays import Bools, Floats
from bayint._support.parallel import add_up, in_threads
from bayint.data.columns import Categorical, Column, Numeric, numbers_of_levels
from bayint.models.bases import Basis
from bayint.models.rules.library import Entry
from bayint.models.slopes import bends_of
from bayint.privacy import FEW_ROWS, DominanceCheck, Itself, Predictors, outlying, power_of_two
from bayint.terms.contrasts import (
    INTERCEPT_READING,
    Ranking,
    Reading,
    TermTable,
    distinct_labels,
    linear_reading,
)
from bayint.terms.curves import Excess
from bayint.terms.design import Design, Part, Table
from bayint.terms.terms import Terms

_FINEST_STEP = 1e-6  # for a rule that the linear terms express exactly in the rows that are left


class Overlap(NamedTuple):
    """Over the training rows. The last axis of each holds the rules."""

    mean: Floats
    sd: Floats
    projection: Floats  # (linear terms, rules): least squares coefficients
    residual_sd: Floats

    @classmethod
    def of(cls, terms: Terms, x: Floats, n_linear: int, weight: Floats | None = None) -> "Overlap":
        root = np.ones(0) if weight is None else np.sqrt(weight / weight.mean())

        def of_block(rows: slice) -> Floats:
            values = terms.evaluate(x[:, rows])
            if weight is not None:
                values *= root[rows]
            return np.vstack([values[:n_linear] @ values.T, np.vecdot(values, values)])

        moments = add_up(in_threads(of_block, terms.blocks(x.shape[1]))) / x.shape[1]
        gram, cross, square = (
            moments[:-1, :n_linear],
            moments[:-1, n_linear:],
            moments[-1, n_linear:],
        )
        projection = np.linalg.pinv(gram, rcond=1e-13, hermitian=True) @ cross
        variances = square - cross[0] ** 2, square - (projection * cross).sum(axis=0)
        sd, residual_sd = np.sqrt(np.maximum(variances, 0))
        return cls(cross[0], sd, projection, residual_sd)


def rule_design(
    table: Table,
    columns: Sequence[Column],
    bases: Sequence[Basis] | None,
    terms: Terms,
    entries: Sequence[Entry],
    support: Floats,
    overlap: Overlap,
    credit_linear: bool,
) -> Design:
    """With `credit_linear`, each rule's projection counts as linear, in parts and in slopes.

    The design is saved, so where a few rows would dominate its figures they are rounded.
    `columns` are as coded. The entries that bend come last, and are read as in linked shrinkage.
    """
    exposed = _exposed(table, terms)
    n_terms, n_linear = len(terms), len(overlap.projection)
    moved = np.zeros((n_linear, n_terms))
    if credit_linear:
        coarse = np.full(len(entries), bool(exposed)) | _dominated_bends(table, entries)
        rounded = _rounded(table, terms, overlap) if coarse.any() else overlap.projection
        moved[:, n_linear:] = np.where(coarse, rounded, overlap.projection)
        # Far values take no part in a slope, and their projection would describe their rows.
        moved[:, [any(isinstance(factor, Excess) for factor in term) for term in terms]] = 0
    credit = sparse.csr_array(moved)
    credit.resize(n_terms, n_terms)
    linear = Part.of_terms(np.arange(1, n_linear), n_terms)
    rule = Part.of_terms(np.arange(n_linear, n_terms), n_terms)
    if credit_linear:
        linear = Part(linear.terms, linear.matrix + credit)
        rule = Part(np.arange(1, n_terms), rule.matrix - credit)

    units = np.array([entry.unit for entry in entries])
    spread = units * (overlap.residual_sd if credit_linear else overlap.sd)
    dominated = terms.involving_all(exposed)[n_linear:]
    spread = np.where(dominated, power_of_two(spread), spread)
    step = FEW_ROWS / table.x.shape[1]
    support = np.where(dominated, np.clip(step * np.round(support / step), step, 1 - step), support)
    n_listed = sum(entry.bend is None for entry in entries)
    readings = [INTERCEPT_READING, *map(linear_reading, columns)]
    scaling = sparse.diags_array(1 / units, format="csr")[:n_listed]
    plain = TermTable.of([*readings, Reading([e.label for e in entries[:n_listed]], scaling)])
    bending = {at: e.term for at, e in enumerate(entries, n_linear) if e.bend is not None}
    bends = bends_of(table, bases, bending, len(plain.labels)) if bases else []
    matrix = plain.matrix + plain.matrix @ credit
    matrix.resize(len(plain.labels) + len(bends), n_terms)
    spreads = [np.full(1, np.nan), *map(_spreads, columns), spread[:n_listed], np.ones(len(bends))]
    ranking = Ranking(np.concatenate(spreads), np.append(support[:n_listed], [np.nan] * len(bends)))
    labels = distinct_labels([*plain.labels, *(label for label, _ in bends)])
    term_table = TermTable(labels, matrix, ranking, tuple(bend for _, bend in bends))
    shrunk = np.arange(n_terms) >= n_linear
    return Design(
        terms, {"linear": linear, "rule": rule}, term_table, shrunk, {}, interchangeable=True
    )


def _exposed(table: Table, terms: Terms) -> list[Predictors]:
    """A projection rests on the product of every two predictors, as well as on the terms.

    To save time, a term on one category at most is judged by its predictors' pairs alone.
    """
    n_levels = numbers_of_levels(table.columns)
    columns = [Itself(j) for j in range(len(n_levels))]
    pairs = [
        pair for pair in combinations(columns, 2) if not all(n_levels[f.predictor] for f in pair)
    ]
    in_cells = [term for term in terms if sum(n_levels[f.predictor] > 0 for f in term) > 1]
    found = DominanceCheck(table.x, n_levels).of([*combinations(columns, 1), *pairs, *in_cells])
    return [*found, *((j,) for j in table.thinly_imputed)]


def _dominated_bends(table: Table, entries: Sequence[Entry]) -> Bools:
    """A few rows in a corner can dominate a product of curves, though not that of the columns."""
    check = DominanceCheck(table.x, numbers_of_levels(table.columns))
    return np.array([e.bend is not None and check.is_dominated(e.term) for e in entries], bool)


def _rounded(table: Table, terms: Terms, overlap: Overlap) -> Floats:
    """The projection without outliers and rare levels, and only to about its standard error."""
    usual = ~np.any(list(map(_rows_apart, table.columns, table.x)), axis=0)
    if usual.sum() < FEW_ROWS:
        return np.zeros_like(overlap.projection)
    if not usual.all():
        weights = None if table.weights is None else table.weights[usual]
        overlap = Overlap.of(terms, table.x[:, usual], len(overlap.projection), weights)
    step = power_of_two(np.maximum(overlap.residual_sd / np.sqrt(usual.sum()), _FINEST_STEP))
    return np.asarray(step * np.round(overlap.projection / step))


def _rows_apart(column: Column, values: Floats) -> Bools:
    if isinstance(column, Categorical):
        return (np.array(column.counts) < FEW_ROWS).take(values.astype(np.intp))
    return outlying(values)


def _spreads(column: Column) -> Floats:
    """The sd of the predictor, or of each level's indicator but the first."""
    if isinstance(column, Categorical):
        shares = column.sizes[1:] / column.sizes.sum()
        return np.asarray(np.sqrt(shares * (1 - shares)))
    return np.array([column.sd] if isinstance(column, Numeric) else [])
