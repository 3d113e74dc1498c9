import os
from itertools import product

import matplotlib.pyplot as plt
import pytest
from helpers import cohort, family_fit, fit_by, quick_fit
from hypothesis import settings

import bayint
from bayint.engines.stan.cmdstan import find_cmdstan

MODELS = {
    "linked": bayint.LinkedShrinkage(),
    "rules": bayint.RuleEnsemble(n_trees=20, max_rules=60),
}

plt.switch_backend("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _share_the_compiling():
    """Two workers each compile one model's kernels, and later load the other's from the cache."""
    models = dict(zip(["gw0", "gw1"], MODELS.values(), strict=True))
    if model := models.get(os.environ.get("PYTEST_XDIST_WORKER")):
        quick_fit(cohort(), "y", model=model)
        for route in ("resampled", "exact"):
            fit_by(route, cohort(binary=True), "y", quick_fit, model=model)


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


@pytest.fixture(scope="session")
def poisson_fit():
    return family_fit("poisson")


@pytest.fixture(params=["gaussian_fit", "binomial_fit", "poisson_fit"])
def any_fit(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=list(MODELS))
def model(request):
    return MODELS[request.param]


@pytest.fixture(
    scope="session",
    params=[
        *product(MODELS, ["gaussian", "binomial"]),
        ("linked", "poisson"),
        ("rules", "negative_binomial"),
        ("linked", "gamma"),
    ],
    ids="-".join,
)
def every_fit(request):
    """Each model with each link, and so each family at least once."""
    model, family = request.param
    return family_fit(family, model=MODELS[model])
