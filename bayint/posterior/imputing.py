"""Fit a table with gaps: one set of terms, and a short chain for each completed copy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator, SeedSequence

from bayint._support.arrays import Floats, check_size
from bayint._support.parallel import in_threads, single_threaded_blas
from bayint._support.progress import progress_bar
from bayint.data.columns import Numeric
from bayint.data.incomplete import completed
from bayint.data.training import Training, narrowed
from bayint.engines.diagnostics import MIN_ESS_PER_CHAIN, Diagnostics, within_each
from bayint.engines.gibbs.driver import sample_by_gibbs
from bayint.engines.gibbs.short_runs import rough_draws, sample_near
from bayint.engines.records import Draws, Engine, Problem, Settings
from bayint.imputation.chain import Chain
from bayint.imputation.donors import without_false_ties
from bayint.imputation.record import LEAST_IMPUTATIONS, Imputation, imputations_needed
from bayint.models.model import Model, Plan
from bayint.posterior.convergence import monitor, some_shapley_values
from bayint.posterior.posterior import Posterior
from bayint.posterior.sampling import planned, problem_of

_LEAST_DRAWS = 100  # of each imputation
_BEARABLE_THINNING = 3  # if the rest need no more, the first few are kept as they are
_FIRST_FEW, _MOST_THINNING = 4, 32
_FIRST_MARGIN, _MARGIN = 1.3, 1.8  # of ESS. The least of many comes out too low from few draws


class Fitter(NamedTuple):
    """How to fit one completed table."""

    model: Model
    engine: Engine
    settings: Settings  # of the whole fit
    finish: Callable[
        [Training, Plan, Engine, Settings], Posterior
    ]  # samples, and does what follows
    in_threads: bool


class _Fitted(NamedTuple):
    """One cause in one imputation."""

    posterior: Posterior
    monitored: Floats  # (quantities, draws)


def fit_imputing(training: Training, n_predictors: int, fitter: Fitter) -> list[Posterior]:
    """A posterior for each imputation. Any columns after the predictors only help to impute."""
    settings = fitter.settings
    rng = np.random.default_rng(settings.seed.spawn(1)[0])
    with (
        single_threaded_blas(),
        progress_bar("Imputing", LEAST_IMPUTATIONS, "imputations", settings.progress) as bar,
    ):
        chain = Chain(training, partial(_posed, fitter.model), rng.spawn(1)[0])
        chain.settle(LEAST_IMPUTATIONS)
        copies = _Copies(training, lambda k: chain.table(k)[:n_predictors], fitter, rng, bar)
        copies.fit(_FIRST_FEW)  # they show how far to thin
        diagnostics = copies.fit(LEAST_IMPUTATIONS)
        information = copies.missing_information()
        if (count := imputations_needed(information)) > LEAST_IMPUTATIONS:
            chain.space_out(count)
            diagnostics, information = copies.fit(count), copies.missing_information()
    gaps = np.isnan(training.x[:n_predictors])
    record = Imputation(
        0,
        count,
        int(rng.integers(2**31)),
        tuple(gaps.sum(axis=1).tolist()),
        tuple(information.tolist()),
        int(gaps.any(axis=0).sum()),
        tuple(column.name for column in training.columns[n_predictors:]),
        *chain.r_hat_and_ess(),
    )
    posteriors = []
    for number, causes in enumerate(copies.fitted):
        pairs = zip(causes, diagnostics, strict=True)
        event, *competing = (replace(each.posterior, diagnostics=found) for each, found in pairs)
        own = record._replace(number=number)
        posteriors.append(replace(event, competing=tuple(competing), imputation=own))
    return posteriors


def _posed(model: Model, table: Training, seed: SeedSequence) -> Problem:
    return problem_of(table, planned(table, model, seed))


class _Copies:
    """The completed copies of a table, and the terms that they share, chosen on the first."""

    def __init__(
        self,
        training: Training,
        completed_x: Callable[[int], Floats],
        fitter: Fitter,
        rng: Generator,
        bar: Any,
    ) -> None:
        self._training, self._completed_x, self._fitter, self._bar = (
            training,
            completed_x,
            fitter,
            bar,
        )
        settings, self._thin = fitter.settings, 1
        self._draws = max(
            math.ceil(settings.chains * settings.draws / LEAST_IMPUTATIONS), _LEAST_DRAWS
        )
        table = _to_plan_on(training, completed_x(0), rng)
        causes = table, *table.competing()
        self._plans = [planned(c, fitter.model, *settings.seed.spawn(1)) for c in causes]
        self._engines = list(map(partial(_engine, fitter.engine, rng), causes, self._plans))
        self._monitors = [monitor(plan.design, table.x) for plan in self._plans]
        self._shapley = some_shapley_values(self._plans[0].design, table.x)
        self.fitted: list[list[_Fitted]] = []

    def fit(self, count: int) -> list[Diagnostics]:
        """Fit up to so many, starting again with longer chains if need be. Judges each cause."""
        shape = {"draws": count * self._draws, "terms": len(self._plans[0].design.terms)}
        check_size("The posterior", "Ask for fewer draws or chains.", **shape)
        self._bar.total = max(count, LEAST_IMPUTATIONS)
        while True:
            numbers = range(len(self.fitted), count)
            tasks = [
                (self._completed_x(k), self._fitter.settings.seed.spawn(1)[0]) for k in numbers
            ]
            in_turn = in_threads if self._fitter.in_threads else map
            for causes in in_turn(self._fit_one, tasks):
                self.fitted.append(causes)
                self._bar.update()
            diagnostics = list(map(self._diagnose, zip(*self.fitted, strict=True)))
            longer = _extension(Diagnostics.worst_of(diagnostics), count)
            if (thin := min(self._thin * longer, _MOST_THINNING)) == self._thin:
                return diagnostics
            if count < LEAST_IMPUTATIONS and thin <= _BEARABLE_THINNING:
                self._thin = thin
                return diagnostics
            self.fitted, self._thin = [], thin
            self._bar.reset()

    def missing_information(self) -> Floats:
        """For each predictor, the share of its Shapley values' variance that is between copies."""
        means, within = [], []
        for event, *_ in self.fitted:
            values, _baseline = self._shapley(event.posterior.draws)
            means.append(values.mean(axis=0))
            within.append(values.var(axis=0).sum(axis=0))
        between = np.var(means, axis=0, ddof=1).sum(axis=0)
        return np.asarray(between / np.maximum(between + np.mean(within, axis=0), 1e-300))

    def _fit_one(self, task: tuple[Floats, SeedSequence]) -> list[_Fitted]:
        (x, seed), fitter, fitted = task, self._fitter, []
        table = completed(self._training, x)
        causes = table, *table.competing()
        shared = self._plans, self._engines, self._monitors
        for cause, plan, engine, monitored in zip(causes, *shared, strict=True):
            settings = Settings(1, self._draws, fitter.settings.warmup, seed.spawn(1)[0], False)
            posterior = fitter.finish(cause, plan, _thinned(engine, self._thin), settings)
            fitted.append(_Fitted(posterior, monitored(posterior.as_sampled().draws)[:, 0]))
        return fitted

    def _diagnose(self, fitted: Sequence[_Fitted]) -> Diagnostics:
        r_hat, ess = within_each(np.stack([each.monitored for each in fitted], axis=1))
        together = Diagnostics.worst_of([each.posterior.diagnostics for each in fitted])
        chains = self._fitter.settings.chains  # they set the ESS that is wanted
        return replace(together, r_hat=float(r_hat.max()), ess=float(ess.min()), chains=chains)


