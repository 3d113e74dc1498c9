"""The one rule: no stored or shown summary of the rows may be dominated by under five of them.

Four rows dominate some numbers if the spread about the median would be under half as large with
those rows pulled in to the fifth farthest. This is the dominance rule of statistical disclosure
control. `outlying` applies it to one set of numbers, and the rest of the module to each kind of
summary: a centre and scale, a point among sorted values, and the means of products of factors.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np

from bayint._support.arrays import Bools, Floats, Ints

FEW_ROWS = 5  # a figure about fewer participants than this is about them, and is not passed on

_SHARE_LEFT = 0.25  # of a sum of squares: half of the spread
_LEAST_SCALE = 1e-3  # of the sd. Below it, products of outliers would swamp double precision
_SPANS_PER_STEP = 3.0  # so that the nearest power of two is over twice what one row can add
_GRID_ROWS = 1025  # the order statistics on which a factor's range and usual value are read
_USUAL_SHARE = 0.1  # a value that so many rows share is one that an outsider can guess
_SAMPLE_ROWS = 4096, 32_768  # most checks are settled on a sample
_CACHED_CELLS = 20_000_000

Predictors = tuple[int, ...]


def outlying(values: Floats) -> Bools:
    """The rows to leave out, farthest first, until the rest are not dominated by a few."""
    apart = np.zeros(len(values), dtype=bool)
    if len(values) < 3 or _cannot_dominate(np.asarray(np.ptp(values)), len(values) * values.var()):
        return apart
    squares = (values - np.median(values)) ** 2
    if np.count_nonzero(squares) < min(FEW_ROWS, len(values) / 2):
        return np.asarray(squares > 0)
    few = min(FEW_ROWS - 1, len(values) // 4)  # four of a dozen rows nearly always dominate
    falling = np.sort(squares)[::-1]
    tails = np.cumsum(falling[::-1])[::-1]
    pulled_in = few * falling[few:] + tails[few:]
    n_apart = np.argmin(pulled_in < _SHARE_LEFT * tails[: len(pulled_in)])
    return np.asarray(squares > falling[n_apart])


def centre_and_scale(values: Floats, weights: Floats | None = None) -> tuple[float, float]:
    """The mean and sd, without the outlying rows.

    If the rest hardly vary by comparison, the scale is the power of ten nearest to the whole sd.
    """
    (mean, sd), apart = mean_and_sd(values, weights), outlying(values)
    if not apart.any():
        return mean, sd
    mean, scale = mean_and_sd(values[~apart], None if weights is None else weights[~apart])
    return mean, scale if scale > _LEAST_SCALE * sd else 10.0 ** round(math.log10(sd))


def mean_and_sd(values: Floats, weights: Floats | None) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights) * len(values) / (len(values) - 1)
    return float(mean), math.sqrt(variance)


def blurred(points: Floats, ordered: Floats, centre: float, scale: float) -> Floats:
    """Stand-ins for points among sorted values, such as quantiles, which are one or two rows' own.

    A point stays if the values next to it are common. Any other becomes the roundest number, in
    standardised units, that lies among the five rows around it, and never among the outermost four.
    """
    last, half = len(ordered) - 1, FEW_ROWS // 2
    margin = min(FEW_ROWS - 1 + half, last / 2)

    def stand_in(point: float) -> float:
        first, past = int(ordered.searchsorted(point)), int(ordered.searchsorted(point, "right"))
        if are_common(ordered[[past - 1, first]], ordered):
            return point
        rank = min(max((first + past - 1) / 2, margin), last - margin)
        low = ordered[max(math.floor(rank) - half, 0)]
        high = ordered[min(math.ceil(rank) + half, last)]
        if low == high:
            return float(low)
        return centre + scale * roundest((low - centre) / scale, (high - centre) / scale)

    return np.array([stand_in(point) for point in np.clip(points, ordered[0], ordered[-1])])


def are_common(values: Floats, ordered: Floats) -> bool:
    """Whether enough rows have each of the values."""
    counts = ordered.searchsorted(values, "right") - ordered.searchsorted(values)
    return bool((counts >= FEW_ROWS).all())


def roundest(low: float, high: float) -> float:
    """The multiple of the largest power of two that lies between the two."""
    if low <= 0 <= high:
        return 0.0
    step = 2.0 ** math.ceil(math.log2(max(abs(low), abs(high))))
    while (found := math.ceil(low / step) * step) > high:
        step /= 2
    return found


def power_of_two(values: Floats) -> Floats:
    """The nearest, which tells only a magnitude."""
    return np.asarray(2.0 ** np.round(np.log2(np.maximum(values, np.finfo(float).tiny))))


def coarsened(means: Floats, spans: Floats, n_rows: int) -> Floats:
    """Means of values that have these ranges, rounded so that no row can move one by a step."""
    steps = power_of_two(_SPANS_PER_STEP * spans / n_rows)
    return np.asarray(np.where(spans > 0, steps * np.round(means / steps), means))


def guarded_means(values: Floats) -> Floats:
    """The mean along the last axis, coarsened wherever a few rows might dominate it."""
    n_rows, means = values.shape[-1], values.mean(axis=-1)
    highest, lowest = values.max(axis=-1), values.min(axis=-1)
    safe = _cannot_dominate(np.maximum(highest - means, means - lowest), n_rows * values.var(-1))
    return np.where(safe, means, coarsened(means, highest - lowest, n_rows))


def thinly_imputed(copies: Sequence[Floats], n_levels: Sequence[int]) -> Predictors:
    """The predictors in which a few rows dominate the difference between two imputations.

    Subtracting one copy's summaries from the other's would then leave those rows' values.
    """

    def is_thin(predictor: int) -> bool:
        values = np.array([x[predictor] for x in copies])
        for left, right in combinations(values[:, np.ptp(values, axis=0) > 0], 2):
            differ = left != right
            if n_levels[predictor]:
                moves = np.bincount(np.append(left[differ], right[differ]).astype(np.intp))
                if _is_few(moves).any():
                    return True
            elif outlying(np.append((left - right)[differ], np.zeros(differ.sum() + 16))).any():
                return True  # the zeros stand for the rows that agree
        return False

    return tuple(filter(is_thin, range(len(n_levels)))) if len(copies) > 1 else ()


class Factor(Protocol):
    """A hashable function of one predictor."""

    @property
    def predictor(self) -> int: ...
    def __hash__(self) -> int: ...
    def __call__(self, values: Floats) -> Floats: ...


@dataclass(frozen=True)
class Itself:
    """A predictor's own values, or its levels."""

    predictor: int

    def __call__(self, values: Floats) -> Floats:
        return values


