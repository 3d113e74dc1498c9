"""One participant's Shapley values, from the baseline to their prediction."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayint._support.arguments import check_known
from bayint._support.errors import InputError
from bayint._support.intervals import intervals_of
from bayint._support.labels import row_index
from bayint.plots import style
from bayint.shapley import reductions
from bayint.shapley.explanation import Explanation


def draw(
    explanation: Explanation, row: Hashable, max_features: int | None, ax: Axes | None
) -> Axes:
    position = _position(explanation, row)
    draws = reductions.all_draws(explanation.values("total", np.array([position])))[:, 0].T
    shown = style.largest(np.abs(draws.mean(axis=1)), max_features)
    labels, steps = [_label(explanation, player, position) for player in shown], draws[shown]
    if len(rest := np.delete(draws, shown, axis=0)):
        labels.append(f"{len(rest)} other feature{'s' * (len(rest) > 1)}")
        steps = np.vstack([steps, rest.sum(axis=0)])
    baseline = explanation.baseline.ravel()
    ends = intervals_of(np.array([baseline, baseline + draws.sum(axis=0)]), explanation.prob)
    mean, lower, upper = intervals_of(steps, explanation.prob)
    starts = ends.mean[0] + np.cumsum(mean) - mean

    ax = style.list_axes(ax, ["Baseline", *labels, "Prediction"])
    heights, outer = np.arange(1, len(mean) + 1), [0, len(mean) + 1]
    colours = np.where(mean > 0, style.VERMILION, style.BLUE)
    ax.use_sticky_edges = False
    ax.barh(heights, mean, left=starts, height=0.6, color=colours, alpha=0.8)
    joints = np.append(starts, ends.mean[1])
    ax.vlines(joints, np.arange(len(joints)), np.arange(len(joints)) + 1, color="0.6", lw=0.7)
    ax.hlines(heights, starts + lower, starts + upper, color="black", linewidth=1)
    ax.hlines(outer, ends.lower, ends.upper, color="black", linewidth=1)
    ax.plot(ends.mean, outer, "o", color="black", markersize=5)
    form = style.number_format(np.abs(mean).max(), digits=3)
    ax.locator_params(axis="x", nbins=5)
    texts = [f"{ends.mean[0]:{form}}", *(f"{s:+{form}}" for s in mean), f"{ends.mean[1]:{form}}"]
    style.figures_beside(ax, texts)
    note = f"Lines are {100 * explanation.prob:g}% intervals of each step and each end"
    ax.set_xlabel(
        style.with_notes(f"Row {row}: {explanation.scale.full}", note * explanation.has_intervals)
    )
    return ax


def _position(explanation: Explanation, row: Hashable) -> int:
    index = row_index(explanation.rows.given)
    if not isinstance(row, Hashable) or row not in index:
        check_known("row", [row], index[:1000], "the index labels of the rows")
    positions = index.get_indexer_for(pd.Index([row], tupleize_cols=False))
    if len(positions) > 1:
        raise InputError(
            f"row={row!r} is the label of {len(positions)} rows. Explain data with a unique "
            "index, as from .reset_index()."
        )
    return int(positions[0])


def _label(explanation: Explanation, player: int, position: int) -> str:
    name, predictor = explanation.features[player], explanation.predictor_of(player)
    if predictor is None:
        return str(name)
    value = explanation.rows.given.iloc[position, predictor]
    if pd.isna(value):
        return f"{name} (imputed)"
    return f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value!s}"
