"""`fit`: from a DataFrame to a `Fit`."""

import secrets
import warnings
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from bayint.arguments import check_choice, check_count
from bayint.arrays import check_size
from bayint.convergence import convergence_message, diagnoser
from bayint.data.training import read_training
from bayint.models.design import Model
from bayint.models.families import family_of
from bayint.models.linked import LinkedShrinkage
from bayint.models.rules.ensemble import RuleEnsemble
from bayint.parallel import single_threaded_blas
from bayint.result import Fit
from bayint.samplers.cmdstan import find_cmdstan
from bayint.samplers.diagnostics import ConvergenceWarning
from bayint.samplers.records import Settings

_MIN_DRAWS = 8  # R-hat splits each chain in two, and ESS needs pairs of lags


def fit(
    data: pd.DataFrame,
    outcome: Hashable,
    predictors: Iterable[Hashable] | None = None,
    exclude: Iterable[Hashable] = (),
    *,
    model: Model = LinkedShrinkage(),  # noqa: B008  (frozen)
    family: str | None = None,
    event: Hashable | None = None,
    categorical: Iterable[Hashable] = (),
    missing: str = "error",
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
        A row for each participant, with numeric, boolean, text or categorical columns.
    outcome
        The column to model.
    predictors, exclude
        The columns to use (by default all others), and those to leave out.
    model
        `LinkedShrinkage` or `RuleEnsemble`, with its options.
    family
        "gaussian" or "binomial". Inferred where it is plain.
    event
        The level of a binomial outcome that is modelled as 1. Implied for 0/1, booleans and no/yes.
    categorical
        Columns to treat as categories, such as integer codes.
    missing
        "error", or "drop" to use the rows without missing, blank or infinite values.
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
        If R-hat exceeds 1.02, ESS is under 100 a chain, or Stan diverged.

    Examples
    --------
    >>> import bayint
    >>> result = bayint.fit(bayint.datasets.load_nhanes(), "total_chol", progress=False)
    >>> table = result.shapley().summary()
    """
    if not isinstance(model, LinkedShrinkage | RuleEnsemble):
        raise TypeError(
            f"model must be bayint.LinkedShrinkage() or bayint.RuleEnsemble(), but got {model!r}."
        )
    check_choice("engine", engine, ("gibbs", "stan"))
    check_count("chains", chains, 1)
    check_count("draws", draws, _MIN_DRAWS)
    if warmup is not None:
        check_count("warmup", warmup, 0)
    seed = secrets.randbits(32) if seed is None else seed
    check_count("seed", seed, 0)
    training = read_training(
        data,
        outcome,
        predictors=predictors,
        exclude=exclude,
        family=family,
        event=event,
        categorical=categorical,
        missing=missing,
    )
    if engine == "stan":
        find_cmdstan()

    fitted_family = family_of(training.outcome)
    model_seed, sampler_seed = np.random.SeedSequence(seed).spawn(2)
    with single_threaded_blas():
        design, sample = model.plan(training, fitted_family, engine, model_seed)
        remedy = "Ask for fewer draws or chains."
        check_size("The posterior", remedy, draws=chains * draws, terms=len(design.terms))
        settings = Settings(int(chains), int(draws), warmup, sampler_seed, progress)
        sampled, diagnostics = sample(settings, diagnoser(design, training.x))

    for caution in training.cautions():
        warnings.warn(caution, stacklevel=2)
    if not diagnostics.converged:
        warnings.warn(convergence_message(diagnostics, draws), ConvergenceWarning, stacklevel=2)
    return Fit(
        model=model,
        engine=engine,
        seed=seed,
        training=training,
        family=fitted_family,
        design=design,
        draws=fitted_family.in_data_units(sampled),
        diagnostics=diagnostics,
    )
