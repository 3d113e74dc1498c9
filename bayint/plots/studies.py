"""Plots of studies."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayint.plots.style import REFERENCE_LINE, axes, legend_above, literal, series_styles


def coverage_quartiles(by_feature: pd.DataFrame, prob: float, ax: Axes | None) -> Axes:
    models, features = by_feature.groupby("model", sort=False), by_feature["feature"].unique()
    ax = axes(ax, (6, 1.4 + len(features) * (0.16 + 0.1 * len(models))))
    offsets = (np.arange(len(models)) - (len(models) - 1) / 2) * 0.7 / len(models)
    handles = {}
    for (model, lines), offset, style in zip(models, offsets, series_styles(), strict=False):
        heights = np.arange(len(features)) + offset
        ax.hlines(heights, lines["coverage_q25"], lines["coverage_q75"], color=style["color"])
        handles[model] = ax.plot(lines["coverage_q50"], heights, markersize=4, **style)[0]
    ax.axvline(prob, **REFERENCE_LINE)
    ax.set_yticks(range(len(features)), [literal(feature) for feature in features])
    ax.set_ylim(len(features) - 0.5, -0.5)
    ax.set_xlabel(f"Coverage of {100 * prob:g}% intervals: median and quartiles over test rows")
    legend_above(ax, handles)
    return ax


def estimates(by_row: pd.DataFrame, feature: Hashable, scale: str, ax: Axes | None) -> Axes:
    ax, handles = axes(ax, (5.5, 5)), {}
    for (model, rows), style in zip(
        by_row.groupby("model", sort=False), series_styles(), strict=False
    ):
        ax.vlines(rows["truth"], rows["lower"], rows["upper"], color=style["color"], alpha=0.15)
        handles[model] = ax.plot(rows["truth"], rows["estimate"], markersize=3, **style)[0]
    ax.axline((0, 0), slope=1, **REFERENCE_LINE)
    ax.set_xlabel(literal(f"True Shapley value of {feature} ({scale})"))
    ax.set_ylabel(literal(f"Mean estimate and interval ({scale})"))
    legend_above(ax, handles)
    return ax


def approximation(table: pd.DataFrame, measure: str, label: str, ax: Axes | None) -> Axes:
    ax, handles = axes(ax, (5.5, 4)), {}
    by_approach = table.groupby("approach", sort=False)
    for (approach, lines), style in zip(by_approach, series_styles(), strict=False):
        joined: Any = style | {"linestyle": "-", "linewidth": 1, "markersize": 5}
        handles[approach] = ax.plot(100 * lines["share"], lines[measure], **joined)[0]
    ax.set(xlabel="Coalitions used (%)", ylabel=literal(label, width=45))
    if measure == "seconds":
        ax.set_yscale("log")
    legend_above(ax, handles)
    return ax
