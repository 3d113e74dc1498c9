"""`bayint explain` and `bayint predict`, and the reading of rows for a saved fit."""

from collections.abc import Hashable, Sequence
from numbers import Number
from pathlib import Path

import click
import pandas as pd

from bayint._support.errors import InputError
from bayint.cli import inputs, outputs
from bayint.cli.analysis import FIT_FILE
from bayint.cli.failures import NOT_CONVERGED
from bayint.cli.options import Options, given
from bayint.data.columns import Categorical, Constant
from bayint.data.frames import incomplete_rows
from bayint.data.grouped import UnitColumns
from bayint.data.imputations import Frames
from bayint.data.kinds import holds_numbers
from bayint.data.spelling import MISSING, as_label, folded
from bayint.data.stacks import unstacked
from bayint.data.training import outcome_columns
from bayint.result import Fit, load


def explain(options: Options) -> None:
    fitted = load_fit(options)
    background = options["background"] and read_rows(
        fitted, options["background"], options | {"id": None}, as_population=True
    )
    values = fitted.shapley(
        read_rows(fitted, options["file"], options),
        background,
        progress=not options["quiet"],
        **given(options, "approach", "scale", "prob", "n_samples", "max_coalitions", "seed"),
        **_period(options),
    )
    finish(fitted, values.summary(options["part"]), options)


def predict(options: Options) -> None:
    fitted = load_fit(options)
    timed = options["interval"] == "observation" and fitted.person_time is not None
    known = options["cluster"] == "known" and fitted.cluster is not None
    besides = [fitted.person_time] * timed + [fitted.cluster] * known
    rows = read_rows(fitted, options["file"], options, besides=besides)
    table = fitted.predict(
        rows, **given(options, "scale", "interval", "prob", "cluster"), **_period(options)
    )
    finish(fitted, table.rename_axis(["row", *table.index.names[1:]]), options)


def _period(options: Options) -> Options:
    times = list(options["at"] or ())
    return {"at": times[0] if len(times) == 1 else times or None, "since": options["since"]}


def load_fit(options: Options) -> Fit:
    path = options["fit"] / FIT_FILE if options["fit"].is_dir() else options["fit"]
    if options["out"]:
        if options["out"].suffix.lower() not in (".csv", ".txt"):
            raise InputError(f"--out writes CSV, so give it a name in .csv, not {options['out']}.")
        sources = filter(None, [path, *map(options.get, ("file", "background", "data"))])
        outputs.check_free([options["out"]], options["force"], list(sources))
    return load(path)


def read_rows(
    fitted: Fit,
    file: Path,
    options: Options,
    as_training: bool = False,
    by: Sequence[Hashable] = (),
    besides: Sequence[Hashable] = (),
    as_population: bool = False,
) -> Frames:
    """As the training file was read: a code for missing must not turn into a number here.

    `as_training` adds the outcome's columns. The columns `by` may have gaps; those `besides` not.
    With that or `as_population`, the rows of a survey are those of its subset, with their weights.
    """
    before = fitted.notes.get("reading", {})
    codes = [*before.get("na_values", ()), *(options["na_values"] or ())]
    options = (
        options
        | {"na_values": codes}
        | {key: options[key] or before.get(key) for key in ("case", "decimal")}
    )
    timing = fitted._family.timing
    strata = timing.strata if timing and (as_training or options["at"]) else ()
    columns = *fitted.columns, *strata, *[fitted._family.outcome] * as_training
    if as_training:
        besides = outcome_columns(fitted._family)
        options["missing"] = options["missing"] or ("drop" if fitted.n_dropped else None)
    survey = fitted.survey if as_training or as_population else None
    if survey:
        by = [*by, *(name for (name,) in UnitColumns(None, survey).named.values())]
    elif as_training and fitted.cluster is not None:
        besides = [*besides, fitted.cluster]
    used = [column.name for column in columns if not isinstance(column, Constant)]
    used += [name for name in besides if name not in used]
    levels = {c.name: c.levels for c in columns if isinstance(c, Categorical)}
    labels = {name: own for name, own in levels.items() if not isinstance(own[0], Number)}
    numeric = [name for name in before.get("numeric", ()) if name in used] + (
        options["numeric"] or []
    )
    merged = folded if options["case"] == "merge" else str
    # A level of the fit is a label, even one such as NA, which --case merge has made na.
    also = options["not_missing"] or []
    kept = {
        name: also + [t for t in MISSING if {t, merged(t)} & {*own}] for name, own in labels.items()
    }
    read = [*used, *(name for name in dict.fromkeys(by) if name not in used)]
    rows = inputs.read_file(
        file, options, read, categorical=list(labels), numeric=numeric, not_missing=kept
    )
    for name, ranges in before.get("missing_ranges", {}).items():
        for low, high in ranges if name in used and holds_numbers(rows[name]) else ():
            rows[name] = rows[name].mask(rows[name].between(low, high))
    for name, own in labels.items():
        level_of = {as_label(level): level for level in own}
        if "NA" not in kept[name]:  # missing in training, even if quoted
            rows[name] = rows[name].mask(rows[name] == "NA")
        found = rows[name].cat.categories
        rows[name] = rows[name].map({t: level_of.get(t, level_of.get(merged(t), t)) for t in found})
    inside = map(UnitColumns(None, survey).inside, unstacked(str(file), rows))
    copies = [_complete(fitted, copy[read], used, file, options) for copy in inside]
    return copies if len(copies) > 1 else copies[0]


def _complete(
    fitted: Fit, rows: pd.DataFrame, used: list[Hashable], file: Path, options: Options
) -> pd.DataFrame:
    incomplete, counts = incomplete_rows(rows[used])
    if fitted._imputation and options["missing"] in (None, "impute"):
        incomplete[:] = False
    elif incomplete.any():
        problem = f"{incomplete.sum():,} incomplete rows of {file} ({counts})"
        if options["missing"] != "drop":
            raise InputError(
                f"There are {problem}. Complete them, or pass --missing drop. Only a fit made with "
                "--missing impute can impute them."
            )
        click.echo(f"Left out {problem}.", err=True)
    names = dict.fromkeys([*fitted.predictors, *rows.columns])
    return rows[~incomplete].reindex(columns=list(names), fill_value="(constant)")


def finish(fitted: Fit, table: pd.DataFrame, options: Options) -> None:
    outputs.write_or_print(table, options["out"], options["force"])
    if problems := fitted._problems():
        click.echo(f"Warning: this fit has not converged: {'; '.join(problems)}.", err=True)
        click.get_current_context().exit(NOT_CONVERGED)
