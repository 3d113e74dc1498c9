import os

import matplotlib.pyplot as plt
import pytest
from helpers import cohort, quick_fit
from hypothesis import settings

import bayint
from bayint.engines.stan.cmdstan import find_cmdstan

plt.switch_backend("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def cmdstan():
    try:
        return find_cmdstan()
    except RuntimeError:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip("CmdStan is not installed; `make test` provides it")


@pytest.fixture(params=["gibbs", "stan"])
def engine(request):
    if request.param == "stan":
        request.getfixturevalue("cmdstan")
    return request.param


@pytest.fixture
def data():
    return cohort()


@pytest.fixture(scope="session")
def gaussian_fit():
    return quick_fit(cohort(), "y")


@pytest.fixture(scope="session")
def binomial_fit():
    return quick_fit(cohort(binary=True), "y")


@pytest.fixture(params=["gaussian_fit", "binomial_fit"])
def any_fit(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=["linked", "rules"])
def model(request):
    rules = bayint.RuleEnsemble(n_trees=20, max_rules=60)
    return rules if request.param == "rules" else bayint.LinkedShrinkage()


@pytest.fixture(scope="session", params=["gaussian", "binomial"])
def every_fit(request, model):
    """Each model with each family."""
    return quick_fit(cohort(binary=request.param == "binomial"), "y", model=model)
