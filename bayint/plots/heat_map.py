"""The strength of each pair's interaction, and which pairs are clear."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from bayint._support.arrays import Floats
from bayint.plots import style
from bayint.shapley.bands import is_clear
from bayint.shapley.explanation import Explanation

_MOST_ANNOTATED = 12
# Even the weakest clear pair must stand out from those that are not clear.
_BLUES = ListedColormap(colormaps["Blues"](np.linspace(0.25, 1, 256)))
_NOT_CLEAR = "0.94"


def draw(explanation: Explanation, part: str, max_features: int | None, ax: Axes | None) -> Axes:
    figures, n_features = explanation.pair_figures(part), len(explanation.features)
    sizes = _square(figures["mean"], n_features)
    unclear = _square(is_clear(figures["tail_prob"], explanation.prob) == 0, n_features) > 0
    # Features in a clear pair come first, so that `max_features` leaves those out last.
    in_clear_pair = (sizes * ~unclear).any(axis=1)
    shown = style.largest(sizes.sum(axis=1) + in_clear_pair * sizes.sum(), max_features)
    sizes, unclear = sizes[np.ix_(shown, shown)], unclear[np.ix_(shown, shown)]
    labels = style.told_apart([explanation.features[at] for at in shown], width=50, lines=1)
    across, down = style.extent(labels)
    side = 1.6 + max(0.3, down) * max(len(shown), 9) + across
    ax = style.axes(ax, (side + 1.3, side))
    coloured = np.ma.array(sizes, mask=unclear | np.eye(len(shown), dtype=bool))
    image = ax.imshow(coloured, cmap=_BLUES, vmin=0, vmax=sizes.max() or 1, aspect="auto")
    ax.imshow(np.ma.array(sizes, mask=~unclear), cmap=ListedColormap([_NOT_CLEAR]), aspect="auto")
    ax.set_yticks(range(len(shown)), labels)
    ax.set_xticks(range(len(shown)), labels, rotation=90)
    ax.set_xlabel(style.shown_of(len(shown), n_features, "features"))
    if len(shown) <= _MOST_ANNOTATED and 1e-3 < sizes.max() < 1e3:
        form = style.number_format(sizes.max(), digits=2)
        for line, column in np.transpose(np.tril_indices(len(shown), -1)).tolist():
            size = sizes[line, column]
            colour = "white" if size > 0.5 * sizes.max() else "black"
            colour = "0.4" if unclear[line, column] else colour
            text = format(size, form)
            ax.text(column, line, text, ha="center", va="center", size="x-small", color=colour)
    if explanation.has_tail_prob:
        key = {
            f"clear: tail_prob < {1 - explanation.prob:g}": Patch(color=_BLUES(0.5)),
            "not clear": Patch(facecolor=_NOT_CLEAR, edgecolor="0.7"),
        }
        style.legend_above(ax, key)
    label = explanation.named("Mean absolute interaction value", part)
    ax.figure.colorbar(image, ax=ax, shrink=0.8, label=style.literal(label, width=45, lines=3))
    return ax


def _square(of_pairs: Floats, n_features: int) -> Floats:
    """The diagonal stays 0: what is left of a feature's own value would drown the rest."""
    upper = np.zeros((n_features, n_features))
    upper[np.triu_indices(n_features, 1)] = of_pairs
    return np.asarray(upper + upper.T)
