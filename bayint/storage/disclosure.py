"""What is saved of a fit that leaves its rows behind, by the rule in `bayint.privacy`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayint._support.arrays import Floats, sample_rows
from bayint._support.parallel import in_threads
from bayint.data.columns import numbers_of_levels
from bayint.data.training import Training
from bayint.posterior.posterior import Posterior
from bayint.privacy import FEW_ROWS, DominanceCheck, Itself, Predictors, coarsened, thinly_imputed
from bayint.shapley import closed_form
from bayint.shapley.outputs import Linear
from bayint.terms.curves import Excess, Fenced
from bayint.terms.terms import Terms

_LARGEST_SHIFT = 0.2  # of a Shapley value by coarse means, in its posterior sds
_CHECKED_ROWS, _CHECKED_DRAWS = 500, 200


def without_rows(posteriors: Sequence[Posterior]) -> list[Posterior]:
    """Each with its background means, or else all with the reason why they have none."""
    trainings = [posterior.training for posterior in posteriors if posterior.training]
    if not trainings:
        return list(posteriors)
    columns = trainings[0].columns
    found: list[tuple[Floats | None, str]]
    if thin := thinly_imputed([training.x for training in trainings], numbers_of_levels(columns)):
        name = columns[thin[0]].name
        found = [(None, f"two imputations of {name!r} differ mostly in under {FEW_ROWS} rows")]
    else:
        found = [_safe_means(p, each) for p, each in zip(posteriors, trainings, strict=True)]
    withheld = next((reason for _, reason in found if reason), "")
    means = [None] * len(posteriors) if withheld else [each for each, _ in found]
    return [
        _bare(replace(p, saved_means=each, withheld=withheld))
        for p, each in zip(posteriors, means, strict=True)
    ]


def _bare(posterior: Posterior) -> Posterior:
    competing = tuple(map(_bare, posterior.competing))
    bare = replace(posterior, training=None, sampled_coef=None, competing=competing)
    return _without_sizes_of_excess(bare)


def _safe_means(posterior: Posterior, training: Training) -> tuple[Floats | None, str]:
    """Those that a few rows dominate are coarsened, if Shapley values then stay about the same.

    An outlier or a rare level would be in too many of them.
    """
    terms, exact = posterior.design.terms, posterior.background_means()
    x, n_levels = training.x, numbers_of_levels(posterior.columns)
    for j, column in enumerate(posterior.columns):
        values, _ = training.counted(j)
        is_by_cluster = len(values) < len(training.y) and n_levels[j] != 1
        if is_by_cluster and DominanceCheck(values[None], n_levels[j:]).is_dominated([Itself(0)]):
            return None, f"under {FEW_ROWS} clusters stand apart in {column.name!r}"
    check = DominanceCheck(x, n_levels)
    if not (exposed := list(check.of(terms))):
        return exact, ""
    alone = [each for each in exposed if len(each) == 1 and check.is_dominated([Itself(*each)])]
    if not alone:
        means = _coarsened(exact, posterior, x, exposed)
        if _largest_shift(posterior, x, exact, means) <= _LARGEST_SHIFT:
            return means, ""
    names = " × ".join(repr(posterior.columns[j].name) for j in (alone or exposed)[0])
    return None, f"under {FEW_ROWS} rows stand apart in {names}"


def _coarsened(
    means: Floats, posterior: Posterior, x: Floats, exposed: Sequence[Predictors]
) -> Floats:
    """Every product that holds an exposed set of predictors, since they could be combined."""
    terms, n_levels = posterior.design.terms, numbers_of_levels(posterior.columns)
    masks = closed_form.subsets(terms.slots.shape[1])
    products = Terms(
        terms.factors, np.where(masks, -1, terms.slots[:, None]).reshape(means.size, -1)
    )
    flat = means.flatten()
    chosen = np.flatnonzero(products.involving_all(exposed) & (flat != 0))
    slots, position = np.unique(products.slots[chosen], axis=0, return_inverse=True)
    distinct = Terms(terms.factors, slots)

    def extremes(rows: slice) -> Floats:
        values = distinct.evaluate(x[:, rows])
        return np.array([values.min(axis=1), values.max(axis=1)])

    if chosen.size:
        spans = np.ptp(np.vstack(list(in_threads(extremes, distinct.blocks(x.shape[1])))), axis=0)
        # A product of levels counts rows, and moving one between cells can add more than its span.
        spans[~distinct.involving([j for j, n in enumerate(n_levels) if not n])] *= 2
        flat[chosen] = coarsened(flat[chosen], spans[position], x.shape[1])
    return flat.reshape(means.shape)


def _largest_shift(posterior: Posterior, x: Floats, exact: Floats, means: Floats) -> float:
    """In a sample of the rows: the root mean square over draws, in posterior sds."""
    terms, players = posterior.design.terms, np.arange(len(x))
    rows, coef = x[:, sample_rows(x.shape[1], _CHECKED_ROWS)], posterior.coef
    coef = coef[:, :: 1 + coef.shape[1] // _CHECKED_DRAWS]

    def shapley(background: Floats) -> Iterator[Floats]:
        every, outputs = np.arange(1, len(terms)), [(j,) for j in players.tolist()]
        formula = closed_form.shapley_formula
        found = closed_form.contributions(terms, every, background, players, formula, outputs)
        return Linear(closed_form.Attribution(terms, rows, found), coef).block(slice(None))

    largest = 0.0
    for values, shifts in zip(shapley(exact), shapley(means - exact), strict=True):
        variance = np.maximum(values.var(axis=1), np.finfo(float).tiny)
        largest = max(largest, np.max(np.mean(shifts**2, axis=1) / variance))
    return math.sqrt(largest)


def _without_sizes_of_excess(posterior: Posterior) -> Posterior:
    """An excess is fitted in units of its largest value, but saved in sds of its predictor.

    They differ by a power of two, so that no result changes even in its last digit.
    """
    design, draws = posterior.design, posterior.draws
    sds = {f.predictor: f.sd for f in design.terms.factors if isinstance(f, Fenced)}
    factors, sizes = list(design.terms.factors), np.ones(len(design.terms.factors) + 1)
    for at, factor in enumerate(factors):
        if isinstance(factor, Excess):
            sizes[at] = abs(factor.unit) / sds[factor.predictor]
            factors[at] = replace(factor, unit=float(factor.unit / sizes[at]))
    if (of_terms := sizes[design.terms.slots].prod(axis=1)).max() == of_terms.min():
        return posterior
    matrix = design.table.matrix.copy()
    matrix.data *= of_terms[matrix.indices]
    terms, table = Terms(tuple(factors), design.terms.slots), replace(design.table, matrix=matrix)
    means = posterior.saved_means
    if means is not None:
        masks = closed_form.subsets(terms.slots.shape[1])
        means = means * np.where(masks, 1, sizes[terms.slots][:, None]).prod(axis=2)
    return replace(
        posterior,
        design=replace(design, terms=terms, table=table),
        draws=replace(draws, coef=draws.coef / of_terms),
        saved_means=means,
    )
