"""What every plot shares."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vPX"
REFERENCE_LINE: dict[str, Any] = {"color": "0.4", "linestyle": "--", "linewidth": 1, "zorder": 0}


def series_styles() -> Iterator[dict[str, Any]]:
    """A colour and a marker for each series, so that they differ in print too."""
    for colour, marker in cycle(zip(_COLOURS, _MARKERS, strict=True)):
        yield {"color": colour, "marker": marker, "linestyle": "none"}


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(name: object) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return str(name).replace("$", r"\$")
