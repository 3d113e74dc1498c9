"""Games whose values were estimated, and are held whole."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.errors import InputError, Name, Wording
from bayint.shapley.closed_form import Players
from bayint.shapley.estimated.coalitions import MAX_COALITIONS
from bayint.shapley.estimated.solving import Solution
from bayint.shapley.games import Chosen, terms_and_coef
from bayint.shapley.outputs import Linear, Outputs, Shape
from bayint.terms.design import Part


@dataclass(frozen=True, eq=False)
class Estimated:
    """The solution's outputs are terms if there are coefficients, and otherwise draws."""

    solution: Solution
    baseline: Floats
    coef: Floats | None = None
    parts: Mapping[str, Part] = field(default_factory=dict)

    @property
    def variance(self) -> Floats:
        return self.solution.variance

    def outputs(self, part: str, players: Sequence[Players], rows: Chosen) -> Outputs:
        values = [self.solution.values[self._position(each)][:, rows] for each in players]
        if self.coef is None:
            return _Draws(values)
        terms, coef = terms_and_coef(self.parts, part, self.coef)
        return Linear(_Weights(values, terms), coef)

    def _position(self, players: Players) -> int:
        count = int(self.variance.shape[1])
        if len(players) == 1:
            return players[0]
        if len(self.solution.values) == count:
            raise InputError(
                f"These values have no interaction values, which need all {1 << count:,} "
                "coalitions and are kept only for a modest number of rows. Raise ",
                Name("max_coalitions"),
                f" (up to {MAX_COALITIONS:,})",
                Wording(", join features with groups="),
                ", or explain fewer rows.",
            )
        first, second = players
        return count + first * count - first * (first - 1) // 2 + second - first


@dataclass(frozen=True, eq=False)
class _Weights:
    values: Sequence[Floats]  # for each output, (all terms, rows)
    terms: Ints

    @property
    def n_rows(self) -> int:
        return int(self.values[0].shape[1])

    @property
    def terms_of(self) -> list[Ints]:
        return [self.terms] * len(self.values)

    def weights(self, rows: slice) -> Iterator[Floats]:
        return (each[self.terms, rows] for each in self.values)


@dataclass(frozen=True, eq=False)
class _Draws(Outputs):
    values: Sequence[Floats]  # for each output, (draws, rows)

    @property
    def shape(self) -> Shape:
        n_draws, n_rows = self.values[0].shape
        return Shape(n_rows, len(self.values), n_draws)

    def block(self, rows: slice) -> Iterator[Floats]:
        return (np.array(each[:, rows].T, order="C") for each in self.values)

    def averaged(self) -> "_Draws":
        return _Draws([each.mean(axis=0, keepdims=True) for each in self.values])
