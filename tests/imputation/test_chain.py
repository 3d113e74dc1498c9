"""The chain of completed tables gives back what was true of the values that were lost."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import assert_within_error
from scipy.special import softmax

import bayint
from bayint._support.parallel import single_threaded_blas
from bayint.data.training import read_training
from bayint.families.clusters.groups import RowGroups
from bayint.families.clusters.likelihood import Clustered
from bayint.imputation.chain import Chain
from bayint.imputation.clusters import Intercepts, shared_values
from bayint.imputation.conditional import Conditional, Features
from bayint.imputation.donors import Donors
from bayint.posterior.imputing import _posed

COUNT = 20
STRAIGHT = bayint.LinkedShrinkage(curvature=False)


def completed_tables(table, **options):
    """Each has the encoded predictors in its rows."""
    training = read_training(table, "y", missing="impute", **options)
    with single_threaded_blas():
        chain = Chain(training, partial(_posed, STRAIGHT), np.random.default_rng(1))
        chain.settle(COUNT)
        return [chain.table(number) for number in range(COUNT)]


def assert_recovers(summary, true, tables):
    """Under the right model, the lost values are one more draw from the imputations' law."""
    found = np.array([summary(*each) for each in tables])
    assert_within_error(found.mean(axis=0) - summary(*true), found.std(axis=0, ddof=1) * 1.2)


def slopes(y, *columns, weights=1.0):
    design, root = np.column_stack([*columns, np.ones(len(y))]), np.sqrt(weights + 0 * y)
    return np.linalg.lstsq(design * root[:, None], y * root)[0][:-1]


def outcome_of(family, eta, rng):
    """Its columns, and the options that read them."""
    if family == "gaussian":
        return {"y": eta + 0.7 * rng.normal(size=len(eta))}, {}
    if family == "binomial":
        return {"y": 1.0 * (rng.logistic(size=len(eta)) < eta)}, {}
    time = rng.exponential(np.exp(-eta))
    return {"y": 1.0 * (time < 1), "time": np.minimum(time, 1)}, {"time": "time"}


def lost_by(lean, values, rng):
    return np.where(
        rng.logistic(size=len(lean)) + (lean - lean.mean()) / lean.std() > 0.5, np.nan, values
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial", "survival"])
def test_an_interaction_is_not_diluted(family):
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=(2, 2000))
    x += 0.5 * z
    outcome, options = outcome_of(family, 0.5 * x + 0.8 * x * z, rng)
    y = outcome["y"]
    tables = completed_tables(pd.DataFrame({"x": lost_by(y, x, rng), "z": z, **outcome}), **options)
    assert_recovers(lambda x, z: [*slopes(y, x, z, x * z), x.mean(), x.var()], (x, z), tables)


@pytest.mark.parametrize("argument", ["baseline_strata", "entry", "person_time"])
def test_a_value_follows_a_column_of_the_follow_up_that_is_no_predictor(argument):
    """As height follows sex, or blood pressure the age at entry. Else its slope is diluted."""
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=(2, 1500))
    group = rng.integers(1, 3, len(x))
    x += 2 * group - 3
    outcome, options = outcome_of("survival", 0.5 * x, rng)
    if argument == "person_time":
        outcome, options = {"y": rng.poisson(group * np.exp(0.3 * x))}, {"family": "poisson"}
    elif argument == "entry":
        outcome["time"] += group
    table = pd.DataFrame({"x": lost_by(z, x, rng), "z": z, "group": group, **outcome})
    tables = completed_tables(table, **options, **{argument: "group"})
    assert_recovers(lambda x, _: slopes(x, group), (x, z), tables)


def test_an_auxiliary_column_is_used_and_a_column_keeps_its_kind_of_values():
    rng = np.random.default_rng(0)
    dose = np.round(rng.lognormal(1, 1, 600)) * (rng.random(600) < 0.5)
    earlier, y = np.log1p(dose) + 0.2 * rng.normal(size=600), rng.normal(size=600)
    table = pd.DataFrame({"dose": lost_by(earlier, dose, rng), "earlier": earlier, "y": y})
    tables = completed_tables(table, auxiliary=["earlier"])
    assert set(np.ravel([each[0] for each in tables])) <= set(table.dose)
    assert_recovers(lambda x, _: [np.log1p(x).mean(), np.mean(x == 0)], (dose, None), tables)


