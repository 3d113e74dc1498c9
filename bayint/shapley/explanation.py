"""`Explanation`: the arrays behind a `ShapleyValues`, which its tables and plots share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayint._support.arguments import check_choice, check_known
from bayint._support.arrays import Floats, Ints
from bayint._support.intervals import Intervals, intervals_of
from bayint._support.scales import Scale
from bayint.data.coding import Rows
from bayint.data.columns import Categorical, Column, Numeric
from bayint.data.imputations import shared_cells
from bayint.shapley import reductions
from bayint.shapley.closed_form import Players
from bayint.shapley.games import Chosen, Game
from bayint.shapley.outputs import Outputs, Pooled

_EVERY_ROW = slice(None)


@dataclass(frozen=True, eq=False)
class Explanation:
    games: Sequence[Game]  # one for each imputation
    columns: Sequence[Column]
    copies: Sequence[Rows]  # likewise
    features: Sequence[Hashable]
    player_of: Ints
    prob: float
    scale: Scale
    method: str = "interventional, exact"
    _summaries: dict[str, Floats] = field(default_factory=dict)

    @cached_property
    def rows(self) -> Rows:
        """Missing where imputations differ."""
        return shared_cells(self.copies)

    @property
    def n_rows(self) -> int:
        return len(self.rows.given)

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(self.games[0].parts)

    @cached_property
    def baseline(self) -> Floats:
        """Shape (chains, draws), each imputation's chains in turn."""
        return np.concatenate([game.baseline for game in self.games])

    @property
    def has_intervals(self) -> bool:
        return self.baseline.size > 1

    @property
    def monte_carlo_error(self) -> Floats | None:
        """Shape (rows, features), for the mean of the total; None for a closed form."""
        variances = [game.variance for game in self.games if game.variance is not None]
        return np.sqrt(np.sum(variances, axis=0)) / len(variances) if variances else None

    def position(self, argument: str, feature: Hashable) -> int:
        check_known(argument, [feature], self.features, "the features")
        return self.features.index(feature)

    def predictor_of(self, player: int) -> int | None:
        """The player's one column; None for a group of several."""
        members = np.flatnonzero(self.player_of == player)
        return int(members[0]) if len(members) == 1 else None

    def encoded(self, player: int) -> Floats:
        """The player's value in each row: 0 for a group, and NaN where it was imputed."""
        predictor = self.predictor_of(player)
        return np.zeros(self.n_rows) if predictor is None else self.rows.x[predictor]

    def levels(self, player: int) -> tuple[Hashable, ...]:
        """What `encoded` counts through: none for a number, and one for a group or a constant."""
        predictor = self.predictor_of(player)
        column = None if predictor is None else self.columns[predictor]
        if isinstance(column, Categorical):
            return column.levels
        return () if isinstance(column, Numeric) else ("all rows",)

    def named(self, quantity: str, part: str = "total") -> str:
        """With its part and its units."""
        return f"{quantity}{'' if part == 'total' else f', {part} part'} ({self.scale.full})"

    def given_values(self) -> NDArray[Any]:
        """Shape (rows, features); floats if every predictor is numeric."""
        given = self.rows.given
        numeric = all(dtype.kind in "iuf" for dtype in given.dtypes)
        values = np.full((self.n_rows, len(self.features)), np.nan, float if numeric else object)
        for player in range(len(self.features)):
            if (predictor := self.predictor_of(player)) is not None:
                values[:, player] = given.iloc[:, predictor].to_numpy(dtype=values.dtype)
        return values

    def values(self, part: str, rows: Chosen = _EVERY_ROW) -> Outputs:
        return self.outputs(part, [(player,) for player in range(len(self.features))], rows)

    def interactions(self, part: str) -> tuple[Outputs, Ints]:
        """Each pair once, and where to find each cell of the symmetric matrix among them."""
        size = len(self.features)
        pairs = list(combinations_with_replacement(range(size), 2))
        square = np.empty((size, size), dtype=np.int64)
        for position, (feature, other) in enumerate(pairs):
            square[feature, other] = square[other, feature] = position
        return self.outputs(part, pairs, _EVERY_ROW), square

    def summary(self, part: str) -> Floats:
        """Shape (4, rows, features): the mean, sd, lower and upper end."""
        self.check_part(part)
        if part not in self._summaries:
            self._summaries[part] = reductions.summaries(self.values(part), self.prob)
        return self._summaries[part]

    def intervals(self, part: str, player: int, rows: Ints) -> Intervals:
        """For one feature and some rows."""
        outputs = self.outputs(part, [(player,)], rows)
        mean, _, lower, upper = reductions.summaries(outputs, self.prob)[..., 0]
        return Intervals(mean, lower, upper)

    def importance(self, strata: Ints | None = None, share: bool = True) -> dict[str, Floats]:
        """Figures of shape (strata, features), named as `ShapleyValues.importance` has them."""
        prob = self.prob if share and self.has_intervals else None
        per_draw, shares = reductions.importance(self.values("total"), strata, prob)
        intervals = intervals_of(per_draw.reshape(-1, per_draw.shape[2]), self.prob)._asdict()
        figures = {name: values.reshape(shares.shape) for name, values in intervals.items()}
        for part in ("total", *self.parts):
            name = "plug_in" if part == "total" else f"plug_in_{part}"
            figures[name] = reductions.plug_in(self.values(part), strata)
        return figures | {"share_excluding_zero": shares}

    def outputs(self, part: str, players: Sequence[Players], rows: Chosen) -> Outputs:
        self.check_part(part)
        return Pooled([game.outputs(part, players, rows) for game in self.games])

    def check_part(self, part: str) -> None:
        check_choice("part", part, ("total", *self.parts))
