"""Every feature's Shapley values, a dot for each row."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from bayint._support.arguments import check_count
from bayint._support.arrays import Floats
from bayint.plots import axis_scales, style
from bayint.shapley import reductions
from bayint.shapley.explanation import Explanation

_BINS = 120
_LEAST_HEIGHT = 1.4  # inches, for the colour bar's label


def draw(
    explanation: Explanation,
    part: str,
    max_features: int | None,
    max_rows: int | None,
    ax: Axes | None,
) -> Axes:
    if max_rows is not None:
        check_count("max_rows", max_rows, 2)
    means = reductions.means(explanation.values(part))
    shown = style.largest(np.average(np.abs(means), 0, explanation.weights), max_features)
    labels = [_label(explanation, at) for at in shown]
    ax = style.list_axes(ax, labels, line_height=max(0.4, _LEAST_HEIGHT / len(shown)))
    note = axis_scales.for_long_tails(ax, "x", list(means[:, shown].T))
    along = ax.xaxis.get_transform().transform
    bin_width = np.ptp(along(means[:, shown].ravel())) / _BINS or 1.0
    rng = np.random.default_rng(0)  # only so that no colour is always drawn on top
    across, heights, ranks = [], [], []
    for line, player in enumerate(shown):
        rows = rng.permutation(style.spread_evenly(means[:, player], max_rows, explanation.weights))
        across.append(means[rows, player])
        heights.append(line + _offsets(along(across[-1]) / bin_width))
        ranks.append(_ranks(explanation, player)[rows])

    ax.axvline(0, **style.REFERENCE_LINE)
    dots = ax.scatter(
        np.concatenate(across),
        np.concatenate(heights),
        c=np.concatenate(ranks),
        cmap=colormaps[style.COLOUR_MAP].with_extremes(bad=style.GREY),
        plotnonfinite=True,
        vmin=0,
        vmax=1,
        s=6,
        linewidths=0,
        rasterized=True,
    )
    bar = ax.figure.colorbar(dots, ax=ax, aspect=35, label="Feature's value\n(grey: unordered)")
    bar.set_ticks([0, 1], labels=["low", "high"])
    ax.set_xlabel(
        style.with_notes(
            explanation.named("Shapley value", part),
            style.shown_of(len(shown), len(explanation.features), "features"),
            style.shown_of(len(across[0]), explanation.n_rows, "rows"),
            note,
            "rows drawn by their weights" * (explanation.weights is not None),
        )
    )
    return ax


def _offsets(positions: Floats) -> Floats:
    """Dots in one bin go alternately above and below the line."""
    bins = pd.Series(np.round(positions))
    turn = bins.groupby(bins).cumcount().to_numpy()
    steps = (turn + 1) // 2 * np.where(turn % 2, 1, -1)
    return np.asarray(steps * min(0.06, 0.4 / steps.max(initial=1)))


def _ranks(explanation: Explanation, player: int) -> Floats:
    """From 0 to 1; NaN unless the feature is numeric or has two levels."""
    values, levels = explanation.encoded(player), explanation.levels(player)
    if not levels:
        return np.asarray(pd.Series(values).rank(pct=True))
    return values if len(levels) == 2 else np.full_like(values, np.nan)


def _label(explanation: Explanation, player: int) -> str:
    name, levels = explanation.features[player], explanation.levels(player)
    return f"{name} (high: {levels[1]})" if len(levels) == 2 else str(name)
