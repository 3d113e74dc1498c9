"""Fill in the report's template."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bayint.data.columns import FEW_ROWS, Categorical, Column, Numeric
from bayint.models.contrasts import linear_reading
from bayint.report.axis import Axis, figure
from bayint.report.bins import binned
from bayint.result import Fit
from bayint.samplers.diagnostics import MAX_R_HAT, MIN_ESS_PER_CHAIN
from bayint.tables.terms import most_notable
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
) -> str:
    explanation, posterior = values._explanation, fit._posteriors[0]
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
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=figure, count="{:,}".format)
    return environment.get_template("report.html").render(
        fit=fit,
        outcome=posterior.family.outcome,
        values=values,
        percent=f"{100 * values.prob:g}%",
        baseline=explanation.baseline.mean(),
        source=source,
        cautions=cautions,
        columns=[_outcome_as_read(posterior.family.outcome)]
        + [(column.name, *_as_read(column)) for column in fit.columns],
        importance=importance.reset_index().to_dict("records"),
        features=features,
        shapley_axis=Axis([0, *ends]),
        terms=_shown_terms(terms, fit.columns).reset_index().to_dict("records"),
        rules="support" in terms,
        n_draws=posterior.draws.coef.shape[1],
        n_terms=len(posterior.design.terms) - 1,
        n_imputations=len(fit.imputations),
        limits={"r_hat": MAX_R_HAT, "ess": MIN_ESS_PER_CHAIN * fit.diagnostics.chains},
        few=FEW_ROWS,
        version=__version__,
        Axis=Axis,
    )


def _outcome_as_read(outcome: Numeric | Categorical) -> tuple[Any, str, str]:
    kind = "outcome, " + ("Gaussian" if isinstance(outcome, Numeric) else "binomial")
    return outcome.name, kind, _as_read(outcome)[1]


def _as_read(column: Column) -> tuple[str, str]:
    """No minimum, maximum or rare level, each of which could point to a person."""
    if isinstance(column, Numeric):
        return "number", f"mean {figure(column.mean, 4)}, sd {figure(column.sd)}"
    if not isinstance(column, Categorical):
        return "constant", "given no effect"
    counted = zip(column.levels, column.counts, strict=True)
    shown = [f"{level} ({count:,})" for level, count in counted if count >= FEW_ROWS]
    if hidden := len(column.levels) - len(shown):
        shown.append(f"{hidden} with under {FEW_ROWS} rows, not named")
    return "category", "; ".join(shown)


def _shown_terms(terms: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """The most notable, but none that names a rare level."""
    hidden: list[Any] = []
    for column in (column for column in columns if isinstance(column, Categorical)):
        rare = [count < FEW_ROWS for count in column.counts]
        labels = linear_reading(column).labels
        hidden += [label for label, few in zip(labels, rare[1:], strict=True) if few or rare[0]]
        hidden += [f"{column.name} {sign}" for sign in ("= ", "in {") if any(rare)]
    named = [any(text in label for text in hidden) for label in terms.index[1:]]
    return most_notable(terms.iloc[1:].loc[[not each for each in named]], _N_TERMS)
