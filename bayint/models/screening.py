"""What a pilot fit's residuals say of the terms that might be added to it.

They give each group of terms a generous bound on its scale. A term is left out only if, even at
that bound, the data would hardly move it from its prior.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.parallel import add_up, in_threads, row_blocks
from bayint.families.clusters.groups import RowGroups
from bayint.families.likelihood import Likelihood
from bayint.models.bases import Basis
from bayint.models.pilot import LEAST_CURVATURE, Pilot
from bayint.models.steps import find_steps
from bayint.terms.curves import Excess
from bayint.terms.design import Table
from bayint.terms.factors import Factor
from bayint.terms.terms import Term, Terms

Pair = tuple[int, int]

# A term is kept if the data's precision, times its largest plausible prior variance, passes this.
RESOLVED, _RESOLVED_IF_UNSHRUNK = 0.3, 2.0
_PLAUSIBLE = 2.0  # the log likelihood that a scale may lack, beside the best one's
# A log Bayes factor. Under it, groups that were picked for their evidence would only fit noise.
SUGGESTIVE = 2.0
_MOST_IN_PAIR, _MOST_CURVES_IN_PRODUCTS = 150, 12
# A grid for a group's largest prior variance times the data's precision, and its half-Cauchy prior.
_SIZES = 10.0 ** np.arange(-1, 8, 0.25)
_SIZE_PRIOR = np.sqrt(_SIZES) / (30 + _SIZES)
_LOG_SIZE_PRIOR = np.log(_SIZE_PRIOR / _SIZE_PRIOR.sum())
_STRAIGHT, _CURVED, _ABRUPT = range(3)  # the kinds of factor; a product has its higher one


class Group(NamedTuple):
    """Terms that share a scale."""

    predictors: tuple[int, ...]
    terms: list[Term]
    variances: Floats  # relative ones
    evidence: float = 0.0  # the log Bayes factor against none of them
    scale: float = 1.0  # the pilot's variance, for a relative one of 1


class Screen:
    """Each term is judged alone. `main_groups` comes first, as it finds the steps."""

    def __init__(
        self,
        bases: Sequence[Basis],
        table: Table,
        likelihood: Likelihood,
        pilot: Pilot,
        prior: Floats,
        coef: dict[Term, float],
        unshrunk: set[tuple[int, ...]],
    ) -> None:
        x, (_, slope, curvature) = table.x, likelihood.at(pilot.eta, pilot.shape)
        used = np.diag(pilot.information) * prior
        shrinkage = 1 + np.sum(used / (1 + used)) / len(slope)  # of the residuals, by fitting
        curvature = np.maximum(curvature, LEAST_CURVATURE)
        expected = likelihood.score_variances(curvature).sum()
        dispersion = max(slope @ slope / expected * shrinkage**2, 1e-12)
        if not likelihood.family.quadratic:
            dispersion = max(dispersion, 1.0)
        self._bases, self._x, self._coef, self._unshrunk = bases, x, coef, unshrunk
        self._slope = slope / dispersion
        self._weight, self._counted = curvature / dispersion, table.counted
        self._design_effects = _design_effects(table, slope, curvature)
        self._shares = likelihood.information_shares(x, curvature) / self._design_effects
        self._precision, self._dispersion = float(self._weight.sum()), dispersion
        self.n_rows = likelihood.effective_rows
        self._abrupt: list[list[Factor]] = [[*basis.excess] for basis in bases]
        self.strength = np.ones(len(bases))  # of each predictor's main effect, as a chi-square
        # For each group, by its first term: the chi-square of the terms that the pilot lacked.
        self.missed: dict[Term, float] = {}
        self.new_steps: list[Factor] = []

    def main_groups(self) -> list[Group]:
        groups = [
            group for each in in_threads(self._main, range(len(self._bases))) for group in each
        ]
        return [group for group in groups if group.terms]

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
        self.strength[j] += information @ (fitted - information @ fitted / information.sum()) ** 2
        information *= self._shares[j, -1]  # only now: its products may vary within clusters
        if not basis.curves:
            return []
        score = np.bincount(bins, self._slope, len(fitted)) / self._design_effects[j, -1]
        score += information * fitted
        steps = find_steps(basis, *self._counted(j), information, score)
        self._abrupt[j] += steps
        self.new_steps.extend(step for step in steps if step not in own)
        root, n_first = np.sqrt(information), 2 + len(steps)
        values = basis.at_points([*basis.straight, *steps, *basis.curves])
        directions, lengths = np.linalg.qr((np.vstack([np.ones(len(root)), values]) * root).T)
        z, lengths = (score / root) @ directions[:, n_first:], np.diag(lengths)[n_first:]
        terms: list[Term] = [(curve,) for curve in basis.curves[: len(z)]]
        curve = self._trimmed(Group((j,), terms, basis.variances[: len(z)]), z, lengths**2)
        return [curve, *(Group((j,), [(step,)], np.ones(1)) for step in steps)]

    def pair_groups(self, pairs: Sequence[Pair]) -> Iterator[Group]:
        """A pair's smooth products are one group, and those with a step or an excess another."""
        n_curves = min(round(1.5 * self.n_rows**0.18), _MOST_CURVES_IN_PRODUCTS)
        factors: list[Factor] = []
        variances, kinds, spans = [], [], []
        for basis, abrupt in zip(self._bases, self._abrupt, strict=True):
            curves, first = basis.curves[:n_curves], len(factors)
            factors += [*basis.straight, *curves, *abrupt]
            variances += [1.0] * len(basis.straight)
            variances += [*basis.variances[:n_curves], *[1.0] * len(abrupt)]
            kinds += [_STRAIGHT] * len(basis.straight) + [_CURVED] * len(curves)
            kinds += [_ABRUPT] * len(abrupt)
            spans.append(np.arange(first, len(factors)))
        if not pairs or max(kinds) == _STRAIGHT:
            return
        score, information = self._product_moments(factors)
        owners = [factor.predictor for factor in factors]
        information *= self._shares[np.ix_(owners, owners)]
        score /= self._design_effects[np.ix_(owners, owners)]
        for basis, span in zip(self._bases, spans, strict=True):
            coded = span[: len(basis.straight)]  # a category's share, so no level is special
            for each in (information, information.T) if len(coded) > 1 else ():
                each[coded] = each[coded].mean(axis=0)
        position = {factor: at for at, factor in enumerate(factors)}
        for term, coef in self._coef.items():
            if len(term) == 2 and term[0] in position and term[1] in position:
                cell = position[term[0]], position[term[1]]
                score[cell] += information[cell] * coef
        z = score / np.sqrt(np.maximum(information, 1e-30))
        variance, kind = np.outer(variances, variances), np.maximum.outer(kinds, kinds)
        for j, k in pairs:
            left, right = (each.ravel() for each in np.meshgrid(spans[j], spans[k], indexing="ij"))
            for wanted in (_CURVED, _ABRUPT):
                order = np.flatnonzero(kind[left, right] == wanted)
                order = order[np.argsort(-variance[left, right][order], kind="stable")]
                if order.size:
                    cells = left[order], right[order]
                    terms: list[Term] = [
                        (factors[a], factors[b]) for a, b in zip(*cells, strict=True)
                    ]
                    group = Group((j, k), terms, variance[cells])
                    group = self._trimmed(group, z[cells], information[cells])
                    if wanted == _CURVED or group.evidence > SUGGESTIVE:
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
        precision = self._precision * self._shares[(*group.predictors, -1)[:2]]
        ratios = _SIZES[:, None] * (relative * information / precision)
        fit = (z**2 * ratios / (1 + ratios) - np.log1p(ratios)).sum(axis=1) / 2
        bound = _SIZES[fit >= fit.max() - _PLAUSIBLE].max()
        resolved = _RESOLVED_IF_UNSHRUNK if group.predictors in self._unshrunk else RESOLVED
        least = max(resolved / bound, relative[min(_MOST_IN_PAIR, len(relative)) - 1])
        count = int(np.sum(relative >= least * (1 - 1e-9)))
        new = [at for at, term in enumerate(group.terms[:count]) if term not in self._coef]
        self.missed[group.terms[0]] = float(z[new] @ z[new]) - 2 * len(new)
        evidence = float(np.logaddexp.reduce(fit + _LOG_SIZE_PRIOR))
        scale = _SIZES[fit.argmax()] / (precision * self._dispersion * group.variances[0])
        return Group(
            group.predictors, group.terms[:count], group.variances[:count], evidence, scale
        )


def _design_effects(table: Table, slope: Floats, curvature: Floats) -> Floats:
    """How many times more a term's score varies than a survey's likelihood expects, roughly.

    Without this, the PSUs' own differences would be taken for curves and steps in whatever
    predictor differs between them. The shape is that of `RowGroups.shares_between`.
    """
    if table.weights is None or table.unit_codes is None:
        return np.ones((len(table.x) + 1,) * 2)
    units = RowGroups(table.unit_codes)
    excess = np.maximum(np.sum(units.sums(slope) ** 2) / (slope @ slope + 1e-300) - 1, 0)
    return np.asarray(1 + excess * units.shares_between(table.x, curvature))
