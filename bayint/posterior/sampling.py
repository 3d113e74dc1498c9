"""From a training table to its `Posterior`: the plan, an engine, and the steps that follow it."""

from dataclasses import replace

import numpy as np

from bayint._support.progress import stage
from bayint.data.training import Training
from bayint.engines.baselines import with_baseline
from bayint.engines.cluster_sd import SdPosterior
from bayint.engines.diagnostics import Diagnostics
from bayint.engines.records import Draws, Engine, Problem, Settings
from bayint.families.clusters.likelihood import Clustered
from bayint.models.cluster_sd import SdEstimator
from bayint.models.model import Model, Plan
from bayint.posterior.by_units import baseline_by_units
from bayint.posterior.convergence import diagnoser
from bayint.posterior.posterior import Posterior
from bayint.posterior.robust import robust_draws

_MOST_RUNS = 3  # of an engine, while the clusters' sd turns out far from the one it was given


def planned(training: Training, model: Model, seed: np.random.SeedSequence) -> Plan:
    if training.clusters is None:
        return model.plan(training, training.likelihood, seed)
    estimator = SdEstimator(training.columns, training.x, training.likelihood, training.clusters)
    plan = model.plan(training, estimator.likelihood, seed)
    if plan.rough_eta is not None:
        estimator.fit(beside=plan.rough_eta)
    return plan._replace(rough_eta=estimator.eta, cluster_sd=estimator.likelihood.sd)


def problem_of(training: Training, plan: Plan) -> Problem:
    likelihood = training.likelihood
    if training.clusters is not None and plan.rough_eta is not None:
        clustered = Clustered.of(likelihood, training.clusters, plan.cluster_sd)
        likelihood = clustered.tuned(plan.rough_eta, clustered.best_shape(plan.rough_eta))
    return Problem(plan, training.x, likelihood)


def sampled_posterior(
    training: Training, plan: Plan, engine: Engine, settings: Settings, robust: bool
) -> Posterior:
    problem, draws, diagnostics = _sampled(problem_of(training, plan), engine, settings)
    outcome, units, robustness, before = problem.likelihood.outcome, training.units, None, None
    if robust and (units or training.family.free_variance):
        with stage("Making the intervals robust", settings.progress):
            coef, robustness = robust_draws(problem, draws, units)
        before, draws = draws.in_data_units(outcome).coef, replace(draws, coef=coef)
    completed, baseline = with_baseline(problem, draws, settings)
    if baseline and units:
        rng = np.random.default_rng(settings.seed.spawn(1)[0])
        baseline = baseline_by_units(problem, draws, baseline, units if robust else None, rng)
    return Posterior(
        columns=problem.plan.columns or training.columns,
        family=training.family,
        design=problem.plan.design,
        draws=completed.in_data_units(outcome),
        diagnostics=diagnostics,
        n_rows=len(training.y),
        n_dropped=training.n_dropped,
        training=training,
        robust=robustness,
        sampled_coef=None if baseline else before,  # which the baseline's draws would not go with
        baseline=baseline,
        grouping=units.grouping if units else None,
        robust_by_units=robust and units is not None,
    )


def _sampled(
    problem: Problem, engine: Engine, settings: Settings
) -> tuple[Problem, Draws, Diagnostics]:
    diagnose = diagnoser(problem.plan.design, problem.x)
    for run in range(1, _MOST_RUNS + 1):
        draws, diagnostics = engine(problem, settings, diagnose)
        if not isinstance(problem.likelihood, Clustered):
            return problem, draws, diagnostics
        sd = SdPosterior(problem, problem.likelihood, draws)
        if run == _MOST_RUNS or (better := sd.better_likelihood()) is None:
            break
        problem = problem._replace(likelihood=better)
    rng = np.random.default_rng(settings.seed.spawn(1)[0])
    return problem, sd.added_to_draws(rng), diagnostics
