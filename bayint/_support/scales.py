"""The units in which results are stated."""

from typing import NamedTuple


class Scale(NamedTuple):
    """The units of a result, briefly and in full."""

    brief: str
    full: str
