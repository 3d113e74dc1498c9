"""The terms that go under the horseshoe: sharp rules and, if wanted, smoother relatives."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats
from bayint.data.columns import Categorical, Column, Numeric
from bayint.models.rules.conditions import Between, Condition, Rule, wording
from bayint.models.rules.ramps import QuantileScale, Ramp
from bayint.models.screening import Group
from bayint.terms.design import Table
from bayint.terms.factors import ByLevel, Factor
from bayint.terms.terms import Term


class Entry(NamedTuple):
    term: Term
    label: str
    rule: Rule | None  # the sharp rule that it is or comes from; None for a product
    unit: float = 1.0  # the term times this is what the label says
    bend: float | None = None  # for a term of a curve or a curved product, its relative variance


def sharp_entries(rules: Iterable[Rule], columns: Sequence[Column], limit: int) -> list[Entry]:
    return [Entry(rule, wording(rule, columns), rule) for rule in islice(rules, limit)]


def smooth_entries(
    rules: Iterable[Rule],
    columns: Sequence[Column],
    coded: Sequence[list[Factor]],
    table: Table,
    limit: int,
    most_products: int,
) -> list[Entry]:
    """Each rule sharp and gradual; then products of the predictors that meet in most rules."""

    @cache
    def quantiles(predictor: int) -> tuple[QuantileScale, Floats]:
        ordered = np.sort(table.counted(predictor)[0])
        return QuantileScale.of(ordered), ordered

    @cache
    def gradual(condition: Condition) -> Factor:
        if isinstance(condition, Between):
            return Ramp.across(condition, *quantiles(condition.predictor))
        return condition

    def versions() -> Iterator[Entry]:
        for rule in rules:
            label = wording(rule, columns)
            yield Entry(rule, label, rule)
            if any(isinstance(condition, Between) for condition in rule):
                yield Entry(tuple(map(gradual, rule)), f"{label} (gradual)", rule)

    entries = list(islice(versions(), limit))
    meetings = Counter(
        pair for entry in entries for pair in combinations((f.predictor for f in entry.term), 2)
    )
    products: list[Entry] = []
    for pair, _ in meetings.most_common():
        more = list(_products(pair, columns, coded))
        if len(products) + len(more) <= most_products:
            products += more
    return entries[: limit - len(products)] + products


def bend_entries(groups: Iterable[Group], limit: int) -> list[Entry]:
    """Those of single predictors first, then pairs by their evidence, as far as the room goes."""
    entries: list[Entry] = []
    for group in sorted(groups, key=lambda each: (len(each.predictors), -each.evidence)):
        if len(entries) + len(group.terms) <= limit:
            pairs = zip(group.terms, group.variances.tolist(), strict=True)
            entries += [Entry(term, "", None, bend=variance) for term, variance in pairs]
    return entries


def _products(
    pair: tuple[int, int], columns: Sequence[Column], coded: Sequence[list[Factor]]
) -> Iterator[Entry]:
    """Rules already cover two categories."""
    if any(isinstance(columns[j], Numeric) for j in pair):
        for left, right in product(*(_centred(j, columns[j], coded[j]) for j in pair)):
            label = f"{left.label} × {right.label}"
            yield Entry(left.term + right.term, label, None, left.unit * right.unit)


def _centred(predictor: int, column: Column, coded: list[Factor]) -> Iterator[Entry]:
    """A number, or an indicator for every level, so that no level is special."""
    if isinstance(column, Numeric):
        yield Entry((coded[0],), str(column.name), None, column.sd)
    elif isinstance(column, Categorical):
        indicators = np.eye(len(column.levels)) - column.sizes[:, None] / column.sizes.sum()
        for position in range(len(column.levels) == 2, len(column.levels)):
            indicator = ByLevel(predictor, tuple(indicators[position].tolist()))
            yield Entry((indicator,), f"({column.name} = {column.levels[position]})", None)
