"""The factors that one predictor offers to a model with curves, and their prior variances."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from bayint._support.arrays import Floats, Ints
from bayint._support.far_values import usual_range
from bayint._support.parallel import in_threads
from bayint.data.columns import Categorical, Column, Numeric
from bayint.privacy import FEW_ROWS, mean_and_sd, outlying, power_of_two, roundest
from bayint.terms.curves import Coordinate, Excess, Fenced, Spline
from bayint.terms.design import Table
from bayint.terms.factors import Factor, Standardized, linear_factors

# A curve's prior is a Gaussian process in its coordinate u, in sds of u: a Matérn 3/2 one of this
# length, plus a straight line in u and a rough, exponential process, which lets it follow a kink.
LENGTH_SCALE, LINE_VARIANCE, ROUGH_VARIANCE = 1.5, 1.5, 0.1
# An end value that so many rows share, such as a dose of 0, may differ from its neighbours by this
# further variance.
_SPIKE_SHARE, SPIKE_VARIANCE = 0.15, 1.0
_MOST_BINS = 600
_RISE = 0.02  # of the range of the middle 80% of the rows
_WIDTHS = 2.0 ** np.arange(5, -11, -0.5)  # of the coordinate, in sds of the predictor
_SHARES = np.linspace(0.02, 0.98, 25)  # the quantiles on which the coordinate is chosen
INNER_CENTRE_COST = 0.06  # in 1 - r^2, between the coordinate and normal scores
_NEGLIGIBLE = 1e-9  # a prior variance, beside the largest


@dataclass(frozen=True, eq=False)
class Basis:
    """`points` and `counts` sum up the rows: a category's levels, or bins of five rows or more."""

    column: Column  # a number's mean and sd leave out its far values
    straight: list[Factor]  # the coded columns
    curves: list[Spline]  # of variance 1, uncorrelated with each other and with the straight one
    variances: Floats  # (curves,): their relative prior variances, which fall
    excess: list[Excess]
    points: Floats
    counts: Ints
    shares: Floats  # of the population
    cuts: Floats  # (points - 1,): between the bins
    rise: float = 1.0  # a small change in a number, over which its slope is measured

    @classmethod
    def of(
        cls, predictor: int, column: Column, values: Floats, weights: Floats | None = None
    ) -> "Basis":
        if isinstance(column, Numeric):
            ordered = np.ones(len(values)) if weights is None else weights[np.argsort(values)]
            return _of_number(predictor, column, np.sort(values), ordered)
        counts = np.array(column.counts if isinstance(column, Categorical) else [len(values)])
        points = np.arange(float(len(counts)))
        sizes = column.sizes if isinstance(column, Categorical) else np.ones(1)
        straight, shares = linear_factors(predictor, column), sizes / sizes.sum()
        return cls(column, straight, [], np.empty(0), [], points, counts, shares, points[1:] - 0.5)

    def evaluate(self, factors: Sequence[Factor], values: Floats) -> Floats:
        """Shape (factors, values), for any factors of this predictor."""
        found = np.empty((len(factors), len(values)))
        for kind in {type(factor) for factor in factors}:
            positions = [at for at, factor in enumerate(factors) if type(factor) is kind]
            found[positions] = kind.evaluate_all([factors[at] for at in positions], values)
        return found

    def at_points(self, factors: Sequence[Factor]) -> Floats:
        return self.evaluate(factors, self.points)


def bases_of(table: Table) -> list[Basis]:
    columns = table.columns
    return list(
        in_threads(lambda j: Basis.of(j, columns[j], *table.counted(j)), range(len(columns)))
    )


