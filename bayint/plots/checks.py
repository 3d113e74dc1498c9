"""The plot of a check."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayint._support.arguments import check_count
from bayint.plots.panel import Panel
from bayint.plots.style import BLUE, GREY, REFERENCE_LINE, VERMILION, literal, panels, told_apart

_MOST_TICKS, _MOST_NAMED_ROWS = 12, 5
_BY_PREDICTOR = "residuals", "imputed"


def check_panels(every: Sequence[Panel], max_predictors: int | None, ax: Any) -> Any:
    if max_predictors is not None:
        check_count("max_predictors", max_predictors, 0)
    shown = [panel for panel in every if panel.kind not in _BY_PREDICTOR]
    for kind in _BY_PREDICTOR:
        shown += [panel for panel in every if panel.kind == kind][:max_predictors]
    made = panels(ax, len(shown), 4 if len(shown) > 6 else 3, (3.2, 2.7), share_y=False)
    for axes, panel in zip(made, shown, strict=True):
        {"influence": _rows, "curve": _curves, "imputed": _imputed}.get(panel.kind, _groups)(
            axes, panel
        )
        title = ": ".join(filter(None, [panel.title, "flagged" if panel.flagged else ""]))
        axes.set_title(title, loc="left", size="medium", color=VERMILION if panel.flagged else "k")
        axes.set_xlabel(literal(panel.x_label, width=32))
        axes.set_ylabel(literal(panel.y_label, width=30))
    return made


def _groups(ax: Axes, panel: Panel) -> None:
    colour = VERMILION if panel.flagged else BLUE
    ax.errorbar(panel.x, panel.y, panel.margin, fmt="o", color=colour, markersize=4, linewidth=1)
    if panel.kind == "calibration":
        ax.axline((panel.x[0], panel.x[0]), slope=1, **REFERENCE_LINE)
    else:
        ax.axhline(0, **REFERENCE_LINE)
    _label_levels(ax, panel)


def _imputed(ax: Axes, panel: Panel) -> None:
    assert panel.fitted is not None
    series = ("observed", panel.y, GREY, -0.2), ("imputed", panel.fitted, BLUE, 0.2)
    for label, shares, colour, shift in series:
        if panel.labels:
            ax.bar(panel.x + shift, shares, 0.4, color=colour, label=label)
        else:
            ax.step(panel.x, shares, where="post", color=colour, label=label)
    ax.set_ylim(0, 1.3 * max(panel.y.max(), panel.fitted.max()) if panel.labels else 1)
    ax.legend(frameon=False, fontsize="small", ncols=2 if panel.labels else 1)
    _label_levels(ax, panel)


def _label_levels(ax: Axes, panel: Panel) -> None:
    if panel.labels:
        step = -(-len(panel.labels) // _MOST_TICKS)
        labels = told_apart(panel.labels[::step], width=14, lines=1)
        slant: Any = {"rotation": 40, "ha": "right"} if len("".join(labels)) > 22 else {}
        ax.set_xticks(panel.x[::step], labels, size="small", **slant)
        ax.set_xlim(-0.5, len(panel.labels) - 0.5)


def _curves(ax: Axes, panel: Panel) -> None:
    assert panel.margin is not None
    assert panel.fitted is not None
    band = np.clip([panel.y - panel.margin, panel.y + panel.margin], 0, 1)
    ax.fill_between(panel.x, *band, color=GREY, alpha=0.3, linewidth=0)
    ax.plot(panel.x, panel.y, ".", color="0.3", markersize=3, label=panel.labels[0])
    colour = VERMILION if panel.flagged else BLUE
    ax.plot(panel.x, panel.fitted, color=colour, label=panel.labels[1])
    ax.legend(frameon=False, fontsize="small")


def _rows(ax: Axes, panel: Panel) -> None:
    named = len(panel.labels)
    ax.plot(panel.x[named:], panel.y[named:], ".", color=GREY, markersize=3)
    ax.plot(panel.x[:named], panel.y[:named], "o", color=VERMILION, markersize=4)
    for x, y, label in zip(panel.x, panel.y, panel.labels[:_MOST_NAMED_ROWS], strict=False):
        ax.annotate(
            literal(label, 14, 1), (x, y), (4, -3), textcoords="offset points", size="small"
        )
    ax.set_ylim(bottom=0)
