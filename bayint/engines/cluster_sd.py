"""After either engine: draw the sd of the clusters' intercepts, which it took as given.

The coefficients follow it to first order. In a logistic model, for one, they grow with it.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline

from bayint._support.arrays import Floats
from bayint.engines.records import Draws, Problem, shape_and_dispersion
from bayint.families.clusters.likelihood import Clustered
from bayint.models.cluster_sd import SdProfile, likeliest

_GRID = np.array([-8, -5.5, -3.5, -2, -1, 0, 1, 2, 3.5, 5.5])  # in standard errors from the mode
_SPREAD_DRAWS = 256
# The engine runs again if the mode lies further from the sd that it was given than this, and than a
# standard error; or if the coefficients would move by more than so many of their sds.
_FAR_LOG_SD, _FAR_SHIFT = 0.12, 2.0


class SdPosterior:
    """On the standardised scale."""

    def __init__(self, problem: Problem, likelihood: Clustered, draws: Draws) -> None:
        terms, x, self._draws = problem.terms, problem.x, draws
        flat, (shape, dispersion) = draws.coef.reshape(-1, len(terms)), shape_and_dispersion(draws)
        mean = flat.mean(axis=0)
        distances, eta = flat - mean, terms.combine(mean, x)
        some = distances[:: max(1, len(flat) // _SPREAD_DRAWS)]
        spread = some / math.sqrt(len(some) * dispersion)
        self._profile = profile = SdProfile.of(likelihood, terms, x, eta, shape, spread)
        self._given, likelihood = math.log(likelihood.sd), profile.likelihood
        score = terms.sums(likelihood.slopes_in_progress(eta, shape)[None], x)[0] / dispersion
        along = distances @ score
        self._shift, self._gain = along @ distances / len(flat), float(along @ along / len(flat))
        self._mode = likeliest(self._density, likelihood.sd, profile.error)

    def _progress(self, log_sd: float) -> float:
        return float(self._profile.likelihood.progress(math.exp(log_sd)))

    def _density(self, log_sd: float) -> float:
        return self._profile.density(log_sd) + self._gain * self._progress(log_sd) ** 2 / 2

    def better_likelihood(self) -> Clustered | None:
        """That at the mode, if the engine's sd was too far from there."""
        profile = self._profile
        is_far = abs(self._mode - self._given) > max(_FAR_LOG_SD, profile.error)
        if is_far or self._gain * self._progress(self._mode) ** 2 > _FAR_SHIFT**2:
            return profile.likelihood.with_sd(math.exp(self._mode)).tuned(
                profile.eta, profile.shape
            )
        return None

    def added_to_draws(self, rng: np.random.Generator) -> Draws:
        draws, grid = self._draws, self._mode + self._profile.error * _GRID
        fine = np.linspace(grid[0], grid[-1], 500)
        density = CubicSpline(grid, [self._density(at) for at in grid])(fine)
        masses = np.exp(density - density.max())
        cumulative = (np.cumsum(masses) - masses / 2) / masses.sum()
        log_sd: Floats = np.interp(rng.random(draws.coef.shape[:2]), cumulative, fine)
        progress = self._profile.likelihood.progress(np.exp(log_sd))
        scales = draws.scales | {"cluster_sd": np.exp(log_sd) * draws.scales.get("sigma", 1.0)}
        return replace(draws, coef=draws.coef + progress[..., None] * self._shift, scales=scales)
