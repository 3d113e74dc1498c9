"""From each older file format's description of an imputation to the next one's."""

from typing import Any

from bayint.data.columns import Numeric

Described = dict[str, Any]


def _name_the_family(described: Described) -> Described:
    """Format 1 had two families, which it told apart by the type of the outcome."""
    family = "gaussian" if isinstance(described["outcome"], Numeric) else "binomial"
    return described | {"family": family, "person_time": None}


_STEPS = (_name_the_family,)
FORMAT = 1 + len(_STEPS)


def migrated(described: Described, version: int) -> Described:
    for step in _STEPS[version - 1 :]:
        described = step(described)
    return described
