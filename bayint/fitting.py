"""`fit`: from a DataFrame to a `Fit`."""

import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayint._support.arguments import as_tuple, check_choice, check_count, check_flag, seed_or_new
from bayint._support.arrays import check_size
from bayint._support.errors import BayintWarning, InputTypeError
from bayint._support.parallel import single_threaded_blas
from bayint._support.progress import notify, progress_bar, stage
from bayint.data.columns import numbers_of_levels
from bayint.data.foreign import as_pandas
from bayint.data.imputations import Frames, read_imputations
from bayint.data.incomplete import completed
from bayint.data.survey import Survey
from bayint.data.training import Training
from bayint.engines.diagnostics import ConvergenceWarning
from bayint.engines.gibbs.driver import sample_by_gibbs
from bayint.engines.records import Engine, Settings
from bayint.engines.stan.cmdstan import find_cmdstan
from bayint.engines.stan.program import check_design_size
from bayint.engines.stan.running import sample_by_stan
from bayint.imputation.record import Imputation
from bayint.models.linked import LinkedShrinkage
from bayint.models.model import Model
from bayint.models.rules.ensemble import RuleEnsemble
from bayint.posterior.convergence import convergence_message
from bayint.posterior.imputing import Fitter, fit_imputing
from bayint.posterior.posterior import Posterior
from bayint.posterior.sampling import planned, sampled_posterior
from bayint.privacy import thinly_imputed
from bayint.result import Fit

ENGINES: dict[str, Engine] = {"gibbs": sample_by_gibbs, "stan": sample_by_stan}
_MIN_DRAWS = 8  # R-hat splits each chain in two, and ESS needs pairs of lags
# Multiplications in a fit's largest matrix products, from which it takes about a minute on a core.
_LONG_FIT = 4e11
_FITS_TO_IMPUTE = 5  # imputing takes about as long as so many fits


