"""A user's choice of approach and sample sizes, and the conditional distributions that follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator

from bayint._support.arguments import as_tuple, check_between, check_choice, check_count, listing
from bayint._support.arrays import Floats, Ints, check_size
from bayint._support.errors import InputError, Remedy, Wording
from bayint.data.columns import Categorical, Column
from bayint.shapley.estimated.coalitions import (
    MAX_COALITIONS,
    REPLICATES,
    Coalitions,
    choose_coalitions,
    least_coalitions,
)
from bayint.shapley.estimated.completions import Approach
from bayint.shapley.estimated.empirical import Empirical
from bayint.shapley.estimated.normal import Copula, Moments, Normal
from bayint.shapley.estimated.partitions import Ctree, Interventional
from bayint.shapley.estimated.solving import Problem
from bayint.terms.collinearity import collinear_columns

APPROACHES = "interventional", "ctree", "gaussian", "copula", "empirical"
COMBINED = "empirical", "empirical", "empirical", "gaussian"
MAX_SAMPLES = 100_000
_FOR_ANY_COLUMN = {"interventional", "ctree"}


@dataclass(frozen=True)
class Method:
    """See `bayint.explain` for the fields."""

    approach: str | Sequence[str]
    n_samples: int
    max_coalitions: int
    bandwidth: float | str
    seed: int
    progress: bool

    def __post_init__(self) -> None:
        if isinstance(self.approach, list | tuple) and self.approach:
            for name in self.approach:
                check_choice("Each item of approach", name, APPROACHES)
        else:
            check_choice("approach", self.approach, (*APPROACHES, "combined"))
        check_count("n_samples", self.n_samples, 1, MAX_SAMPLES)
        check_count("max_coalitions", self.max_coalitions, 2, MAX_COALITIONS)
        check_count("seed", self.seed, 0)
        if self.bandwidth != "aicc":
            check_between('bandwidth, unless it is "aicc",', self.bandwidth, 0, np.inf)

    @property
    def names(self) -> tuple[str, ...]:
        """For coalitions of 1, 2, ... players; the last serves all larger ones."""
        return COMBINED if self.approach == "combined" else as_tuple(self.approach)

    @property
    def is_interventional(self) -> bool:
        return set(self.names) == {"interventional"}

    @property
    def borrows(self) -> bool:
        """Whether every value that is filled in occurs in the background."""
        return not {"gaussian", "copula"} & set(self.names)

    @property
    def numeric_only(self) -> list[str]:
        """Those of `names` that take neither categories nor missing values."""
        return [name for name in self.names if name not in _FOR_ANY_COLUMN]

    def problem(
        self,
        columns: Sequence[Column],
        x: Floats,
        player_of: Ints,
        background: Floats,
        weights: Floats,
        predict: Callable[[Floats], Floats],
        imputation: int = 0,
    ) -> Problem:
        seed = self.seed, imputation
        rng = np.random.default_rng(seed)
        coalitions = self._coalitions(int(player_of.max()) + 1, rng)
        approaches = self._approaches(columns, background, weights, predict, rng)
        return Problem(x, player_of, coalitions, approaches, seed, self.progress)

    def _coalitions(self, n_players: int, rng: Generator) -> Coalitions:
        if self.max_coalitions < (least := least_coalitions(n_players)):
            raise InputError(
                Remedy("{max_coalitions} is too few for ", max_coalitions=self.max_coalitions),
                f"{n_players} features. Use at least {least}",
                Wording(", or join features with groups=.", "."),
            )
        shape = {"replicates": REPLICATES, "features": n_players, "coalitions": self.max_coalitions}
        check_size("The weights of the coalitions", "Lower max_coalitions.", **shape)
        return choose_coalitions(n_players, self.max_coalitions, rng)

    def _approaches(
        self,
        columns: Sequence[Column],
        background: Floats,
        weights: Floats,
        predict: Callable[[Floats], Floats],
        rng: Generator,
    ) -> list[Approach]:
        """One for each of `names`."""
        # Systematic samples are then even over the predictions, whatever the rows' own order.
        shuffled = rng.permutation(background.shape[1])
        order = shuffled[np.argsort(predict(background)[shuffled], kind="stable")]
        order = order[weights[order] > 0]
        background, weights = np.ascontiguousarray(background[:, order]), weights[order]
        if self.numeric_only:
            _check_numeric(self.numeric_only[0], columns, background, weights)
        n_levels = np.array([len(c.levels) if isinstance(c, Categorical) else 0 for c in columns])
        makers: dict[str, Callable[[], Any]] = {
            "interventional": lambda: Interventional(background, weights),
            "ctree": lambda: Ctree(background, weights, n_levels),
            "gaussian": lambda: Normal(background, weights),
            "copula": lambda: Copula(background, weights),
            "empirical": lambda: Empirical(background, weights, order, self.bandwidth, predict),
        }
        made = {name: makers[name]() for name in set(self.names)}
        return [made[name] for name in self.names]

    def in_words(self, coalitions: Coalitions, n_background: int) -> str:
        count, n_players = coalitions.members.shape
        which = "all" if coalitions.complete else f"a sample, from 2^{n_players}, of"
        bandwidth = f" (bandwidth {self.bandwidth})" if "empirical" in self.names else ""
        return (
            f"{' / '.join(self.names)}{bandwidth}; {which} {count + 1:,} coalitions; "
            f"{n_background:,} background rows, {self.n_samples:,} samples for the average "
            f"coalition where they are sampled; seed {self.seed}"
        )


def _check_numeric(
    approach: str, columns: Sequence[Column], background: Floats, weights: Floats
) -> None:
    if categories := [column.name for column in columns if _is_category(column)]:
        raise InputError(
            f"The {approach} approach needs numeric columns, but these are categories: "
            f"{listing(categories)}. ",
            Remedy("Use {approach}, which takes both kinds.", approach="ctree"),
        )
    scores = Moments.of(background, weights).scores(background)
    varying = np.flatnonzero(scores.any(axis=1))
    if len(varying) and (involved := collinear_columns(scores[varying])).any():
        raise InputError(
            f"The columns {listing(columns[j].name for j in varying[involved])} are exactly "
            f"collinear in the background's {background.shape[1]:,} rows, which the {approach} "
            "approach cannot condition on. ",
            Remedy("Leave one out, or use {approach}.", approach="ctree"),
        )


def _is_category(column: Column) -> bool:
    """A fit holds any two numbers as two levels, but its terms are linear between them."""
    if not isinstance(column, Categorical):
        return False
    numbers = all(isinstance(v, Real) and not isinstance(v, bool) for v in column.levels)
    return not (numbers and len(column.levels) == 2 and column.counts)
