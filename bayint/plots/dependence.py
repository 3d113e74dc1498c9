"""A feature's Shapley values, or a pair's interaction values, against the feature's value."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D

from bayint._support.arguments import as_tuple, check_count
from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError
from bayint._support.intervals import Intervals, excludes_zero
from bayint.plots import axis_scales, style
from bayint.plots.style import GREY, VERMILION, literal
from bayint.shapley import reductions
from bayint.shapley.closed_form import Players
from bayint.shapley.explanation import Explanation

_LEAST_ROWS_OF_A_LEVEL = 10
_LEVEL_WIDTH = 0.7


def single(
    explanation: Explanation,
    feature: Hashable,
    color: Hashable | None,
    part: str,
    simultaneous: bool,
    max_rows: int | None,
    ax: Axes | None,
) -> Axes:
    player = explanation.position("feature", feature)
    panel = _Panel(explanation, (player,), color, max_rows, simultaneous)
    return panel.alone(part, "Shapley value", ax)


def pair(
    explanation: Explanation,
    feature: Hashable,
    other: Hashable,
    part: str,
    simultaneous: bool,
    max_rows: int | None,
    ax: Axes | None,
) -> Axes:
    players = explanation.position("feature", feature), explanation.position("other", other)
    if players[0] == players[1]:
        raise InputError(
            f"feature and other are both {feature!r}. Name two features, or use plot_dependence."
        )
    across, coloured = sorted(players, key=lambda player: bool(explanation.levels(player)))
    color = explanation.features[coloured]
    panel = _Panel(explanation, (across, coloured), color, max_rows, simultaneous)
    return panel.alone(part, "Interaction value", ax)


def parts(
    explanation: Explanation,
    feature: Hashable,
    color: Hashable | None,
    max_rows: int | None,
    ax: Any,
) -> Any:
    player, names = explanation.position("feature", feature), ("total", *explanation.parts)
    each_panel = [_Panel(explanation, (player,), color, max_rows) for _ in names]
    made = style.panels(ax, len(names), len(names), (4, 4))
    for each, panel, part in zip(made, each_panel, names, strict=True):
        panel.draw(each, panel.intervals(part), label_width=40)
        each.set_ylabel(literal(explanation.named("Shapley value", part), width=30, lines=3))
    _Panel.fit_heights(made, each_panel)
    each_panel[0].add_key(made[0], made[-1])
    return made


def grid(explanation: Explanation, features: Any, part: str, max_rows: int | None, ax: Any) -> Any:
    explanation.check_part(part)
    if features is None:
        players = style.largest(
            reductions.plug_in(explanation.values(part), None, explanation.weights)[0], None
        ).tolist()
    else:
        players = [explanation.position("features", name) for name in as_tuple(features)]
        check_count("The number of features", len(players), 1)
    each_panel = [_Panel(explanation, (player,), None, max_rows) for player in players]
    per_row = 3 if len(players) <= 9 else 4 if len(players) <= 16 else 5
    names = style.told_apart([explanation.features[at] for at in players], width=32, lines=2)
    made = style.panels(ax, len(players), per_row, (3.1, 2.6 + style.extent(names)[1]))
    for each, panel, name in zip(made, each_panel, names, strict=True):
        panel.draw(each, panel.intervals(part), label_width=32, annotated=False)
        each.set_xlabel(style.noted(name, panel.x_note))
        if ax is not None or each.get_subplotspec().is_first_col():
            each.set_ylabel(literal(explanation.named("Shapley value", part), width=28, lines=3))
    _Panel.fit_heights(made, each_panel)
    each_panel[0].add_key(made[0], made[0])
    return made


class _Panel:
    """The rows that are shown for a feature or a pair, and their colours.

    The first of the `players` is on the x axis.
    """

    def __init__(
        self,
        explanation: Explanation,
        players: Players,
        color: Hashable | None,
        max_rows: int | None,
        simultaneous: bool = False,
    ) -> None:
        if max_rows is not None:
            check_count("max_rows", max_rows, 2)
        self._explanation, self._players, self._simultaneous = explanation, players, simultaneous
        self._color = None if color is None else explanation.position("color", color)
        self.levels = explanation.levels(players[0])
        values = explanation.encoded(players[0])
        # A pair of categories has a place on the axis for each of its cells.
        self._cells_per_level = 1
        if self.levels and len(players) == 2:
            self._cells_per_level = len(explanation.levels(players[1]))
            values = values * self._cells_per_level + explanation.encoded(players[1])
        known = np.flatnonzero(np.isfinite(values))
        self._rows = known[self._thinned(values[known], max_rows)]
        self._values = values[self._rows]
        self.x_note, self._means = "", np.empty(0)  # until it is drawn

    def _thinned(self, values: Floats, max_rows: int | None) -> Ints:
        chosen = style.spread_evenly(values, max_rows)
        if self.levels:  # a small level must not vanish
            codes, counts = np.unique(values, return_counts=True)
            few = counts * len(chosen) < _LEAST_ROWS_OF_A_LEVEL * len(values)
            extra = [np.flatnonzero(values == code)[:_LEAST_ROWS_OF_A_LEVEL] for code in codes[few]]
            chosen = np.unique(np.concatenate([chosen, *extra]))
        return chosen

    def intervals(self, part: str) -> Intervals:
        self._explanation.check_part(part)
        if not len(self._rows):
            return Intervals(*np.empty((3, 0)))
        players = tuple(sorted(self._players))
        return self._explanation.intervals(part, players, self._rows, self._simultaneous)

    def alone(self, part: str, quantity: str, ax: Axes | None) -> Axes:
        """As a whole plot."""
        intervals, n_ticks = self.intervals(part), min(len(self.levels), style.MOST_LEVEL_TICKS)
        ax = style.axes(ax, (max(6.2, 2 + 0.2 * n_ticks), 4.2 + (n_ticks > 8)))
        self.draw(ax, intervals, label_width=60)
        ax.set_ylabel(literal(self._explanation.named(quantity, part), width=45))
        self.fit_heights([ax], [self])
        self.add_key(ax, ax)
        return ax

    @staticmethod
    def fit_heights(made: Sequence[Axes], drawn: Sequence["_Panel"]) -> None:
        """A long tail along x often has one along y, which would flatten all the other rows."""
        if any(panel.x_note for panel in drawn):
            for ax in made:
                note = axis_scales.for_long_tails(ax, "y", [panel._means for panel in drawn])
                ax.set_ylabel(ax.get_ylabel() and style.noted(ax.get_ylabel(), note))

    def draw(
        self, ax: Axes, intervals: Intervals, label_width: int, annotated: bool = True
    ) -> None:
        explanation = self._explanation
        ax.axhline(0, **style.REFERENCE_LINE)
        ax.set_xlabel(literal(explanation.features[self._players[0]], label_width))
        if not len(self._rows):
            return
        mean, lower, upper = intervals
        across = self._values
        if self.levels:
            style.label_levels(ax, self.levels, label_width)
            across = self._by_cell() if len(self._players) == 2 else self._by_level()
        else:
            self.x_note = axis_scales.for_long_tail(ax, "x", across)
        ax.set_xlabel(style.noted(ax.get_xlabel(), self.x_note))
        self._means = mean
        if explanation.has_intervals:  # one line with gaps is far quicker than a line for each row
            ends = np.column_stack([lower, upper, np.full_like(mean, np.nan)])
            ax.plot(np.repeat(across, 3), ends.ravel(), color="0.82", linewidth=0.7, zorder=-1)
        filled = excludes_zero(lower, upper) != 0
        edges = self._colours(filled)
        faces = np.where(filled[:, None], edges, 1.0)
        size = 36 if self._cells_per_level > 1 else 14 if annotated else 8
        ax.scatter(across, mean, s=size, facecolors=faces, edgecolors=edges, linewidths=0.7)

    def _by_level(self) -> Floats:
        """Rows are scattered within their level: any order would look like a trend."""
        jitter = np.random.default_rng(0).permutation(np.linspace(-0.5, 0.5, len(self._values)))
        return np.asarray(self._values + _LEVEL_WIDTH * jitter)

    def _by_cell(self) -> Floats:
        """Within a level, the other feature's levels stand side by side."""
        codes, other = np.divmod(self._values, self._cells_per_level)
        return np.asarray(codes + _LEVEL_WIDTH * ((other + 0.5) / self._cells_per_level - 0.5))

    def _colours(self, filled: Any) -> Any:
        if self._color is None:
            return to_rgba_array([GREY, VERMILION])[filled.astype(int)]
        values = self._explanation.encoded(self._color)[self._rows]
        known = np.isfinite(values)
        colours = np.tile(to_rgba_array(GREY), (len(values), 1))
        levels = self._explanation.levels(self._color)
        if 0 < len(levels) <= len(style.COLOURS):
            colours[known] = to_rgba_array(style.COLOURS)[values[known].astype(int)]
        else:
            colours[known] = self._colour_scale().to_rgba(values[known])
        return colours

    def _colour_scale(self) -> ScalarMappable:
        """Outliers share the end colours of a numeric feature."""
        assert self._color is not None
        if levels := self._explanation.levels(self._color):
            steps = colormaps[style.COLOUR_MAP].resampled(len(levels))
            return ScalarMappable(Normalize(-0.5, len(levels) - 0.5), steps)
        values = self._explanation.encoded(self._color)
        least, low, high, most = np.nanquantile(values, [0, 0.02, 0.98, 1])
        span = Normalize(low, high) if low < high else Normalize(least, most)
        return ScalarMappable(span, style.COLOUR_MAP)

    def add_key(self, ax: Axes, beside: Axes) -> None:
        explanation, handles = self._explanation, {}
        if explanation.has_intervals:
            colours = (VERMILION, GREY) if self._color is None else ("0.3", "0.3")
            kind = "simultaneous band" if self._simultaneous else "interval"
            handles = style.marker_key(explanation.prob, *colours, kind)
        note = style.shown_of(len(self._rows), explanation.n_rows, "rows")
        if handles or note:
            style.legend_above(ax, handles, note or None)
        if self._color is None:
            return
        name, levels = explanation.features[self._color], explanation.levels(self._color)
        labels = style.told_apart(levels, width=22, lines=2)
        if 0 < len(levels) <= len(style.COLOURS):
            dots = [Line2D([], [], color=c, marker="o", ls="none") for c in style.COLOURS]
            key = beside.inset_axes((1, 0, 0.01, 1), frame_on=False, xticks=[], yticks=[])
            title = literal(name, width=22)
            key.legend(dots[: len(labels)], labels, title=title, loc="center left", frameon=False)
            return
        bar = beside.figure.colorbar(self._colour_scale(), ax=beside, label=literal(name, 45))
        if levels:
            step = math.ceil(len(levels) * style.extent(labels)[1] / 3)  # the bar is 3 inches high
            bar.set_ticks(range(0, len(levels), step), labels=labels[::step], size="small")
