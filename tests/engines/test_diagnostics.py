import numpy as np
import pytest
from arviz_stats.base import array_stats
from helpers import fit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn.datasets import load_diabetes

import bayint
from bayint.engines.diagnostics import Diagnostics, r_hat_and_ess
from bayint.engines.gibbs import running as gibbs


@given(
    chains=st.integers(2, 5),
    length=st.integers(200, 601),
    correlation=st.floats(-0.7, 0.9),
    spread=st.floats(1, 3),
)
def test_r_hat_and_ess_are_arvizs(chains, length, correlation, spread):
    noise = np.random.default_rng(length).standard_t(3, size=(20, chains, length))
    draws = lfilter([1], [1, -correlation], noise)
    draws[:, 0] *= spread
    r_hat, ess = r_hat_and_ess(draws)
    assert_allclose(r_hat, array_stats.rhat(draws), rtol=1e-3)  # ArviZ averages tied ranks
    assert_allclose(ess, array_stats.ess(draws), rtol=0.02)


def test_chains_that_disagree_are_caught():
    draws = np.random.default_rng(0).normal(size=(1, 4, 500))
    draws[:, 0] += 1
    r_hat, ess = r_hat_and_ess(draws)
    assert r_hat > 1.05
    assert ess < 100


@pytest.mark.parametrize(
    ("figures", "problem"),
    [
        ((1.021, 1000, 0), "R-hat is 1.021"),
        ((np.nan, 1000, 0), "R-hat is nan"),
        ((1.0, 399, 0), "ESS is 399, under 400"),
        ((1.0, 1000, 3), "3 divergent"),
    ],
)
def test_each_limit_counts(figures, problem):
    diagnostics = Diagnostics(*figures, chains=4)
    assert not diagnostics.converged
    assert [problem in found for found in diagnostics.problems()] == [True]


def test_a_short_run_warns_with_the_remedy(data, engine):
    with pytest.warns(bayint.ConvergenceWarning, match=r"ESS is \d+, under 400.*draws=1000"):
        fitted = fit(data, "y", draws=20, engine=engine)
    assert "NOT CONVERGED" in repr(fitted)


def test_divergences_warn_with_the_remedy(cmdstan, data):
    with pytest.warns(bayint.ConvergenceWarning, match=r'divergent.*engine="gibbs"'):
        fit(data, "y", engine="stan", warmup=0, draws=50)


def test_gibbs_thins_by_itself_until_it_converges(monkeypatch):
    data = load_diabetes(as_frame=True).frame
    assert fit(data, "target", draws=250).diagnostics.converged
    monkeypatch.setattr(gibbs, "_THINNING_CAPS", (1, 1))
    with pytest.warns(bayint.ConvergenceWarning):
        fit(data, "target", draws=250)
