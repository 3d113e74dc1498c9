"""The Markov chain of completed tables (Bartlett, Seaman, White and Carpenter 2015).

Each iteration draws the parameters given the completed table, and then each column's gaps from

    p(value | the other predictors) * p(outcome | all predictors),

so that the imputations have the curves and interactions of the model that is fitted to them.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator, SeedSequence

from bayint._support.arrays import Floats
from bayint.data.incomplete import completed
from bayint.data.training import Training
from bayint.engines.diagnostics import r_hat_and_ess
from bayint.engines.records import Problem
from bayint.families.clusters.groups import RowGroups
from bayint.imputation.clusters import cluster_means, shared_values
from bayint.imputation.conditional import choose
from bayint.imputation.donors import Donors
from bayint.imputation.gaps import ClusterGaps, Gaps, refit_interval
from bayint.imputation.outcome_model import OutcomeModel
from bayint.imputation.record import MOST_R_HAT
from bayint.imputation.sampling_weights import WeightModel

# The terms are chosen on a completed table, which at first knows nothing of the outcome. So they
# are chosen once for each such share of the emptiest column, each followed by some iterations.
_STAGE_SHARE, _MOST_STAGES, _STAGE_ITERATIONS = 0.12, 3, 8
_LEAST_SPACING, _MOST_SPACING = 2, 16  # iterations between the tables that are kept
_WANTED_ESS = 10
_MOST_MONITORED = 4  # columns. The emptiest mix worst, and more would raise false alarms
_DONORS_PER_BIN = 8  # offered in one update; each gap sees one of them
_MOST_STRATA = 100  # the largest baseline strata each get an indicator


def _follow_up_columns(training: Training) -> Iterator[tuple[Donors, Floats]]:
    """The outcome's likelihood is conditional on these, so a gap's distribution must be too."""
    numbers = []
    if follow_up := training.follow_up:
        numbers.append(follow_up.entry)
        if follow_up.stratum.any():
            by_size = np.argsort(np.argsort(-np.bincount(follow_up.stratum), kind="stable"))
            strata = np.minimum(by_size, _MOST_STRATA)[follow_up.stratum].astype(np.float64)
            yield Donors.of_levels(np.sort(strata)), strata
    # With one event at most, person-time may end at the event, and is then part of the outcome.
    if training.person_time is not None and training.y.max() > 1:
        numbers.append(training.person_time)
    for values in numbers:
        if len((donors := Donors.of_numbers(np.sort(values))).scores):
            yield donors, values


class Chain:
    """`training.x` is NaN at the gaps. `pose` chooses a completed table's terms and prior."""

    def __init__(
        self, training: Training, pose: Callable[[Training, SeedSequence], Problem], rng: Generator
    ) -> None:
        self._training, self._pose, self._rng = training, pose, rng
        self._is_gap, self._x = np.isnan(training.x), training.x.copy()
        self._share = self._is_gap.mean(axis=1).max()
        self._donors = list(map(Donors.of, training.columns, training.x))
        clusters = None if training.clusters is None else RowGroups(training.clusters)
        started = (
            self._start(j, clusters) for j in np.flatnonzero(self._is_gap.any(axis=1)).tolist()
        )
        self._columns = [gaps for gaps in started if len(gaps.rows)]
        self._scores = list(map(Donors.scores_at, self._donors, self._x))
        for donors, values in _follow_up_columns(training):
            self._donors.append(donors)
            self._scores.append(donors.scores_at(values))
        self._outcomes: list[OutcomeModel] = []
        self._weights: WeightModel | None = None
        if training.weights is not None and np.ptp(training.weights) > 0:
            self._weights = WeightModel(training, self._donors, self._scores)
        self._kept: list[Floats] = []  # the values at the gaps
        self._traces: list[Floats] = []
        self._spacing, self._iterations = _LEAST_SPACING, 0

    def settle(self, count: int) -> None:
        """Warm up, and find how far apart `count` tables must be to be nearly independent."""
        for _ in range(_STAGE_ITERATIONS // 2):
            self._iterate()
        stages = min(math.ceil(self._share / _STAGE_SHARE), _MOST_STAGES)
        self._spacing *= min(stages, 2)
        for _ in range(stages):
            self._choose_terms()
            for _ in range(_STAGE_ITERATIONS):
                self._iterate()
        self.space_out(count)

    def space_out(self, count: int) -> None:
        """Run to so many tables, ever further apart until the chain has converged."""
        while True:
            self._run_to(count)
            r_hat, ess = self.r_hat_and_ess()
            if self._spacing >= _MOST_SPACING or (ess >= _WANTED_ESS and r_hat <= MOST_R_HAT):
                return
            self._kept, self._spacing = self._kept[1::2], 2 * self._spacing

    def table(self, number: int) -> Floats:
        """That completed `x`, counting from 0."""
        self._run_to(number + 1)
        x = self._training.x.copy()
        x[self._is_gap] = self._kept[number]
        return x

    def r_hat_and_ess(self) -> tuple[float, float]:
        """The worst since the warm-up, among the means and spreads of what was imputed."""
        traces = np.array(self._traces).T
        moving = traces[np.mean(traces != np.median(traces, axis=1)[:, None], axis=1) > 0.5]
        if not len(moving):
            return 1.0, float(traces.shape[1])
        r_hat, ess = r_hat_and_ess(moving[:, None])
        return float(r_hat.max()), float(ess.min())

    def _run_to(self, count: int) -> None:
        while len(self._kept) < count:
            for _ in range(self._spacing):
                self._iterate()
                self._traces.append(self._monitored())
            self._kept.append(self._x[self._is_gap])

    def _monitored(self) -> Floats:
        """For the emptiest columns' gaps: their mean scores, and the spread of their eta."""
        columns = sorted(self._columns, key=lambda gaps: len(gaps.rows))[-_MOST_MONITORED:]
        means = [self._scores[gaps.j][:2, gaps.rows].mean(axis=1) for gaps in columns]
        spreads = [self._outcomes[0].eta[gaps.rows].std() for gaps in columns]
        return np.concatenate([*means, spreads])

    def _start(self, j: int, clusters: RowGroups | None) -> Gaps:
        """Fill a column's gaps at random, but from their own cluster if it has one value only."""
        values, gaps = self._x[j], np.flatnonzero(self._is_gap[j])
        if clusters is not None and (shared := shared_values(values, clusters)) is not None:
            values[:] = shared[clusters.codes]
            self._donors[j] = Donors.of(self._training.columns[j], shared)
            own: Gaps = ClusterGaps(j, np.flatnonzero(np.isnan(values)), self._donors, clusters)
        else:
            own = Gaps(j, gaps, self._donors, clusters, self._training.weights)
        chosen = self._rng.choice(self._donors[j].values, len(own.of_rows))
        values[own.rows] = chosen[own.of_rows.codes]
        return own

    def _choose_terms(self) -> None:
        table, rng = completed(self._training, self._x), self._rng
        causes = table, *table.competing()
        problems = (self._pose(cause, SeedSequence(rng.integers(2**63))) for cause in causes)
        self._outcomes = [OutcomeModel(problem, self._scores, rng) for problem in problems]

    def _iterate(self) -> None:
        self._iterations += 1
        for outcome in self._outcomes:
            if self._iterations % refit_interval(self._share) == 0:
                outcome.refit(self._x)
            outcome.draw(self._x, self._rng)
        if self._weights:
            self._weights.update(self._rng)
        for gaps in self._columns:
            self._impute(gaps)

    def _impute(self, gaps: Gaps) -> None:
        """Each gap chooses among a donor from each bin. In its own bin, that is its present value.

        This leaves the distribution over all donors as it is (Tjelmeland 2004).
        """
        j, rows, of_rows, rng = gaps.j, gaps.rows, gaps.of_rows, self._rng
        donors, log_weights = self._donors[j], gaps.log_probabilities(self._x, self._scores, rng)
        bins, each = np.arange(len(log_weights))[:, None], np.arange(len(rows))
        pool = donors.within(bins, rng.random((len(bins), _DONORS_PER_BIN))).ravel()
        offered = bins * _DONORS_PER_BIN
        offered = offered + rng.integers(_DONORS_PER_BIN, size=len(of_rows))[of_rows.codes]
        present = donors.bins_of(self._x[j, rows]), each
        candidates, etas, changes = pool[offered], [], []
        candidates[present] = self._x[j, rows]
        for outcome in self._outcomes:
            eta = outcome.eta_at(j, self._x, rows)(pool)[offered, each]
            eta[present] = outcome.eta[rows]
            if outcome.intercepts and (clusters := gaps.whole_clusters) is not None:
                rises = cluster_means(eta - outcome.eta[rows], of_rows)
                change, log_prior = outcome.intercepts.yielding(clusters, rises)
                eta, log_weights = eta + change[:, of_rows.codes], log_weights + log_prior
                changes.append((outcome.intercepts, change))
            log_weights += gaps.totals(outcome.log_likelihood(eta, rows, j, donors.scores))
            etas.append(eta)
        if self._weights:
            log_weights += self._weights.log_density(j, rows, donors.scores)
        of_gaps, _ = choose(log_weights, rng.random(len(of_rows)))
        chosen = of_gaps[of_rows.codes]
        if self._weights:
            self._weights.move(j, rows, donors.scores[:, chosen])
        self._x[j, rows] = candidates[chosen, each]
        self._scores[j][:, rows] = donors.scores[:, chosen]
        for outcome, eta in zip(self._outcomes, etas, strict=True):
            outcome.eta[rows] = eta[chosen, each]
        for intercepts, change in changes:
            intercepts.values[gaps.whole_clusters] += change[of_gaps, np.arange(len(of_gaps))]
