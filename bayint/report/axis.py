"""An axis of the report's charts. They are plain SVG: matplotlib would take longer than the fit."""

import math
from collections.abc import Iterable

from bayint._support.formats import figure


class Axis:
    """Spans some values, with a margin."""

    def __init__(self, values: Iterable[float]) -> None:
        values = list(values)
        low, high = min(values, default=0.0), max(values, default=0.0)
        margin = 0.05 * (high - low) or 0.05 * abs(high) or 1.0
        self._low, self._span = low - margin, high - low + 2 * margin

    def percent(self, value: float) -> float:
        return round(100 * (value - self._low) / self._span, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Up to six round numbers: each one's place in percent, and its label."""
        power = 10.0 ** math.floor(math.log10(self._span / 6))
        step = next(k * power for k in (1, 2, 5, 10) if self._span / (k * power) < 6 or k == 10)
        numbers = range(
            math.ceil(self._low / step), math.floor((self._low + self._span) / step) + 1
        )
        return [(self.percent(k * step), figure(k * step, digits=12)) for k in numbers]
