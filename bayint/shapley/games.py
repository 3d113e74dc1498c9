"""A game gives the draws of its Shapley values. This one has them in closed form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint.shapley import closed_form
from bayint.shapley.closed_form import Attribution, Players
from bayint.shapley.outputs import Linear, Outputs
from bayint.terms.design import Part
from bayint.terms.terms import Terms

Chosen = Ints | slice


class Game(Protocol):
    @property
    def baseline(self) -> Floats:
        """Shape (chains, draws)."""

    @property
    def parts(self) -> Mapping[str, Part]: ...

    @property
    def variance(self) -> Floats | None:
        """Shape (rows, players): the squared Monte Carlo error; None for a closed form."""

    def outputs(self, part: str, players: Sequence[Players], rows: Chosen) -> Outputs:
        """Shapley values for single players, or interaction values for pairs."""


@dataclass(frozen=True, eq=False)
class ClosedForm:
    """The interventional game on the linear predictor."""

    terms: Terms
    parts: Mapping[str, Part]
    coef: Floats  # (chains, draws, terms)
    x: Floats
    background_means: Floats
    player_of: Ints
    variance: None = None

    @property
    def baseline(self) -> Floats:
        return self.coef @ self.background_means[:, 0]

    def outputs(self, part: str, players: Sequence[Players], rows: Chosen) -> Outputs:
        chosen, coef = terms_and_coef(self.parts, part, self.coef)
        pairs = len(players[0]) == 2
        formula = closed_form.interaction_formula if pairs else closed_form.shapley_formula
        contributions = closed_form.contributions(
            self.terms, chosen, self.background_means, self.player_of, formula, players
        )
        return Linear(Attribution(self.terms, self.x[:, rows], contributions), coef)


def terms_and_coef(parts: Mapping[str, Part], part: str, coef: Floats) -> tuple[Ints, Floats]:
    """A part's terms, and its coefficients of shape (all terms, all draws)."""
    flat = coef.reshape(-1, coef.shape[2]).T
    if part == "total":
        return np.arange(1, len(flat)), flat
    return parts[part].terms, parts[part].matrix @ flat
