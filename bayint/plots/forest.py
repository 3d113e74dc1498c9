"""A forest plot of effects, across predictors or subgroups."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes

from bayint._support.formats import probability
from bayint.plots import axis_scales, style
from bayint.plots.pictures import EffectLine, EffectList


def draw(effects: EffectList, ax: Axes | None) -> Axes:
    labels, lines, texts = zip(*_with_headings(effects), strict=True)
    ax = style.list_axes(ax, labels, line_height=0.24, width=6.0)
    for tick, line in zip(ax.get_yticklabels(), lines, strict=True):
        tick.set_fontweight("bold" if line is None else "normal")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    if effects.is_ratio:
        axis_scales.for_ratios(ax, "x")
    ax.axvline(float(effects.is_ratio), **style.REFERENCE_LINE)
    drawn = {at: line.figures for at, line in enumerate(lines) if line and line.figures}
    heights, (mean, lower, upper) = np.array(list(drawn)), np.transpose(list(drawn.values()))
    ax.hlines(heights, lower, upper, color=style.BLUE)
    ax.plot(mean, heights, "s", color=style.BLUE, markersize=5)
    low, high = effects.axis_ends()
    ax.set_xlim(low, high)
    for end, beyond, marker in ((low, lower < low, "<"), (high, upper > high, ">")):
        ax.plot([end] * beyond.sum(), heights[beyond], marker, color=style.BLUE, clip_on=False)
    style.figures_beside(ax, texts)
    ax.set_xlabel(style.literal(f"{effects.in_words} ({100 * effects.prob:g}% CrI)", 50, 4))
    return ax


def _with_headings(effects: EffectList) -> Iterator[tuple[str, EffectLine | None, str]]:
    """For each row of the plot: its label, its line unless it is a heading, and its figures."""
    texts = iter(effects.texts())
    for heading, members in groupby(effects.lines, lambda line: line.labels[0]):
        lines = list(members)
        tail_prob = lines[0].tail_prob
        yield heading, None, "" if tail_prob is None else f"tail prob. {probability(tail_prob)}"
        for line in lines:
            count = f" (n = {line.rows:,})" if effects.compares and line.rows else ""
            yield line.labels[1] + count, line, next(texts)
