"""How near does each approach come to the Shapley values found by refitting?"""

import time
from collections.abc import Hashable, Iterable, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from bayint._support.arguments import as_tuple, check_between, check_choice, check_count
from bayint._support.arrays import Floats
from bayint._support.labels import with_scale
from bayint._support.printout import Printable
from bayint._support.scales import Scale
from bayint.data.foreign import as_pandas
from bayint.explaining import explain
from bayint.shapley.estimated.coalitions import least_coalitions
from bayint.shapley.players import assign_players
from bayint.studies.refitting import Refitting
from bayint.values import ShapleyValues

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Approximation(Printable):
    """The results of `approximation`.

    Attributes
    ----------
    table
        A row for each approach and share: coalitions, error (the mean absolute difference from
        the truth), tau (the mean of each row's Kendall's tau with it) and seconds.
    truth
        The `ShapleyValues` from refitting.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> data = bayint.datasets.load_nhanes()[["sbp", "age", "bmi"]]
    >>> study = bayint.studies.approximation(Ridge(), data[100:], "sbp", data[:100])
    >>> study.plot("error")
    """

    def __init__(self, table: pd.DataFrame, truth: ShapleyValues, scale: Scale) -> None:
        self.table, self.truth = with_scale(table, scale), truth

    def plot(self, measure: str = "error", ax: "Axes | None" = None) -> "Axes":
        """The "error", "tau" or "seconds" of each approach, against the share of coalitions.

        Parameters
        ----------
        measure
            The column of `table` to plot.
        ax
            The axes to draw on; by default new ones.
        """
        from bayint.plots import studies

        labels = {
            "error": f"Mean absolute error ({self.truth.scale})",
            "tau": "Mean Kendall's tau",
            "seconds": "Seconds",
        }
        check_choice("measure", measure, labels)
        return studies.approximation(self.table, measure, labels[measure], ax)

    def _facts(self) -> dict[str, str]:
        facts = {"Scale": self.truth.scale}
        for line in self.table.to_dict("records"):
            facts["{approach}, {coalitions:,} coalitions".format_map(line)] = (
                "error {error:.3g}, tau {tau:.2f}, {seconds:.2f} s".format_map(line)
            )
        return facts | {"Results": ".table, .truth, .plot()"}


def approximation(
    learner: Any,
    train: pd.DataFrame,
    outcome: Hashable,
    data: pd.DataFrame,
    approaches: Iterable[Any] = ("interventional", "ctree"),
    shares: Iterable[float] = (1.0,),
    *,
    predictors: Iterable[Hashable] | None = None,
    event: Hashable | None = None,
    categorical: Iterable[Hashable] = (),
    groups: Mapping[Any, Iterable[Hashable]] | None = None,
    n_samples: int = 1000,
    bandwidth: float | str = 0.1,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool = True,
) -> Approximation:
    """Explain the learner by each approach, and compare with `shapley_by_refitting`.

    The training rows are the background, and the baseline is their mean outcome.

    Parameters
    ----------
    learner, train, outcome, data, predictors, event, categorical, groups, seed, n_jobs, progress
        As for `shapley_by_refitting`.
    approaches, n_samples, bandwidth
        As for `bayint.explain`.
    shares
        Of the 2^p coalitions. One that is too small to use is raised, and the table shows that.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> data = bayint.datasets.load_nhanes()[["sbp", "age", "bmi"]]
    >>> study = bayint.studies.approximation(Ridge(), data[100:], "sbp", data[:100])
    >>> study.table
    """
    approaches, shares, categorical = map(as_tuple, (approaches, shares, categorical))
    check_count("The number of approaches", len(approaches), 1)
    check_count("The number of shares", len(shares), 1)
    train, data = as_pandas(train), as_pandas(data)
    task = Refitting(learner, train, outcome, data, predictors, event, categorical, seed)
    n_players = len(assign_players(task.names, groups)[0])
    for share in shares:
        if share != 1:
            check_between("Each of shares, unless it is 1,", share, 0, 1)
    counts = {
        max(2 * round(share * 2 ** (n_players - 1)), least_coalitions(n_players))
        for share in shares
    }
    predict, rows = task.whole_model(), task.inputs.rows.given

    def explained(approach: Any, count: int, rows: pd.DataFrame) -> ShapleyValues:
        return explain(
            predict,
            rows,
            train,
            approach,
            seed,
            groups=groups,
            categorical=categorical,
            n_samples=n_samples,
            max_coalitions=count,
            bandwidth=bandwidth,
            baseline=task.y.mean(),
            progress=progress and len(rows) > 1,
        )

    for approach in approaches:  # to fail before the refits, and compile before timing
        explained(approach, least_coalitions(n_players), rows.head(1))
    truth, lines = task.exact(groups, n_jobs, progress), []
    exact = _values(truth, truth)
    for approach, count in product(approaches, sorted(counts)):
        began = time.perf_counter()
        found = _values(explained(approach, count, rows), truth)
        seconds = time.perf_counter() - began
        taus = [kendalltau(*pair).statistic for pair in zip(found, exact, strict=True)]
        line = {
            "approach": " / ".join(as_tuple(approach)),
            "share": count / 2**n_players,
            "coalitions": count,
            "error": np.abs(found - exact).mean(),
            "tau": pd.Series(taus).mean(),
            "seconds": seconds,
        }
        lines.append(line)
    return Approximation(pd.DataFrame(lines), truth, task.units)


def _values(values: ShapleyValues, like: ShapleyValues) -> Floats:
    """Shape (rows, features), in the order of the features of `like`."""
    means = values.summary()["mean"].to_numpy().reshape(-1, len(values.features))
    return np.asarray(means[:, [values.features.index(feature) for feature in like.features]])
