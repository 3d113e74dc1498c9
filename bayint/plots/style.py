"""What every plot shares."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from bayint._support.arguments import check_count
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError
from bayint._support.formats import signed

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, VERMILION = COLOURS[:2]
GREY = "0.55"
COLOUR_MAP = "viridis"
REFERENCE_LINE: dict[str, Any] = {"color": "0.4", "linestyle": "--", "linewidth": 1, "zorder": 0}
_MARKERS = "osD^vPX<"
_LINES = "-", "--", "-.", ":"
MOST_LEVEL_TICKS = 50  # on a full-width axis
_MARGIN = 0.12  # inches, around each axes with its legend and labels
_OPEN_FRAME: Any = {"axes.spines.top": False, "axes.spines.right": False}


def series_styles() -> Iterator[dict[str, Any]]:
    """A colour and a marker for each series, so that they differ in print too."""
    return map(point_style, count())


def point_style(position: int) -> dict[str, Any]:
    marker = _MARKERS[position % len(_MARKERS)]
    return {"color": COLOURS[position % len(COLOURS)], "marker": marker, "linestyle": "none"}


def line_style(position: int) -> dict[str, Any]:
    return {"color": COLOURS[position % len(COLOURS)], "linestyle": _LINES[position % len(_LINES)]}


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    first: Axes = panels(ax, 1, 1, size)[0]
    return first


def panels(
    ax: Any, count: int, per_row: int, size: tuple[float, float], share_y: bool = True
) -> Any:
    """An array of `count` axes: the user's, or new ones, each of this size."""
    if ax is None:
        n_rows, n_columns = -(-count // per_row), min(count, per_row)
        layout = ConstrainedLayoutEngine(h_pad=_MARGIN, w_pad=_MARGIN)
        figure = plt.figure(figsize=(size[0] * n_columns, size[1] * n_rows), layout=layout)
        cells, made = figure.add_gridspec(n_rows, n_columns), list[Axes]()
        with plt.rc_context(_OPEN_FRAME):
            for at in range(count):
                made.append(
                    figure.add_subplot(cells[at], sharey=made[0] if made and share_y else None)
                )
        return np.array(made)
    given = np.ravel(ax)
    if len(given) < count or not all(isinstance(each, Axes) for each in given):
        raise InputError(f"ax must hold {count} matplotlib axes for this plot, but got {ax!r}.")
    return given[:count]


def list_axes(
    ax: Axes | None, labels: Sequence[object], line_height: float = 0.3, width: float = 5.2
) -> Axes:
    """Axes with a line for each label, in full, from the top down."""
    wrapped = [literal(label, width=50, lines=100) for label in labels]
    across, down = extent(wrapped)
    ax = axes(ax, (width + across, 1.5 + max(line_height, down) * len(labels)))
    ax.set_yticks(range(len(labels)), wrapped)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    return ax


def label_levels(ax: Axes, levels: Sequence[object], label_width: int) -> None:
    """Along the x axis, which has room for about `label_width` characters."""
    room = MOST_LEVEL_TICKS if label_width > 50 else label_width // 2
    ticks = range(0, len(levels), -(-len(levels) // room))
    ax.set_xticks(range(len(levels)), minor=True)
    names = [str(levels[at]) for at in ticks]
    crowded = max(map(len, names)) * len(names) > label_width
    turned: Any = {"rotation": 35 if len(names) < 9 else 90, "rotation_mode": "anchor"}
    labels = told_apart(names, width=22 if crowded else label_width, lines=1)
    ax.set_xticks(ticks, labels, **(turned | {"ha": "right", "size": "small"}) if crowded else {})
    ax.set_xlim(-0.6, len(levels) - 0.4)


def literal(name: object, width: int = 60, lines: int = 2) -> str:
    """A user's text, wrapped, which matplotlib must not read as mathematics.

    Long names often share their start, so it is the middle that is left out.
    """
    wrapped = textwrap.wrap(str(name), width)
    if len(wrapped) > lines:
        start = wrapped[0][: width // 2] if lines == 1 else ""
        wrapped = [*wrapped[: lines - 1], f"{start}…{str(name)[len(start) + 1 - width :]}"]
    return "\n".join(wrapped).replace("$", r"\$")


def extent(labels: Sequence[str]) -> tuple[float, float]:
    """About the inches across and down that the largest label takes."""
    lines = [label.split("\n") for label in labels]
    return 0.075 * max(len(line) for each in lines for line in each), 0.04 + 0.16 * max(
        map(len, lines)
    )


def told_apart(names: Sequence[object], width: int, lines: int) -> list[str]:
    """Each as `literal` has it, but with more lines if different names would look the same."""
    labels = [literal(name, width, lines) for name in names]
    if len(set(labels)) < len({literal(name, width, 100) for name in names}):
        return told_apart(names, width, lines + 1)
    return labels


def legend_above(ax: Axes, handles: Mapping[Any, Any], title: str | None = None) -> None:
    labels = [literal(name, width=40) for name in handles]
    per_row = 3 if sum(map(len, labels[:3])) < 60 else 2
    place: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "alignment": "left"}
    tight: Any = {"borderaxespad": 0.6, "borderpad": 0, "handletextpad": 0.4, "columnspacing": 1.2}
    ax.legend(
        handles.values(), labels, title=title, ncols=per_row, frameon=False, fontsize="small",
        title_fontsize="small", **place, **tight,
    )  # fmt: skip


def figures_beside(ax: Axes, texts: Sequence[str]) -> None:
    """A column of figures to the right of `list_axes`."""
    for height, text in enumerate(texts):
        ax.text(
            1.02,
            height,
            signed(text),
            transform=ax.get_yaxis_transform(),
            va="center",
            size="small",
        )


def number_format(largest: float, digits: int) -> str:
    """The same decimals for a set of figures, giving the largest so many digits."""
    if not 1e-6 < largest < 1e12:
        return f".{digits + 2}g"
    return f",.{max(0, digits - 1 - int(np.floor(np.log10(largest))))}f"


def marker_key(prob: float, colour: str, other: str, kind: str = "interval") -> dict[str, Line2D]:
    """What filled and open markers mean."""
    dot: Any = {"marker": "o", "markersize": 4.5, "linestyle": "none"}
    return {
        f"{100 * prob:g}% {kind} excludes 0": Line2D([], [], color=colour, **dot),
        "includes 0": Line2D([], [], color=other, markerfacecolor="white", **dot),
    }


def largest(sizes: Floats, max_features: int | None) -> Ints:
    if max_features is not None:
        check_count("max_features", max_features, 1)
    return np.argsort(-sizes, kind="stable")[:max_features]


def spread_evenly(values: Floats, max_rows: int | None, weights: Floats | None = None) -> Ints:
    """Positions at even ranks of the values, the smallest and the largest among them.

    With a survey's weights they are the population's ranks, so a row may be taken more than once.
    """
    order, count = np.argsort(values, kind="stable"), min(len(values), max_rows or len(values))
    if weights is None:
        return order.take(np.linspace(0, len(order) - 1, count).round().astype(int))
    totals = np.cumsum(weights[order])
    return order.take(totals.searchsorted(np.linspace(0, totals[-1], count)))


def shown_of(shown: int, total: int, things: str) -> str:
    """A note to add to a label, if some are left out."""
    return f"{shown:,} of {total:,} {things} shown" if shown < total else ""


def noted(label: str, note: str) -> str:
    """A label that is already `literal`."""
    return f"{label}\n({note})" if note else label


def with_notes(label: str, *notes: str) -> str:
    return "\n".join(filter(None, [literal(label, width=70), "; ".join(filter(None, notes))]))
