"""From trees to candidate rules, and from candidates to those worth a coefficient."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from bayint._support.arrays import Bools, Floats
from bayint.models.rules.bins import Bins, Ordering
from bayint.models.rules.conditions import Condition, Rule
from bayint.models.rules.forest import Grown
from bayint.models.rules.trees import Split

Masks = tuple[tuple[int, int], ...]  # a rule as (feature, mask of bins), by feature


def ranked_rules(bins: Bins, forest: Iterable[Grown], n_first: int) -> Iterator[Rule]:
    """By the number of trees that hold them: `n_first` on one predictor, then those on several.

    Without that limit, many predictors would leave no room for any interaction.
    """
    counts: Counter[Masks] = Counter()
    for tree, ordering in forest:
        counts.update(dict.fromkeys(_subsets_of_paths(tree, ordering, [()]), 1))
    condition = cache(bins.condition)
    ranked = [masks for masks, _ in counts.most_common()]
    single = [masks for masks in ranked if len(masks) == 1]
    for masks in (
        single[:n_first] + [masks for masks in ranked if len(masks) > 1] + single[n_first:]
    ):
        if all(mask for _, mask in masks):
            yield tuple(condition(*each) for each in masks)


def _subsets_of_paths(
    node: Split | None, ordering: Ordering, above: list[Masks]
) -> Iterator[Masks]:
    """Every subset of the conditions on a path, given those of the path so far."""
    if node is not None:
        left, right = ordering.sides(node.feature, node.threshold)
        for child, mask in ((node.right, right), (node.left, left)):
            longer = [_narrowed(masks, node.feature, mask) for masks in above]
            yield from longer
            yield from _subsets_of_paths(child, ordering, above + longer)


def _narrowed(masks: Masks, feature: int, mask: int) -> Masks:
    merged = dict(masks)
    merged[feature] = merged.get(feature, mask) & mask
    return tuple(sorted(merged.items()))


class RuleFilter:
    """Passes the rules that add something to the linear terms and the rules before them."""

    def __init__(
        self, x: Floats, linear: Floats, least_rows: int, rng: np.random.Generator
    ) -> None:
        self._least_rows = least_rows
        self._seen: set[tuple[tuple[int, ...], bytes]] = set()
        vectors, sizes, _ = np.linalg.svd(linear.T, full_matrices=False)
        # A rule in the linear terms' span is orthogonal to this, and almost surely no other is.
        probe = rng.normal(size=x.shape[1])
        span = vectors[:, sizes > 1e-10 * sizes[0]]
        self._probe = probe - span @ (probe @ span)

        @cache
        def rows_of(condition: Condition) -> Bools:
            return condition(x[condition.predictor]) > 0

        self._rows_of = rows_of

    def objection(self, rule: Rule) -> str | None:
        """Why the rule is left out; or None, and it is remembered."""
        rows = np.logical_and.reduce([self._rows_of(condition) for condition in rule])
        count = np.count_nonzero(rows)
        if min(count, len(rows) - count) < self._least_rows:
            return f"it holds for {count:,} of the {len(rows):,} rows"
        predictors = tuple(condition.predictor for condition in rule)
        key = predictors, np.packbits(rows ^ rows[0]).tobytes()
        if key in self._seen:
            return "an earlier rule on the same predictors picks the same rows, or just the others"
        if abs(self._probe @ rows) < 1e-9 * np.sqrt(len(rows)):
            return "the linear terms already express it"
        self._seen.add(key)
        return None
