"""Imputed values beside observed ones, for `Check.plot`."""

from collections.abc import Sequence

import numpy as np

from bayint._support.arrays import Floats
from bayint.data.columns import Categorical, Column
from bayint.plots.panel import Panel
from bayint.posterior.posterior import Posterior

_SHARES = np.linspace(0.01, 0.99, 197)


def imputed_panels(posteriors: Sequence[Posterior]) -> list[Panel]:
    """One for each predictor with gaps, the emptiest first, pooled over the imputations."""
    tables = [posterior.own_rows("") for posterior in posteriors]
    if (gaps := tables[0].imputed) is None:
        return []
    order = np.argsort(-gaps.sum(axis=1), kind="stable")[: gaps.any(axis=1).sum()]
    return [
        _panel(
            tables[0].columns[j],
            tables[0].x[j, ~gaps[j]],
            np.concatenate([table.x[j, gaps[j]] for table in tables]),
            f"{gaps[j].sum():,} imputed",
        )
        for j in order
    ]


def _panel(column: Column, observed: Floats, imputed: Floats, title: str) -> Panel:
    both, labels, quantity = (observed, imputed), tuple[str, ...](), "share at or below"
    if isinstance(column, Categorical):
        labels, quantity = tuple(map(str, column.levels)), "share"
        points = np.arange(float(len(labels)))
        y, fitted = (
            np.bincount(each.astype(np.intp), None, len(labels)) / len(each) for each in both
        )
    else:
        points = np.unique([np.quantile(each, _SHARES, method="nearest") for each in both])
        y, fitted = (np.sort(each).searchsorted(points, "right") / len(each) for each in both)
    return Panel(
        "imputed", title, str(column.name), quantity, points, y, None, labels, fitted=fitted
    )
