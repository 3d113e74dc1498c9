"""`coverage`: run a study's replicates in parallel."""

import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from bayint._support.arguments import check_between, check_count
from bayint._support.arrays import check_size
from bayint._support.errors import BayintWarning, InputError, InputTypeError
from bayint._support.progress import progress_bar
from bayint.engines.diagnostics import ConvergenceWarning
from bayint.fitting import Sampling, check_model
from bayint.models.linked import LinkedShrinkage
from bayint.studies.estimates import Comparator
from bayint.studies.least_squares import LeastSquares
from bayint.studies.replicates import Study
from bayint.studies.results import Coverage
from bayint.studies.store import Store
from bayint.studies.truth import Truth


def coverage(
    truth: Truth,
    models: Any = None,
    *,
    replicates: int = 100,
    n_train: int = 1000,
    n_test: int = 200,
    prob: float = 0.95,
    engine: str = "gibbs",
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    robust: bool | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    folder: str | PathLike[str] | None = None,
    progress: bool = True,
) -> Coverage:
    """How often do Shapley intervals cover the true values, over repeated training sets?

    Every model sees the same training sets. The test rows are the same in every replicate, and
    are the background for truth and estimate alike.

    Parameters
    ----------
    truth
        A `Simulation`, such as `friedman()`, a `Plasmode` or a `MasterTable`.
    models
        A model, or several by name. By default `LinkedShrinkage()` and `LeastSquares()`.
    replicates, n_train, n_test
        The number of training sets, the rows in each, and the number of test rows.
    prob
        The intervals' nominal coverage.
    engine, chains, draws, warmup, robust
        As for `bayint.fit`.
    seed
        Decides the results, whatever the number of workers.
    n_jobs
        joblib's workers; -1 is one to a core. `joblib.parallel_config` chooses where they run.
    folder
        Keeps each replicate as it finishes. The same call then resumes, or adds replicates.
    progress
        Show a progress bar.

    Examples
    --------
    >>> result = bayint.studies.coverage(bayint.studies.two_way(), replicates=20, chains=1)
    >>> result.by_feature
    """
    if not isinstance(truth, Truth):
        raise InputTypeError(
            "truth must be a generator such as studies.friedman(), a studies.Plasmode, or "
            f"studies.MasterTable(data, outcome), but got a {type(truth).__name__}."
        )
    named, sampling = _by_name(models), Sampling(engine, chains, draws, warmup, robust)
    for argument, count in (("replicates", replicates), ("n_train", n_train), ("n_test", n_test)):
        check_count(argument, count, 2)
    check_count("seed", seed, 0)
    check_between("prob", prob, 0, 1)
    target = truth.target(n_test, n_train, np.random.default_rng(seed))
    n_figures = 3 * target.shapley.size + target.shapley.shape[1] ** 2
    shape = {"replicates": replicates, "models": len(named), "figures": n_figures}
    check_size("The results of this study", "Use fewer test rows or replicates.", **shape)

    study = Study(truth, target, named, n_train, sampling, prob, seed)
    store = None if folder is None else Store(Path(folder).expanduser(), study)
    records = store.finished(range(replicates)) if store else {}
    tasks = [delayed(study.run)(number) for number in range(replicates) if number not in records]
    with progress_bar("Study", replicates, "replicates", progress, len(records)) as bar:
        for number, record in Parallel(n_jobs, return_as="generator_unordered")(tasks):
            records[number] = record
            if store:
                store.save(number, record)
            bar.update()

    result = Coverage(study, [records[number] for number in range(replicates)])
    if (errors := result.replicates["error"]).ne("").all():
        if store:
            store.forget(range(replicates))
        raise InputError(f"Every fit failed. The first: {errors.iloc[0]}")
    _warn_of_failures(result)
    return result


def _by_name(models: Any) -> dict[str, Any]:
    if models is None:
        return {"linked shrinkage": LinkedShrinkage(), "least squares": LeastSquares()}
    named = (
        dict(models) if isinstance(models, Mapping) and models else {type(models).__name__: models}
    )
    for model in named.values():
        if not isinstance(model, Comparator):
            check_model("Each of models, a dict by name,", model)
    return named


def _warn_of_failures(result: Coverage) -> None:
    failed = result.replicates[result.replicates["error"] != ""]
    if len(failed):
        warnings.warn(
            BayintWarning(
                f"{len(failed)} fits failed; the tables count them, and describe the others. "
                f"The first, of {failed['model'].iloc[0]!r}: {failed['error'].iloc[0]}"
            ),
            stacklevel=3,
        )
    if count := result.by_model["not_converged"].sum():
        warnings.warn(
            ConvergenceWarning(
                f"{count} fits did not converge; the tables count and include them. Use more draws."
            ),
            stacklevel=3,
        )
