"""The Markov chain of completed tables (Bartlett, Seaman, White and Carpenter 2015).

Each iteration draws the parameters given the completed table, and then each column's gaps from

    p(value | the other predictors) * p(outcome | all predictors),

so that the imputations have the curves and interactions of the model that is fitted to them.
"""

import numpy as np
from numpy.random import Generator

from bayint._support.arrays import Floats, Ints
from bayint.data.incomplete import completed
from bayint.data.training import Training
from bayint.engines.diagnostics import r_hat_and_ess
from bayint.engines.records import Problem
from bayint.imputation.conditional import Conditional, Features, choose, scores_of
from bayint.imputation.donors import Donors
from bayint.imputation.outcome_model import OutcomeModel
from bayint.models.model import Model

# The terms are chosen on a completed table, which at first knows nothing of the outcome. So they
# are chosen several times, each followed by some iterations.
_STAGES, _STAGE_ITERATIONS = 3, 8
_LEAST_SPACING, _MOST_SPACING = 3, 12  # iterations between the tables that are kept
_WANTED_ESS = 0.5  # for each table that is kept
_DONORS_PER_BIN = 8  # offered in one update; each row sees one of them
_REFIT_SHARE, _MOST_STALE = 0.2, 8  # a column with fewer gaps is refitted less often, in proportion


class Chain:
    """`training.x` is NaN at the gaps."""

    def __init__(self, training: Training, model: Model, rng: Generator) -> None:
        self._training, self._model, self._rng = training, model, rng
        self._donors = list(map(Donors.of, training.columns, training.x))
        self._gaps, self._x = np.isnan(training.x), training.x.copy()
        self._rows = {j: np.flatnonzero(gaps) for j, gaps in enumerate(self._gaps) if gaps.any()}
        for j, rows in self._rows.items():
            self._x[j, rows] = rng.choice(self._donors[j].values, len(rows))
        self._scores = list(map(scores_of, self._donors, self._x))
        self._conditionals: dict[int, Conditional] = {}
        self._outcomes: list[OutcomeModel] = []
        self._kept: list[Floats] = []  # the values at the gaps
        self._traces: list[Floats] = []
        self._spacing, self.iterations = _LEAST_SPACING, 0

    def settle(self, count: int) -> None:
        """Warm up, and find how far apart `count` tables must be to be nearly independent."""
        for _ in range(_STAGE_ITERATIONS // 2):
            self._iterate()
        for _ in range(_STAGES):
            self._choose_terms()
            for _ in range(_STAGE_ITERATIONS):
                self._iterate()
        self._run_to(count)
        while self.r_hat_and_ess()[1] < _WANTED_ESS * count and self._spacing < _MOST_SPACING:
            self._kept, self._spacing = self._kept[1::2], 2 * self._spacing
            self._run_to(count)

    def table(self, number: int) -> Floats:
        """That completed `x`, counting from 0."""
        self._run_to(number + 1)
        x = self._training.x.copy()
        x[self._gaps] = self._kept[number]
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
            self._kept.append(self._x[self._gaps])

    def _monitored(self) -> Floats:
        """For each column's gaps: the means of their first scores, and the spread of their eta."""
        means = [self._scores[j][:2, rows].mean(axis=1) for j, rows in self._rows.items()]
        spreads = [self._outcomes[0].eta[rows].std() for rows in self._rows.values()]
        return np.concatenate([*means, spreads])

    def _choose_terms(self) -> None:
        table, self._outcomes = completed(self._training, self._x), []
        for cause in (table, *table.competing()):
            likelihood, seed = cause.likelihood, np.random.SeedSequence(self._rng.integers(2**63))
            problem = Problem(self._model.plan(cause, likelihood, seed), self._x, likelihood)
            self._outcomes.append(OutcomeModel(problem, self._scores, self._rng))
        self._conditionals.clear()

    def _iterate(self) -> None:
        for outcome in self._outcomes:
            outcome.update(self._x, self._rng)
        for j, rows in self._rows.items():
            self._impute(j, rows, self._from_other_predictors(j, rows))
        self.iterations += 1

    def _from_other_predictors(self, j: int, rows: Ints) -> Floats:
        """The log probabilities of the bins, of shape (bins, rows), under a fresh draw."""
        features, donors = Features.beside(j, self._donors, self._scores), self._donors[j]
        bins = donors.bins_of(self._x[j])
        every = int(np.clip(_REFIT_SHARE * len(bins) / len(rows), 1, _MOST_STALE))
        if j not in self._conditionals:
            self._conditionals[j] = Conditional(donors, bins, features)
            self._conditionals[j].refit(bins, features.values, tolerance=0.1)
        elif self.iterations % every == 0:
            self._conditionals[j].refit(bins, features.values, tolerance=1.0)
        conditional = self._conditionals[j]
        return conditional.log_probabilities(conditional.draw(self._rng), features.values[:, rows])

    def _impute(self, j: int, rows: Ints, log_weights: Floats) -> None:
        """Each row chooses among a donor from each bin. In its own bin, that is its present value.

        This leaves the distribution over all donors as it is (Tjelmeland 2004).
        """
        donors, rng, each = self._donors[j], self._rng, np.arange(len(rows))
        bins = np.arange(len(log_weights))[:, None]
        pool = donors.within(bins, rng.random((len(bins), _DONORS_PER_BIN))).ravel()
        offered = bins * _DONORS_PER_BIN + rng.integers(_DONORS_PER_BIN, size=len(rows))
        present = donors.bins_of(self._x[j, rows]), each
        candidates, etas = pool[offered], []
        candidates[present] = self._x[j, rows]
        for outcome in self._outcomes:
            eta = outcome.eta_at(j, self._x, rows)(pool)[offered, each]
            eta[present] = outcome.eta[rows]
            log_weights = log_weights + outcome.log_likelihood(eta, rows, j, donors.scores)
            etas.append(eta)
        chosen, _ = choose(log_weights, rng.random(len(rows)))
        self._x[j, rows], self._scores[j][:, rows] = (
            candidates[chosen, each],
            donors.scores[:, chosen],
        )
        for outcome, eta in zip(self._outcomes, etas, strict=True):
            outcome.eta[rows] = eta[chosen, each]
