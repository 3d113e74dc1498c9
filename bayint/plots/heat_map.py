"""The strength of each pair's interaction."""

import numpy as np
from matplotlib.axes import Axes

from bayint.plots import style
from bayint.shapley import reductions
from bayint.shapley.explanation import Explanation

_MOST_ANNOTATED = 12


def draw(explanation: Explanation, part: str, max_features: int | None, ax: Axes | None) -> Axes:
    outputs, square = explanation.interactions(part)
    sizes = reductions.plug_in(outputs)[0][square]
    np.fill_diagonal(sizes, 0)  # what is left of a feature's own value would drown the rest
    shown = style.largest(sizes.sum(axis=1), max_features)
    sizes = sizes[np.ix_(shown, shown)]
    labels = style.told_apart([explanation.features[at] for at in shown], width=50, lines=1)
    across, down = style.extent(labels)
    side = 1.6 + max(0.3, down) * max(len(shown), 9) + across
    ax = style.axes(ax, (side + 1.3, side))
    off_diagonal = np.ma.array(sizes, mask=np.eye(len(shown), dtype=bool))
    image = ax.imshow(off_diagonal, cmap="Blues", vmin=0, vmax=sizes.max() or 1, aspect="auto")
    ax.set_yticks(range(len(shown)), labels)
    ax.set_xticks(range(len(shown)), labels, rotation=90)
    ax.set_xlabel(style.shown_of(len(shown), len(explanation.features), "features"))
    if len(shown) <= _MOST_ANNOTATED and 1e-3 < sizes.max() < 1e3:
        form = style.number_format(sizes.max(), digits=2)
        for line, column in np.transpose(np.tril_indices(len(shown), -1)).tolist():
            size = sizes[line, column]
            colour = "white" if size > 0.6 * sizes.max() else "black"
            text = format(size, form)
            ax.text(column, line, text, ha="center", va="center", size="x-small", color=colour)
    label = explanation.named("Mean absolute interaction value", part)
    ax.figure.colorbar(image, ax=ax, shrink=0.8, label=style.literal(label, width=45, lines=3))
    return ax
