"""The families by name, and which one an outcome has where that is plain."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from bayint._support.arguments import listing
from bayint._support.arrays import Floats
from bayint._support.errors import InputError, Remedy
from bayint.data.columns import Categorical, Numeric
from bayint.families.binomial import Binomial
from bayint.families.family import Family
from bayint.families.gamma import Gamma
from bayint.families.gaussian import Gaussian
from bayint.families.negative_binomial import NegativeBinomial
from bayint.families.poisson import Poisson
from bayint.families.survival.family import Survival

_KINDS: tuple[type[Family], ...] = Gaussian, Binomial, Poisson, NegativeBinomial, Gamma, Survival
FAMILIES = {kind.name: kind for kind in _KINDS}
_MAX_AMBIGUOUS_VALUES = 5


def read_family(
    name: str | None,
    column: Numeric | Categorical,
    x: Floats,
    event: Hashable | None,
    person_time: Hashable | None,
) -> tuple[Family, Floats]:
    """The family and y, from the outcome's column and its encoded values."""
    if person_time is not None and not (name and FAMILIES[name].takes_person_time):
        given = "no family was given" if name is None else f"the family is {name}"
        raise InputError(
            Remedy("{person_time} is for counts", person_time=person_time),
            f", but {given}. Pass ",
            *(Remedy("{family}, ", family=k.name) for k in _KINDS if k.takes_person_time),
            Remedy("or leave {person_time} out."),
        )
    kind = FAMILIES[name] if name else Binomial if _has_two_levels(column) else Gaussian
    family, y = kind.read(column, x, event)
    if name is None and kind is Gaussian:
        _check_not_codes(column.name, y)
    return replace(family, person_time=person_time), y


def _has_two_levels(column: Numeric | Categorical) -> bool:
    return isinstance(column, Categorical) and len(column.levels) == 2


def _check_not_codes(name: Hashable, y: Floats) -> None:
    if np.all(y == np.floor(y)) and len(distinct := np.unique(y)) <= _MAX_AMBIGUOUS_VALUES:
        raise InputError(
            f"The outcome {name!r} takes only the values {listing(map(int, distinct))}, which may "
            "be codes. ",
            Remedy("Pass {family} to model them as numbers or ", family="gaussian"),
            Remedy("{family} as counts, or recode the outcome to two values.", family="poisson"),
        )
