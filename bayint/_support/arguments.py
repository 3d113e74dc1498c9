"""Checks on arguments, with errors that say what arrived and what is allowed."""

import difflib
import secrets
from collections.abc import Collection, Hashable, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from bayint._support.errors import InputError, Message, Name


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Quote the first few items for a message."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    more = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, Hashable) or value not in choices:
        raise InputError(Name(argument), f" must be one of {listing(choices)}, but got {value!r}.")


def check_flag(argument: str, value: object) -> None:
    check_choice(argument, value, (True, False))


def check_count(argument: str, value: Any, least: int, most: int | None = None) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and least <= value <= (most or np.inf)):
        allowed = f"from {least} to {most:,}" if most else f"of at least {least}"
        raise InputError(Name(argument), f" must be a whole number {allowed}, but got {value!r}.")


def check_between(argument: str, value: Any, lower: float, upper: float) -> None:
    """Require a number strictly between the bounds."""
    number = isinstance(value, Real) and not isinstance(value, bool)
    if not (number and lower < value < upper):
        unbounded = "that is finite" if lower == -np.inf else f"above {lower}"
        allowed = unbounded if upper == np.inf else f"between {lower} and {upper}"
        raise InputError(Name(argument), f" must be a number {allowed}, but got {value!r}.")


def seed_or_new(seed: int | None) -> int:
    seed = secrets.randbits(32) if seed is None else seed
    check_count("seed", seed, 0)
    return seed


def is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def as_tuple(value: Any) -> tuple[Any, ...]:
    """Accept one name where several may be given, without splitting a string into letters."""
    if value is None:
        return ()
    if isinstance(value, set | frozenset):  # its own order would differ between runs
        return tuple(sorted(value, key=repr))
    return tuple(value) if is_several(value) else (value,)


def check_known(
    argument: Message, names: Iterable[Any], known: Collection[Hashable], among: str
) -> None:
    """Require every name to be among the known ones, and suggest the nearest."""
    unknown = [name for name in names if not isinstance(name, Hashable) or name not in known]
    if unknown:
        spellings = {str(name).casefold(): name for name in known}
        nearest = difflib.get_close_matches(str(unknown[0]).casefold(), spellings, n=1)
        hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
        raise InputError(
            Name(argument) if isinstance(argument, str) else argument,
            f" names {listing(unknown)}, not among {among} ({listing(known, 20)}).{hint}",
        )
