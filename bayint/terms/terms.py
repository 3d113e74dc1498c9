"""The one representation of a model: eta = sum of coef * term, a term a product of factors."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayint._support.arrays import Bools, Floats, Ints
from bayint._support.compiled import kernel
from bayint._support.parallel import add_up, in_threads, row_blocks
from bayint.terms.factors import ByLevel, Factor, Standardized

Term = tuple[Factor, ...]
INTERCEPT: Term = ()
MAX_TERMS = 8_000
MAX_FACTORS = 6  # a term of d factors costs 2^d in Shapley values

_BLOCK_CELLS = 1_000_000
_MIN_BLOCK_ROWS = 1024
_COSTLY_PRODUCTS, _SINGLE_PRECISION_ERROR = 1e10, 1e-5


@dataclass(frozen=True, eq=False)
class Terms:
    """Terms, each a product of one-predictor factors. The intercept has no factors."""

    factors: tuple[Factor, ...]
    slots: Ints  # (terms, most factors in a term): positions in `factors`, padded with -1

    @classmethod
    def of(cls, terms: Sequence[Term]) -> "Terms":
        positions: dict[Factor, int] = {}
        slots = np.full((len(terms), max(map(len, terms))), -1, dtype=np.int64)
        for row, term in zip(slots, terms, strict=True):
            row[: len(term)] = [positions.setdefault(factor, len(positions)) for factor in term]
        return cls(tuple(positions), slots)

    def __len__(self) -> int:
        return len(self.slots)

    def __iter__(self) -> Iterator[Term]:
        for row in self.slots.tolist():
            yield tuple(self.factors[slot] for slot in row if slot >= 0)

    def subset(self, chosen: Bools) -> "Terms":
        return Terms(self.factors, self.slots[chosen]).compacted()

    def compacted(self) -> "Terms":
        """Without the factors that no term uses."""
        used, slots = np.unique(np.append(self.slots, -1), return_inverse=True)
        factors = tuple(self.factors[position] for position in used[1:])
        return Terms(factors, slots[:-1].reshape(self.slots.shape).astype(np.int64) - 1)

    @property
    def predictors(self) -> Ints:
        """The predictor in each slot, padded with -1."""
        return np.array([*(factor.predictor for factor in self.factors), -1])[self.slots]

    @property
    def straight(self) -> Bools:
        """Which terms are one coded column of a predictor."""
        coded = [isinstance(factor, Standardized | ByLevel) for factor in self.factors]
        return np.asarray(
            np.array([*coded, False])[self.slots[:, 0]] & (self.slots[:, 1:] < 0).all(1)
        )

    def extended(self, products: Sequence[Sequence[int]]) -> "Terms":
        """With more terms at the end, each given by the positions of its factors."""
        width = max([self.slots.shape[1], *map(len, products)])
        slots = np.full((len(self) + len(products), width), -1, dtype=np.int64)
        slots[: len(self), : self.slots.shape[1]] = self.slots
        for row, positions in zip(slots[len(self) :], products, strict=True):
            row[: len(positions)] = positions
        return Terms(self.factors, slots)

    def involving(self, predictors: Sequence[int]) -> Bools:
        return np.asarray(np.isin(self.predictors, predictors).any(axis=1))

    def involving_all(self, sets: Iterable[Sequence[int]]) -> Bools:
        """Which terms hold every predictor of at least one of the sets."""
        found = np.zeros(len(self), dtype=bool)
        for predictors in sets:
            found |= np.all([self.involving([each]) for each in predictors], axis=0)
        return found

    def factor_values(self, x: Floats) -> Floats:
        """Shape (factors, rows), from x of shape (predictors, rows)."""
        values = np.empty((len(self.factors), x.shape[1]))
        for (kind, predictor), positions in self._batches.items():
            factors = [self.factors[position] for position in positions]
            values[positions] = kind.evaluate_all(factors, x[predictor])
        return values

    @cached_property
    def _batches(self) -> dict[tuple[type[Factor], int], list[int]]:
        batches: dict[tuple[type[Factor], int], list[int]] = {}
        for position, factor in enumerate(self.factors):
            batches.setdefault((type(factor), factor.predictor), []).append(position)
        return batches

    def evaluate(self, x: Floats) -> Floats:
        """Shape (terms, rows)."""
        return products(self.factor_values(x), self.slots)

    def blocks(self, n_rows: int) -> list[slice]:
        """Runs of rows short enough for every term's values to be held at once."""
        return row_blocks(n_rows, max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // len(self)))

    def combine(self, coef: Floats, x: Floats) -> Floats:
        """coef @ the terms' values, which are never held whole."""
        etas = in_threads(lambda rows: coef @ self.evaluate(x[:, rows]), self.blocks(x.shape[1]))
        return np.concatenate(list(etas), axis=-1)

    def sums(self, weights: Floats, x: Floats) -> Floats:
        """Shape (sets, terms): the terms' values summed with each set of the rows' weights."""
        blocks = self.blocks(x.shape[1])
        return add_up(
            in_threads(lambda rows: weights[:, rows] @ self.evaluate(x[:, rows]).T, blocks)
        )

    def is_costly(self, n_rows: int) -> bool:
        """Whether their cross products take long enough for single precision to be worth it."""
        return n_rows * len(self) ** 2 > _COSTLY_PRODUCTS

    def cross_products(
        self, x: Floats, y: Floats, weight: Floats | None = None, rough: bool = False
    ) -> Floats:
        """[X y]'W[X y] for the matrix X of term values, in one pass that never holds X whole.

        If `rough` and costly, each block is multiplied in single precision. The diagonal is then
        raised by more than the rounding error, so that the result stays positive definite.
        """
        single = rough and self.is_costly(len(y))

        def of_block(rows: slice) -> Floats:
            values = np.empty((len(self) + 1, rows.stop - rows.start), "f4" if single else "f8")
            root = np.ones(values.shape[1]) if weight is None else np.sqrt(weight[rows])
            _multiply_factors(self.factor_values(x[:, rows]), self.slots, root, values)
            values[-1] = root * y[rows]
            return np.asarray(values @ values.T)

        total = np.zeros((len(self) + 1,) * 2)
        for block in in_threads(of_block, self.blocks(len(y))):
            total += block
        total[np.diag_indices_from(total)] *= 1 + single * _SINGLE_PRECISION_ERROR
        return total


def products(factor_values: Floats, slots: Ints) -> Floats:
    """Shape (terms, rows)."""
    values = np.empty((len(slots), factor_values.shape[1]), factor_values.dtype)
    _multiply_factors(factor_values, slots, np.ones(values.shape[1]), values)
    return values


@kernel
def _multiply_factors(factor_values: Floats, slots: Ints, multiplier: Floats, out: Floats) -> None:
    for term in range(len(slots)):
        product = out[term]
        for row in range(len(product)):
            product[row] = multiplier[row]
        for factor in slots[term]:
            if factor >= 0:
                values = factor_values[factor]
                for row in range(len(product)):
                    product[row] *= values[row]
