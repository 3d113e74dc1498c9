"""Maths that could be wrong without any other test noticing."""

import numpy as np
import pytest
from helpers import assert_within_error, friedman

from bayint import RuleEnsemble
from bayint.data.training import read_training
from bayint.shapley.estimated.coalitions import choose_coalitions


@pytest.mark.parametrize(("n_players", "most"), [(10, 500), (11, 1000)], ids=["even", "odd"])
def test_sampled_coalitions_credit_a_team_with_its_whole_prize(n_players, most):
    """Any weights solve a two-way game. Larger teams need those of the Shapley kernel."""
    rng, team_sizes = np.random.default_rng(0), (3, 4, 5, 6)

    def credit_of_each_team():
        coalitions = choose_coalitions(n_players, most, rng)
        return [
            coalitions.operator[:size].sum(axis=0) @ coalitions.members[:, :size].all(axis=1)
            for size in team_sizes
        ]

    credit = np.array([credit_of_each_team() for _ in range(60)])
    error = credit.std(axis=0, ddof=1) / np.sqrt(len(credit))
    # Doubled, since least squares on a sample is itself biased, here by about a fifth of its sd.
    assert_within_error(credit.mean(axis=0) - 1, 2 * error)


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