def _of_number(predictor: int, column: Numeric, ordered: Floats, weights: Floats) -> Basis:
    column, straight, excess = _straight_and_excess(predictor, column, ordered, weights)
    z = straight(ordered)
    starts = _bin_starts(z)
    counts = np.diff(starts, append=len(z))
    means = np.add.reduceat(z, starts) / counts
    # The curves are saved, and one row may make most of an outer bin's mean, or move it off a tie.
    middles = z[starts + counts // 2]
    tied = z.searchsorted(middles, "right") - z.searchsorted(middles)
    means = np.where((tied >= FEW_ROWS) & (counts - tied < FEW_ROWS), middles, means)
    for end, inner in ((0, 1), (-1, -2)) if len(means) > 2 else ():
        own = z[starts[end] :][: counts[end]]
        if np.sum(own == np.median(own)) >= max(FEW_ROWS, len(own) / 2):
            means[end] = np.median(own)  # a common value, where rounding would misplace many rows
        else:
            step = power_of_two(np.abs(means[end] - means[inner]) / 4)
            means[end] = step * np.round(means[end] / step)
    shares = np.add.reduceat(weights, starts) / weights.sum()
    curves, variances = _curves(straight, means, shares, round(weights.sum()))
    cuts = (ordered[starts[1:] - 1] + ordered[starts[1:]]) / 2
    points = straight.mean + straight.sd * means
    # Whole numbers rise by a whole number, so that no slope rests on the curve between them.
    spread = np.ptp(means[starts.searchsorted([0.1 * len(z), 0.9 * len(z)], "right") - 1]) or 1.0
    rise = _RISE * spread * straight.sd
    if least := _resolution(ordered):
        rise = max(least, rise // least * least)
    return Basis(
        column, [straight], curves, variances, excess, points, counts, shares, cuts, float(rise)
    )


def _resolution(ordered: Floats) -> float:
    """The least gap between two values, or 0 if that is the gap between a few rows."""
    values, counts = np.unique(ordered, return_counts=True)
    gaps = np.diff(values)
    least = gaps <= gaps.min() * (1 + 1e-6)
    return float(gaps.min()) if np.minimum(counts[:-1], counts[1:]) @ least >= FEW_ROWS else 0.0


def _straight_and_excess(
    predictor: int, column: Numeric, ordered: Floats, weights: Floats
) -> tuple[Numeric, Standardized, list[Excess]]:
    """Far values are fenced off, with a term of their own, so as to decide no one else's fit."""
    low, high = usual_range(ordered)
    usual = (ordered >= low) & (ordered <= high)
    usual[usual] = ~outlying(ordered[usual])
    rest = ordered[usual]
    if len(rest) == len(ordered) or np.ptp(rest) == 0:
        return column, Standardized(predictor, column.mean, column.sd), []
    (mean, sd), fences, excess = mean_and_sd(rest, weights[usual]), [-math.inf, math.inf], []
    # With the others on the fences, so that it says nothing of their values.
    total = np.sum(weights[usual] * rest)
    for side, sign in ((0, -1), (-1, 1)):
        edge = abs(rest[side] - mean) / sd
        fence = float(mean + sign * sd * roundest(edge + 0.01, 1.3 * edge + 0.02))
        total += fence * weights[sign * (ordered - rest[side]) > 0].sum()
        if (beyond := sign * (ordered - fence)).max() > 0:
            fences[side] = fence
            unit = sd * power_of_two(np.asarray(beyond.max() / sd))
            excess.append(Excess(predictor, fence, sign * float(unit)))
    straight = Fenced(predictor, float(total / weights.sum()), sd, *fences)
    return replace(column, mean=float(mean), sd=sd), straight, excess


def _bin_starts(ordered: Floats) -> Ints:
    """Bins never split a tie, and are finer in the tails, where the values are far apart.

    They are filled from the longer tail, so that a mirrored column gets the same ones.
    """
    n_rows = len(ordered)
    if ordered @ ordered**2 > 1e-6 * n_rows:
        return np.append(0, n_rows - _bin_starts(-ordered[::-1])[:0:-1])
    ranks = n_rows * (1 - np.cos(np.linspace(0, np.pi, _MOST_BINS)[1:-1])) / 2
    values = ordered[ranks.astype(np.intp)]
    edges = np.union1d(ordered.searchsorted(values), ordered.searchsorted(values, "right"))
    starts = [0]
    for edge in edges.tolist():
        if edge - starts[-1] >= FEW_ROWS and n_rows - edge >= FEW_ROWS:
            starts.append(edge)
    return np.array(starts)


def _curves(
    straight: Standardized, z: Floats, shares: Floats, n_rows: int
) -> tuple[list[Spline], Floats]:
    """The principal components of the prior over the rows, once the straight line is taken out."""
    if len(z) < 3:
        return [], np.empty(0)
    coordinate = _coordinate(z, shares)
    u = coordinate(z)
    knots = _knots(u, round(3.5 * n_rows**0.2))
    spikes = [end for end in (0, -1) if shares[end] > _SPIKE_SHARE]
    knots = np.union1d(knots, u[[-2 if end else 1 for end in spikes]])
    if len(knots) < 3:
        return [], np.empty(0)

    def splines(heights: Floats, slopes: Floats) -> list[Spline]:
        shared = straight.predictor, straight, coordinate, tuple(knots.tolist())
        pairs = zip(heights.tolist(), slopes.tolist(), strict=True)
        return [Spline(*shared, tuple(each), slope) for each, slope in pairs]

    scaled = (knots - shares @ u) / math.sqrt(shares @ (u - shares @ u) ** 2)
    distance = math.sqrt(3) * np.abs(scaled - scaled[:, None]) / LENGTH_SCALE
    prior = (1 + distance) * np.exp(-distance) + LINE_VARIANCE * np.outer(scaled, scaled)
    prior[spikes, spikes] += SPIKE_VARIANCE
    prior += ROUGH_VARIANCE * np.exp(-distance)
    sizes, directions = np.linalg.eigh(prior)
    heights = (directions * np.sqrt(np.maximum(sizes, 0))).T
    at_points = straight.mean + straight.sd * z
    values = Spline.evaluate_all(splines(heights, np.zeros(len(heights))), at_points)
    root, line = np.sqrt(shares), np.array([np.ones_like(z), z])
    level, slopes = np.linalg.lstsq((line * root).T, (values * root).T)[0]
    left = values - level[:, None] - slopes[:, None] * z
    rotation, sds, shapes = np.linalg.svd(left * root, full_matrices=False)
    kept = np.flatnonzero(sds**2 > _NEGLIGIBLE * sds[0] ** 2)[: len(z) - 2]
    rotation = rotation.T[kept] / np.copysign(sds, shapes[:, -1])[kept, None]
    return splines(rotation @ (heights - level[:, None]), -rotation @ slopes), sds[kept] ** 2


def _coordinate(z: Floats, shares: Floats) -> Coordinate:
    """The one that makes the rows most nearly normal, so that logging them first changes little.

    Of those about as good, the straightest is taken, and one centred on an end: that is a plain
    log, which an effect is more likely to follow.
    """
    middles = np.cumsum(shares) - shares / 2
    # A quantile that falls between two bins takes both, so that neither direction is favoured.
    bins = np.cumsum(shares).searchsorted(np.add.outer([-1e-9, 1e-9], _SHARES))
    centres, bins = np.union1d(z[bins[:, ::2]], z[[0, -1]]), bins.ravel()
    points, target = z[bins], ndtri(middles[bins])
    if np.ptp(points) == 0:
        return Coordinate(0.0, float(_WIDTHS[0]))
    u = np.arcsinh((points - centres[:, None]) / _WIDTHS[:, None, None])
    u, target = u - u.mean(axis=2, keepdims=True), target - target.mean()
    misfit = 1 - (u @ target) ** 2 / (np.vecdot(u, u) * (target @ target))
    misfit[:, 1:-1] += INNER_CENTRE_COST
    width = int(np.argmax(misfit.min(axis=1) <= 1.2 * misfit.min() + 0.003))
    return Coordinate(float(centres[misfit[width].argmin()]), float(_WIDTHS[width]))


def _knots(u: Floats, count: int) -> Floats:
    """Among the bins, spaced halfway between evenly in u and evenly in their order."""
    if len(u) <= count:
        return u
    position = (u - u[0]) / np.ptp(u) + np.linspace(0, 1, len(u))
    nearest = np.abs(position - np.linspace(0, 2, count)[:, None]).argmin(axis=1)
    return np.asarray(u[np.unique(nearest)])
