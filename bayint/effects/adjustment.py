"""The terms that a corrected effect leaves unshrunk."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from bayint._support.arrays import Bools, Floats, sample_rows
from bayint.effects.exposures import Exposure
from bayint.terms.curves import Spline
from bayint.terms.terms import Terms

SAMPLE_ROWS = 4000
_FREE_CURVES = 3  # beside the straight line: as many as a restricted cubic spline with five knots
_LEAST_SHARE = 0.005  # of an exposure's remaining variance, that a further term must explain
_FIRST_TERMS, _ROWS_PER_TERM, _MOST_TERMS = 3, 50, 30  # how many further terms there may be


class Adjustment(NamedTuple):
    terms: Terms  # the model's, then the products whose effects are asked for
    free: Bools
    own: Bools  # the free terms that hold an exposure


def adjustment(
    terms: Terms, x: Floats, exposures: Sequence[Exposure], pairs: Sequence[tuple[int, int]]
) -> Adjustment:
    """Every straight main effect, the products of the `pairs`, and what predicts an exposure.

    Shrinking a curve, rule or product that predicts the exposure would leave confounding in,
    however weak its own effect (Belloni, Chernozhukov and Hansen 2014, Rev Econ Stud 81, 608-650).
    """
    exposed = terms.involving([exposure.predictor for exposure in exposures])
    free = terms.straight | (terms.slots[:, 0] < 0)
    free[_first_curves(terms, exposures)] = True
    sample = x[:, sample_rows(x.shape[1], SAMPLE_ROWS)]
    targets = np.vstack([exposure.coded(sample) for exposure in exposures])
    others = terms.subset(~exposed).evaluate(sample)
    free[~exposed] |= _predictive(others, free[~exposed], targets)

    def coded(predictor: int) -> list[int]:
        return list(terms.slots[terms.straight & terms.involving([predictor]), 0])

    products = [slots for j, k in pairs for slots in product(coded(j), coded(k))]
    added = np.ones(len(products), dtype=bool)
    return Adjustment(
        terms.extended(products), np.append(free, added), np.append(free & exposed, added)
    )


def _first_curves(terms: Terms, exposures: Sequence[Exposure]) -> list[int]:
    """The smoothest terms of the exposures that are set to values, whose effects follow a curve.

    A weak bend would be shrunk away, with its uncertainty. An average shift hardly feels that.
    """
    is_spline = np.array([*(isinstance(factor, Spline) for factor in terms.factors), False])
    curves = is_spline[terms.slots[:, 0]] & (terms.slots[:, 1:] < 0).all(axis=1)
    count = _FREE_CURVES // len(exposures)
    chosen = [each.predictor for each in exposures if not each.settings[0].shifts]
    return [at for j in chosen for at in np.flatnonzero(curves & terms.involving([j]))[:count]]


def _predictive(values: Floats, taken: Bools, targets: Floats) -> Bools:
    """Forward selection among the terms not yet `taken`, while one predicts a target."""
    n_rows, chosen = values.shape[1], np.zeros(len(values), dtype=bool)
    basis, squares = orth(values[taken].T, 1e-9).T, np.vecdot(values, values)
    left, overlaps = targets - targets @ basis.T @ basis, values @ basis.T
    remaining = squares - np.vecdot(overlaps, overlaps)
    spare_rows = max(n_rows - len(basis), 1)
    # This lets in a few terms by chance, which costs less than a missed confounder does.
    least = max(np.log(len(values) * len(targets) + 1) / spare_rows, _LEAST_SHARE)
    for _ in range(min(_FIRST_TERMS + n_rows // _ROWS_PER_TERM, _MOST_TERMS)):
        unexplained = np.vecdot(left, left) + 1e-9 * np.vecdot(targets, targets) + 1e-300
        gains = ((values @ left.T) ** 2 / unexplained).max(axis=1)
        shares = gains / np.where(remaining > 1e-8 * squares, remaining, np.inf)
        if shares[best := shares.argmax()] < least:
            break
        new = values[best] - basis @ values[best] @ basis
        new /= np.linalg.norm(new)
        chosen[best], basis = True, np.vstack([basis, new])
        left, remaining = left - np.outer(left @ new, new), remaining - (values @ new) ** 2
    return chosen