class DominanceCheck:
    """Finds the predictors whose means, alone or in products, would give a few rows away.

    Shapley values need the mean of every subset of a term's factors. Those means can be combined
    to shift any factor by a constant, and so to keep the rows of one level only, or to cancel the
    rows that have a number's usual value. So each product is examined in that worst form: within
    each cell of its categories, with its other factors measured from their usual values.

    Parameters
    ----------
    x
        The encoded rows, of shape (predictors, rows).
    n_levels
        For each predictor, its number of levels, or 0 if it is a number.
    """

    def __init__(self, x: Floats, n_levels: Sequence[int]) -> None:
        self._x, self._n_levels, n_rows = x, n_levels, x.shape[1]
        self._strides = [*(n_rows // size for size in _SAMPLE_ROWS if n_rows >= 2 * size), 1]
        self._grid, self._profile = cache(self._grid_of), cache(self._profile_of)
        self._values = {
            stride: lru_cache(_CACHED_CELLS * stride // n_rows)(self._values_of)
            for stride in self._strides
        }

    def of(self, terms: Iterable[Sequence[Factor]]) -> Iterator[Predictors]:
        """Each exposed set of predictors, smallest first, but none that contains another."""
        products = dict.fromkeys(product for term in terms for product in self._products(term))
        found: list[set[int]] = []
        for product in sorted(products, key=len):
            predictors = {factor.predictor for factor in product}
            if not any(each <= predictors for each in found) and self.is_dominated(product):
                found.append(predictors)
                yield tuple(sorted(predictors))

    def _products(self, term: Sequence[Factor]) -> Iterator[tuple[Factor, ...]]:
        # Several terms on the same predictors can be combined too, so look at those as they are.
        columns = [Itself(j) for j in sorted({factor.predictor for factor in term})]
        yield from combinations(columns, 1)
        yield from combinations(columns, 2)
        if self._is_condition(term):
            yield tuple(term)
            return
        factors = [Itself(f.predictor) if self._profile(f).is_linear else f for f in term]
        for size in range(1, len(factors) + 1):
            for subset in combinations(factors, size):
                categories = [f for f in subset if self._n_levels[f.predictor]]
                numbers = [f for f in subset if not self._n_levels[f.predictor]]
                if numbers and len(categories) == 1:
                    yield Itself(categories[0].predictor), *numbers
                elif numbers:
                    yield *categories, *numbers

    def _is_condition(self, term: Sequence[Factor]) -> bool:
        """Whether it is 0 or 1, so that its mean is a count of rows."""
        return bool(term) and all(
            not isinstance(factor, Itself) and self._profile(factor).is_step for factor in term
        )

    def is_dominated(self, product: Sequence[Factor]) -> bool:
        """A cell that is large and varied enough in a sample of the rows is so in them all."""
        for stride in self._strides:
            cells, n_cells, values, largest = self._by_cell(product, stride)
            counts = np.bincount(cells, minlength=n_cells)
            doubtful = counts < FEW_ROWS
            if values is not None:
                if stride == 1:
                    largest = np.abs(values).max()
                sizes = np.maximum(counts, 1)
                means = np.bincount(cells, values, n_cells) / sizes
                squares = np.maximum(np.bincount(cells, values**2, n_cells) - sizes * means**2, 0)
                farthest = largest + np.abs(means) + np.sqrt(squares / sizes)  # from the median
                doubtful |= ~_cannot_dominate(farthest, squares)
            if not doubtful.any():
                return False
        if _is_few(counts).any():
            return True
        return values is not None and any(
            outlying(values[cells == cell]).any() for cell in np.flatnonzero(doubtful)
        )

    def _by_cell(
        self, product: Sequence[Factor], stride: int
    ) -> tuple[Ints, int, Floats | None, float]:
        """Each row's cell, the number of cells, the numbers' product if any, and a bound on it."""
        each = [self._values[stride](factor, stride) for factor in product]
        if self._is_condition(product):
            return reduce(np.logical_and, each).astype(np.int64), 2, None, 0.0
        cells, n_cells, values, largest = np.zeros(len(each[0]), dtype=np.int64), 1, None, 1.0
        for factor, own in zip(product, each, strict=True):
            profile = self._profile(factor)
            if self._n_levels[factor.predictor]:
                cells = cells * len(profile.distinct) + profile.distinct.searchsorted(own)
                n_cells *= len(profile.distinct)
            else:
                values = (own - profile.usual) * (1.0 if values is None else values)
                largest *= np.abs(profile.distinct[[0, -1]] - profile.usual).max()
        return cells, n_cells, values, largest

    def _values_of(self, factor: Factor, stride: int) -> Floats:
        return factor(np.ascontiguousarray(self._x[factor.predictor, ::stride]))

    def _grid_of(self, predictor: int) -> Floats:
        if self._n_levels[predictor]:
            return np.arange(float(self._n_levels[predictor]))
        ordered = np.sort(self._x[predictor])
        return ordered[np.linspace(0, len(ordered) - 1, min(_GRID_ROWS, len(ordered)), dtype=int)]

    def _profile_of(self, factor: Factor) -> "_Profile":
        grid = self._grid(factor.predictor)
        values = factor(grid)
        distinct, counts = np.unique(values, return_counts=True)
        is_shared = counts.max() >= max(FEW_ROWS, _USUAL_SHARE * len(grid))
        is_step = bool(np.isin(distinct, (0, 1)).all())
        line = np.interp(grid, grid[[0, -1]], values[[0, -1]])
        is_straight = np.abs(values - line).max() < 1e-9 * np.ptp(distinct)
        return _Profile(
            distinct=distinct,
            usual=float(distinct[counts.argmax()] if is_shared else np.median(values)),
            is_step=is_step,
            is_linear=bool(is_straight),
        )


class _Profile(NamedTuple):
    """What a factor is like, over its predictor's levels or order statistics."""

    distinct: Floats
    usual: float  # the value that many rows share, or else the median
    is_step: bool  # only 0 or 1
    is_linear: bool  # so that it tells just what the predictor itself does


def _is_few(counts: Ints) -> Bools:
    return (counts > 0) & (counts < FEW_ROWS)


def _cannot_dominate(farthest: Floats, sum_of_squares: Floats) -> Bools:
    """A quick bound: even if each of a few rows were so far out, enough would be left."""
    return (FEW_ROWS - 1) * farthest**2 < (1 - _SHARE_LEFT) * sum_of_squares
