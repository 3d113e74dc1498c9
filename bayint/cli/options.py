"""The options that several commands share. One that is left out takes the library's default."""

import csv
import glob
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
from click import Choice, option

Options = dict[str, Any]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def names(flag: str, text: str) -> Callable[[Any], Any]:
    """Separated by commas, or repeated. A name with a comma goes in double quotes."""

    def split(_: Any, __: Any, values: tuple[str, ...]) -> list[str] | None:
        rows = csv.reader(values, skipinitialspace=True)
        return [name.strip() for row in rows for name in row] if values else None

    return option(flag, multiple=True, metavar="A,B", callback=split, help=text)


def matching_files(
    ctx: click.Context, argument: click.Parameter, names: Iterable[str]
) -> list[Any]:
    """Expand patterns such as imputed-*.csv, which Windows' shells pass on as they are."""
    found = [[name] if Path(name).exists() else sorted(glob.glob(name)) or [name] for name in names]  # noqa: PTH207
    return [FILE.convert(file, argument, ctx) for files in found for file in files]


def together(*decorators: Any) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def given(options: Options, *keys: str) -> Options:
    return {key: options[key] for key in keys if options.get(key) is not None}


READING = "na_values", "not_missing", "case", "encoding", "delimiter", "decimal", "sheet", "catalog"
reading = together(
    names("--numeric", "Columns of numbers, whose value labels are to be ignored."),
    option(
        "--missing",
        type=Choice(["error", "impute", "drop"]),
        help="Refuse incomplete rows (the default), impute their gaps, or leave them out.",
    ),
    names("--na-values", "Further text or codes that mean missing."),
    names("--not-missing", "Text such as NA that is a label here."),
    option(
        "--case",
        type=Choice(["error", "keep", "merge"]),
        help="For labels that differ only in case.",
    ),
    option("--encoding", help="Of the file, if not UTF-8; such as cp1252."),
    option(
        "--delimiter",
        callback=lambda _, __, text: {"tab": "\t", "\\t": "\t"}.get(text, text),
        help="Between fields, if it is not found by itself.",
    ),
    option("--decimal", type=Choice([".", ","]), help="The decimal mark, where it is unclear."),
    option("--sheet", help="The sheet of a workbook, or the table of an XPT file."),
    option("--catalog", type=FILE, help="The .sas7bcat file with a SAS table's value labels."),
)
identifier = option(
    "--id", metavar="NAME", help="The column that labels participants in the output."
)
SURVEY = "weights", "strata", "psu", "subset"
variables = together(
    names("--predictors", "The columns to use; by default all others."),
    names("--exclude", "Columns to leave out."),
    names("--categorical", "Columns of codes, to treat as categories."),
    option(
        "--family",
        type=Choice(["gaussian", "binomial", "poisson", "negative_binomial", "gamma", "survival"]),
        help="Gaussian and binomial are inferred where that is plain.",
    ),
    option("--person-time", metavar="NAME", help="For counts: the column of time at risk."),
    option("--event", metavar="LEVEL", help="The level of the outcome that is modelled."),
    option("--time", metavar="NAME", help="For a time to event: the column where follow-up ends."),
    option("--entry", metavar="NAME", help="And the column where it starts, if not at 0."),
    option("--censored", metavar="LEVEL", help="With competing causes: the level for no event."),
    names("--baseline-strata", "Columns whose levels have baseline hazards of their own."),
    option("--cluster", metavar="NAME", help="The column of centres, families or participants."),
    option("--weights", metavar="NAME", help="For a survey: the column of sampling weights."),
    option("--strata", metavar="NAME", help="And that of its strata."),
    option("--psu", metavar="NAME", help="And that of its primary sampling units."),
    option("--subset", metavar="NAME", help="And a column that is 1 or yes for the rows to use."),
)
since = option("--since", type=float, help="And the time from which it counts, if not the start.")
period = together(
    option("--at", type=float, multiple=True, help="For a time to event: the time of the risk."),
    since,
)
LINKED = "curvature", "interactions", "unpenalized", "link", "interaction_scale"
RULES = "smooth", "n_trees", "max_depth", "max_rules"
models = together(
    option("--curvature/--no-curvature", default=None, help="Linked: spline terms (the default)."),
    names("--interactions", "Linked: all (the default), none, one exposure, or pairs as A,B,C,D."),
    names("--unpenalized", "Linked: columns that are not shrunk, such as confounders."),
    option("--link", type=Choice(["product", "additive"]), help="Linked: how scales combine."),
    option("--interaction-scale", type=float, help="Linked: a fixed value for tau_int."),
    option("--smooth/--no-smooth", default=None, help="Rules: gradual versions too (the default)."),
    option("--n-trees", type=int, help="Rules: the size of the forest."),
    option("--max-depth", type=int, help="Rules: the most conditions in a rule."),
    option("--max-rules", type=int, help="Rules: the most to keep."),
)
SAMPLING = "engine", "chains", "draws", "warmup", "seed", "robust"
seed = option("--seed", type=int, help="Makes the results repeatable.")
sampling = together(
    option("--engine", type=Choice(["gibbs", "stan"]), help="Gibbs by default."),
    option("--chains", type=int, help="The number of chains."),
    option("--draws", type=int, help="The draws kept from each chain."),
    option("--warmup", type=int, help="The iterations before those."),
    seed,
    option(
        "--robust/--no-robust",
        default=None,
        help="Allow for unequal noise and overdispersion (the default, but for published models).",
    ),
)
results = together(
    option(
        "--prob",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=0.95,
        show_default=True,
        help="The probability inside each interval.",
    ),
    option("--force", is_flag=True, help="Replace existing results."),
    option("--quiet", is_flag=True, help="Show no progress."),
)
saved_fit = together(
    click.argument("fit", type=click.Path(exists=True, path_type=Path)),
    option(
        "--out",
        type=click.Path(dir_okay=False, path_type=Path),
        help="A CSV file, in place of standard output.",
    ),
)
new_rows = together(saved_fit, click.argument("file", type=FILE), identifier)
