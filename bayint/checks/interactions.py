"""Search the residuals for interactions of two and of three predictors.

Each predictor offers a few contrasts of its groups. All their products are screened at once. The
clearest few are then tested, without what their lower-order products explain.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayint._support.arrays import Floats, Ints
from bayint._support.parallel import add_up, in_threads, row_blocks
from bayint.checks.groups import Groups, Misfit, Scores, among
from bayint.data.columns import Categorical, Column

_MOST_LEVELS = 6  # the commonest of a category
# The predictors that matter most are searched, as far as these numbers of contrasts.
_MOST_CONTRASTS = {2: 300, 3: 40}
_TESTED = 4  # sets of predictors, after the screening
_SPANNED = 1e-8  # a product is left out if its lower orders leave less of its sum of squares
_BLOCK_ROWS = 4096


class Contrast(NamedTuple):
    """A number for each of a predictor's groups, with mean 0 and variance 1 over the rows."""

    predictor: int
    groups: Groups
    numbers: Floats
    is_bend: bool = False
    level: int | None = None  # the one that it sets against the rest

    def at(self, rows: slice) -> Floats:
        return self.numbers.take(self.groups.codes[rows])


def contrasts_of(predictor: int, column: Column, groups: Groups) -> list[Contrast]:
    """A number's normal scores and their square, or each level against the rest."""
    shares = groups.sizes / groups.sizes.sum()

    def standardized(numbers: Floats) -> Floats:
        centred = numbers - shares @ numbers
        return np.asarray(centred / np.sqrt(shares @ centred**2))

    if len(shares) < 2:
        return []
    if isinstance(column, Categorical) and len(shares) > 2:
        levels, common = np.arange(len(shares)), np.argsort(-shares, kind="stable")[:_MOST_LEVELS]
        return [
            Contrast(predictor, groups, standardized(1.0 * (levels == level)), level=int(level))
            for level in common
        ]
    line = standardized(ndtri(np.cumsum(shares) - shares / 2))
    contrasts = [Contrast(predictor, groups, line)]
    if len(shares) > 2:
        bend = standardized(line**2 - (shares @ line**3) * line)
        contrasts.append(Contrast(predictor, groups, bend, is_bend=True))
    return contrasts


def missed_interactions(contrasts: Sequence[Contrast], scores: Scores, order: int) -> list[Misfit]:
    """Among `order` predictors, the clearest first. `contrasts` go by falling priority."""
    used = [each for each in contrasts if order == 2 or not each.is_bend][: _MOST_CONTRASTS[order]]
    owners = np.array([each.predictor for each in used])
    if len(set(owners.tolist())) < order:
        return []
    positions, z = _screen(used, scores, order)
    distinct = (np.diff(owners[positions], axis=1) != 0).all(axis=1)
    positions, z = positions[distinct], z[distinct]
    best: dict[tuple[int, ...], Ints] = {}
    for at in np.argsort(-z):
        best.setdefault(tuple(sorted(owners[positions[at]].tolist())), positions[at])
        if len(best) == _TESTED:
            break
    tests = in_threads(lambda key: _test([used[at] for at in best[key]], scores), list(best))
    found = [test._replace(predictors=key) for key, test in zip(best, tests, strict=True)]
    return among(found, len(z))


def _screen(contrasts: Sequence[Contrast], scores: Scores, order: int) -> tuple[Ints, Floats]:
    """Every rising set of positions, of shape (sets, order), and a rough z for its product."""
    count, unit = len(contrasts), np.sqrt(scores.squares.mean()) or 1.0
    weights = np.array(
        [scores.values / unit, scores.squares + scores.dispersion * scores.information]
    )
    weights[1] /= unit**2

    def of_block(rows: slice) -> Floats:
        values = np.array([each.at(rows) for each in contrasts], dtype=np.float32)
        own = weights[:, rows].astype(np.float32)
        sums = _sums_of_products(values, own[0], order), _sums_of_products(values**2, own[1], order)
        return np.array(sums, dtype=np.float64)

    total, variance = add_up(in_threads(of_block, row_blocks(weights.shape[1], _BLOCK_ROWS)))
    positions = np.array(list(combinations(range(count), order)))
    cells = tuple(positions.T)
    return positions, np.abs(total[cells]) / np.sqrt(np.maximum(variance[cells], 1e-30))


def _sums_of_products(
    values: NDArray[np.float32], weight: NDArray[np.float32], order: int
) -> NDArray[np.float32]:
    """An array with `order` axes of contrasts, which is right where their positions rise."""
    if order == 2:
        return (values * weight) @ values.T
    sums = np.zeros((len(values),) * 3, dtype=np.float32)
    for first in range(len(values) - 2):
        rest = slice(first + 1, None)
        sums[first, rest, rest] = _sums_of_products(values[rest], weight * values[first], 2)
    return sums


def _test(contrasts: Sequence[Contrast], scores: Scores) -> Misfit:
    """A score test for the contrasts' product. Fitting only shrinks a score, so it errs safely."""
    products = np.ones((2 ** len(contrasts), len(scores.values)))  # of every subset; the whole last
    for at, contrast in enumerate(contrasts):
        np.multiply(
            products[: 2**at], contrast.at(slice(None)), out=products[2**at : 2 ** (at + 1)]
        )
    gram = (products * scores.information) @ products.T
    new = products[-1] - np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1])[0] @ products[:-1]
    squares = new**2
    total, information = new @ scores.values, squares @ scores.information
    if information <= _SPANNED * gram[-1, -1]:
        return Misfit(1.0, 0.0)
    return Misfit(scores.p_value(new), float(abs(total) / np.sqrt(information * gram[0, 0])))
