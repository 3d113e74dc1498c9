"""How the training rows lie about a fit, on the standardised scale that the engines use."""

from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.parallel import in_threads
from bayint.engines.records import Draws, shape_and_dispersion
from bayint.families.likelihood import Likelihood
from bayint.models.pilot import LEAST_CURVATURE
from bayint.terms.terms import Terms

MOST_LEVERAGE = 0.95  # an estimate from draws can pass 1
_DRAWS = 64  # they give a row's variance to a fifth, which is enough for a small correction


class Residuals(NamedTuple):
    """At the posterior mean. Each array has a value for each row."""

    eta: Floats  # without the offset
    eta_variance: Floats  # over the draws
    score: Floats  # the slope of the log-likelihood in eta
    information: Floats  # the variance that the family expects of the score

    @classmethod
    def of(cls, terms: Terms, x: Floats, likelihood: Likelihood, draws: Draws) -> "Residuals":
        eta, variance = eta_moments(terms, x, draws.coef)
        shape, dispersion = shape_and_dispersion(draws)
        information = np.maximum(likelihood.expected_curvature(eta, shape), LEAST_CURVATURE)
        score = likelihood.at(eta, shape)[1]
        return cls(eta, variance, score / dispersion, information / dispersion)

    @property
    def leverage(self) -> Floats:
        """The share of its own fitted value that a row decides."""
        return np.minimum(self.information * self.eta_variance, MOST_LEVERAGE)

    @property
    def standardized(self) -> Floats:
        """Of variance 1 if the family is right."""
        return self.score / np.sqrt(self.information * (1 - self.leverage))

    def of_rows(self, rows: slice | Ints) -> "Residuals":
        return Residuals(*(values[rows] for values in self))


def eta_moments(terms: Terms, x: Floats, coef: Floats) -> Floats:
    """Shape (2, rows): the mean of eta over the draws, and roughly its variance."""
    coef = coef.reshape(-1, len(terms))
    mean = coef.mean(axis=0)
    distances = (coef[:: max(1, len(coef) // _DRAWS)] - mean).astype(np.float32)

    def of_block(rows: slice) -> Floats:
        values = terms.evaluate(x[:, rows])
        spread = distances @ values.astype(np.float32)
        return np.array([mean @ values, np.mean(spread**2, axis=0)])

    return np.hstack(list(in_threads(of_block, terms.blocks(x.shape[1]))))
