"""Lists with an interval on each line: features by importance, and terms."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayint._support.formats import figure, with_interval
from bayint._support.intervals import excludes_zero
from bayint.plots import style
from bayint.shapley.explanation import Explanation


def importance(explanation: Explanation, max_features: int | None, ax: Axes | None) -> Axes:
    figures = {name: values[0] for name, values in explanation.importance(tests=False).items()}
    shown = style.largest(figures["mean"], max_features)
    ax = style.list_axes(ax, [explanation.features[at] for at in shown], line_height=0.36)
    heights, handles = np.arange(len(shown)), dict[str, Any]()
    ax.hlines(heights, figures["lower"][shown], figures["upper"][shown], color="black")
    total = f"total, with {100 * explanation.prob:g}% interval"
    (handles[total if explanation.has_intervals else "total"],) = ax.plot(
        figures["mean"][shown], heights, "o", color="black", markersize=4.5
    )
    # Parts may differ in sign, so they do not add up, and must not be stacked.
    colours = style.COLOURS[5], style.COLOURS[4]
    for part, offset, colour in zip(explanation.parts, (-0.2, 0.2), colours, strict=False):
        handles[f"{part} part"] = ax.hlines(
            heights + offset, 0, figures[f"plug_in_{part}"][shown], color=colour, linewidth=5
        )
    ax.set_xlim(left=0)
    note = style.shown_of(len(shown), len(explanation.features), "features")
    ax.set_xlabel(style.with_notes(explanation.named("Mean absolute Shapley value"), note))
    style.legend_above(ax, handles)
    return ax


def forest(terms: pd.DataFrame, prob: float, ax: Axes | None) -> Axes:
    """Each slope is for a round change near one sd, so that all share the outcome's units."""
    change = np.array([np.prod(units) for units in terms["units"]])
    mean, lower, upper = (change * terms[name].to_numpy() for name in ("mean", "lower", "upper"))
    labels = [
        f"{label}, per {' × '.join(figure(each, 8) for each in units)}" if units else label
        for label, units in terms["units"].items()
    ]
    ax, heights = style.list_axes(ax, labels, width=6.2), np.arange(len(terms))
    ax.axvline(0, **style.REFERENCE_LINE)
    is_bend, key = terms["is_bend"].to_numpy(), style.marker_key(prob, style.BLUE, style.BLUE)
    colours = np.where(is_bend, "grey", style.BLUE)
    ax.hlines(heights, lower, upper, colors=colours.tolist())
    faces = np.where(np.logical_or(excludes_zero(lower, upper), is_bend), colours, "white")
    ax.scatter(mean, heights, s=24, facecolors=faces, edgecolors=colours.tolist(), zorder=3)
    if is_bend.any():
        key["a bend, always above 0"] = Line2D([], [], color="grey", marker="o", markersize=5)
    note = "Where an effect is curved, its average slope" if is_bend.any() else ""
    style.figures_beside(ax, list(map(with_interval, mean, lower, upper)))
    ax.set_xlabel(style.with_notes(f"Coefficient ({terms.attrs['scale']})", note))
    style.legend_above(ax, key)
    return ax
