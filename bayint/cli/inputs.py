"""From files and options to the library's arguments."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import check_known, listing
from bayint._support.errors import BayintWarning, InputError
from bayint.cli.options import LINKED, READING, RULES, SURVEY, Options, given
from bayint.data.spelling import as_label, folded
from bayint.data.survey import Survey
from bayint.models.linked import LinkedShrinkage
from bayint.models.rules.ensemble import RuleEnsemble
from bayint.readers import read_table


def read_file(
    file: Path, options: Options, columns: Iterable[Any] | None, **kinds: Any
) -> pd.DataFrame:
    """These columns, or all. Rows are labelled by --id, or else counted."""
    label = options.get("id")
    if label is not None and label in [*(columns or ()), *_outcome_columns(options)]:
        raise InputError(f"--id {label} is also in the model. Name a column of identifiers.")
    table = read_table(file, columns=columns, index=label, **given(options, *READING) | kinds)
    if label is not None and (blank := int(np.sum(table.index.isna()))):
        warnings.warn(BayintWarning(f"{blank:,} rows of {file} have no {label}."), stacklevel=1)
    return table.reset_index(drop=True) if label is None else table


def read_cohort(file: Path, options: Options) -> pd.DataFrame:
    besides = [*(options.get("auxiliary") or ()), *_outcome_columns(options)]
    chosen = options["predictors"] and [*options["predictors"], *besides]
    exclude = excluded_columns(options)
    kinds = given(options, "categorical", "numeric")
    return read_file(
        file, options, chosen and list(dict.fromkeys(chosen)), exclude=exclude, **kinds
    )


def check_exposures(table: pd.DataFrame, options: Options) -> None:
    """Before the fit, so that a misspelt name does not waste it."""
    if options["subgroups"] and not options["exposure"]:
        raise InputError("--subgroups needs an --exposure, whose effect is given in each.")
    predictors = table.columns.difference(_outcome_columns(options), sort=False)
    for key in ("exposure", "subgroups"):
        check_known(f"--{key}", options[key] or (), predictors, "the predictors")


def excluded_columns(options: Options) -> list[str]:
    """Excluding a column of time, design or auxiliary values only keeps it from the predictors."""
    needed = [*_design_columns(options), *(options.get("auxiliary") or ())]
    return [name for name in options.get("exclude") or () if name not in needed]


def _outcome_columns(options: Options) -> list[str]:
    return [*given(options, "outcome").values(), *_design_columns(options)]


def _design_columns(options: Options) -> list[str]:
    single = given(options, "person_time", "time", "entry", "cluster", *SURVEY).values()
    return [*single, *(options.get("baseline_strata") or ())]


def table_arguments(table: pd.DataFrame, options: Options) -> Options:
    """Those of `bayint.fit` that say how a table is used."""
    arguments = given(options, "outcome", "family", "event", "person_time", "missing")
    arguments |= given(options, "time", "entry", "censored", "baseline_strata", "auxiliary")
    arguments |= given(options, "cluster")
    if survey := given(options, *SURVEY):
        if "weights" not in survey:
            raise InputError(f"--{next(iter(survey))} describes a survey, so it needs --weights.")
        arguments["survey"] = Survey(**survey)
    kept = table.columns.difference(options["exclude"] or [], sort=False)
    for key in ("predictors", "categorical"):
        if options[key]:
            arguments[key] = [name for name in options[key] if name in kept]
    named = [key for key in ("event", "censored") if key in arguments]
    if named and options["outcome"] in table.columns:
        outcome: Any = table[options["outcome"]]
        levels = {as_label(level): level for level in outcome.drop_duplicates().tolist()}
        alike = {folded(text): level for text, level in levels.items()}
        for key in named:
            text = arguments[key]
            arguments[key] = levels.get(text, alike.get(folded(text), text))
    return arguments


def chosen_models(kinds: Iterable[str], options: Options) -> dict[str, Any]:
    linked, rules = given(options, *LINKED), given(options, *RULES)
    for kind, its_options in (("linked", linked), ("rules", rules)):
        if its_options and kind not in kinds:
            flags = ", ".join("--" + key.replace("_", "-") for key in its_options)
            raise InputError(f"Only --model {kind} takes {flags}. Choose it, or leave that out.")
    if names := linked.get("interactions"):
        if len(names) > 1 and len(names) % 2:
            raise InputError(
                f"--interactions takes all, none, one column, or pairs, but got {listing(names)}."
            )
        pairs = list(zip(names[::2], names[1::2], strict=False))
        linked["interactions"] = pairs or names[0]
    return {"linked": LinkedShrinkage(**linked), "rules": RuleEnsemble(**rules)}
