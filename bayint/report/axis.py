"""An axis of the report's charts. They are plain SVG: matplotlib would take longer than the fit."""

import math
from collections.abc import Iterable

from bayint._support.formats import figure
from bayint.plots.ticks import linear_ticks, log_ticks


class Axis:
    """Spans some values, with a margin."""

    def __init__(self, values: Iterable[float], is_log: bool = False) -> None:
        self.is_log, self._scaled = is_log, math.log if is_log else float
        values = list(map(self._scaled, values))
        low, high = min(values, default=0.0), max(values, default=0.0)
        margin = 0.04 * (high - low) or 0.05 * abs(high) or 1.0
        self._low, self._high = low - margin, high + margin

    def percent(self, value: float) -> float:
        """Under 0 or over 100 if it is off the axis."""
        return round(100 * (self._scaled(value) - self._low) / (self._high - self._low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round numbers: each one's place in percent, and its label."""
        ends = self._low, self._high
        numbers = log_ticks(*map(math.exp, ends)) if self.is_log else linear_ticks(*ends)
        return [(self.percent(each), figure(each, digits=12)) for each in numbers]
