"""Refuse an effect that the training rows cannot inform."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from bayint._support.arguments import listing
from bayint._support.arrays import Bools, Floats, sample_rows
from bayint._support.errors import InputError, Message, Remedy
from bayint.data.columns import Categorical, Column
from bayint.effects.adjustment import SAMPLE_ROWS, Adjustment
from bayint.effects.exposures import Exposure
from bayint.effects.scenarios import Setting, changed
from bayint.families.binomial import Binomial
from bayint.families.family import SampledOutcome
from bayint.families.likelihood import Likelihood
from bayint.models.pilot import fit_pilot
from bayint.terms.terms import Terms

ROWS_PER_TERM = 2  # with fewer, some terms determine an exposure by chance alone
_LEAST_SEPARATED = 10  # rows of either level
_VAGUE = 1e6


class NoOverlapError(InputError):
    """The question is a fair one, but these rows cannot answer it."""


def outside(exposure: Exposure, x: Floats, training_x: Floats) -> Bools:
    """Shape (contrasts, rows): whether the change takes a row outside the training range."""
    known, own = training_x[exposure.predictor], x[exposure.predictor]
    low, high = known.min(), known.max()
    slack = 1e-9 * (high - low)
    starts = own if exposure.settings[0].shifts else np.zeros(1)
    values = np.array([setting.value + starts for setting in exposure.settings])
    beyond = (values < low - slack) | (values > high + slack)
    found: Bools = beyond[1:] | beyond[0]
    if (shares := found.mean(axis=1)).max() > 0.5:
        raise NoOverlapError(
            f"The change {exposure.contrast(1 + int(shares.argmax()))!r} takes {shares.max():.0%} "
            f"of the rows outside the training range of {exposure.column.name!r}, {low:g} to "
            f"{high:g}, where the data say nothing. Give a smaller change, or values in that range."
        )
    return np.broadcast_to(found, (len(found), len(own)))


def check_informed(
    adjusted: Adjustment,
    x: Floats,
    exposures: Sequence[Exposure],
    columns: Sequence[Column],
    where: str,
) -> None:
    """The rows `x` must tell the exposures' values apart, given the other free terms.

    `where` names those rows in a message, unless they are all.
    """
    terms, own = adjusted.terms.subset(adjusted.free), adjusted.own[adjusted.free]
    gram = terms.cross_products(x, np.zeros(x.shape[1]))[:-1, :-1]
    size = np.sqrt(np.maximum(np.diag(gram), 1e-12 * x.shape[1]))
    squares, directions = np.linalg.eigh(gram / size / size[:, None])
    null = directions[:, squares < 1e-10 * squares[-1]]
    chosen = [exposure.predictor for exposure in exposures]

    def refusal(contrast: str, involved: Bools) -> InputError:
        others = sorted(set(terms.predictors[involved].ravel().tolist()) - {-1, *chosen})
        names = listing([columns[j].name for j in others], 6)
        reason: Message = "no rows have one of the values, or none differ. Compare other values"
        if x.shape[1] < ROWS_PER_TERM * len(terms) and others:
            reason = (
                f"{x.shape[1]:,} rows are too few to adjust for {len(terms) - 1:,} terms. ",
                Remedy("Pass {corrected} for the model's own, shrunk figure", corrected=False),
            )
        elif others:
            reason = (
                f"it is determined by {names}, so no rows differ in it alone. Fit again without "
                "those columns, or ask for their effects"
            )
        ending = ", or merge strata." if where else "."
        return NoOverlapError(f"The data cannot inform {contrast!r}{where}: ", reason, ending)

    if null.size:
        some = x[:, sample_rows(x.shape[1], 100)]
        sizes = [len(exposure.settings) for exposure in exposures]
        if (terms.slots[own, 1:] >= 0).any() and len(exposures) == 2:
            cells = list(product(*map(range, sizes)))
        else:  # without their product, each exposure can be judged alone
            units = np.eye(len(sizes), dtype=int)
            cells = [(0,) * len(sizes)]
            cells += [
                tuple(at * unit) for unit, n in zip(units, sizes, strict=True) for at in range(1, n)
            ]
        means = [
            terms.evaluate(changed(some, _scenario(exposures, cell))).mean(axis=1) for cell in cells
        ]
        for cell, mean in zip(cells[1:], means[1:], strict=True):
            contrast = own * (mean - means[0]) / size
            unknown = np.abs(null @ (contrast @ null))
            if unknown.max() > 1e-4 * np.abs(contrast).max():
                labels = (each.contrast(at) for each, at in zip(exposures, cell, strict=True) if at)
                raise refusal(" with ".join(labels), unknown > 1e-3 * unknown.max())
    for exposure in exposures:
        for at in range(1, len(exposure.settings)):
            if (involved := _separating(terms.subset(~own), x, exposure, at)) is not None:
                found = np.zeros(len(terms), dtype=bool)
                found[~own] = involved
                raise refusal(exposure.contrast(at), found)


def _scenario(exposures: Sequence[Exposure], cell: Sequence[int]) -> tuple[Setting, ...]:
    return tuple(each.settings[at] for each, at in zip(exposures, cell, strict=True))


def _separating(terms: Terms, x: Floats, exposure: Exposure, position: int) -> Bools | None:
    """The terms that matter most, if together they tell a level from the reference without fail."""
    if not isinstance(exposure.column, Categorical):
        return None
    groups = [
        np.flatnonzero(x[exposure.predictor] == exposure.settings[at].value) for at in (0, position)
    ]
    if min(map(len, groups)) < max(_LEAST_SEPARATED, ROWS_PER_TERM * len(terms)):
        return None
    groups = [rows[sample_rows(len(rows), SAMPLE_ROWS // 2)] for rows in groups]
    y, sample = np.repeat([0.0, 1.0], list(map(len, groups))), x[:, np.concatenate(groups)]
    likelihood = Likelihood(Binomial(exposure.column), SampledOutcome(y, np.zeros(len(y))))
    pilot = fit_pilot(terms, sample, likelihood, _VAGUE, tolerance=0.05)
    if not np.array_equal(pilot.eta > 0, y > 0):
        return None
    parts = np.abs(pilot.coef) * terms.evaluate(sample).std(axis=1)
    return np.asarray(parts > 0.2 * parts.max())
