"""The players of the Shapley game: original columns, or groups of them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from bayint._support.arguments import as_tuple, check_known
from bayint._support.arrays import Ints
from bayint._support.errors import InputError, InputTypeError


def assign_players(predictors: Sequence[Hashable], groups: Any) -> tuple[list[Hashable], Ints]:
    """The players' names, and each predictor's player. A column in no group plays alone."""
    groups = {} if groups is None else groups
    if not isinstance(groups, Mapping):
        raise InputTypeError(
            "groups must map each group's name to its columns, as in "
            f"{{'lifestyle': ['smoking', 'alcohol']}}, but got {groups!r}."
        )
    group_of: dict[Hashable, Hashable] = {}
    for group, listed in groups.items():
        if not (members := as_tuple(listed)):
            raise InputError(f"The group {group!r} is empty. Give it columns, or remove it.")
        check_known(f"groups[{group!r}]", members, predictors, "the predictors")
        for member in members:
            if group_of.setdefault(member, group) != group:
                raise InputError(
                    f"Column {member!r} is in the groups {group_of[member]!r} and {group!r}. "
                    "Keep it in one."
                )
    for group in groups:
        if group in predictors and group not in group_of:
            raise InputError(
                f"The group {group!r} has the name of a column that is in no group. Rename it."
            )
    owners = [group_of.get(predictor, predictor) for predictor in predictors]
    names = list(dict.fromkeys(owners))
    return names, np.array([names.index(owner) for owner in owners])
