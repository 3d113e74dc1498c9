"""Effects that the data bound on one side only, such as that of a subgroup without events.

On the other side the posterior has the prior's long tail. A parabola cuts that tail off, and
weights cannot bring back what is never drawn, so they may look even all the same.
"""

from collections.abc import Iterator

import numpy as np

from bayint._support.arrays import Floats
from bayint.engines.records import Draws, Problem
from bayint.terms.factors import ByLevel
from bayint.terms.terms import Terms


def largest_one_sided_effect(problem: Problem, draws: Draws) -> float:
    """Its root mean square on the link scale, over the draws; 0 if none."""
    terms, x, largest = problem.terms, problem.x, 0.0
    coef = draws.coef.reshape(-1, len(terms))
    for side in (-1, 1):
        bounding = x[:, problem.likelihood.bounding_rows(side)]  # below, the rows with events
        for effects in (
            _of_terms(terms, x, bounding, coef),
            *_of_levels(terms, x, bounding, coef),
        ):
            largest = max(largest, np.sqrt(np.mean(effects**2, axis=0)).max(initial=0))
    return largest


def _of_terms(terms: Terms, x: Floats, bounding: Floats, coef: Floats) -> Floats:
    """Draws of the effect, over its range, of each term that is constant in the bounding rows."""
    constant, first = np.ones(len(terms), dtype=bool), terms.evaluate(bounding[:, :1])
    for rows in terms.blocks(bounding.shape[1]):
        values = terms.subset(constant).evaluate(bounding[:, rows])
        constant[constant] = (values == first[constant]).all(axis=1)
    reach, found = np.zeros(constant.sum()), terms.subset(constant)
    for rows in found.blocks(x.shape[1]):
        reach = np.maximum(reach, np.abs(found.evaluate(x[:, rows]) - first[constant]).max(axis=1))
    return np.asarray(coef[:, constant] * reach)


def _of_levels(terms: Terms, x: Floats, bounding: Floats, coef: Floats) -> Iterator[Floats]:
    """For each category, draws of the main effects of the levels that no bounding row has."""
    for predictor in {factor.predictor for factor in terms.factors if isinstance(factor, ByLevel)}:
        levels, rows = np.unique(x[predictor], return_index=True)
        absent = rows[~np.isin(levels, bounding[predictor])]
        if len(absent):
            own = terms.involving([predictor]) & ((terms.slots >= 0).sum(axis=1) == 1)
            yield coef[:, own] @ terms.subset(own).evaluate(x[:, absent])