def _engine(chosen: Engine, rng: Generator, table: Training, plan: Plan) -> Engine:
    """For every copy. The Gibbs engine gets a start from a short run on this one."""
    if chosen is not sample_by_gibbs:
        return chosen
    return partial(sample_near, rough_draws(problem_of(table, plan), rng).coef[0])


def _to_plan_on(training: Training, x: Floats, rng: Generator) -> Training:
    """The completed table, such that the terms, which are saved, hold no donor's value."""
    table, x = completed(training, x), x.copy()
    for j, column in enumerate(table.columns):
        if isinstance(column, Numeric):
            x[j] = without_false_ties(x[j], training.x[j], rng)
    return replace(table, x=x, columns=tuple(map(narrowed, table.columns, x))).in_population()


def _extension(diagnostics: Diagnostics, count: int) -> int:
    """How many times longer each chain should be. The first few give too noisy an R-hat."""
    if not math.isfinite(diagnostics.ess):
        return 1
    ess = diagnostics.ess * max(LEAST_IMPUTATIONS / count, 1)
    shortfall = MIN_ESS_PER_CHAIN * max(diagnostics.chains, 4) / ess
    if count < LEAST_IMPUTATIONS:
        return math.ceil(_FIRST_MARGIN * shortfall)
    return 1 if diagnostics.mixed else max(math.ceil(_MARGIN * shortfall), 2)


def _unjudged(draws: Draws) -> Diagnostics:
    """For a run that is not to be made longer, unless Stan diverged."""
    divergences = int(np.sum(draws.sample_stats.get("diverging", 0)))
    return Diagnostics(1.0, np.inf, divergences, len(draws.coef))


def _thinned(engine: Engine, thin: int) -> Engine:
    """One that keeps every `thin`-th draw, and leaves it to the caller to ask for more."""

    def sample(problem: Problem, settings: Settings, _: object) -> tuple[Draws, Diagnostics]:
        draws, diagnostics = engine(
            problem, replace(settings, draws=thin * settings.draws), _unjudged
        )
        scales, statistics = (
            {name: values[:, ::thin].copy() for name, values in each.items()}
            for each in (draws.scales, draws.sample_stats)
        )
        coef = draws.coef[:, ::thin].copy()
        return replace(draws, coef=coef, scales=scales, sample_stats=statistics), diagnostics

    return sample
