"""An exposure-response curve, over the exposure's distribution."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bayint._support.arrays import Floats
from bayint._support.errors import InputError
from bayint._support.formats import figure, sentence_case
from bayint.plots import axis_scales, style
from bayint.plots.pictures import CurvePicture, Series
from bayint.plots.ticks import calls_for_log

MOST_SERIES = 12
_STRIP = 0.13  # the share of the height that the distribution takes
_BINS = 40


def draw(picture: CurvePicture, ax: Axes | None) -> Axes:
    if len(picture.series) > MOST_SERIES:
        raise InputError(
            f"by= makes {len(picture.series)} strata, and a plot can tell {MOST_SERIES} apart. "
            "Merge some, or use plot_effect_forest."
        )
    ax, handles = style.axes(ax, (6.4, 4.6)), {}
    if picture.is_ratio:
        axis_scales.for_ratios(ax, "y")
    ax.axhline(float(picture.is_ratio), **style.REFERENCE_LINE)
    note = _label_levels(ax, picture) if picture.levels else _scale_numbers(ax, picture)
    for at, series in enumerate(picture.series):
        handles[series.name] = (_points if picture.levels else _line)(ax, picture, series, at)
    (_bars if picture.levels else _histograms)(ax, picture)
    _make_room_below(ax)
    ax.set_xlabel(style.noted(style.literal(_exposure(picture), 70), note))
    ax.set_ylabel(style.literal(sentence_case(picture.scale), width=45, lines=3))
    against = picture.reference if picture.levels else figure(picture.reference, 4)
    if picture.is_mixture:
        against = f"all at {100 * picture.reference:g}%"
    title = f"Against {style.literal(against, 30, 1)}, with {picture.band} intervals"
    if picture.strata:
        title += f", by {style.literal(picture.strata, 30, 1)}"
    if any(series.outside.any() for series in picture.series):
        title += "\nA faint line is beyond that stratum's own values"
    style.legend_above(ax, handles if picture.strata else {}, title)
    return ax


def _exposure(picture: CurvePicture) -> str:
    names = ", ".join(map(str, picture.exposures))
    return f"Quantile of each of {names}" if picture.is_mixture else names


def _scale_numbers(ax: Axes, picture: CurvePicture) -> str:
    low, high = min(picture.values), max(picture.values)
    if picture.is_mixture:
        ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
        return "beneath: the participants, by their mean quantile"
    median = np.median(np.concatenate([series.observed for series in picture.series]))
    if calls_for_log(low, float(median), high):
        axis_scales.for_ratios(ax, "x")
        return "log scale"
    return ""


def _line(ax: Axes, picture: CurvePicture, series: Series, at: int) -> Any:
    order, look = np.argsort(picture.values), style.line_style(at)
    x, outside = np.array(picture.values, dtype=float)[order], series.outside[order]
    mean, lower, upper = (np.where(outside, np.nan, each[order]) for each in series.figures)
    ax.fill_between(x, lower, upper, color=look["color"], alpha=0.18, linewidth=0)
    if len(x) == 1:
        ax.vlines(x, lower, upper, color=look["color"])
    (line,) = ax.plot(x, mean, marker="o" if len(x) < 6 else "", **look)
    if outside.any():
        ax.plot(x, series.figures.mean[order], alpha=0.3, linewidth=1, **look)
    return line


def _histograms(ax: Axes, picture: CurvePicture) -> None:
    """Each stratum's shares, over the stretch that the curve covers."""
    low, high = min(picture.values), max(picture.values)
    if low == high:
        return
    spaced: Any = np.geomspace if ax.get_xscale() == "log" else np.linspace
    edges = spaced(low, high, _BINS + 1)
    seen = np.unique(np.concatenate([series.observed for series in picture.series]))
    seen = seen[(seen >= low) & (seen <= high)]
    if 1 < len(seen) <= 3 * _BINS:  # bins of whole numbers must hold equally many of them
        between = (seen[1:] + seen[:-1]) / 2
        edges = np.concatenate([[low], between[:: -(-len(seen) // _BINS)], [high]])
    widths = np.diff(ax.xaxis.get_transform().transform(edges))
    widths = np.maximum(widths, np.median(widths))
    shares = np.array([_shares(series, edges) / widths for series in picture.series])
    for at, heights in enumerate(_STRIP * shares / (shares.max() or 1)):
        colour = style.line_style(at)["color"] if picture.strata else style.GREY
        beneath: Any = {"transform": ax.get_xaxis_transform(), "step": "post", "linewidth": 0}
        ax.fill_between(edges, np.append(heights, 0), color=colour, alpha=0.35, **beneath)


def _shares(series: Series, edges: Floats) -> Floats:
    total = len(series.observed) if series.weights is None else series.weights.sum()
    return np.asarray(np.histogram(series.observed, edges, weights=series.weights)[0] / total)


def _label_levels(ax: Axes, picture: CurvePicture) -> str:
    style.label_levels(ax, picture.values, label_width=60)
    return ""


def _places(picture: CurvePicture, at: int) -> Floats:
    offset = 0.6 * ((at + 0.5) / len(picture.series) - 0.5)
    return np.arange(len(picture.values), dtype=np.float64) + offset


def _points(ax: Axes, picture: CurvePicture, series: Series, at: int) -> Any:
    (mean, lower, upper), x = series.figures, _places(picture, at)
    look = style.point_style(at)
    ax.vlines(x, lower, upper, color=look["color"])
    return ax.plot(x, mean, **look)[0]


def _bars(ax: Axes, picture: CurvePicture) -> None:
    edges, shown = (
        np.arange(-0.5, len(picture.levels), dtype=np.float64),
        list(map(picture.levels.index, picture.values)),
    )
    shares = np.array([_shares(series, edges)[shown] for series in picture.series])
    for at, heights in enumerate(_STRIP * shares / (shares.max() or 1)):
        colour = style.point_style(at)["color"] if picture.strata else style.GREY
        width, transform = 0.55 / len(shares), ax.get_xaxis_transform()
        ax.bar(_places(picture, at), heights, width, color=colour, alpha=0.35, transform=transform)


def _make_room_below(ax: Axes) -> None:
    """For the distribution, which is drawn in the axes' own height and not in the data's."""
    drawn = [each for each in ax.collections if each.get_transform() != ax.get_xaxis_transform()]
    heights = [np.asarray(path.vertices)[:, 1] for each in drawn for path in each.get_paths()]
    heights += [np.asarray(line.get_ydata(), dtype=float) for line in ax.lines]
    transform, values = ax.yaxis.get_transform(), np.concatenate(heights)
    low, high = transform.transform([np.nanmin(values), np.nanmax(values)])
    span = (high - low) or 1.0
    ends = np.array([low - (0.06 + 1.3 * _STRIP) * span, high + 0.05 * span])
    ax.set_ylim(*transform.inverted().transform(ends))
