"""The tests that a check is made of, on residuals with a known law."""

import numpy as np
import pytest
import statsmodels.api as sm
from helpers import FALSE_ALARM
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayint.checks.groups import Groups, Scores
from bayint.checks.influence import _apart
from bayint.checks.interactions import contrasts_of, missed_interactions
from bayint.data.columns import Numeric

NOISES = {
    "normal": lambda x, rng: rng.normal(size=len(x)),
    "skewed and unequal": lambda x, rng: (rng.exponential(size=len(x)) - 1) * np.exp(x / 2),
    "heavy-tailed": lambda x, rng: rng.standard_t(3, len(x)),
    "rare events": lambda x, rng: (rng.random(len(x)) < 0.03) - 0.03,
}


def contrasts(x):
    groups = [Groups.of_number(values, len(values)) for values in x]
    return [c for j, each in enumerate(groups) for c in contrasts_of(j, Numeric(j, 0, 1), each)]


@given(st.lists(st.integers(0, 12), min_size=2, max_size=500))
def test_groups_rise_keep_ties_together_and_are_never_empty(numbers):
    values = np.array(numbers, dtype=float) ** 3 // 500
    groups, order = Groups.of_number(values, len(values)), np.argsort(values)
    steps = np.diff(groups.codes[order].astype(int))
    assert (steps >= 0).all()
    assert not steps[np.diff(values[order]) == 0].any()
    assert groups.counts.all()
    assert (len(groups.counts) > 1) == (np.ptp(values) > 0)


@pytest.mark.parametrize("noise", NOISES)
def test_pure_noise_raises_few_alarms(noise):
    rng, n_trials, level = np.random.default_rng(0), 200, 0.05
    x = rng.normal(size=(4, 600))
    offered, groups, alarms = contrasts(x), Groups.of_number(x[0], 600), np.zeros(3)
    for _ in range(n_trials):
        scores = Scores(NOISES[noise](x[0], rng), np.ones(600))
        misfits = [missed_interactions(offered, scores, order)[0] for order in (2, 3)]
        alarms += [each.p_value < level for each in (scores.between(groups), *misfits)]
    assert alarms.max() <= stats.binom.isf(FALSE_ALARM, n_trials, level)


def test_a_triple_has_the_z_and_size_of_least_squares():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(5, 9000)) + rng.normal(size=9000) > 0.3) * 1.0
    a, b, c = x[[0, 2, 3]]
    lower = np.column_stack([np.ones(9000), a, b, c, a * b, a * c, b * c])
    y = 0.6 * a * b * c + rng.normal(size=9000)
    small, full = sm.OLS(y, lower).fit(), sm.OLS(y, np.column_stack([lower, a * b * c])).fit()
    found = missed_interactions(contrasts(x), Scores(small.resid, np.ones(9000)), 3)[0]
    assert found.predictors == (0, 2, 3)
    assert stats.norm.isf(found.p_value / 10 / 2) == pytest.approx(full.tvalues[-1], rel=0.04)
    assert found.size == pytest.approx(np.std(full.fittedvalues - small.fittedvalues))


def test_a_heavy_tail_is_not_set_apart_but_outliers_are():
    rng, n_trials = np.random.default_rng(0), 2000
    alarms = sum(_apart(1 + rng.pareto(2, 200), 40, 0.05).size > 0 for _ in range(n_trials))
    assert stats.binomtest(alarms, n_trials, 0.05).pvalue > FALSE_ALARM
    sizes = np.abs(np.append(rng.normal(size=1000), [14, -15, 16]))
    assert _apart(sizes, 40, 0.01).tolist() == [1002, 1001, 1000]
