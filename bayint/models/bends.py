"""Choose the terms that bend: as many curves and curved products as the rows can resolve.

All of them would be too many to sample, and most would be shrunk to nothing.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from bayint._support.arrays import Floats
from bayint.families.family import UNPENALIZED_VARIANCE
from bayint.families.likelihood import Likelihood
from bayint.models.bases import Basis
from bayint.models.pilot import Pilot, fit_pilot
from bayint.models.screening import SUGGESTIVE, Group, Pair, Screen
from bayint.terms.design import Table
from bayint.terms.terms import INTERCEPT, MAX_TERMS, Term, Terms

_CLEAR = 1.0  # the log Bayes factor, beyond the log of their number, that makes a group clear
_STRONG = 100.0  # the chi-square past which a main effect makes its pairs no likelier
# Curved products that are not clear get at most so many terms, or one for every so many rows.
SPARE_TERMS, _ROWS_PER_SPARE_TERM = 160, 2
_MOST_CLEAR_TERMS = 1500
_PILOT_CURVES, _MOST_ROUNDS = 6, 6
_MISSED, _MISSED_PER_ROW = 30.0, 0.001  # the chi-square of a group that calls for another pilot
_ECHO = 0.25  # a pair with under this share of the largest misfit may only be echoing that


def choose_bends(
    bases: Sequence[Basis],
    pairs: Sequence[Pair],
    table: Table,
    likelihood: Likelihood,
    unshrunk: set[tuple[int, ...]],
    spare_terms: int = SPARE_TERMS,
) -> tuple[list[Group], Pilot]:
    """Fit and choose in turn, until the terms that the pilot lacked would explain little."""
    x = table.x
    mains: list[Term] = [(factor,) for basis in bases for factor in basis.straight]
    products = [term for j, k in pairs for term in product(bases[j].straight, bases[k].straight)]
    # These variances add up to a few times the noise, so that the pilot never fits exactly.
    straight = {INTERCEPT: UNPENALIZED_VARIANCE} | dict.fromkeys(mains, 2 / len(mains))
    straight |= dict.fromkeys(products, 0.1 / (len(products) + 5))
    groups = list(_of_excess(bases))
    for j, basis in enumerate(bases):
        first: list[Term] = [(curve,) for curve in basis.curves[:_PILOT_CURVES]]
        groups.append(Group((j,), first, basis.variances, scale=0.5 / len(bases)))
    coef: dict[Term, float] = {}
    for _ in range(_MOST_ROUNDS):
        variances = straight | {
            term: group.scale * variance
            for group in groups
            for term, variance in zip(group.terms, group.variances, strict=False)
        }
        terms, prior = Terms.of(list(variances)), np.array(list(variances.values()))
        start = np.array([coef.get(term, 0.0) for term in variances]) if coef else None
        pilot = fit_pilot(terms, x, likelihood, prior, start, tolerance=5.0)
        coef = dict(zip(variances, pilot.coef.tolist(), strict=True))
        screen = Screen(bases, table, likelihood, pilot, prior, coef, unshrunk)
        room = MAX_TERMS - len(straight)
        mains_found = _shortened([*screen.main_groups(), *_of_excess(bases)], room)
        room -= sum(len(group.terms) for group in mains_found)
        candidates = list(screen.pair_groups(pairs))
        spare = min(spare_terms, screen.n_rows / _ROWS_PER_SPARE_TERM)
        room = min(room, _MOST_CLEAR_TERMS)
        chosen = mains_found + _within_budget(candidates, screen.strength, room, spare)
        most, limit = max(screen.missed.values(), default=0), _MISSED + _MISSED_PER_ROW * x.shape[1]
        if most < limit and not screen.new_steps:
            break
        least = _ECHO * max(most, limit)
        groups = [
            group
            for group in chosen
            if len(group.predictors) == 1
            or (
                group.evidence > SUGGESTIVE
                and (group.terms[0] in coef or screen.missed[group.terms[0]] > least)
            )
        ]
    return chosen, pilot


def _shortened(groups: list[Group], room: int) -> list[Group]:
    """The longest lose their last terms, until all fit in the room or have only one."""
    sizes = np.array([len(group.terms) for group in groups])
    most = sizes.max(initial=1)
    while most > 1 and np.minimum(sizes, most).sum() > room:
        most -= 1
    return [g._replace(terms=g.terms[:most], variances=g.variances[:most]) for g in groups]


def _of_excess(bases: Sequence[Basis]) -> Iterator[Group]:
    """The pilot leaves these free, since their rows may lie anywhere. They get room first."""
    for j, basis in enumerate(bases):
        for factor in basis.excess:
            yield Group((j,), [(factor,)], np.ones(1), evidence=np.inf, scale=1e6)


def _within_budget(
    candidates: list[Group], strength: Floats, room: int, spare: float
) -> list[Group]:
    """The clear groups, and then others up to `spare` terms, the likeliest first.

    Likely are the pairs of strong predictors, and those with suggestive evidence.
    """
    bar = _CLEAR + np.log(1 + len(candidates))

    def priority(group: Group) -> float:
        levelled = 1 / (1 / strength[list(group.predictors)] + 1 / _STRONG)
        hint = 2 * max(group.evidence - SUGGESTIVE, 0)
        return float(np.inf if group.evidence > bar else hint + np.log(levelled).sum() / 2)

    chosen = []
    for group in sorted(candidates, key=lambda each: (-priority(each), -each.evidence)):
        size, clear = len(group.terms), group.evidence > bar
        if 0 < size <= (room if clear else min(room, spare)):
            chosen.append(group)
            room, spare = room - size, spare - size * (not clear)
    return sorted(chosen, key=lambda group: group.predictors)
