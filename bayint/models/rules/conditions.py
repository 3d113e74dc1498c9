"""Conditions: the factors of a rule, and their wording."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayint._support.arrays import Floats
from bayint.data.columns import Categorical, Column
from bayint.terms.factors import ByLevel, Factor


@dataclass(frozen=True)
class Between(Factor):
    """1 where a numeric predictor lies between the bounds, and otherwise 0."""

    predictor: int
    lower: float = -math.inf
    upper: float = math.inf
    includes_lower: bool = False
    includes_upper: bool = True

    def __call__(self, values: Floats) -> Floats:
        above = values >= self.lower if self.includes_lower else values > self.lower
        below = values <= self.upper if self.includes_upper else values < self.upper
        return (above & below).astype(np.float64)


Condition = Between | ByLevel  # the latter with 1 for the levels in a set
Rule = tuple[Condition, ...]  # one condition for each of its predictors, in their order


def wording(rule: Rule, columns: Sequence[Column]) -> str:
    """Such as "age > 52 and race in {Black, Other}"."""
    return " and ".join(_condition(each, columns[each.predictor]) for each in rule)


def _condition(condition: Condition, column: Column) -> str:
    if isinstance(condition, ByLevel):
        assert isinstance(column, Categorical)
        inside = zip(column.levels, condition.numbers, strict=True)
        levels = [str(level) for level, number in inside if number]
        if len(levels) == 1:
            return f"{column.name} = {levels[0]}"
        return f"{column.name} in {{{', '.join(levels)}}}"

    lower, upper = (repr(bound).removesuffix(".0") for bound in (condition.lower, condition.upper))
    if condition.upper == math.inf:
        return f"{column.name} {'≥' if condition.includes_lower else '>'} {lower}"
    start = f"{lower} {'≤' if condition.includes_lower else '<'} " * (condition.lower > -math.inf)
    return f"{start}{column.name} {'≤' if condition.includes_upper else '<'} {upper}"
