"""Linked shrinkage: its options, and the terms and prior that follow from them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, compress, count, product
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
from bayint._support.arrays import Floats
from bayint._support.errors import InputError, Wording
from bayint.data.columns import Categorical, Column, Numeric
from bayint.families.family import UNPENALIZED_VARIANCE
from bayint.families.likelihood import Likelihood
from bayint.models.bases import bases_of
from bayint.models.bends import choose_bends
from bayint.models.linked_prior import BEND, INTERACTION, MAIN, UNPENALIZED, LinkedPrior
from bayint.models.model import Plan
from bayint.models.screening import Pair
from bayint.models.slopes import slopes_and_bends
from bayint.models.unpenalized import weak_variances
from bayint.terms.contrasts import INTERCEPT_READING, TermTable, linear_reading
from bayint.terms.design import Design, Table, main_and_interaction
from bayint.terms.factors import Factor, linear_factors
from bayint.terms.terms import INTERCEPT, MAX_TERMS, Term, Terms

# Chosen by coverage on simulated data: see docs/methods/linked-shrinkage.md. The floors are in
# units of the variance that the data alone would leave to one coefficient.
MAIN_FLOOR, GROUP_FLOOR = 5.0, 35.0
GROUP_LINK = 0.05  # a group's share of the linked variance
# Of a group's terms, by its number of predictors. Curves are few and common; curved products are
# many and rare, so that wide priors on them would widen every interval.
BEND_VARIANCE = {1: 8.0, 2: 0.4}
# With fewer rows than this for each straight term, the prior would expect an exact fit. The median
# of tau and the floors are then lowered in proportion.
ROWS_PER_TERM = 2.0
LEAST_INFORMATION = 400.0  # with less, the floors stop growing: they would pass any likely effect
# On the link scale. With Cauchy tails, a few terms would separate the outcome of a small table.
TAIL_SD = 2.0
_FLAT_SIGMA = (
    3  # the power of sigma that undoes its published prior, which favours an exact fit too
)


class _Block(NamedTuple):
    """Terms that share their predictors and their prior."""

    kind: int
    predictors: tuple[int, ...]
    terms: list[Term]
    variances: Floats | None = None  # relative ones, if the terms are a group with its own scale


@dataclass(frozen=True, kw_only=True)
class LinkedShrinkage:
    """Main effects and two-way interactions, an interaction shrunk as its two predictors are.

    van de Wiel, Amestoy and Hoogland (2024), Epidemiologic Methods 13(1), 20230039.

        b_j  ~ N(0, sigma^2 tau_j^2)              tau_j   ~ half-Cauchy(0, 1)
        b_jk ~ N(0, sigma^2 tau_j tau_k tau_int)  tau_int ~ Uniform(0.01, 1)

    Parameters
    ----------
    curvature
        Add penalised curves, steps and curved interactions, as far as the rows can resolve them,
        and set far values apart. False gives the published model, in which a curved effect comes
        out wrong, and can show up as false interactions.
    interactions
        "all", "none", a list of pairs of columns, or one column: every pair with that exposure.
    unpenalized
        Columns (their main effects) and pairs (their interactions) that get a wide, fixed prior
        in place of shrinkage. `Fit.effects` does not need this.
    link
        "product", or "additive" for (tau_j^2 + tau_k^2) / 2 in place of tau_j tau_k.
    interaction_scale
        A fixed value for tau_int, the size of interactions beside main effects.

    Examples
    --------
    >>> model = bayint.LinkedShrinkage(interactions="smoking")
    >>> fit = bayint.fit(bayint.datasets.load_nhanes(), "sbp", model=model)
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
        columns = table.columns
        positions = {column.name: position for position, column in enumerate(columns)}
        pairs = self._pairs(columns, positions)
        unshrunk = self._unshrunk(positions, pairs)
        if self.curvature:
            bases = bases_of(table)
            columns = tuple(basis.column for basis in bases)
            groups, pilot = choose_bends(bases, pairs, table, likelihood, unshrunk)
            blocks = _straight_blocks([basis.straight for basis in bases], pairs)
            blocks += [
                _Block(BEND, predictors, its_terms, BEND_VARIANCE[len(predictors)] * variances)
                for predictors, its_terms, variances, *_ in groups
            ]
        else:
            blocks = _straight_blocks(list(map(linear_factors, count(), columns)), pairs)
        terms = Terms.of([term for block in blocks for term in block.terms])
        prior, shrunk = self._prior(blocks, unshrunk)
        if self.curvature:
            prior = _for_curves(prior, terms, likelihood, information=pilot.information[0, 0])
            term_table, rough_eta = slopes_and_bends(table, bases, terms), pilot.eta
        else:
            term_table, rough_eta = _coefficients(columns, pairs), None
        axes = {"tau": {"predictor": [columns[j].name for j in shrunk]}}
        design = Design(
            terms, main_and_interaction(terms), term_table, prior.kind != UNPENALIZED, axes
        )
        return Plan(design, prior, rough_eta, columns)

    @property
    def is_published(self) -> bool:
        return not self.curvature

    def least_terms(self, columns: Sequence[Column]) -> int:
        widths = [_width(column) for column in columns]
        pairs = self._pairs(columns, {column.name: at for at, column in enumerate(columns)})
        return 1 + sum(widths) + sum(widths[j] * widths[k] for j, k in pairs)

    def _prior(
        self, blocks: Sequence[_Block], unshrunk: set[tuple[int, ...]]
    ) -> tuple[LinkedPrior, list[int]]:
        """With the published constants; and the predictors that have a tau."""
        kinds = np.array([UNPENALIZED if b.predictors in unshrunk else b.kind for b in blocks])
        shrunk = sorted({j for b in compress(blocks, kinds != UNPENALIZED) for j in b.predictors})
        tau_of = {predictor: position for position, predictor in enumerate(shrunk)}
        taus = [[tau_of.get(j, 0) for j in block.predictors] or [0] for block in blocks]
        ends = np.array([(tau[0], tau[-1]) for tau in taus])
        sizes, bends = [len(block.terms) for block in blocks], kinds == BEND
        variances = [np.ones(len(b.terms)) if b.variances is None else b.variances for b in blocks]
        prior = LinkedPrior(
            kind=np.repeat(kinds, sizes),
            first=np.repeat(ends[:, 0], sizes),
            second=np.repeat(ends[:, 1], sizes),
            group=np.repeat(np.maximum(np.cumsum(bends) - 1, 0), sizes),
            relative_variance=np.concatenate(variances),
            n_tau=len(shrunk),
            additive=self.link == "additive",
            interaction_scale=float(self.interaction_scale or np.nan),
            group_taus=ends[bends],
            group_link=GROUP_LINK,
            main_floor=0.0,
            group_floor=0.0,
            tau_median=1.0,
            sigma_power=0,
            tail_precision=0.0,
        )
        prior.relative_variance[prior.kind == UNPENALIZED] = UNPENALIZED_VARIANCE
        return prior, shrunk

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
                f"The design is too large for memory: {len(columns):,} predictors need "
                f"{n_terms:,} terms, and the limit is {MAX_TERMS:,}. Use fewer predictors, or ",
                Wording("LinkedShrinkage(interactions=...)", "--interactions"),
                f" with one exposure or a list of pairs{levels}.",
            )