def fit(
    data: Frames,
    outcome: Hashable,
    predictors: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    *,
    model: Model = LinkedShrinkage(),  # noqa: B008  (frozen)
    family: str | None = None,
    event: Hashable | None = None,
    person_time: Hashable | None = None,
    time: Hashable | None = None,
    entry: Hashable | None = None,
    censored: Hashable | None = None,
    baseline_strata: Hashable | Iterable[Hashable] = (),
    cluster: Hashable | None = None,
    survey: Survey | None = None,
    categorical: Iterable[Hashable] = (),
    missing: str = "error",
    auxiliary: Iterable[Hashable] = (),
    robust: bool | None = None,
    engine: str = "gibbs",
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> Fit:
    """Fit a Bayesian regression with interactions.

    Parameters
    ----------
    data
        A row for each participant, with numeric, boolean, text or categorical columns. Or a list
        of imputed copies of such a table: each is fitted and diagnosed, and their draws pooled.
    outcome
        The column to model.
    predictors, exclude
        The columns to use (by default all others), and those to leave out.
    model
        `LinkedShrinkage` or `RuleEnsemble`, with its options.
    family
        "gaussian" or "binomial", which are inferred where that is plain. With a log link:
        "poisson" or "negative_binomial" for counts, and "gamma" for positive amounts.
        "survival" is implied by `time`.
    event
        The level of a binomial or survival outcome that is modelled. Implied for 0/1, booleans and
        no/yes.
    person_time
        For counts, the column of each row's time at risk. The model is then one of rates.
    time, entry
        For a time to event, the columns in which each row's follow-up ends and starts (by default
        at 0). The outcome says how it ended, and the model is one of proportional hazards.
    censored
        With competing causes, the outcome's level that means no event.
    baseline_strata
        Columns whose levels have baseline hazards of their own, in place of hazard ratios.
    cluster
        The column of hospitals, families, or participants with repeated rows. Each gets a random
        intercept, and intervals take them as the independent units.
    survey
        A `bayint.Survey`, with sampling weights, strata and PSUs. Results describe the population.
    categorical
        Columns to treat as categories, such as integer codes.
    missing
        "error"; "impute", to use every row that has the outcome, by multiple imputation within the
        model; or "drop", to use the rows without missing, blank or infinite values.
    auxiliary
        Columns that help to impute, and are no predictors.
    robust
        Make the intervals hold under unequal noise and overdispersed counts, by one step after
        sampling; and under any dependence within clusters or PSUs. On by default, except for the
        published models with independent rows. Independent binary outcomes need no step.
    engine
        "gibbs", or "stan" for the same posterior through CmdStan.
    chains, draws, warmup
        The number of chains, and each chain's kept draws and warm-up iterations.
    seed
        Makes the fit repeatable, on any number of cores.
    progress
        Show a progress bar.

    Warns
    -----
    ConvergenceWarning
        If R-hat exceeds 1.02, ESS is under 100 a chain, or Stan diverged; or if the imputing has
        not converged.

    Examples
    --------
    >>> import bayint
    >>> result = bayint.fit(bayint.datasets.load_nhanes(), "total_chol", progress=False)
    >>> table = result.shapley().summary()
    """
    check_model("model", model)
    sampling = Sampling(engine, chains, draws, warmup, robust)
    seed = seed_or_new(seed)
    trainings = read_imputations(
        as_pandas(data),
        outcome,
        predictors=predictors,
        exclude=exclude,
        family=family,
        event=event,
        person_time=person_time,
        time=time,
        entry=entry,
        censored=censored,
        baseline_strata=as_tuple(baseline_strata),
        cluster=cluster,
        survey=survey,
        categorical=categorical,
        missing=missing,
        auxiliary=(auxiliary := as_tuple(auxiliary)),
    )
    if progress:
        _announce_if_long(trainings, model, sampling)
    if missing == "impute":
        result = _fit_imputing(trainings[0], len(auxiliary), model, sampling, seed, progress)
        trainings = [result._posteriors[0].own_rows("")]
    else:
        result = fit_tables(trainings, model, sampling, seed, progress)
    cautions = (BayintWarning(caution) for each in trainings for caution in each.cautions())
    for caution in {str(caution): caution for caution in cautions}.values():
        warnings.warn(caution, stacklevel=2)
    if not result.diagnostics.converged:
        message = convergence_message(result.diagnostics, draws)
        warnings.warn(ConvergenceWarning(message), stacklevel=2)
    if (record := result._imputation) and not record.converged:
        warnings.warn(ConvergenceWarning(record.warning), stacklevel=2)
    return result


@dataclass(frozen=True)
class Sampling:
    """The arguments of `fit` that concern the sampler, checked."""

    engine: str
    chains: int
    draws: int
    warmup: int | None
    robust: bool | None = None

    def __post_init__(self) -> None:
        check_choice("engine", self.engine, ENGINES)
        check_count("chains", self.chains, 1)
        check_count("draws", self.draws, _MIN_DRAWS)
        if self.warmup is not None:
            check_count("warmup", self.warmup, 0)
        if self.robust is not None:
            check_flag("robust", self.robust)
        if self.engine == "stan":
            find_cmdstan()

    def is_robust(self, model: Model, training: Training) -> bool:
        by_default = not model.is_published or training.units is not None
        return by_default if self.robust is None else self.robust


def check_model(argument: str, model: object) -> None:
    if not isinstance(model, LinkedShrinkage | RuleEnsemble):
        raise InputTypeError(
            f"{argument} must be bayint.LinkedShrinkage() or bayint.RuleEnsemble(), "
            f"but got {model!r}."
        )


def _announce_if_long(trainings: Sequence[Training], model: Model, sampling: Sampling) -> None:
    """Terms are multiplied by each other and, unless the likelihood is quadratic, by the draws."""
    training = trainings[0]
    n_rows, n_terms = len(training.y), model.least_terms(training.columns)
    n_terms += model.max_rules if isinstance(model, RuleEnsemble) and model.rules is None else 0
    n_draws = 0 if training.family.quadratic else int(sampling.chains) * int(sampling.draws)
    n_fits = len(trainings) * (1 + len(training.competing()))
    n_fits *= _FITS_TO_IMPUTE if np.isnan(training.x).any() else 1
    if n_fits * (n_rows + n_terms) * n_terms * (n_terms + n_draws) > _LONG_FIT:
        notify(f"This fit may take minutes: {n_rows:,} rows, and about {n_terms:,} terms or more.")


def fit_tables(
    trainings: Sequence[Training], model: Model, sampling: Sampling, seed: int, progress: bool
) -> Fit:
    """Fit each imputation of checked input, leaving it to the caller to warn."""
    marked = _with_thin_imputations_marked(trainings)
    causes = [(training, *training.competing()) for training in marked]
    seeds = iter(np.random.SeedSequence(seed).spawn(2 * sum(map(len, causes))))
    alone, posteriors = len(trainings) == 1, []
    with (
        single_threaded_blas(),
        progress_bar("Sampling", len(trainings), "imputations", progress and not alone) as bar,
    ):
        for tables in causes:
            event, *competing = (
                _posterior(each, model, sampling, seeds, len(trainings), progress and alone)
                for each in tables
            )
            posteriors.append(replace(event, competing=tuple(competing)))
            bar.update()
    return Fit(posteriors, model=model, engine=sampling.engine, seed=seed)


def _fit_imputing(
    training: Training,
    n_auxiliary: int,
    model: Model,
    sampling: Sampling,
    seed: int,
    progress: bool,
) -> Fit:
    x = training.x[: len(training.x) - n_auxiliary]
    if np.isnan(x).any():
        by_stan = sampling.engine == "stan"  # whose processes only the main thread can stop
        if by_stan:
            check_design_size(training.family, len(training.y), model.least_terms(training.columns))
        chains, draws = int(sampling.chains), int(sampling.draws)
        settings = Settings(chains, draws, sampling.warmup, np.random.SeedSequence(seed), progress)
        finish = partial(sampled_posterior, robust=sampling.is_robust(model, training))
        fitter = Fitter(model, ENGINES[sampling.engine], settings, finish, in_threads=not by_stan)
        posteriors = fit_imputing(training, len(x), fitter)
    else:
        (plain,) = fit_tables([completed(training, x)], model, sampling, seed, progress)._posteriors
        posteriors = [replace(plain, imputation=Imputation.of_complete_rows(len(x), seed))]
    return Fit(posteriors, model=model, engine=sampling.engine, seed=seed)


def _posterior(
    training: Training,
    model: Model,
    sampling: Sampling,
    seeds: Iterator[np.random.SeedSequence],
    n_imputations: int,
    progress: bool,
) -> Posterior:
    chains, draws = int(sampling.chains), int(sampling.draws)
    if sampling.engine == "stan":  # before a pilot fit spends the time
        check_design_size(training.family, len(training.y), model.least_terms(training.columns))
    with stage("Choosing the terms", progress):
        plan = planned(training, model, next(seeds))
    shape = {"draws": n_imputations * chains * draws, "terms": len(plan.design.terms)}
    check_size("The posterior", "Ask for fewer draws or chains.", **shape)
    settings = Settings(chains, draws, sampling.warmup, next(seeds), progress)
    robust = sampling.is_robust(model, training)
    return sampled_posterior(training, plan, ENGINES[sampling.engine], settings, robust)


def _with_thin_imputations_marked(trainings: Sequence[Training]) -> list[Training]:
    thin = thinly_imputed([each.x for each in trainings], numbers_of_levels(trainings[0].columns))
    return [replace(training, thinly_imputed=thin) for training in trainings]
