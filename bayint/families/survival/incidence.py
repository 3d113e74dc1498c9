"""Absolute risks, from the hazards of an event and of the causes that compete with it."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from bayint._support.arrays import Floats, Ints
from bayint._support.compiled import kernel
from bayint._support.elementary import exp
from bayint.families.survival.baseline import Baseline

_LARGEST_ETA = 300.0  # a hazard times a baseline is then still finite
_SERIES_BELOW = 1e-3
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


class Incidence:
    """The risk of the event by each of some times, for any rows.

    Every hazard is constant between the knots of all causes. There, of those who enter a step
    alive, the share h_1 / h (1 - exp(-h)) have the event, where h adds up the causes' hazards.

    Parameters
    ----------
    baselines
        Each cause's, that of the event first, with their draws paired.
    times
        In any order. They are not checked against the follow-up.
    since
        The risk is that of someone alive at this time; by default, at the first knot.
    """

    def __init__(
        self, baselines: Sequence[Baseline], times: Floats, since: float | None = None
    ) -> None:
        self._baselines, self._times, self._since = baselines, np.asarray(times, float), since
        self._steps: dict[int, tuple[Floats, Ints]] = {}

    def __call__(self, etas: Sequence[Floats], strata: Ints) -> Floats:
        """Shape (times, rows, draws), from each cause's eta of shape (rows, draws)."""
        stacked, risks = np.stack(etas, axis=1), np.empty((len(self._times), *etas[0].shape))
        for stratum in np.unique(strata).tolist():
            increments, ends = self.steps(stratum)
            rows = np.flatnonzero(strata == stratum)
            _accumulate(stacked, increments, ends, np.argsort(ends), rows, risks)
        return risks

    def steps(self, stratum: int) -> tuple[Floats, Ints]:
        """The baselines' increments, of shape (steps, causes, draws); each time's last step."""
        if stratum not in self._steps:
            grid = self._times
            if len(self._baselines) > 1:  # with one cause, only the whole matters
                grid = np.concatenate([grid, *(each.knots[stratum] for each in self._baselines)])
            grid = np.unique(np.clip(grid, self._since, self._times.max()))
            before = np.array([-np.inf if self._since is None else self._since])
            cumulative = [
                each.cumulative(stratum, np.append(before, grid)) for each in self._baselines
            ]
            increments = np.maximum(np.diff(np.stack(cumulative, axis=1), axis=0), 0)
            self._steps[stratum] = increments, grid.searchsorted(self._times)
        return self._steps[stratum]


class RestrictedMean:
    """The mean time without an event of any cause, up to each time; otherwise as `Incidence`."""

    def __init__(
        self, baselines: Sequence[Baseline], times: Floats, since: float | None = None
    ) -> None:
        self._baselines, self._times, self._since = baselines, np.asarray(times, float), since

    def __call__(self, etas: Sequence[Floats], strata: Ints) -> Floats:
        """By Gauss-Legendre quadrature of the survival curve."""
        hazards = np.exp(np.minimum(etas, _LARGEST_ETA))
        means = np.zeros((len(self._times), *etas[0].shape))
        for stratum, (at, time) in product(np.unique(strata).tolist(), enumerate(self._times)):
            start = self._baselines[0].knots[stratum][0] if self._since is None else self._since
            before = -np.inf if self._since is None else start  # events at time 0 count too
            grid = np.append(before, start + (time - start) * (_NODES + 1) / 2)
            first, *cumulative = np.stack([b.cumulative(stratum, grid) for b in self._baselines], 1)
            own = hazards[:, strata == stratum]
            means[at, strata == stratum] = sum(
                (time - start) * weight / 2 * np.exp(np.einsum("cd,crd->rd", first - by_node, own))
                for weight, by_node in zip(_WEIGHTS, cumulative, strict=True)
            )
        return means


def final_risk(etas: Floats, increments: Sequence[Floats], strata: Ints) -> Floats:
    """Shape (rows, draws), after all of each stratum's `steps`, from (rows, causes, draws)."""
    etas, risks = np.ascontiguousarray(etas), np.empty((1, len(etas), etas.shape[2]))
    for stratum in np.unique(strata):
        last, rows = np.array([len(increments[stratum]) - 1]), np.flatnonzero(strata == stratum)
        _accumulate(etas, increments[stratum], last, 0 * last, rows, risks)
    return np.asarray(risks[0])


@kernel
def _accumulate(
    etas: Floats, increments: Floats, ends: Ints, order: Ints, rows: Ints, risks: Floats
) -> None:
    """`etas` has shape (rows, causes, draws), and `order` sorts `ends`."""
    n_causes, n_draws = etas.shape[1:]
    hazards = np.empty((n_causes, n_draws))
    alive, risk, total = np.empty(n_draws), np.empty(n_draws), np.empty(n_draws)
    for row in rows:
        for cause in range(n_causes):
            eta, hazard = etas[row, cause], hazards[cause]
            for draw in range(n_draws):
                hazard[draw] = exp(min(eta[draw], _LARGEST_ETA))
        alive[:], risk[:], reached = 1.0, 0.0, 0
        for time in order:
            for step in range(reached, ends[time] + 1):
                total[:] = 0.0
                for cause in range(n_causes):
                    hazard, increment = hazards[cause], increments[step, cause]
                    for draw in range(n_draws):
                        total[draw] += hazard[draw] * increment[draw]
                _take_step(hazards[0], increments[step, 0], total, alive, risk)
            reached, out = ends[time] + 1, risks[time, row]
            for draw in range(n_draws):
                out[draw] = min(risk[draw], 1.0)


@kernel
def _take_step(
    hazard: Floats, increment: Floats, total: Floats, alive: Floats, risk: Floats
) -> None:
    for draw in range(len(total)):
        h = total[draw]
        surviving, series = exp(-h), 1 - h / 2 * (1 - h / 3 * (1 - h / 4))
        time_alive = series if h < _SERIES_BELOW else (1 - surviving) / max(h, _SERIES_BELOW)
        risk[draw] += alive[draw] * hazard[draw] * increment[draw] * time_alive
        alive[draw] *= surviving
