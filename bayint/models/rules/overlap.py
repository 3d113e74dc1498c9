"""How much of each rule the linear terms can express, and to which part that is credited."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayint._support.arrays import Floats
from bayint._support.parallel import add_up, in_threads
from bayint.data.columns import FEW_ROWS, Categorical, Column, Numeric, rare_rows
from bayint.models.rules.library import Entry
from bayint.terms.contrasts import INTERCEPT_READING, Ranking, Reading, Report, linear_reading
from bayint.terms.design import Design, Part, Table
from bayint.terms.terms import Terms


class Overlap(NamedTuple):
    """Over the training rows. The last axis of each holds the rules."""

    mean: Floats
    sd: Floats
    projection: Floats  # (linear terms, rules): least squares coefficients
    residual_sd: Floats

    @classmethod
    def of(cls, terms: Terms, x: Floats, n_linear: int) -> "Overlap":
        def of_block(rows: slice) -> Floats:
            values = terms.evaluate(x[:, rows])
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
    terms: Terms,
    entries: Sequence[Entry],
    support: Floats,
    overlap: Overlap,
    credit_linear: bool,
) -> Design:
    """With `credit_linear`, each rule's projection counts as linear, in parts and in slopes."""
    n_terms, n_linear = len(terms), len(overlap.projection)
    moved = np.zeros((n_linear, n_terms))
    if credit_linear:
        moved[:, n_linear:] = _credited(table, terms, overlap)
    credit = sparse.csr_array(moved)
    credit.resize(n_terms, n_terms)
    linear = Part.of_terms(np.arange(1, n_linear), n_terms)
    rule = Part.of_terms(np.arange(n_linear, n_terms), n_terms)
    if credit_linear:
        linear = Part(linear.terms, linear.matrix + credit)
        rule = Part(np.arange(1, n_terms), rule.matrix - credit)

    units = np.array([entry.unit for entry in entries])
    spread = units * (overlap.residual_sd if credit_linear else overlap.sd)
    readings = [INTERCEPT_READING, *map(linear_reading, table.columns)]
    readings.append(Reading([entry.label for entry in entries], sparse.diags_array(1 / units)))
    plain = Report.of(readings)
    report = Report(
        plain.labels,
        plain.matrix + plain.matrix @ credit,
        Ranking(np.concatenate([[np.nan], *map(_spreads, table.columns), spread]), support),
    )
    shrunk = np.arange(n_terms) >= n_linear
    return Design(terms, {"linear": linear, "rule": rule}, report, shrunk, {}, interchangeable=True)


def _credited(table: Table, terms: Terms, overlap: Overlap) -> Floats:
    """The projection, but not over rows that stand apart: a saved fit would give them away."""
    columns, x = table.columns, table.x
    rare = np.any([rare_rows(*pair) for pair in zip(columns, x, strict=True)], axis=0)
    if not rare.any():
        return overlap.projection
    if (~rare).sum() < FEW_ROWS:
        return np.zeros_like(overlap.projection)
    return Overlap.of(terms, x[:, ~rare], len(overlap.projection)).projection


def _spreads(column: Column) -> Floats:
    """The sd of the predictor, or of each level's indicator but the first."""
    if isinstance(column, Categorical):
        shares = np.array(column.counts[1:]) / sum(column.counts)
        return np.asarray(np.sqrt(shares * (1 - shares)))
    return np.array([column.sd] if isinstance(column, Numeric) else [])