def _for_curves(
    prior: LinkedPrior, terms: Terms, likelihood: Likelihood, information: float
) -> LinkedPrior:
    """`information` is the precision that the data alone would give one coefficient."""
    family, resolution = likelihood.family, 1 / max(information, LEAST_INFORMATION)
    n_rows = likelihood.effective_rows
    room = min(1.0, n_rows / (ROWS_PER_TERM * int(np.sum(prior.kind != BEND))))
    weak = weak_variances(terms, family)
    return prior._replace(
        relative_variance=np.where(prior.kind == UNPENALIZED, weak, prior.relative_variance),
        main_floor=room * resolution * MAIN_FLOOR,
        group_floor=room * resolution * GROUP_FLOOR,
        tau_median=room,
        sigma_power=_FLAT_SIGMA,
        tail_precision=0.0 if family.quadratic else 1 / TAIL_SD**2,
    )


def _straight_blocks(coded: Sequence[list[Factor]], pairs: Sequence[Pair]) -> list[_Block]:
    """The published model's, from each predictor's coded columns."""
    blocks = [
        _Block(UNPENALIZED, (), [INTERCEPT]),
        *(_Block(MAIN, (j,), [(factor,) for factor in own]) for j, own in enumerate(coded)),
        *(_Block(INTERACTION, (j, k), list(product(coded[j], coded[k]))) for j, k in pairs),
    ]
    return [block for block in blocks if block.terms]


def _coefficients(columns: Sequence[Column], pairs: Sequence[Pair]) -> TermTable:
    """The table of those blocks."""
    mains = [linear_reading(column) for column in columns]
    products = [mains[j].crossed_with(mains[k]) for j, k in pairs]
    return TermTable.of([INTERCEPT_READING, *mains, *products])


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
