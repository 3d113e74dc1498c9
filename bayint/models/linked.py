"""Linked shrinkage: its options, and the terms and prior that follow from them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Literal, NamedTuple

import numpy as np

from bayint._support.arguments import (
    as_tuple,
    check_between,
    check_choice,
    check_flag,
    check_known,
    is_several,
    listing,
)
from bayint._support.errors import InputError, Wording
from bayint.data.columns import Categorical, Column, Numeric
from bayint.families.likelihood import Likelihood
from bayint.models.linked_prior import CURVE, INTERACTION, MAIN, UNPENALIZED, LinkedPrior
from bayint.models.model import Plan
from bayint.terms.contrasts import INTERCEPT_READING, Reading, Report, linear_reading
from bayint.terms.curves import curve_factors
from bayint.terms.design import Design, Table, main_and_interaction
from bayint.terms.factors import Standardized, linear_factors
from bayint.terms.terms import INTERCEPT, MAX_TERMS, Term, Terms

Pair = tuple[int, int]


class _Block(NamedTuple):
    """Terms that share their predictors and their prior."""

    kind: int
    predictors: tuple[int, ...]
    terms: list[Term]
    reading: Reading


@dataclass(frozen=True, kw_only=True)
class LinkedShrinkage:
    """Main effects and two-way interactions, an interaction shrunk as its two predictors are.

    van de Wiel, Amestoy and Hoogland (2024), Epidemiologic Methods 13(1), 20230039.

        b_j  ~ N(0, sigma^2 tau_j^2)              tau_j   ~ half-Cauchy(0, 1)
        b_jk ~ N(0, sigma^2 tau_j tau_k tau_int)  tau_int ~ Uniform(0.01, 1)

    Parameters
    ----------
    curvature
        Add up to two spline terms for each numeric predictor with ten or more values. False gives
        the published model, in which a curved effect can show up as false interactions.
    interactions
        "all", "none", a list of pairs of columns, or one column: every pair with that exposure.
    unpenalized
        Columns (their main effects) and pairs (their interactions) that get N(0, 10^2) in place of
        shrinkage, such as an exposure and its confounders.
    link
        "product", or "additive" for (tau_j^2 + tau_k^2) / 2 in place of tau_j tau_k.
    interaction_scale
        A fixed value for tau_int.

    Examples
    --------
    >>> model = LinkedShrinkage(interactions="smoking", unpenalized=["smoking", "age"])
    """

    curvature: bool = True
    interactions: Hashable | Iterable[Sequence[Hashable]] = "all"
    unpenalized: Hashable | Iterable[Hashable | Sequence[Hashable]] = ()
    link: Literal["product", "additive"] = "product"
    interaction_scale: float | None = None

    def __post_init__(self) -> None:
        check_flag("curvature", self.curvature)
        check_choice("link", self.link, ("product", "additive"))
        if self.interaction_scale is not None:
            check_between("interaction_scale", self.interaction_scale, 0, np.inf)
        # Lists become tuples, so that the options are hashable and cannot change under a fit.
        if is_several(self.interactions):
            pairs = tuple(_as_pair("interactions", pair) for pair in as_tuple(self.interactions))
            object.__setattr__(self, "interactions", pairs)
        unpenalized = tuple(
            _as_pair("unpenalized", item) if is_several(item) else item
            for item in as_tuple(self.unpenalized)
        )
        object.__setattr__(self, "unpenalized", unpenalized)

    def plan(self, table: Table, likelihood: Likelihood, seed: np.random.SeedSequence) -> Plan:
        blocks = self._blocks(table)
        of_term = [block for block in blocks for _ in block.terms]
        shrunk = sorted({j for b in of_term if b.kind != UNPENALIZED for j in b.predictors})
        tau_of = {predictor: position for position, predictor in enumerate(shrunk)}
        taus = [[tau_of.get(j, 0) for j in block.predictors] or [0] for block in of_term]
        prior = LinkedPrior(
            kind=np.array([block.kind for block in of_term]),
            first=np.array([tau[0] for tau in taus]),
            second=np.array([tau[-1] for tau in taus]),
            n_tau=len(shrunk),
            additive=self.link == "additive",
            interaction_scale=float(self.interaction_scale or np.nan),
        )
        terms = Terms.of([term for block in blocks for term in block.terms])
        design = Design(
            terms=terms,
            parts=main_and_interaction(terms),
            report=Report.of([block.reading for block in blocks]),
            shrunk=prior.kind != UNPENALIZED,
            scale_axes={"tau": {"predictor": [table.columns[j].name for j in shrunk]}},
        )
        return Plan(design, prior)

    def _blocks(self, table: Table) -> list[_Block]:
        columns = table.columns
        positions = {column.name: position for position, column in enumerate(columns)}
        pairs = self._pairs(columns, positions)
        unshrunk = self._unshrunk(positions, pairs)
        linear = [linear_factors(j, column) for j, column in enumerate(columns)]
        readings = [linear_reading(column) for column in columns]
        blocks = [_Block(UNPENALIZED, (), [INTERCEPT], INTERCEPT_READING)]
        for j, column in enumerate(columns):
            blocks.append(_Block(MAIN, (j,), [(factor,) for factor in linear[j]], readings[j]))
            if self.curvature and isinstance(column, Numeric):
                curves = curve_factors(Standardized(j, column.mean, column.sd), table.x[j])
                labels = [f"{column.name} (curve {k + 1})" for k in range(len(curves))]
                reading = Reading(labels, np.eye(len(curves)))
                blocks.append(_Block(CURVE, (j,), [(curve,) for curve in curves], reading))
        for j, k in pairs:
            terms: list[Term] = list(product(linear[j], linear[k]))
            blocks.append(_Block(INTERACTION, (j, k), terms, readings[j].crossed_with(readings[k])))
        return [
            block._replace(kind=UNPENALIZED) if block.predictors in unshrunk else block
            for block in blocks
            if block.terms
        ]

    def _pairs(self, columns: Sequence[Column], positions: dict[Hashable, int]) -> list[Pair]:
        """The interacting predictors, once it is known that their terms are not too many."""
        widths = [_width(column) for column in columns]
        if self.interactions == "all":
            self._check_size(columns, (sum(widths) ** 2 - sum(w * w for w in widths)) // 2)
            return list(combinations(range(len(columns)), 2))
        if self.interactions == "none":
            pairs = []
        elif isinstance(self.interactions, tuple):
            pairs = sorted({_locate("interactions", pair, positions) for pair in self.interactions})
        else:
            among = '"all", "none" or the predictors'
            check_known("interactions", [self.interactions], positions, among)
            others = [name for name in positions if name != self.interactions]
            pairs = [
                _locate("interactions", (self.interactions, name), positions) for name in others
            ]
        self._check_size(columns, sum(widths[j] * widths[k] for j, k in pairs))
        return pairs

    def _unshrunk(self, positions: dict[Hashable, int], pairs: list[Pair]) -> set[tuple[int, ...]]:
        unshrunk: set[tuple[int, ...]] = set()
        for item in as_tuple(self.unpenalized):
            if not isinstance(item, tuple):
                check_known("unpenalized", [item], positions, "the predictors")
                unshrunk.add((positions[item],))
            elif (pair := _locate("unpenalized", item, positions)) in pairs:
                unshrunk.add(pair)
            else:
                raise InputError(
                    f"unpenalized names the pair {item!r}, which is not in "
                    f"interactions={self.interactions!r}. Add it there, or remove it here."
                )
        return unshrunk

    def _check_size(self, columns: Sequence[Column], n_interactions: int) -> None:
        n_curves = 2 * self.curvature * sum(isinstance(column, Numeric) for column in columns)
        n_terms = 1 + sum(map(_width, columns)) + n_curves + n_interactions
        if n_terms > MAX_TERMS:
            widest = [c.name for c in sorted(columns, key=_width, reverse=True) if _width(c) > 9]
            levels = f", or merge levels of {listing(widest, 3)}" if widest else ""
            raise InputError(
                f"The design is too large for memory: {len(columns):,} predictors give up to "
                f"{n_terms:,} terms, and the limit is {MAX_TERMS:,}. Use fewer predictors, or ",
                Wording("LinkedShrinkage(interactions=...)", "--interactions"),
                f" with one exposure or a list of pairs{levels}.",
            )


def _width(column: Column) -> int:
    """The number of coded columns."""
    if isinstance(column, Categorical):
        return len(column.levels) - 1
    return int(isinstance(column, Numeric))


def _as_pair(argument: str, value: Any) -> tuple[Hashable, Hashable]:
    names = as_tuple(value)
    if len(names) != 2 or names[0] == names[1]:
        raise InputError(
            f"{argument} takes pairs of two different columns, as in [('age', 'sex')], "
            f"but got {value!r} as one."
        )
    return names[0], names[1]


def _locate(argument: str, pair: tuple[Any, ...], positions: dict[Hashable, int]) -> Pair:
    check_known(argument, pair, positions, "the predictors")
    first, second = sorted(positions[name] for name in pair)
    return first, second
