"""After either engine: draw the baseline hazard, if the likelihood had one integrated out."""

from dataclasses import replace

import numpy as np

from bayint.engines.records import Draws, Problem, Settings
from bayint.families.survival.baseline import Baseline


def with_baseline(
    problem: Problem, draws: Draws, settings: Settings
) -> tuple[Draws, Baseline | None]:
    rng = np.random.default_rng(settings.seed.spawn(1)[0])
    flat = draws.coef.reshape(-1, len(problem.terms))
    coef, baseline = problem.likelihood.completed(problem.terms, problem.x, flat, rng)
    return replace(draws, coef=coef.reshape(draws.coef.shape)), baseline
