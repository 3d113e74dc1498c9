"""`Explanation`: the arrays behind a `ShapleyValues`, which its tables and plots share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayint._support.arguments import check_choice, check_known
from bayint._support.arrays import Floats, Ints
from bayint._support.intervals import Intervals, intervals_of
from bayint._support.parallel import row_blocks
from bayint._support.scales import Scale
from bayint.data.coding import Rows
from bayint.data.columns import Categorical, Column, Numeric
from bayint.data.imputations import shared_cells
from bayint.shapley import reductions, row_sample
from bayint.shapley.bands import Tolerance
from bayint.shapley.closed_form import Players
from bayint.shapley.games import Chosen, Game
from bayint.shapley.outputs import Outputs, Pooled
from bayint.shapley.row_sample import RowSample, scaled

_EVERY_ROW = slice(None)
_ROUNDING = 1e-9  # of the baseline's posterior sd: far above rounding, and far below any finding
_MONTE_CARLO_ERRORS = 5  # that a band allows for: it holds many rows, and errors are estimates
_PAIRS_AT_ONCE = 500  # each keeps a few numbers for every draw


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
    conditional: bool = False  # so the values rest on an estimate of the predictors' dependence
    weights: Floats | None = None  # a survey's, for means over the rows
    _summaries: dict[tuple[str, bool], Floats] = field(default_factory=dict)
    _pair_figures: dict[str, dict[str, Floats]] = field(default_factory=dict)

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
    def has_tail_prob(self) -> bool:
        """An error in the estimated dependence would make a feature that does nothing clear."""
        return self.has_intervals and not self.conditional

    @property
    def pairs(self) -> list[Players]:
        return list(combinations(range(len(self.features)), 2))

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

    @property
    def _singles(self) -> list[Players]:
        return [(player,) for player in range(len(self.features))]

    def values(self, part: str, rows: Chosen = _EVERY_ROW) -> Outputs:
        return self.outputs(part, self._singles, rows)

    def interactions(self, part: str) -> tuple[Outputs, Ints]:
        """Each pair once, and where to find each cell of the symmetric matrix among them."""
        size = len(self.features)
        pairs = list(combinations_with_replacement(range(size), 2))
        square = np.empty((size, size), dtype=np.int64)
        for position, (feature, other) in enumerate(pairs):
            square[feature, other] = square[other, feature] = position
        return self.outputs(part, pairs, _EVERY_ROW), square

    def summary(self, part: str, simultaneous: bool = False) -> Floats:
        """Shape (4, rows, features): the mean, sd, lower and upper end."""
        self.check_part(part)
        if (key := (part, simultaneous)) not in self._summaries:
            self._summaries[key] = self._summarize(part, self._singles, _EVERY_ROW, simultaneous)
        return self._summaries[key]

    def intervals(self, part: str, players: Players, rows: Ints, simultaneous: bool) -> Intervals:
        """For one feature or pair, and some rows."""
        mean, _, lower, upper = self._summarize(part, [players], rows, simultaneous)[..., 0]
        return Intervals(mean, lower, upper)

    def _summarize(
        self, part: str, players: Sequence[Players], rows: Chosen, simultaneous: bool
    ) -> Floats:
        if not (simultaneous and self.has_intervals):
            return reductions.summaries(self.outputs(part, players, rows), self.prob)
        outputs = self.outputs(part, players, _EVERY_ROW)  # a band is over them all
        return reductions.band_summaries(outputs, self.prob, self._tolerance(players))[:, rows]

    def importance(self, strata: Ints | None = None, tests: bool = True) -> dict[str, Floats]:
        """Figures of shape (strata, features), named as `ShapleyValues.importance` has them."""
        plug_ins = {
            "plug_in" + f"_{part}" * (part != "total"): reductions.plug_in(
                self.values(part), strata, self.weights
            )
            for part in ("total", *self.parts)
        }
        rows, weights = self._averaged_rows(strata)
        tolerance = self._tolerance(self._singles, rows) if tests and self.has_intervals else None
        values, strata = self.values("total", rows), None if strata is None else strata[:, rows]
        per_draw, shares, tail_prob = reductions.importance(
            values, strata, self.prob, tolerance, weights
        )
        if rows is not _EVERY_ROW:
            per_draw = scaled(
                per_draw, plug_ins["plug_in"], reductions.plug_in(values, strata, weights)
            )
        intervals = intervals_of(per_draw.reshape(-1, per_draw.shape[2]), self.prob)._asdict()
        figures = {name: each.reshape(shares.shape) for name, each in intervals.items()} | plug_ins
        return figures | {"share_excluding_zero": shares, "tail_prob": self._if_any(tail_prob)}

    def pair_figures(self, part: str) -> dict[str, Floats]:
        """For each of `pairs`, the figures that `ShapleyValues.pairs` has."""
        self.check_part(part)
        if part not in self._pair_figures:
            pairs = self.pairs
            figures = np.empty((4, len(pairs)))
            for batch in row_blocks(len(pairs), _PAIRS_AT_ONCE):
                figures[:, batch] = self.strength(part, pairs[batch])
            names = *Intervals._fields, "tail_prob"
            self._pair_figures[part] = dict(zip(names, figures, strict=True))
        return self._pair_figures[part]

    def strength(self, part: str, pairs: Sequence[Players]) -> Floats:
        """Shape (4, pairs): the mean absolute value's mean and ends, and the tail probability."""
        rows, weights = self._averaged_rows(None)
        outputs = self.outputs(part, pairs, rows)
        per_draw, tail_prob = reductions.strength(outputs, self._tolerance(pairs, rows), weights)
        if rows is not _EVERY_ROW:
            (whole,) = reductions.plug_in(self.outputs(part, pairs, _EVERY_ROW), None, self.weights)
            per_draw = scaled(per_draw, whole, reductions.plug_in(outputs, None, weights)[0])
        return np.array([*intervals_of(per_draw, self.prob), self._if_any(tail_prob)])

    def _averaged_rows(self, strata: Ints | None) -> tuple[Chosen, Floats | None]:
        """Those over which every draw is averaged, and their weights."""
        if self.n_rows <= row_sample.MOST_ROWS or not self.has_intervals:
            return _EVERY_ROW, self.weights
        return RowSample.of(self._means, self.weights, strata)

    @cached_property
    def _means(self) -> Floats:
        return reductions.means(self.values("total"))

    def _if_any(self, tail_prob: Floats) -> Floats:
        return np.where(self.has_tail_prob, tail_prob, np.nan)

    def _tolerance(self, players: Sequence[Players], rows: Chosen = _EVERY_ROW) -> Tolerance:
        """A part is allowed the Monte Carlo error of the total, and a pair its features' larger."""
        rounding, error = _ROUNDING * float(self.baseline.std()), self.monte_carlo_error
        sampling = 0.0 if error is None else error[:, np.array(players)].max(axis=2)
        margin = rounding + _MONTE_CARLO_ERRORS * sampling
        return Tolerance(rounding, np.broadcast_to(margin, (self.n_rows, len(players)))[rows])

    def outputs(self, part: str, players: Sequence[Players], rows: Chosen) -> Outputs:
        self.check_part(part)
        return Pooled([game.outputs(part, players, rows) for game in self.games])

    def check_part(self, part: str) -> None:
        check_choice("part", part, ("total", *self.parts))
