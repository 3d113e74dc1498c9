"""The tree grower, against scikit-learn's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeRegressor

from bayint.models.rules.growing import Binned, Limits, Tree

IN_ORDER = np.tile(np.arange(8), (4, 1))


@given(seed=st.integers(0, 1000), leaf=st.integers(15, 120), depth=st.integers(1, 5))
def test_it_grows_the_tree_of_scikit_learn(seed, leaf, depth):
    rng = np.random.default_rng(seed)
    codes, ranks = rng.integers(8, size=(4, 300), dtype=np.uint16), rng.permuted(IN_ORDER, axis=1)
    inputs, sample = np.take_along_axis(ranks, codes, axis=1).T, rng.integers(300, size=200)
    y = rng.normal(size=200) + (inputs[sample, 0] > 3) * inputs[sample, 1]
    tree = Tree.grown(Binned(codes, ranks), sample, y, Limits(4, leaf, depth), rng)
    peer = DecisionTreeRegressor(min_samples_leaf=leaf, max_depth=depth).fit(inputs[sample], y)
    assert_allclose(tree.predict(np.arange(300)), peer.predict(inputs), atol=1e-12)


def test_features_are_tried_at_random_until_one_varies():
    rng = np.random.default_rng(0)
    codes = rng.integers(8, size=(4, 100), dtype=np.uint16)
    codes[2] = 0
    given = Binned(codes, IN_ORDER), np.arange(100), codes[0] + rng.normal(size=100)
    roots = [Tree.grown(*given, Limits(1, 5, 1), rng).splits().feature for _ in range(300)]
    assert_allclose(np.bincount(roots), [100, 100, 0, 100], atol=4 * np.sqrt(300 * 2 / 9))
