"""The plot methods of `ShapleyValues`. matplotlib is imported when one is called."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from bayint.shapley.explanation import Explanation

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ShapleyPlots:
    """Each draws on `ax`, or on a new figure, and returns the axes.

    A plot of rows shows at most `max_rows` of them, spread evenly, and says so. A plot of
    features shows the `max_features` largest. None lifts either limit.
    """

    _explanation: Explanation

    def plot_dependence(
        self,
        feature: Hashable,
        color: Hashable | None = None,
        part: str = "total",
        *,
        simultaneous: bool = False,
        max_rows: int | None = 1000,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """A feature's Shapley values against its value, coloured by a second feature if wanted.

        A marker is filled where its interval excludes 0. With `simultaneous`, the intervals are
        the band of `summary`, which holds for all rows at once.
        """
        from bayint.plots import dependence

        return dependence.single(
            self._explanation, feature, color, part, simultaneous, max_rows, ax
        )

    def plot_pair(
        self,
        feature: Hashable,
        other: Hashable,
        part: str = "total",
        *,
        simultaneous: bool = False,
        max_rows: int | None = 1000,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """A pair's interaction values against `feature`, coloured by `other`.

        Of a number and a category, the number is on the axis. Intervals are as in
        `plot_dependence`.
        """
        from bayint.plots import dependence

        return dependence.pair(self._explanation, feature, other, part, simultaneous, max_rows, ax)

    def plot_grid(
        self,
        features: Iterable[Hashable] | None = None,
        part: str = "total",
        *,
        max_rows: int | None = 300,
        ax: Any = None,
    ) -> Any:
        """A dependence plot of each feature, the most important first; `ax` is an array."""
        from bayint.plots import dependence

        return dependence.grid(self._explanation, features, part, max_rows, ax)

    def plot_parts(
        self,
        feature: Hashable,
        color: Hashable | None = None,
        *,
        max_rows: int | None = 1000,
        ax: Any = None,
    ) -> Any:
        """Dependence plots of the total and each part, side by side; `ax` is an array."""
        from bayint.plots import dependence

        return dependence.parts(self._explanation, feature, color, max_rows, ax)

    def plot_importance(self, *, max_features: int | None = 40, ax: "Axes | None" = None) -> "Axes":
        """Importance with its interval, and each part's plug-in figure: see `importance`."""
        from bayint.plots import rankings

        return rankings.importance(self._explanation, max_features, ax)

    def plot_waterfall(
        self, row: Hashable, *, max_features: int | None = 12, ax: "Axes | None" = None
    ) -> "Axes":
        """From the baseline to the prediction for one participant, given by index label."""
        from bayint.plots import waterfall

        return waterfall.draw(self._explanation, row, max_features, ax)

    def plot_beeswarm(
        self,
        part: str = "total",
        *,
        max_features: int | None = 20,
        max_rows: int | None = 2000,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Each row's posterior mean values, coloured by the feature's own value."""
        from bayint.plots import beeswarm

        return beeswarm.draw(self._explanation, part, max_features, max_rows, ax)

    def plot_interactions(
        self, part: str = "total", *, max_features: int | None = 20, ax: "Axes | None" = None
    ) -> "Axes":
        """A heat map of the `mean` in `pairs`. Only pairs that are clear are coloured."""
        from bayint.plots import heat_map

        return heat_map.draw(self._explanation, part, max_features, ax)
