"""A Gaussian surrogate of any family's likelihood, and the judging of draws made on it.

Each row's log density is replaced by a parabola in its eta. The rows then condense like those of a
Gaussian outcome. A draw's importance weight is its real likelihood over the surrogate's.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import softmax

from bayint._support.arrays import Floats
from bayint._support.compiled import callback, kernel
from bayint._support.parallel import in_threads, row_blocks
from bayint.engines.condensed import Condensed
from bayint.engines.gibbs.coupled import with_coupling
from bayint.engines.records import Problem
from bayint.families.likelihood import DENSITY, Likelihood
from bayint.models.pilot import LEAST_CURVATURE

_BLOCK_ROWS, _BLOCK_DRAWS = 1024, 1000  # a block of etas stays in the processor's cache
_NODES, _NODE_WEIGHTS = hermegauss(12)
_LEAST_VARIANCE_RATIO = 0.1  # in one step, since the nodes cannot resolve a narrower law
_ETAS_AT_ONCE = 32
_LEAST_VARIANCE = 1e-4  # of a row that is at risk alone, or never
# Far from its peak a log density can be all but straight. A tangent's peak is kept within this.
_LONGEST_PULL = 20.0


class Surrogate(NamedTuple):
    """Row i has the log density -weight_i (eta_i - working_i)^2 / 2."""

    weight: Floats
    working: Floats
    shape: float  # at which it was made
    centre: Floats  # and the eta

    @classmethod
    def tangent(cls, likelihood: Likelihood, eta: Floats) -> "Surrogate":
        """With each row's slope and curvature at eta."""
        shape = likelihood.best_shape(eta)
        _, slope, curvature = likelihood.at(eta, shape)
        return cls.through(eta, slope, np.maximum(curvature, np.abs(slope) / _LONGEST_PULL), shape)

    @classmethod
    def through(cls, eta: Floats, slope: Floats, curvature: Floats, shape: float) -> "Surrogate":
        weight = np.maximum(curvature, LEAST_CURVATURE)
        return cls(weight, eta + slope / weight, shape, eta)

    @classmethod
    def averaged(cls, problem: Problem, coef: Floats, shape: float) -> "Surrogate":
        """With each row's mean slope and curvature over draws of shape (draws, terms)."""
        totals = np.zeros((3, problem.x.shape[1]))
        for draws in row_blocks(len(coef), _ETAS_AT_ONCE):
            for eta in problem.terms.combine(coef[draws], problem.x):
                totals += eta, *problem.likelihood.at(eta, shape)[1:]
        eta, slope, curvature = totals / len(coef)
        return cls.through(eta, slope, curvature, shape)

    def condensed(self, problem: Problem) -> Condensed:
        """It may be rough, since the weights of its draws make up for that too."""
        rough = problem.likelihood.tolerates_rounding
        products = problem.terms.cross_products(problem.x, self.working, self.weight, rough)
        if problem.likelihood.couples_rows:
            products = with_coupling(problem, products, self.centre, self.weight)
        return Condensed.of(products, len(self.weight))

    def matched(
        self, likelihood: Likelihood, mean: Floats, sd: Floats, shape: float
    ) -> "Surrogate":
        """A step of expectation propagation (Minka 2001), from eta's posterior under this one.

        A row's new parabola gives its eta the mean and variance that its real density would. That
        follows a skewed posterior better than a tangent does, and errs on the wide side.
        """
        nodes = mean + sd * _NODES[:, None]
        real = np.array([likelihood.at(eta, shape)[0] for eta in nodes])
        excess = real + self.weight * (nodes - self.working) ** 2 / 2
        shares = softmax(excess - excess[len(_NODES) // 2] + np.log(_NODE_WEIGHTS)[:, None], axis=0)
        shift = _NODES @ shares
        spread = np.maximum(_NODES**2 @ shares - shift**2, _LEAST_VARIANCE_RATIO)
        curvature = self.weight + (1 / spread - 1) / sd**2
        # The slope at the new mean, with the pull of the prior and the other rows unchanged.
        centre = mean + sd * shift
        slope = self.weight * (self.working - centre) + shift / sd
        return Surrogate.through(centre, slope, curvature, shape)

    def matched_coupled(self, problem: Problem, coef: Floats, shape: float) -> "Surrogate":
        """The same step for coupled rows, from draws of shape (draws, terms).

        Given the baseline, each row has a density of its own in u, the log of its curvature. That
        is matched, and the baseline then takes up its share of the change in the slopes. The rows
        of a cluster have no density of their own, and are averaged instead.
        """
        likelihood, terms, centre = problem.likelihood, problem.terms, coef.mean(axis=0)
        if (given_baseline := likelihood.given_baseline()) is None:
            return Surrogate.averaged(problem, coef, shape)

        def curved(columns: Floats) -> Floats:
            return likelihood.curved(self.centre, 1.0, columns, self.weight)

        # The spread of u is that under the surrogate. Really, one far row can swamp all others.
        variance = np.full(len(self.weight), _LEAST_VARIANCE)
        for draws in row_blocks(len(coef), _ETAS_AT_ONCE):
            moves = curved(terms.combine(coef[draws] - centre, problem.x).T)
            variance += np.einsum("ij,ij->i", moves, moves) / self.weight**2 / len(coef)
        mean, sd = terms.combine(centre, problem.x), np.sqrt(variance)
        _, mean_slope, curvature = likelihood.at(mean, self.shape)
        u = np.log(np.maximum(curvature, LEAST_CURVATURE))
        u -= curvature @ np.minimum(variance, 1) / (2 * curvature.sum())  # keeps their expected sum
        slope = self.weight * (self.working - self.centre)
        slope -= curved((mean - self.centre)[:, None])[:, 0]
        own = Surrogate.through(u, slope, self.weight, 1.0)
        own = own.matched(given_baseline, u, sd, 1.0)
        change = own.working - u - mean_slope / own.weight
        slope = mean_slope + likelihood.curved(mean, 1.0, change[:, None], own.weight)[:, 0]
        return Surrogate.through(mean, slope, own.weight, self.shape)


class Judgement(NamedTuple):
    log_weights: Floats  # (chains, draws), up to a constant that is the same for any draws
    mean: Floats  # (rows,), of eta over the draws
    sd: Floats  # 0 for coupled rows, which are not matched by it


def judge(problem: Problem, condensed: Condensed, coef: Floats, shapes: Floats) -> Judgement:
    """The real log-likelihood less the surrogate's. `coef` starts with the axes of `shapes`."""
    terms, likelihood, flat = problem.terms, problem.likelihood, coef.reshape(shapes.size, -1)
    if likelihood.couples_rows:
        real = likelihood.of_draws(terms, problem.x, flat, shapes.ravel())
        mean, sd = terms.combine(flat.mean(axis=0), problem.x), np.zeros(problem.x.shape[1])
    else:
        real, mean, sd = _row_by_row(problem, flat, shapes.ravel())
    residuals = condensed.target - flat @ condensed.columns
    return Judgement((real + np.vecdot(residuals, residuals) / 2).reshape(shapes.shape), mean, sd)


def _row_by_row(problem: Problem, coef: Floats, shapes: Floats) -> tuple[Floats, Floats, Floats]:
    """Each draw's log-likelihood, and each row's mean and sd of eta, in one product, by blocks.

    The product is in single precision, but only of each draw's distance from their mean.
    """
    terms, outcome, centre = problem.terms, problem.likelihood.outcome, coef.mean(axis=0)
    distances = (coef - centre).astype(np.float32)
    density = callback(problem.likelihood.family.density, DENSITY)
    row_weights = problem.likelihood.weights

    def of_block(rows: slice) -> tuple[Floats, Floats, Floats]:
        values = terms.evaluate(problem.x[:, rows])
        mean, single = centre @ values, values.astype(np.float32)
        totals, squares = np.empty(len(coef)), np.zeros(len(mean))
        for draws in row_blocks(len(coef), _BLOCK_DRAWS):
            _add_densities(
                density, outcome.y[rows], row_weights[rows], mean + outcome.offset[rows],
                distances[draws] @ single, shapes[draws], totals[draws], squares,
            )  # fmt: skip
        return totals, mean, squares

    blocks = row_blocks(len(outcome.y), _BLOCK_ROWS)
    totals, means, squares = zip(*in_threads(of_block, blocks), strict=True)
    sd = np.sqrt(np.concatenate(squares) / len(coef))
    return np.sum(totals, axis=0), np.concatenate(means), sd


@kernel
def _add_densities(
    density: Callable[[Floats, Floats, float, Floats], None],
    y: Floats,
    row_weights: Floats,
    mean: Floats,
    distances: Floats,
    shapes: Floats,
    totals: Floats,
    squares: Floats,
) -> None:
    """`distances` has shape (draws, rows)."""
    eta, out = np.empty(len(y)), np.empty((3, len(y)))
    for draw in range(len(distances)):
        distance, total = distances[draw], 0.0
        for i in range(len(y)):
            eta[i] = mean[i] + distance[i]
            squares[i] += distance[i] * distance[i]
        density(y, eta, shapes[draw], out)
        for i in range(len(y)):
            total += row_weights[i] * out[0, i]
        totals[draw] = total
