"""One panel of a check's plot, as numbers. It needs no matplotlib."""

from typing import Literal, NamedTuple

from bayint._support.arrays import Floats


class Panel(NamedTuple):
    kind: Literal["calibration", "curve", "periods", "influence", "residuals", "imputed"]
    title: str
    x_label: str
    y_label: str
    x: Floats
    y: Floats
    margin: Floats | None = None  # half of each point's 95% interval
    labels: tuple[str, ...] = ()  # of the levels, of the first rows, or of the curves
    flagged: bool = False
    is_dominated: bool = True  # whether some point may rest on a few rows
    fitted: Floats | None = None  # the model's curve, or the imputed values'
