"""Averages of what follows from a time to event by some time: a risk, or a restricted mean."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints, sample_rows
from bayint._support.intervals import draw_blocks
from bayint._support.parallel import add_up, in_threads
from bayint.effects.noise import UnitNoise, centred_normals
from bayint.effects.refit import Refit
from bayint.effects.scenarios import Scenario, Scenarios, changed
from bayint.families.links import Measure, Transform
from bayint.families.survival.baseline import Baseline, ProfiledBaseline
from bayint.posterior.intercepts import over_clusters
from bayint.posterior.posterior import Posterior
from bayint.posterior.risks import check_follow_up, row_strata

_STEP = 1e-5  # in eta, or in a piece's log hazard
_BASELINE_ROWS = 1000  # enough for the slope in the baseline, which only sets an interval's width


class Period(NamedTuple):
    times: Floats
    since: float | None


class ByTime:
    """For one imputation, and the rows of `frame`. Results have scenarios × times on one axis."""

    def __init__(
        self, posterior: Posterior, frame: pd.DataFrame | None, period: Period, measure: Measure
    ) -> None:
        self._causes, self._strata = posterior.causes, row_strata(posterior, "data", frame)
        check_follow_up(posterior, self._strata, *period)
        self._period, self._kind, self._sds = period, measure.by_time, list[Floats]()
        self._baselines = [cause.baseline for cause in self._causes if cause.baseline]
        self._outcome = self._outcome_of(self._baselines)

    def over_clusters(self, sds: Sequence[Floats]) -> "ByTime":
        """With a row's outcome averaged over frailties that have each cause's sd."""
        averaged = copy(self)
        averaged._sds = list(sds) if np.any(sds) else []
        averaged._outcome = averaged._outcome_of(self._baselines)
        return averaged

    def _outcome_of(self, baselines: list[Baseline]) -> Callable[[Sequence[Floats], Ints], Floats]:
        outcome: Callable[[Sequence[Floats], Ints], Floats] = self._kind(baselines, *self._period)
        if not self._sds:
            return outcome
        nodes = list(over_clusters(self._sds))
        return lambda etas, strata: add_up(
            weight * outcome(list(map(np.add, etas, shifts)), strata) for weight, shifts in nodes
        )

    def of_rows(self, scenarios: Sequence[Scenario], x: Floats, rows: slice) -> list[Floats]:
        """The model's own: for each scenario and time, an array of shape (rows, draws)."""
        etas = ([c.eta(changed(x[:, rows], each)) for c in self._causes] for each in scenarios)
        return [at_time for eta in etas for at_time in self._outcome(eta, self._strata[rows])]

    def averages(
        self,
        scenarios: Sequence[Scenario],
        x: Floats,
        groups: Ints,
        row_shares: Floats,
        transform: Transform,
    ) -> Floats:
        """The model's own, of shape (scenarios × times, groups, draws)."""
        labels = np.arange(groups.max() + 1)[:, None]

        def of_block(rows: slice) -> Floats:
            shares = (groups[rows] == labels) * row_shares[rows]
            return np.array([shares @ transform(each) for each in self.of_rows(scenarios, x, rows)])

        n_draws = self._causes[0].coef.shape[1] * len(self._period.times)
        return add_up(in_threads(of_block, draw_blocks(len(groups), n_draws)))

    def linearised(
        self,
        refits: Sequence[Refit],
        scenarios: Sequence[Scenario],
        x: Floats,
        rows: Ints,
        shares: Floats,
        transform: Transform,
        noise: UnitNoise | None,
        rng: Generator,
    ) -> tuple[Floats, Floats]:
        """Each row's outcome at the causes' refits, and draws of their mean's error.

        The baselines are those that go with the refits, and move with their coefficients.
        """
        x, strata = x[:, rows], self._strata[rows]
        profiles = [self._profile(*pair) for pair in zip(self._causes, refits, strict=True)]
        estimates, n_causes = [each.estimate for each in profiles], len(refits)
        steps = _STEP * np.eye(n_causes, 1 + n_causes, 1)
        at_steps = self._outcome_of([each.repeated(1 + n_causes) for each in estimates])
        some = sample_rows(len(rows), _BASELINE_ROWS)
        under = [Scenarios(r.adjusted.terms, r.coef[:, None], scenarios) for r in refits]
        values, in_eta, in_pieces = [], [], []
        for etas in np.stack([each.etas(x) for each in under], axis=1)[..., None]:
            found = transform(at_steps(list(map(np.add, etas, steps)), strata))
            slopes = (found[..., 1:] - found[..., :1]) * (shares[:, None] / _STEP)
            values.append(found[..., 0])
            in_eta.append(slopes)
            shifts = self._slopes_in_pieces(
                estimates, list(etas[:, some]), strata[some], shares[some], transform
            )
            # A cause's whole baseline acts as its eta does, which rids the sample of most error.
            in_pieces.append(list(map(_adding_up_to, shifts, slopes.sum(axis=1).T)))
        errors = []
        for cause, (refit, profile) in enumerate(zip(refits, profiles, strict=True)):
            pieces = np.vstack([each[cause] for each in in_pieces])
            gradients = np.vstack([*under[cause].sums(np.array(in_eta)[..., cause], x)])
            own_x = self._causes[cause].own_rows("").x[:, refit.rows]
            gradients += refit.adjusted.terms.sums(profile.slopes_in_eta(pieces), own_x)
            errors.append(refit.deviations(gradients))
            if noise:
                errors.append(noise.of_rows(profile.influence(pieces), refit.rows))
            else:
                normals = centred_normals(rng, pieces.shape[1], refit.noise.shape[1])
                errors.append((pieces * profile.log_sd) @ normals)
        return np.vstack(values), add_up(errors)

    def _profile(self, cause: Posterior, refit: Refit) -> ProfiledBaseline:
        training = cause.own_rows("")
        assert training.follow_up is not None
        assert cause.baseline is not None
        eta = refit.adjusted.terms.combine(refit.coef, training.x[:, refit.rows])
        follow_up = training.follow_up.subset(refit.rows)
        if refit.where and cause is self._causes[0]:
            follow_up.check_informs(self._period.times.max(), refit.where)
        return ProfiledBaseline(
            follow_up, cause.baseline.knots, eta, cause.likelihood.subset(refit.rows)
        )

    def _slopes_in_pieces(
        self,
        baselines: list[Baseline],
        etas: list[Floats],
        strata: Ints,
        shares: Floats,
        transform: Transform,
    ) -> list[Floats]:
        """For each cause, of shape (times, pieces): the mean's slope in each piece's log hazard."""
        ends = np.cumsum([len(each.increments) for each in baselines])
        factors = np.split(np.exp(_STEP * np.eye(ends[-1], 1 + ends[-1], 1)), ends[:-1])
        moved = [
            Baseline(b.knots, b.increments * f) for b, f in zip(baselines, factors, strict=True)
        ]
        wide = [np.repeat(eta, 1 + ends[-1], axis=1) for eta in etas]
        means = np.average(transform(self._outcome_of(moved)(wide, strata)), axis=1, weights=shares)
        return np.split((means[:, 1:] - means[:, :1]) / _STEP, ends[:-1], axis=1)


def _adding_up_to(parts: Floats, totals: Floats) -> Floats:
    """Each row of `parts`, with what it lacks of its total shared out by size."""
    sizes = np.abs(parts) + 1e-300
    return np.asarray(parts + ((totals - parts.sum(axis=1)) / sizes.sum(axis=1))[:, None] * sizes)
