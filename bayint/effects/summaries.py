"""From the draws of effects to the lines of a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import check_between, check_flag
from bayint._support.arrays import Floats, check_size
from bayint._support.errors import InputError, Remedy
from bayint._support.intervals import Intervals, intervals_of
from bayint.shapley import bands


@dataclass(frozen=True)
class Summary:
    """What a user wants to see of each effect: an interval, a band over all, or every draw."""

    prob: float
    draws: bool = False
    simultaneous: bool = False

    def __post_init__(self) -> None:
        check_between("prob", self.prob, 0, 1)
        check_flag("draws", self.draws)
        check_flag("simultaneous", self.simultaneous)
        if self.draws and self.simultaneous:
            raise InputError(
                Remedy("Draws have no band. Pass {draws} or {simultaneous}, not both.")
            )

    @property
    def in_words(self) -> str:
        return f"{100 * self.prob:g}% {'simultaneous' if self.simultaneous else 'pointwise'}"

    def lines(
        self, labels: pd.DataFrame | Mapping[str, Any], draws: Floats, logs: bool, **after: Any
    ) -> pd.DataFrame:
        """`draws` has shape (lines, draws). If they are `logs` of ratios, the mean is geometric."""
        table = pd.DataFrame(labels, index=range(len(draws)))
        if self.draws:
            n_lines, n_draws = draws.shape
            shape = {"lines": n_lines, "draws": n_draws, "columns": table.shape[1] + 2}
            check_size("The table of draws", "Ask for fewer effects at a time.", **shape)
            return (
                table.loc[table.index.repeat(n_draws)]
                .assign(
                    draw=np.tile(np.arange(n_draws), n_lines),
                    estimate=(np.exp(draws) if logs else draws).ravel(),
                )
                .reset_index(drop=True)
            )
        found = (_band if self.simultaneous else intervals_of)(draws.copy(), self.prob)
        figures = Intervals(*np.exp(found)) if logs else found
        return pd.concat([table, pd.DataFrame(figures._asdict() | after)], axis=1)


def _band(draws: Floats, prob: float) -> Intervals:
    """It holds all lines at once."""
    n_outside = bands.draws_outside(prob, draws.shape[1])
    extremes = bands.no_extremes(1, n_draws=draws.shape[1])
    mean, sd, _ = _record(draws, extremes)
    own = np.vstack([mean, sd, bands.own_ends(draws, n_outside)])[..., None]
    _, _, lower, upper = bands.widened(own, np.zeros(1), extremes, n_outside)[..., 0]
    return Intervals(mean, lower, upper)


def tail_prob_of_differences(effects: Floats) -> float:
    """The smallest 1 - level at which a band over all differences between lines leaves out 0."""
    extremes = bands.no_extremes(1, n_draws=effects.shape[1])
    for line in range(1, len(effects)):
        _record(effects[line:] - effects[line - 1], extremes)
    return float(bands.tail_probabilities(extremes)[0])


def _record(draws: Floats, extremes: Floats) -> bands.RowFigures:
    exact = bands.Tolerance(0.0, np.zeros(len(draws)))
    return bands.record(np.ascontiguousarray(draws), exact, extremes)
