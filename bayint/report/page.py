"""Fill in the report's template."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bayint._support.errors import Interface
from bayint._support.formats import figure
from bayint.checks.table import Check
from bayint.data.columns import Categorical, Column, Numeric
from bayint.engines.diagnostics import MAX_R_HAT, MIN_ESS_PER_CHAIN
from bayint.posterior.facts import percent
from bayint.posterior.posterior import Posterior
from bayint.posterior.term_table import bends_of_means, most_notable
from bayint.privacy import FEW_ROWS, outlying
from bayint.report.axis import Axis
from bayint.report.bins import binned
from bayint.report.discretion import Discretion, outcome_is_dominated
from bayint.result import Fit
from bayint.terms.curves import Fenced, Spline, Step
from bayint.terms.terms import Term
from bayint.values import ShapleyValues
from bayint.version import __version__

_N_TERMS = 20


class Source(NamedTuple):
    """What is known of the input, beyond the fit."""

    files: Sequence[Mapping[str, str]]  # the name and checksum of each
    gaps: str  # why rows were dropped
    excluded: Sequence[str]


def report_page(
    fit: Fit,
    values: ShapleyValues,
    importance: pd.DataFrame,
    terms: pd.DataFrame,
    source: Source,
    cautions: Sequence[str],
    check: Check,
    interface: Interface,
) -> str:
    discretion, posterior = Discretion(fit._posteriors), fit._posteriors[0]
    if rows := discretion.rows_to_explain():
        values = fit.shapley(rows, rows, prob=values.prob)
        importance = values.importance()
    explanation, no_results = values._explanation, outcome_is_dominated(fit._posteriors)
    withheld = [fit.predictors[at] for at in sorted(discretion.dominated)]
    importance = importance[~importance.index.isin(withheld)]
    shown_terms = terms.iloc[1:].loc[lambda table: ~table.index.isin(discretion.hidden_terms)]
    features: list[dict[str, Any]] = [
        {
            "name": name,
            "numeric": not explanation.levels(player),
            "bins": binned(explanation, player),
        }
        for name in importance.index
        for player in [explanation.position("feature", name)]
    ]
    ends = [end for each in features for one in each["bins"] for end in (one.lower, one.upper)]
    fenced = {term[0].predictor for term in _terms_with(fit, Fenced) if len(term) == 1}
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=figure, count="{:,}".format, percent=percent)
    return environment.get_template("report.html").render(
        fit=fit,
        family=posterior.family,
        values=values,
        percent=f"{100 * values.prob:g}%",
        baseline=explanation.baseline.mean(),
        source=source,
        cautions=cautions,
        findings=check._findings,
        say=interface.say,
        calibration=_calibration(check),
        columns=_outcome_as_read(posterior, no_results)
        + [(column.name, *_as_read(column, column.name in withheld)) for column in fit.columns],
        importance=importance.reset_index().to_dict("records"),
        features=features,
        shapley_axis=Axis([0, *ends]),
        terms=most_notable(fit._posteriors, shown_terms, _N_TERMS).reset_index().to_dict("records"),
        n_hidden_terms=len(terms) - 1 - len(shown_terms),
        withheld=withheld,
        no_results=no_results,
        outliers_centred=rows is not None,
        bends=bends_of_means(fit._posteriors),
        bending_orders={len(term) for term in _terms_with(fit, Spline | Step)},
        fenced=[fit.predictors[at] for at in sorted(fenced)],
        has_products=posterior.design.terms.slots.shape[1] > 1,
        rules="support" in terms,
        n_draws=posterior.draws.coef.shape[1],
        n_terms=len(posterior.design.table.labels) - 1,
        n_imputations=len(fit.imputations),
        imputing=fit._imputation if len(fit.imputations) > 1 else None,
        gaps=fit.missing.reset_index().to_dict("records"),
        limits={"r_hat": MAX_R_HAT, "ess": MIN_ESS_PER_CHAIN * fit.diagnostics.chains},
        few=FEW_ROWS,
        version=__version__,
        Axis=Axis,
    )


def _calibration(check: Check) -> list[dict[str, float]]:
    """A point for each group; none if a few rows dominate one, which subtraction would give."""
    panel = check._panels[0]
    if panel.is_dominated or panel.margin is None:
        return []
    return [
        {"centre": x, "mean": y, "lower": y - margin, "upper": y + margin}
        for x, y, margin in zip(panel.x, panel.y, panel.margin, strict=True)
    ]


def _terms_with(fit: Fit, kind: type | UnionType) -> list[Term]:
    terms = (term for posterior in fit._posteriors for term in posterior.design.terms)
    return [term for term in terms if any(isinstance(factor, kind) for factor in term)]


def _outcome_as_read(posterior: Posterior, withheld: bool) -> list[tuple[Any, str, str]]:
    """A line for the outcome, and one for each column of its time."""
    family, outcome = posterior.family, posterior.family.outcome
    lines = [(outcome.name, f"outcome, {family.title}", _as_read(outcome, withheld)[1])]
    if (time := posterior.person_time("data", None)) is not None:
        column = Numeric.of(family.person_time, time)
        lines.append((column.name, "person-time", _as_read(column, bool(outlying(time).any()))[1]))
    if family.timing and posterior.training and (follow_up := posterior.training.follow_up):
        timing = family.timing
        ends = [(timing.time, "end", follow_up.time), (timing.entry, "start", follow_up.entry)]
        for name, end, times in ends[: 1 + (timing.entry is not None)]:
            column, hidden = Numeric.of(name, times), bool(outlying(times).any())
            lines.append((name, f"{end} of follow-up", _as_read(column, hidden)[1]))
        lines += [
            (each.name, "baseline strata", _as_read(each, False)[1]) for each in timing.strata
        ]
    return lines


def _as_read(column: Column, withheld: bool) -> tuple[str, str]:
    """No minimum, maximum or rare level, each of which could point to a person."""
    if withheld:
        kind = "number" if isinstance(column, Numeric) else "category"
        return kind, f"not shown, as under {FEW_ROWS} rows stand apart from the rest"
    if isinstance(column, Numeric):
        return "number", f"mean {figure(column.mean, 4)}, sd {figure(column.sd)}"
    if not isinstance(column, Categorical):
        return "constant", "given no effect"
    counts = np.array(column.counts)
    rare = counts < FEW_ROWS
    # Subtraction would give the rare levels' count, unless one more is left out.
    uncounted = np.where(rare, np.inf, counts).argmin() if rare.any() else None
    shown = [
        str(level) if at == uncounted else f"{level} ({counts[at]:,})"
        for at, level in enumerate(column.levels)
        if not rare[at]
    ]
    if hidden := len(column.levels) - len(shown):
        place = 0 if column.counts[0] < FEW_ROWS else len(shown)  # the reference comes first
        shown.insert(place, f"{hidden} with under {FEW_ROWS} rows, not named")
    return "category", "; ".join(shown)
