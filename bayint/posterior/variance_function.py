"""How much noisier than the family expects a row is, as a smooth function of its predictors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayint._support.arrays import Floats, Ints
from bayint.posterior.residuals import Residuals
from bayint.privacy import centre_and_scale
from bayint.terms.curves import Spline
from bayint.terms.factors import ByLevel, Standardized
from bayint.terms.terms import Terms

_CURVE_VARIANCES = 1.0, 0.3, 0.1  # relative to the straight term's
STRAIGHT_UP_TO = 2.0  # sds of a term
_STEPS = 25
# These pull the scale of a predictor with weak evidence to 0: more so among few rows, where a
# spurious pattern would cost most.
SPARSITY, SPARSITY_OF_FEW, _FEW_ROWS = 0.2, 4.0, 100
_LEAST_SCALE, _FIRST_SCALE, _MOST_SCALE = 1e-8, 0.05, 1.0  # a predictor's prior variance
_LONGEST_STEP = 1.5  # in any row's log size, since one huge residual can throw a step far off
_LARGEST_LOG_RATIO = 9.0


@dataclass(frozen=True, eq=False)
class VarianceFunction:
    """The log ratio is linear in some main effects and in eta, between two bounds."""

    positions: Ints  # of those terms, among the model's
    eta_scale: tuple[float, float]  # its centre and sd
    coef: Floats  # for the intercept, the terms, and eta
    bounds: tuple[float, float]

    def ratio(self, terms: Terms, x: Floats, eta: Floats) -> Floats:
        """Of each row's variance to the family's. `eta` is the link of its expected outcome."""
        return np.exp(np.clip(self.coef @ self.columns(terms, x, eta), *self.bounds))

    def columns(self, terms: Terms, x: Floats, eta: Floats) -> Floats:
        """Through asinh, so that far out in a long tail the variance grows only as a power."""
        chosen, (centre, sd) = Terms(terms.factors, terms.slots[self.positions]), self.eta_scale
        values = np.vstack([chosen.compacted().evaluate(x), (eta - centre) / sd])
        return np.vstack([np.ones(len(eta)), STRAIGHT_UP_TO * np.arcsinh(values / STRAIGHT_UP_TO)])


class FittedVariance(NamedTuple):
    function: VarianceFunction
    centre: Floats  # the mean of each of its columns
    covariance: Floats  # of its coefficients

    def uncertainty(self, terms: Terms, x: Floats, eta: Floats) -> Floats:
        """The variance of the estimate of each row's log ratio, beside the average row's."""
        columns = self.function.columns(terms, x, eta) - self.centre[:, None]
        return np.asarray(np.sum(columns * (self.covariance @ columns), axis=0))


def fit_variance_function(
    terms: Terms, x: Floats, eta: Floats, residuals: Residuals, counts: bool
) -> FittedVariance:
    """A log-linear regression of the residuals' sizes, with a ridge for each predictor.

    The sizes are absolute values, which heavy tails disturb less than squares. For `counts` they
    are squares, since only those do not depend on the mean, and a ratio is never under 1.
    """
    positions, groups, variances = _main_effects(terms)
    eta_scale = centre_and_scale(eta) if np.ptp(eta) else (float(eta[0]), 1.0)
    function = VarianceFunction(positions, eta_scale, np.empty(0), (0, 0))
    columns = function.columns(terms, x, eta)
    weight, power = (1 - residuals.leverage) ** 2, 1
    if counts:  # the square of a rare count says little
        weight, power = weight / (1 + 0.5 / residuals.information), 2
    centre, z = np.average(columns, axis=1, weights=weight), residuals.standardized
    columns[1:] -= centre[1:, None]
    coef, covariance = _regress(columns, np.abs(z) ** power, weight, groups, variances)
    coef, covariance = 2 / power * coef, (2 / power) ** 2 * covariance
    logs = coef[1:] @ columns[1:]
    # Terms that were chosen on these rows leave residuals too small, so the mean is at least 1.
    levels = (
        np.average(z**2 * np.exp(-logs), weights=weight),
        1 / np.average(np.exp(logs), weights=weight),
    )
    level = float(np.log(max(levels)))
    coef[0] = level - coef[1:] @ centre[1:]
    ends = np.floor(logs.min() + level), np.ceil(logs.max() + level)  # rounded, as they are saved
    low, high = np.clip(ends, 0 if counts else -_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO).tolist()
    return FittedVariance(replace(function, coef=coef, bounds=(low, high)), centre, covariance)


def _main_effects(terms: Terms) -> tuple[Ints, Ints, Floats]:
    """Each predictor's coded columns and first curves; and with eta, their groups and variances."""
    found, n_curves = [], dict[int, int]()
    for position in np.flatnonzero((terms.slots >= 0).sum(axis=1) == 1):
        factor = terms.factors[terms.slots[position, 0]]
        if isinstance(factor, Standardized | ByLevel):
            found.append((position, factor.predictor, 1.0))
        elif isinstance(factor, Spline):
            count = n_curves[factor.predictor] = n_curves.get(factor.predictor, 0) + 1
            if count <= len(_CURVE_VARIANCES):
                found.append((position, factor.predictor, _CURVE_VARIANCES[count - 1]))
    positions, predictors, variances = zip(*found, strict=True)
    groups = np.unique([*predictors, -1], return_inverse=True)[1]
    return np.array(positions), groups, np.array([*variances, 1.0])


def _regress(
    columns: Floats, sizes: Floats, weight: Floats, groups: Ints, variances: Floats
) -> tuple[Floats, Floats]:
    """Coefficients and their covariance, under a gamma quasi-likelihood.

    Fisher scoring alternates with MacKay's update of each group's prior variance, which falls
    towards 0 for a predictor that the noise does not depend on.
    """
    gram, coef = (columns * weight) @ columns.T, np.zeros(len(columns))
    coef[0] = np.log(np.average(sizes, weights=weight) + 1e-300)
    scales, logs = np.full(groups.max() + 1, _FIRST_SCALE), np.full(len(sizes), coef[0])
    sparsity = SPARSITY + SPARSITY_OF_FEW * max(1 - len(sizes) / _FEW_ROWS, 0)
    for _ in range(_STEPS):
        misfit = sizes * np.exp(-logs) - 1
        dispersion = max(np.mean(weight * misfit**2), 0.5 * weight.mean())
        penalty = np.append(0, 1 / (scales[groups] * variances))
        precision = gram / dispersion + np.diag(penalty)
        covariance = cho_solve(cho_factor(precision), np.eye(len(coef)))
        step = covariance @ (columns @ (weight * misfit) / dispersion - penalty * coef)
        change = step @ columns
        share = _LONGEST_STEP / max(_LONGEST_STEP, np.abs(change).max())
        coef, logs = coef + share * step, logs + share * change
        resolved = np.bincount(groups, (1 - penalty * np.diag(covariance))[1:])
        squares = np.bincount(groups, (coef + (1 - share) * step)[1:] ** 2 / variances)
        scales = np.clip(squares / (resolved + sparsity), _LEAST_SCALE, _MOST_SCALE)
    return coef, covariance
