"""Maths that could be wrong without any other test noticing."""

import numpy as np
import pytest
from helpers import assert_within_error, friedman
from numpy.testing import assert_allclose

from bayint import RuleEnsemble
from bayint.data.training import read_training
from bayint.shapley.estimated.coalitions import _pairs, choose_coalitions


@pytest.mark.parametrize(("n_players", "most"), [(10, 500), (11, 1000)], ids=["even", "odd"])
def test_sampled_coalitions_credit_a_team_with_its_whole_prize(n_players, most):
    """Any weights solve a two-way game. Larger teams need those of the Shapley kernel.

    Least squares on a sample is a little biased, but its equations are not. So they must hold on
    average at the true values, and exactly at those that are found.
    """
    teams = np.arange(n_players)[:, None] < np.array([3, 4, 5, 6])

    def equations_at_the_truth(seed):
        pairs = _pairs(n_players, most // 2 - 1, np.random.default_rng(seed))
        halves, weights, _ = map(np.array, zip(*pairs, strict=True))
        members, weights = np.vstack([halves, ~halves]), np.tile(weights, 2)
        worth = 1.0 * (members @ (1 * teams) == teams.sum(axis=0))
        weighted = (members - members.mean(axis=1, keepdims=True)).T * weights
        if seed < 3:
            operator = choose_coalitions(n_players, most, np.random.default_rng(seed)).operator
            found = operator @ np.vstack([worth, np.ones(4)])
            assert_allclose(found.sum(axis=0), 1)
            assert_allclose(weighted @ (worth - members @ found), 0, atol=1e-12)
        return np.sum(teams * (weighted @ (worth - members @ (teams / teams.sum(axis=0)))), axis=0)

    sums = np.array([equations_at_the_truth(seed) for seed in range(100)])
    assert_within_error(sums.mean(axis=0), sums.std(axis=0, ddof=1) / np.sqrt(len(sums)))


@pytest.mark.parametrize("sd", [3, None], ids=["gaussian", "binomial"])
def test_the_knee_of_tau_lets_a_rule_escape_for_every_ten_rows(sd):
    """Both engines are given the same knee, so their agreement cannot check it."""
    data = friedman(300, sd)
    table = read_training(data, "y")
    model = RuleEnsemble(rules=[[("x0", ">", 0.3), ("x1", ">", 0.5)]], smooth=True)
    prior = model.plan(table, table.likelihood, np.random.SeedSequence(0)).prior

    rows = len(data) * (1 if sd else 4 * data.y.mean() * (1 - data.y.mean()))
    escaping = prior.tau_knee * prior.rule_scale.sum()
    assert escaping == pytest.approx(rows / 10)
