"""From files and options to the library's arguments."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from bayint.arguments import listing
from bayint.cli.options import LINKED, READING, RULES, Options, given
from bayint.models.linked import LinkedShrinkage
from bayint.models.rules.ensemble import RuleEnsemble
from bayint.readers import read_table
from bayint.readers.spelling import as_label


def read_rows(
    file: Path, options: Options, columns: Iterable[Any] | None, **kinds: Any
) -> pd.DataFrame:
    """These columns, or all, indexed by --id if it is given."""
    label = [options["id"]] if options.get("id") else []
    kinds["categorical"] = [*kinds.get("categorical", ()), *label]
    kinds["exclude"] = [name for name in kinds.get("exclude", ()) if name not in label]
    wanted = None if columns is None else list(dict.fromkeys([*columns, *label]))
    table = read_table(file, columns=wanted, **kinds, **given(options, *READING))
    return table.set_index(table.pop(label[0]).astype(object)) if label else table


def read_cohort(file: Path, options: Options) -> pd.DataFrame:
    chosen = options["predictors"] and [*options["predictors"], options["outcome"]]
    return read_rows(file, options, chosen, **given(options, "exclude", "categorical", "numeric"))


def table_arguments(table: pd.DataFrame, options: Options) -> Options:
    """Those of `bayint.fit` that say how a table is used. Excluded columns are already gone."""
    arguments = given(options, "outcome", "family", "event", "missing")
    for key in ("predictors", "categorical"):
        if options[key]:
            arguments[key] = [name for name in options[key] if name in table.columns]
    if "event" in arguments and options["outcome"] in table.columns:
        outcome: Any = table[options["outcome"]]
        levels = {as_label(level): level for level in outcome.drop_duplicates().tolist()}
        arguments["event"] = levels.get(arguments["event"], arguments["event"])
    return arguments


def chosen_models(kinds: Iterable[str], options: Options) -> dict[str, Any]:
    linked, rules = given(options, *LINKED), given(options, *RULES)
    for kind, its_options in (("linked", linked), ("rules", rules)):
        if its_options and kind not in kinds:
            flags = ", ".join("--" + key.replace("_", "-") for key in its_options)
            raise ValueError(f"Only --model {kind} takes {flags}. Choose it, or leave that out.")
    if names := linked.get("interactions"):
        if len(names) > 1 and len(names) % 2:
            raise ValueError(
                f"--interactions takes all, none, one column, or pairs, but got {listing(names)}."
            )
        pairs = list(zip(names[::2], names[1::2], strict=False))
        linked["interactions"] = pairs or names[0]
    return {"linked": LinkedShrinkage(**linked), "rules": RuleEnsemble(**rules)}
