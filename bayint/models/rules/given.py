"""Rules that the user gives, as data: lists of (column, comparison, value)."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from bayint._support.arguments import as_tuple, check_between, check_choice, check_known, is_several
from bayint._support.errors import InputError
from bayint.data.columns import Categorical, Column, Constant
from bayint.models.rules.conditions import Between, Condition, Rule
from bayint.terms.factors import ByLevel
from bayint.terms.terms import MAX_FACTORS

Clause = tuple[Hashable, str, Any]

_BOUNDS, _SETS = ("<", "<=", ">", ">="), ("==", "!=", "in", "not in")


def as_clauses(rule: Any) -> tuple[Clause, ...]:
    """Check the form of one rule, and make it immutable."""
    clauses = [as_tuple(clause) for clause in as_tuple(rule)]
    if not clauses or any(len(clause) != 3 for clause in clauses):
        raise InputError(
            "Each of rules must be a list of (column, comparison, value), as in "
            f"[('age', '>', 52), ('race', 'in', ['Black', 'Other'])], but got {rule!r}."
        )
    for name, comparison, _ in clauses:
        check_choice(f"The comparison for {name!r} in rules", comparison, _BOUNDS + _SETS)
    return tuple((n, c, as_tuple(value) if is_several(value) else value) for n, c, value in clauses)


def read_rule(clauses: Sequence[Clause], columns: Sequence[Column]) -> Rule:
    """Merge the clauses on each column into one condition."""
    positions = {column.name: position for position, column in enumerate(columns)}
    check_known("rules", [name for name, _, _ in clauses], positions, "the predictors")
    used = sorted({positions[name] for name, _, _ in clauses})
    if len(used) > MAX_FACTORS:
        raise InputError(
            f"The rule {clauses!r} has {len(used)} predictors, and the limit is {MAX_FACTORS}."
        )
    return tuple(
        _condition(j, columns[j], [clause for clause in clauses if positions[clause[0]] == j])
        for j in used
    )


def _condition(predictor: int, column: Column, clauses: Sequence[Clause]) -> Condition:
    if isinstance(column, Constant):
        raise InputError(f"rules names {column.name!r}, which is constant. Remove that condition.")
    if isinstance(column, Categorical):
        levels = set(column.levels)
        for _, comparison, value in clauses:
            check_choice(
                f"In rules, the comparison for the category {column.name!r}", comparison, _SETS
            )
            check_known("rules", as_tuple(value), column.levels, f"the levels of {column.name!r}")
            named = set(as_tuple(value))
            levels = levels & named if comparison in ("==", "in") else levels - named
        return ByLevel(predictor, tuple(float(level in levels) for level in column.levels))

    between = Between(predictor)
    for _, comparison, value in clauses:
        check_choice(
            f"In rules, the comparison for the number {column.name!r}", comparison, _BOUNDS
        )
        check_between(f"In rules, the bound for {column.name!r}", value, -math.inf, math.inf)
        bound, includes = float(value), comparison.endswith("=")
        if comparison[0] == ">" and (bound, not includes) > (
            between.lower,
            not between.includes_lower,
        ):
            between = replace(between, lower=bound, includes_lower=includes)
        if comparison[0] == "<" and (bound, includes) < (between.upper, between.includes_upper):
            between = replace(between, upper=bound, includes_upper=includes)
    return between
