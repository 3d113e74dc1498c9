"""Standardised risk over time."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayint.plots.style import COLOURS, axes, legend_above, literal

_LINES: tuple[Any, ...] = "-", "--", "-.", ":"


def risk_curves(
    table: pd.DataFrame, exposure: Hashable, time: Hashable, risk: str, prob: float, ax: Axes | None
) -> Axes:
    ax, lines = axes(ax, (6.4, 4.2)), {}
    for at, (value, own) in enumerate(table.groupby("value", sort=False)):
        own = own.sort_values("time")
        colour, style = COLOURS[at % len(COLOURS)], _LINES[at % len(_LINES)]
        ax.fill_between(own["time"], own["lower"], own["upper"], color=colour, alpha=0.18, lw=0)
        (lines[value],) = ax.plot(own["time"], own["mean"], color=colour, linestyle=style)
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel(literal(time))
    ax.set_ylabel(literal(f"Standardised {risk}", width=45))
    legend_above(ax, lines, f"{literal(exposure)}, with {100 * prob:g}% pointwise intervals")
    return ax
