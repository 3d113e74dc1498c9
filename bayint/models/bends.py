"""Choose the terms that bend: as many curves and curved products as the rows can resolve.

All of them would be too many to sample, and most would be shrunk to nothing. So a pilot fit's
residuals give each group a generous bound on its scale, and a term is left out only if, even at
that bound, the data would hardly move it from its prior.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayint._support.arrays import Floats
from bayint._support.parallel import add_up, in_threads, row_blocks
from bayint.families.family import UNPENALIZED_VARIANCE
from bayint.families.likelihood import Likelihood
from bayint.models.bases import Basis
from bayint.models.pilot import LEAST_CURVATURE, Pilot, fit_pilot
from bayint.models.steps import find_steps
from bayint.terms.curves import Excess
from bayint.terms.factors import Factor
from bayint.terms.terms import INTERCEPT, MAX_TERMS, Term, Terms

Pair = tuple[int, int]

# A term is kept if the data's precision, times its largest plausible prior variance, passes this.
RESOLVED = 0.3
_RESOLVED_IF_UNSHRUNK = 2.0
_PLAUSIBLE = 2.0  # the log likelihood that a scale may lack, beside the best one's
_CLEAR = 1.0  # the log Bayes factor, beyond the log of their number, that makes a group clear
_SUGGESTIVE = 2.0  # under this, groups that were picked for their evidence would only fit noise
# Curved products that are not clear get at most so many terms, or one for every so many rows.
SPARE_TERMS, _ROWS_PER_SPARE_TERM = 160, 2
_MOST_CLEAR_TERMS, _MOST_IN_PAIR = 1500, 150
_PILOT_CURVES, _MOST_ROUNDS = 6, 6
_MISSED, _MISSED_PER_ROW, _ECHO = 30.0, 0.001, 0.25  # the first two are chi-squares
_SIZES = 10.0 ** np.arange(-1, 8, 0.25)  # a group's largest prior variance, times the precision
_SIZE_PRIOR = np.sqrt(_SIZES) / (30 + _SIZES)


class Group(NamedTuple):
    """Terms that share a scale."""

    predictors: tuple[int, ...]
    terms: list[Term]
    variances: Floats  # relative ones
    evidence: float = 0.0  # the log Bayes factor against none of them
    scale: float = 1.0  # the pilot's variance, for a relative one of 1


def choose_bends(
    bases: Sequence[Basis],
    pairs: Sequence[Pair],
    x: Floats,
    likelihood: Likelihood,
    unshrunk: set[tuple[int, ...]],
    spare_terms: int = SPARE_TERMS,
) -> tuple[list[Group], Pilot]:
    """Fit and choose in turn, until the terms that the pilot lacked would explain little."""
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
        screen = _Screen(bases, x, likelihood, pilot, prior, coef, unshrunk)
        room = MAX_TERMS - len(straight)
        mains_found = _shortened(screen.main_groups(), room)
        room -= sum(len(group.terms) for group in mains_found)
        chosen = mains_found + screen.pair_groups(pairs, room, spare_terms)
        if max(screen.missed.values(), default=0) < _MISSED + _MISSED_PER_ROW * x.shape[1]:
            break
        # A large misfit echoes in other pairs, so only those that explain the most of it are added.
        least = max(screen.missed.values()) * _ECHO
        groups = [
            group
            for group in chosen
            if len(group.predictors) == 1
            or (
                group.evidence > _SUGGESTIVE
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


class _Screen:
    """What a pilot's residuals say of every term that might be added, each judged alone."""

    def __init__(
        self,
        bases: Sequence[Basis],
        x: Floats,
        likelihood: Likelihood,
        pilot: Pilot,
        prior: Floats,
        coef: dict[Term, float],
        unshrunk: set[tuple[int, ...]],
    ) -> None:
        _, slope, curvature = likelihood.at(pilot.eta, pilot.shape)
        used = np.diag(pilot.information) * prior
        shrinkage = 1 + np.sum(used / (1 + used)) / len(slope)  # of the residuals, by fitting
        dispersion = max(slope @ slope / curvature.sum() * shrinkage**2, 1e-12)
        if not likelihood.family.quadratic:
            dispersion = max(dispersion, 1.0)
        self._bases, self._x, self._coef, self._unshrunk = bases, x, coef, unshrunk
        self._slope = slope / dispersion
        self._weight = np.maximum(curvature, LEAST_CURVATURE) / dispersion
        self._precision, self._dispersion = float(self._weight.sum()), dispersion
        self._n_rows = likelihood.family.effective_rows(likelihood.outcome.y)
        self._abrupt: list[list[Factor]] = [[*basis.excess] for basis in bases]
        self._strength = np.ones(len(bases))  # of each predictor's main effect, as a chi-square
        # For each group, by its first term: the chi-square of the terms that the pilot lacked.
        self.missed: dict[Term, float] = {}

    def main_groups(self) -> list[Group]:
        groups = [
            group for each in in_threads(self._main, range(len(self._bases))) for group in each
        ]
        return [group for group in groups if group.terms] + list(_of_excess(self._bases))

    def _main(self, j: int) -> list[Group]:
        """On the predictor's bins. Steps come first, so that the curve need not imitate them."""
        basis = self._bases[j]
        own = {
            term[0]: coef
            for term, coef in self._coef.items()
            if len(term) == 1 and term[0].predictor == j and not isinstance(term[0], Excess)
        }
        fitted = np.array(list(own.values())) @ basis.at_points(list(own))
        bins = basis.cuts.searchsorted(self._x[j])
        information = np.bincount(bins, self._weight, len(fitted)).astype(np.float64)
        self._strength[j] += information @ (fitted - information @ fitted / self._precision) ** 2
        if not basis.curves:
            return []
        score = np.bincount(bins, self._slope, len(fitted)) + information * fitted
        steps = find_steps(basis, self._x[j], information, score)
        self._abrupt[j] += steps
        self.missed |= {
            (step,): _MISSED + _MISSED_PER_ROW * len(bins) for step in steps if step not in own
        }
        root, n_first = np.sqrt(information), 2 + len(steps)
        values = basis.at_points([*basis.straight, *steps, *basis.curves])
        directions, lengths = np.linalg.qr((np.vstack([np.ones(len(root)), values]) * root).T)
        z, lengths = (score / root) @ directions[:, n_first:], np.diag(lengths)[n_first:]
        terms: list[Term] = [(curve,) for curve in basis.curves[: len(z)]]
        curve = self._trimmed(Group((j,), terms, basis.variances[: len(z)]), z, lengths**2)
        return [curve, *(Group((j,), [(step,)], np.ones(1)) for step in steps)]

    def pair_groups(self, pairs: Sequence[Pair], room: int, spare_terms: int) -> list[Group]:
        """The clear ones, and then as many others as the budget allows, the likeliest first."""
        candidates = list(self._pair_candidates(pairs))
        bar = _CLEAR + np.log(1 + len(candidates))
        spare = min(spare_terms, self._n_rows / _ROWS_PER_SPARE_TERM)

        def priority(group: Group) -> float:
            strength = np.log(1 / (1 / self._strength[list(group.predictors)] + 0.01)).sum()
            hint = 2 * max(group.evidence - _SUGGESTIVE, 0)
            return float(np.inf if group.evidence > bar else hint + strength / 2)

        chosen, room = [], min(room, _MOST_CLEAR_TERMS)
        for group in sorted(candidates, key=lambda each: (-priority(each), -each.evidence)):
            size, clear = len(group.terms), group.evidence > bar
            if 0 < size <= (room if clear else min(room, spare)):
                chosen.append(group)
                room, spare = room - size, spare - size * (not clear)
        return sorted(chosen, key=lambda group: group.predictors)

    def _pair_candidates(self, pairs: Sequence[Pair]) -> Iterator[Group]:
        """A pair's smooth products are one group, and those with a step or an excess another."""
        n_curves = min(round(1.5 * self._n_rows**0.18), 12)
        factors: list[Factor] = []
        variances, kinds, spans = [], [], []  # the kinds are straight, curved and abrupt
        for basis, abrupt in zip(self._bases, self._abrupt, strict=True):
            curves, first = basis.curves[:n_curves], len(factors)
            factors += [*basis.straight, *curves, *abrupt]
            variances += [1.0] * len(basis.straight)
            variances += [*basis.variances[:n_curves], *[1.0] * len(abrupt)]
            kinds += [0] * len(basis.straight) + [1] * len(curves) + [2] * len(abrupt)
            spans.append(np.arange(first, len(factors)))
        if not pairs or not any(kinds):
            return
        score, information = self._product_moments(factors)
        position = {factor: at for at, factor in enumerate(factors)}
        for term, coef in self._coef.items():
            if len(term) == 2 and term[0] in position and term[1] in position:
                cell = position[term[0]], position[term[1]]
                score[cell] += information[cell] * coef
        z = score / np.sqrt(np.maximum(information, 1e-30))
        variance, kind = np.outer(variances, variances), np.maximum.outer(kinds, kinds)
        for j, k in pairs:
            left, right = (each.ravel() for each in np.meshgrid(spans[j], spans[k], indexing="ij"))
            for wanted in (1, 2):
                order = np.flatnonzero(kind[left, right] == wanted)
                order = order[np.argsort(-variance[left, right][order], kind="stable")]
                if order.size:
                    cells = left[order], right[order]
                    terms: list[Term] = [
                        (factors[a], factors[b]) for a, b in zip(*cells, strict=True)
                    ]
                    group = Group((j, k), terms, variance[cells])
                    group = self._trimmed(group, z[cells], information[cells])
                    if wanted == 1 or group.evidence > _SUGGESTIVE:
                        yield group

    def _product_moments(self, factors: list[Factor]) -> Floats:
        """Shape (2, factors, factors): the score and the information of each product."""
        alone = Terms.of([(factor,) for factor in factors])
        slope, root = self._slope.astype(np.float32), np.sqrt(self._weight, dtype=np.float32)

        def of_block(rows: slice) -> Floats:
            values = alone.factor_values(self._x[:, rows]).astype(np.float32)
            scores = (values * slope[rows]) @ values.T
            values *= values
            values *= root[rows]
            return np.array([scores, values @ values.T], dtype=np.float64)

        return add_up(in_threads(of_block, row_blocks(self._x.shape[1], 4096)))

    def _trimmed(self, group: Group, z: Floats, information: Floats) -> Group:
        """The group with its evidence, and without the terms that its bound leaves unresolved.

        Its variances must fall. Each z is taken as N(0, 1 + the data's precision over the prior's).
        """
        if not group.terms:
            return group
        relative = group.variances / group.variances[0]
        ratios = _SIZES[:, None] * (relative * information / self._precision)
        fit = (z**2 * ratios / (1 + ratios) - np.log1p(ratios)).sum(axis=1) / 2
        bound = _SIZES[fit >= fit.max() - _PLAUSIBLE].max()
        resolved = _RESOLVED_IF_UNSHRUNK if group.predictors in self._unshrunk else RESOLVED
        least = max(resolved / bound, relative[min(_MOST_IN_PAIR, len(relative)) - 1])
        count = int(np.sum(relative >= least * (1 - 1e-9)))
        new = [at for at, term in enumerate(group.terms[:count]) if term not in self._coef]
        self.missed[group.terms[0]] = float(z[new] @ z[new]) - 2 * len(new)
        evidence = float(logsumexp(fit, b=_SIZE_PRIOR / _SIZE_PRIOR.sum()))
        scale = _SIZES[fit.argmax()] / (self._precision * self._dispersion * group.variances[0])
        return Group(
            group.predictors, group.terms[:count], group.variances[:count], evidence, scale
        )
