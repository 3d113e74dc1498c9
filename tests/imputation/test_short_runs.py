"""A copy that starts from another's draws still has its own posterior."""

import numpy as np
import pytest
from helpers import assert_same_distribution, cohort

import bayint
from bayint.data.training import read_training
from bayint.engines.gibbs import driver, short_runs
from bayint.engines.records import Settings
from bayint.posterior.imputing import _posed, _unjudged


@pytest.mark.parametrize("options", [{}, {"time": "time"}])
def test_a_start_from_other_draws_leaves_the_posterior_alone(options, monkeypatch):
    table = cohort(1200, binary=True).assign(time=np.arange(1, 1201))
    training = read_training(table, "y", predictors=["age", "smoker"], **options)
    rng, seeds = np.random.default_rng(0), np.random.SeedSequence(0).spawn(3)
    problem = _posed(bayint.LinkedShrinkage(curvature=False), training, seeds[0])
    first, second = (Settings(2, 1500, None, seed, False) for seed in seeds[1:])
    plain, _ = driver.sample_by_gibbs(problem, first, _unjudged)
    near = short_runs.rough_draws(problem, rng).coef[0]
    monkeypatch.delattr(driver, "sample_by_gibbs")
    started, found = short_runs.sample_near(near + near.std(axis=0), problem, second, _unjudged)
    assert found.route == "resampled"
    assert_same_distribution(plain.coef, started.coef)
