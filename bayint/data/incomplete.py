"""From a training table with gaps to its completed copies."""

from dataclasses import replace

import numpy as np

from bayint._support.arrays import Floats
from bayint.data.coding import filled
from bayint.data.training import Training, narrowed


def completed(training: Training, x: Floats) -> Training:
    """With the gaps filled as in `x`, which may lack the last, auxiliary columns."""
    columns, imputed = training.columns[: len(x)], np.isnan(training.x[: len(x)])
    return replace(
        training,
        columns=tuple(map(narrowed, columns, x)),
        rows=filled(training.rows.iloc[:, : len(x)], columns, x, imputed),
        x=x,
        imputed=imputed,
    ).in_population()
