"""Array types, and the limit on arrays that are built whole."""

import math

import numpy as np
from numpy.typing import NDArray

from bayint._support.errors import InputError, Message

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

MAX_CELLS = 500_000_000  # 4 GB of float64


def check_size(what: str, remedy: Message, **shape: int) -> None:
    """Refuse an array past the limit before it is allocated; `shape` names its axes."""
    cells = math.prod(shape.values())
    if cells > MAX_CELLS:
        axes = " × ".join(f"{size:,} {axis}" for axis, size in shape.items())
        raise InputError(
            f"{what} would be too large: {axes} take {cells * 8 / 1e9:,.1f} GB of memory, "
            f"and the limit is {MAX_CELLS * 8 / 1e9:.0f} GB. ",
            remedy,
        )


def sample_rows(n_rows: int, most: int) -> Ints:
    """At most so many positions, in order, and the same in every call.

    They are random, since every k-th row of matched or repeated rows can be all of one kind.
    """
    rng = np.random.default_rng(n_rows)
    return np.sort(rng.choice(n_rows, min(most, n_rows), replace=False, shuffle=False))


def shares_within(groups: Ints, weights: Floats | None = None) -> Floats:
    """Each row's share of its group's weight."""
    weights = np.ones(len(groups)) if weights is None else weights
    return np.asarray(weights / np.maximum(np.bincount(groups, weights), 1e-300)[groups])
