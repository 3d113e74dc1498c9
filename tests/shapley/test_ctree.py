from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from bayint.datasets import load_nhanes
from bayint.shapley.estimated import permutation_tests
from bayint.shapley.estimated.ctree import TreeGrower

REFERENCE = Path(__file__).parents[1] / "reference"


def coded(table):
    numeric = table.select_dtypes("number")
    x = [table[name] if name in numeric else pd.factorize(table[name])[0] for name in table]
    n_levels = [0 if name in numeric else table[name].nunique() for name in table]
    return np.array(x, dtype=float), np.array(n_levels)


def mixed(seed, n_rows, dependence=1.0):
    """Three numeric columns, a copy of the first, a constant, and 4 and 15 levels."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(5, n_rows)) + dependence * rng.normal(size=n_rows)
    numbers = np.round(8 * z[:3])
    levels = np.floor(special.ndtr(z[3:] / 2) * [[4], [15]])
    x = np.vstack([numbers, 3 * numbers[0], np.ones(n_rows), levels])
    return x, np.array([0, 0, 0, 0, 0, 4, 15])


def test_splits_and_leaves_are_partykits():
    tables = {
        "nhanes": load_nhanes().head(1000),
        "simulated": pd.read_csv(REFERENCE / "ctree_simulated.csv.gz"),
    }
    for case in pd.read_csv(REFERENCE / "ctree_partykit.csv.gz", na_filter=False).itertuples():
        table = tables[case.data]
        x, n_levels = coded(table)
        tree = TreeGrower.of(x, n_levels).grow(table.columns.isin(case.known.split("+")))
        splits = [
            table.columns[column] + ("" if n_levels[column] else f":{tree.cuts[cut]:.15g}")
            for column, cut in zip(tree.columns, tree.first_cut[:-1], strict=True)
            if column >= 0
        ]
        assert sorted(splits) == sorted(case.splits.split()), case.known
        expected = pd.factorize(np.array(case.leaves.split()))[0]
        np.testing.assert_array_equal(pd.factorize(tree.leaves(x))[0], expected)


@pytest.mark.parametrize("column", [2, 6])
def test_p_value_is_that_of_the_papers_quadratic_form(column):
    n = 120
    x, n_levels = mixed(0, n, dependence=0.5)
    columns = [0, 1, 3, 4, 5, column]
    blocks = [np.eye(n_levels[j])[x[j].astype(int)] if n_levels[j] else x[[j]].T for j in columns]
    g, h = blocks[-1], np.hstack(blocks[:-1])
    excess = (g.T @ h - np.outer(g.sum(0), h.mean(0))).ravel()
    spread = (n * g.T @ g - np.outer(g.sum(0), g.sum(0))) / (n - 1)
    covariance = np.kron(spread, np.cov(h.T, bias=True))
    statistic = excess @ np.linalg.pinv(covariance, rtol=1e-10) @ excess
    expected = stats.chi2.logsf(statistic, np.linalg.matrix_rank(covariance, rtol=1e-10))

    table = permutation_tests.Table(x[columns], n_levels[columns], np.ones(6), 5)
    found = permutation_tests.log_p_values(permutation_tests.summarise(table, np.arange(n)), 5)
    assert found[-1] == pytest.approx(expected, rel=1e-7)


def test_chi_square_tail_also_where_it_underflows():
    tail = permutation_tests.log_chi_square_tail
    for degrees in [1, 2, 7, 300, 250_000]:
        for p in [0.99, 0.5, 0.05, 1e-10, 1e-200]:
            assert tail(stats.chi2.isf(p, degrees), degrees) == pytest.approx(np.log(p), rel=1e-6)
    assert tail(1e6, 1) == pytest.approx(np.log(2) + special.log_ndtr(-1e3), rel=1e-12)


def test_independent_columns_split_at_the_significance_level():
    known, n_trees = np.array([0, 1, 1, 0, 0, 1, 0], dtype=bool), 3000
    growers = (TreeGrower.of(*mixed(seed, 400, dependence=0)) for seed in range(n_trees))
    rate = np.mean([len(grower.grow(known).columns) > 1 for grower in growers])
    assert abs(rate - 0.05) < 4 * np.sqrt(0.05 * 0.95 / n_trees)


@given(st.integers(0, 999), st.integers(1, 600), st.lists(st.booleans(), min_size=7, max_size=7))
def test_leaves_are_large_enough_and_ignore_units_and_responses(seed, n_rows, known):
    (x, n_levels), known = mixed(seed, n_rows), np.array(known)
    tree = TreeGrower.of(x, n_levels).grow(known)
    leaves = tree.leaves(np.where(known[:, None], x, np.nan))
    assert np.bincount(leaves, minlength=np.sum(tree.columns < 0)).min() >= min(7, n_rows)
    x[:5] = x[:5] * [[1e9], [1e-9], [1], [1e-200], [0.1]] + [[0], [0], [1e12], [0], [0.3]]
    np.testing.assert_array_equal(TreeGrower.of(x, n_levels).grow(known).leaves(x), leaves)


@pytest.mark.parametrize("n_levels", [6, 500])
def test_levels_are_grouped_and_an_absent_one_joins_the_larger_child(n_levels):
    levels = np.repeat(np.arange(1.0, n_levels), 10)
    x = np.array([levels, levels % 3 == 1])
    tree = TreeGrower.of(x, np.array([n_levels, 0])).grow(np.array([True, False]))
    every_level = np.array([np.arange(n_levels), np.zeros(n_levels)])
    np.testing.assert_array_equal(tree.leaves(every_level), every_level[0] % 3 != 1)
