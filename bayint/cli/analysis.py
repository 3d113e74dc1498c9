"""`bayint fit` and `bayint demo`."""

import hashlib
import json
import platform
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click

from bayint.cli import inputs, outputs
from bayint.cli.failures import NOT_CONVERGED, CommandLine
from bayint.cli.options import SAMPLING, Options, given
from bayint.data.frames import incomplete_rows
from bayint.data.grouped import UnitColumns
from bayint.data.stacks import bookkeeping_columns, unstacked
from bayint.datasets import NHANES_FILE, load_nhanes
from bayint.fitting import fit
from bayint.report.page import Report, Source
from bayint.result import Fit
from bayint.tables.methods import as_numbers, as_text
from bayint.version import __version__

FIT_FILE = "fit.nc"
_TABLES = "effects.csv", "terms.csv", "importance.csv", "pairs.csv", "shapley.csv"
_FILES = FIT_FILE, *_TABLES, "report.html", "record.json"
_LIBRARIES = "numpy", "scipy", "numba", "pandas", "scikit-learn", "cmdstanpy"


def fit_files(options: Options) -> None:
    files, kind = options["files"], options["model"]
    model = inputs.chosen_models([kind], options)[kind]
    outputs.check_free(_paths(options), options["force"], files)
    checksums = [_checksum(file) for file in files]
    tables = [inputs.read_cohort(file, options) for file in files]
    inputs.check_exposures(tables[0], options)
    fitted = fit(
        tables if len(tables) > 1 else tables[0],
        model=model,
        progress=not options["quiet"],
        **inputs.table_arguments(tables[0], options),
        **given(options, *SAMPLING),
    )
    fitted.notes["reading"] = given(options, "na_values", "case", "decimal", "numeric") | {
        "missing_ranges": tables[0].attrs.get("missing_ranges", {})
    }
    first = UnitColumns(None, fitted.survey).inside(unstacked("data", tables[0])[0])
    used = first.drop(columns=bookkeeping_columns(first.columns))
    gaps = incomplete_rows(used)[1] if fitted.n_dropped and not fitted._imputation else ""
    _finish(fitted, Source(checksums, gaps, inputs.excluded_columns(options)), options)


def demo(options: Options) -> None:
    if options["out"]:
        outputs.check_free(_paths(options), options["force"])
    fitted = fit(load_nhanes(), "total_chol", seed=1, progress=not options["quiet"])
    _finish(fitted, Source([_checksum(NHANES_FILE)], "", ()), options)
    click.echo("\nThe first participant's Shapley values")
    first = fitted.shapley(load_nhanes().head(1), prob=options["prob"]).summary()
    outputs.show(first.drop(columns="row").set_index("feature"))


def _finish(fitted: Fit, source: Source, options: Options) -> None:
    values = fitted.shapley(prob=options["prob"])
    importance = values.importance()
    check, context = fitted.check(), click.get_current_context()
    cautions, interface = context.meta.get("warnings", []), CommandLine(context.command)
    exposures, subgroups = options.get("exposure") or [], options.get("subgroups") or []
    if options["out"]:
        report = Report(fitted, values, importance, exposures, subgroups)
        terms = fitted.summary(options["prob"], n_rules=None)
        contents: list[outputs.Content] = [
            partial(fitted.save, include_data=options.get("include_data", False)),
            _effects(report),
            terms,
            importance,
            values.pairs(),
            values.summary(),
            report.page(terms, source, cautions, check, interface),
            _record(fitted, source, options, cautions),
        ]
        outputs.write_all(dict(zip(_paths(options), contents, strict=True)), options["force"])
    click.echo(f"{fitted!r}\n\n{check.text(interface)}\n\nImportance")
    outputs.show(importance)
    if exposures:
        found = fitted._effect_list(exposures, subgroups, prob=options["prob"])
        click.echo(f"\nEffects\n{as_text(found)!r}")
        for refusal in found.refusals:
            click.echo(f"Not estimable. {interface.say(refusal)}", err=True)
    if options["out"]:
        private = (
            f"shapley.csv and {FIT_FILE} hold"
            if options.get("include_data")
            else "shapley.csv holds"
        )
        click.echo(
            f"\nWrote {', '.join(_FILES)} to {options['out']}.\n"
            f"report.html shows no single participant. {private} each participant's values: "
            "treat that like the data.",
            err=True,
        )
    if fitted._problems():
        context.exit(NOT_CONVERGED)


def _effects(report: Report) -> outputs.Content:
    """Those that the report shows."""
    found = report.findings.effects if report.findings else []
    if not found:
        return ""
    return as_numbers(found[0]._replace(lines=[line for each in found for line in each.lines]))


def _paths(options: Options) -> list[Path]:
    return [options["out"] / name for name in _FILES]


def _checksum(file: Path) -> dict[str, str]:
    with file.open("rb") as content:
        return {"file": file.name, "sha256": hashlib.file_digest(content, "sha256").hexdigest()}


def _record(fitted: Fit, source: Source, options: Options, cautions: list[str]) -> str:
    record: dict[str, Any] = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "inputs": source.files,
        "options": given(options, *options),
        "seed": fitted.seed,
        "engine": fitted.engine,
        "model": {"name": type(fitted.model).__name__, **vars(fitted.model)},
        "rows": {"used": fitted.n_rows, "dropped": fitted.n_dropped},
        "diagnostics": asdict(fitted.diagnostics) | {"converged": fitted.diagnostics.converged},
        "imputing": fitted._imputation and fitted._imputation.for_record(fitted.predictors),
        "warnings": cautions,
        "versions": {"bayint": __version__, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    }
    return json.dumps(record, indent=2, default=str) + "\n"
