import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayint._support.far_values import usual_range


@pytest.mark.parametrize("n_rows", [40, 1000, 50_000])
@pytest.mark.parametrize("codes", [[999], [-99], [999, -99], [777, 999, 9999]], ids=str)
@pytest.mark.parametrize("share", [0, 0.05], ids=["a row each", "5% of rows"])
@pytest.mark.parametrize("whole", [False, True], ids=["fractions", "whole numbers"])
def test_missing_codes_are_left_out(n_rows, codes, share, whole):
    usual = np.random.default_rng(0).uniform(18, 80, n_rows).round(0 if whole else 9)
    coded = np.resize(codes, max(len(codes), int(share * n_rows)))
    assert usual_range(np.sort(np.append(usual, coded))) == (usual.min(), usual.max())


@pytest.mark.parametrize("n_levels", [2, 3, 4, 5, 7])
def test_a_code_among_the_few_values_of_a_scale_is_left_out(n_levels):
    answers = np.random.default_rng(0).integers(1, n_levels + 1, 500)
    assert usual_range(np.sort(np.append(answers, [999.0] * 10))) == (1, n_levels)


@pytest.mark.parametrize(
    "counts",
    [{0: 970, 1: 20, 2: 7, 3: 3}, {0: 950, 5: 30, 20: 20}, {1: 500, 2: 450, 5: 50}, {7: 30}],
    ids=str,
)
def test_gaps_among_few_distinct_values_say_nothing(counts):
    ordered = np.repeat([*counts], [*counts.values()]).astype(float)
    assert usual_range(ordered) == (min(counts), max(counts))


@pytest.mark.parametrize("n_rows", [1000, 100_000])
def test_a_long_tail_loses_at_most_a_few_rows(n_rows):
    rng = np.random.default_rng(0)
    for values in (
        rng.lognormal(0, 1.5, n_rows),
        rng.standard_t(3, n_rows),
        rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.03),
    ):
        low, high = usual_range(np.sort(values))
        assert np.sum((values < low) | (values > high)) <= 4


@given(st.lists(st.integers(-(10**4), 10**4) | st.integers(0, 9), min_size=1, max_size=80))
def test_any_column_keeps_most_rows_whatever_its_units_or_direction(values):
    ordered = np.sort(values).astype(float)
    low, high = usual_range(ordered)
    assert max(np.sum(ordered < low), np.sum(ordered > high)) <= 0.1 * len(ordered) + 1
    assert usual_range(7 - 1024 * ordered[::-1]) == (7 - 1024 * high, 7 - 1024 * low)
