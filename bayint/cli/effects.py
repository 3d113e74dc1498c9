"""`bayint effects`."""

from typing import Any

import pandas as pd

from bayint._support.arguments import check_known, listing
from bayint._support.errors import InputError
from bayint.cli import new_rows
from bayint.cli.options import Options, given
from bayint.data.columns import Categorical
from bayint.data.spelling import as_label, as_number
from bayint.effects.measures import as_in_regression
from bayint.result import Fit

_OF_CURVES, _OF_CHANGES = ("reference", "values", "simultaneous"), ("change", "compare")


def effects(options: Options) -> None:
    _check_together(options)
    fitted = new_rows.load_fit(options)
    names, by = options["exposure"], options["by"]
    check_known("--exposure", names or (), fitted.predictors, "the predictors")
    asked = given(options, "since", "corrected", "prob") | {"at": options["at"]}
    asked["measure"], asked["conditional"] = as_in_regression(
        fitted._family, options["measure"], options["at"], options["conditional"]
    )
    if options["data"]:
        refitted = fitted._posteriors[0].training is None and options["corrected"] is not False
        asked["data"] = new_rows.read_rows(
            fitted, options["data"], options, refitted, by or (), as_population=True
        )
    table: pd.DataFrame
    if not names or (len(names) > 1 and not options["mixture"]):
        table = fitted.effect_table(names, by, formatted=False, **asked)
    else:
        exposure = names if options["mixture"] else names[0]
        change, reference, values = (
            _read_values(fitted, exposure, key, options[key])
            for key in ("change", "reference", "values")
        )
        if options["curve"]:
            asked["simultaneous"] = options["simultaneous"]
            table = fitted.effect_curve(exposure, reference, values, by, **asked)
            table.insert(0, "reference", table.attrs["reference"], allow_duplicates=True)
        else:
            table = fitted.effects(exposure, change, by=by, compare=options["compare"], **asked)
    new_rows.finish(fitted, table, options)


def _check_together(options: Options) -> None:
    names = options["exposure"] or ()
    used = [key for key in ("mixture", "curve", *_OF_CURVES, *_OF_CHANGES) if options[key]]
    if used and not (len(names) == 1 or (names and options["mixture"])):
        raise InputError(f"--{used[0]} needs one --exposure, or several with --mixture.")
    for key in _OF_CHANGES if options["curve"] else _OF_CURVES:
        if key in used:
            raise InputError(
                f"--{key} {'does not go with' if options['curve'] else 'needs'} --curve."
            )


def _read_values(fitted: Fit, exposure: Any, key: str, texts: list[str] | None) -> Any:
    """Levels or numbers: one alone, or a tuple."""
    if texts is None:
        return None
    column = next((each for each in fitted.columns if each.name == exposure), None)
    if isinstance(column, Categorical):
        levels = {as_label(level): level for level in column.levels}
        values = [levels.get(text, text) for text in texts]
    elif None in (values := [as_number(text, ".") for text in texts]):
        raise InputError(f"--{key} must be numbers, but got {listing(texts)}.")
    return values[0] if len(values) == 1 else tuple(values)
