"""`bayint coverage`."""

from pathlib import Path
from typing import Any

import click

from bayint import studies
from bayint._support.errors import InputError
from bayint.cli import inputs, outputs
from bayint.cli.failures import NOT_CONVERGED
from bayint.cli.options import READING, SAMPLING, SURVEY, Options, given
from bayint.studies.store import count_finished

_GENERATORS: dict[str, Any] = {
    name: getattr(studies, name) for name in ("friedman", "two_way", "steps", "null")
}
_TABLES = "by_model", "by_feature", "by_fifth", "by_row", "by_pair", "replicates"
_OF_A_TABLE = (
    "outcome",
    "person_time",
    "time",
    "entry",
    "censored",
    "baseline_strata",
    "cluster",
    *SURVEY,
    "predictors",
    "exclude",
    "categorical",
    "numeric",
    "event",
    "missing",
)


def coverage(options: Options) -> None:
    known = inputs.chosen_models(options["model"], options) | {
        "least-squares": studies.LeastSquares()
    }
    folder, paths = options["out"] / "replicates", [options["out"] / f"{t}.csv" for t in _TABLES]
    # Tables that the same study wrote from no more replicates are only brought up to date.
    force = options["force"] or 0 < count_finished(folder) <= options["replicates"]
    outputs.check_free(paths, force, filter(Path.is_file, [Path(options["truth"])]))
    result = studies.coverage(
        _truth(options),
        {kind: known[kind] for kind in options["model"]},
        folder=folder,
        progress=not options["quiet"],
        **given(options, "replicates", "n_train", "n_test", "n_jobs", "prob", *SAMPLING),
    )
    outputs.write_all({path: getattr(result, path.stem) for path in paths}, force)
    click.echo(repr(result).rpartition("\n")[0])
    click.echo(f"Wrote {', '.join(path.name for path in paths)} to {options['out']}.", err=True)
    if result.by_model["not_converged"].any():
        click.get_current_context().exit(NOT_CONVERGED)


def _truth(options: Options) -> Any:
    name = options["truth"]
    if generator := _GENERATORS.get(name):
        if given(options, *_OF_A_TABLE, *READING) or options["noise"]:
            raise InputError(
                f"{name} is a generator, so leave out the options for reading a table."
            )
        return generator(**given(options, "sd", "family"))
    if not Path(name).is_file():
        raise InputError(
            f"TRUTH must be a file, or one of {', '.join(_GENERATORS)}, but got {name!r}."
        )
    if options["outcome"] is None or options["sd"] is not None:
        raise InputError(f"The master table {name} needs --outcome, and takes no --sd.")
    table = inputs.read_cohort(Path(name), options)
    arguments, own = inputs.table_arguments(table, options), table.columns
    if options["noise"]:
        table = studies.add_noise(table, options["noise"], seed=options["seed"] or 0)
    noise = table.columns.difference(own, sort=False).tolist()
    if "predictors" in arguments:
        arguments["predictors"] += noise
    return studies.MasterTable(table, noise=noise, **arguments)