@pytest.mark.parametrize("family", ["gaussian", "survival"])
def test_clustered_values_keep_their_likeness_and_their_slopes(family):
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(300), 5)
    level, own, intercept = rng.normal(size=(3, 300))[:, codes]
    x = 0.8 * level + 0.6 * rng.normal(size=len(codes))
    outcome, options = outcome_of(family, 0.7 * x + 0.7 * own + intercept, rng)
    y, hidden = outcome["y"], (rng.random(300) < 0.3)[codes] | (rng.random(len(codes)) < 0.2)
    table = pd.DataFrame({"x": lost_by(y, x, rng), "own": np.where(hidden, np.nan, own), **outcome})
    tables = completed_tables(table.assign(person=codes), cluster="person", **options)

    def summary(x, own):
        means = x.reshape(-1, 5).mean(axis=1)[codes]
        return [*slopes(y, x - means, means, own), means.var(), (x - means).var()]

    assert_recovers(summary, (x, own), tables)
    assert all(np.ptp(each[1].reshape(-1, 5), axis=1).max() == 0 for each in tables)


def test_a_column_belongs_to_the_clusters_only_on_evidence():
    clusters, values = RowGroups(np.repeat(np.arange(40), 2)), np.repeat(np.arange(40.0), 2)
    values[[0, 2, 3]] = np.nan
    assert shared_values(values, clusters)[:3] == pytest.approx([0, np.nan, 2], nan_ok=True)
    assert shared_values(np.append(values[:-1], 7), clusters) is None
    assert shared_values(1.0 * (values == 5), clusters) is None  # so rare that it may be chance


def test_intercepts_are_drawn_from_their_posterior():
    """Against a grid, for clusters that each have two events in three rows."""
    codes, eta = np.repeat(np.arange(4000), 3), np.tile([-2.0, -1.0, 0.0], 4000)
    table = pd.DataFrame({"x": eta, "y": np.tile([1, 0, 1], 4000)})
    rows = read_training(table, "y").likelihood
    intercepts = Intercepts(Clustered.of(rows, codes, 1.5).tuned(eta, 1.0))
    likeliest, rng = intercepts.likeliest(eta, 1.0), np.random.default_rng(0)
    drawn = intercepts.draw(rows, eta, likeliest, (1.0, 1.0), rng)[::3]
    grid, few = np.linspace(-8, 8, 400), rows.subset(np.arange(3))
    chances = softmax([few.at(eta[:3] + u, 1.0)[0].sum() - (u / 1.5) ** 2 / 2 for u in grid])
    powers = np.array([drawn, drawn**2])
    errors = powers.std(axis=1) / np.sqrt(len(drawn))
    assert_within_error(powers.mean(axis=1) - [chances @ grid, chances @ grid**2], errors)


@pytest.mark.parametrize("family", ["gaussian", "survival"])
def test_a_survey_that_samples_and_loses_values_by_design(family):
    """Its weights follow the outcome and the predictor, and the gaps follow its weights."""
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=(2, 20_000))
    outcome, options = outcome_of(family, 0.7 * x + 0.5 * x * z, rng)
    y = outcome["y"]
    lean = 0.5 * (y - y.mean()) / y.std() - 0.4 * x + 0.4 * rng.normal(size=len(x))
    table = pd.DataFrame({"x": x, "z": z, **outcome, "weight": np.exp(-lean)})
    table = table[rng.random(len(x)) < 0.08 / table.weight]
    x, z, y, weights = table[["x", "z", "y", "weight"]].to_numpy().T
    table = table.assign(x=lost_by(np.log(weights), x, rng))
    tables = completed_tables(table, survey=bayint.Survey(weights="weight"), **options)

    def summary(x, z):
        return [*slopes(y, x, z, x * z, weights=weights), np.average(x, weights=weights)]

    assert_recovers(summary, (x, z), tables)


def test_a_weight_counts_as_so_many_rows():
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(1, 300)), rng.integers(1, 4, 300)
    values, fits = features[0] + rng.normal(size=300), []
    donors = Donors.of_numbers(np.sort(values))
    for rows, own in ((np.arange(300), 1.0 * weights), (np.repeat(np.arange(300), weights), None)):
        fitted = Conditional(donors, values[rows], Features(features[:, rows], np.ones(1)), own)
        fitted.refit(values[rows], features[:, rows], tolerance=1e-8)
        fits.append(fitted.draw(np.random.default_rng(1)))
    assert fits[0] == pytest.approx(fits[1], abs=1e-6)
