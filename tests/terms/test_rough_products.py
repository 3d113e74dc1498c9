"""Fits whose pilots and surrogates are in single precision, as those of large tables are."""

import pytest
from helpers import assert_same_distribution, cohort, fit_by, inside

import bayint
from bayint.terms import terms


@pytest.mark.parametrize("hazard", ["a column is there twice", "the error is far larger"])
def test_a_rough_surrogate_leaves_the_posterior_alone(hazard, monkeypatch):
    table = cohort(1500, binary=True)
    if "twice" in hazard:
        table["months"] = 12 * table.age
    else:
        monkeypatch.setattr(terms, "_SINGLE_PRECISION_ERROR", 0.02)
    model = bayint.LinkedShrinkage(curvature=False)

    def etas():
        posterior = inside(fit_by("resampled", table, "y", model=model))
        return posterior.eta(posterior.training.x[:, :10]).T.reshape(4, -1, 10)

    exact = etas()
    monkeypatch.setattr(terms, "_COSTLY_PRODUCTS", 0)
    assert_same_distribution(etas(), exact)
