"""Each row as the fit would predict it without the row's whole cluster or PSU.

Importance sampling fails for so many rows at once, so the coefficients take one Newton step.
"""

from typing import NamedTuple

import numpy as np

from bayint._support.arrays import Floats
from bayint._support.parallel import in_threads
from bayint.engines.records import shape_and_dispersion
from bayint.posterior.by_units import InformedDirections
from bayint.posterior.posterior import Posterior


class WithoutUnits(NamedTuple):
    """In the data's units. Each has shape (rows,)."""

    shift: Floats  # of the row's eta, when its unit is left out
    slope: Floats  # of the log-likelihood in that eta, when it is not

    @classmethod
    def of(cls, posterior: Posterior) -> "WithoutUnits":
        training, likelihood, design = (
            posterior.own_rows(""),
            posterior.likelihood,
            posterior.design,
        )
        assert training.units is not None
        outcome, terms, x = likelihood.outcome, design.terms, training.x
        coef, (shape, variance) = posterior.draws.coef.copy(), shape_and_dispersion(posterior.draws)
        coef[..., 0] -= outcome.centre
        noise = shape, variance / outcome.unit**2
        informed = InformedDirections(coef / outcome.unit, design, x, likelihood, noise)
        moves = informed.scores(training.units).totals @ informed.axes
        codes = training.units.groups.codes

        def of_block(rows: slice) -> Floats:
            return np.asarray(np.vecdot(terms.evaluate(x[:, rows]).T, moves[codes[rows]]))

        shift = -outcome.unit * np.concatenate(list(in_threads(of_block, terms.blocks(len(codes)))))
        return cls(shift, likelihood.at(informed.eta, shape)[1] * outcome.unit / variance)
