"""Standardised risk over time."""

from collections.abc import Hashable

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayint.plots.style import axes, legend_above, line_style, literal


def risk_curves(
    table: pd.DataFrame, exposure: Hashable, time: Hashable, risk: str, prob: float, ax: Axes | None
) -> Axes:
    ax, lines = axes(ax, (6.4, 4.2)), {}
    for at, (value, own) in enumerate(table.groupby("value", sort=False)):
        own = own.sort_values("time")
        look = line_style(at)
        ax.fill_between(
            own["time"], own["lower"], own["upper"], color=look["color"], alpha=0.18, lw=0
        )
        (lines[value],) = ax.plot(own["time"], own["mean"], **look)
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel(literal(time))
    ax.set_ylabel(literal(f"Standardised {risk}", width=45))
    legend_above(ax, lines, f"{literal(exposure)}, with {100 * prob:g}% pointwise intervals")
    return ax
