"""Fill in the report's template."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bayint._support.errors import Interface
from bayint._support.formats import figure, probability, sentence_case, signed, with_interval
from bayint.checks.table import Check
from bayint.effects.measures import usual_measure
from bayint.engines.diagnostics import MAX_R_HAT, MIN_ESS_PER_CHAIN
from bayint.posterior.facts import percent
from bayint.privacy import FEW_ROWS
from bayint.report.axis import Axis
from bayint.report.columns import columns_as_read
from bayint.report.discretion import Discretion, outcome_is_dominated
from bayint.report.findings import Findings
from bayint.result import Fit
from bayint.terms.curves import Fenced, Spline, Step
from bayint.terms.terms import Term
from bayint.values import ShapleyValues
from bayint.version import __version__

_N_RULES = 10
_DESIGN_FACTS = "Survey", "Clusters", "Cluster sd", "Intraclass correlation", "Intervals"


class Source(NamedTuple):
    """What is known of the input, beyond the fit."""

    files: Sequence[Mapping[str, str]]  # the name and checksum of each
    gaps: str  # why rows were dropped
    excluded: Sequence[str]


class Report:
    """It leads with the `exposures`. `findings` is None if a few rows dominate the outcome."""

    def __init__(
        self,
        fit: Fit,
        values: ShapleyValues,
        importance: pd.DataFrame,
        exposures: Sequence[Hashable],
        subgroups: Sequence[Hashable],
    ) -> None:
        self._fit, self._discretion = fit, Discretion(fit._posteriors)
        if rows := self._discretion.rows:
            values = fit.shapley(rows, rows, prob=values.prob)
            importance = values.importance()
        self._values, self._importance, self.findings = values, importance, None
        if not outcome_is_dominated(fit._posteriors):
            self.findings = Findings(
                fit, values, importance.index, self._discretion, exposures, subgroups
            )

    def page(
        self,
        terms: pd.DataFrame,
        source: Source,
        cautions: Sequence[str],
        check: Check,
        interface: Interface,
    ) -> str:
        fit, values, posterior = self._fit, self._values, self._fit._posteriors[0]
        withheld, importance = self._discretion.withheld, self._importance
        environment = Environment(
            loader=FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(
            figure=figure,
            count="{:,}".format,
            probability=probability,
            sentence=sentence_case,
            signed=signed,
            percent=percent,
        )
        environment.globals.update(Axis=Axis, with_interval=with_interval)
        return environment.get_template("report.html").render(
            fit=fit,
            family=posterior.family,
            measure=posterior.family.measures[usual_measure(posterior.family)],
            found=self.findings,
            values=values,
            percent=f"{100 * values.prob:g}%",
            source=source,
            cautions=cautions,
            checks=check._findings,
            say=interface.say,
            calibration=_calibration(check),
            columns=columns_as_read(posterior, withheld + [fit.outcome] * (not self.findings)),
            importance=importance.drop(withheld).reset_index().to_dict("records"),
            rules="support" in terms,
            top_rules=self._top_rules(terms) if "support" in terms else [],
            withheld=withheld,
            outliers_centred=self._discretion.rows is not None,
            bending_orders={len(term) for term in _terms_with(fit, Spline | Step)},
            fenced=bool(_terms_with(fit, Fenced)),
            has_products=posterior.design.terms.slots.shape[1] > 1,
            n_draws=posterior.draws.coef.shape[1],
            n_imputations=len(fit._posteriors),
            imputing=fit._imputation if len(fit._posteriors) > 1 else None,
            gaps=fit.missing.reset_index().to_dict("records"),
            grouping=posterior.grouping,
            design={key: text for key, text in fit._facts().items() if key in _DESIGN_FACTS},
            limits={"r_hat": MAX_R_HAT, "ess": MIN_ESS_PER_CHAIN * fit.diagnostics.chains},
            few=FEW_ROWS,
            version=__version__,
        )

    def _top_rules(self, terms: pd.DataFrame) -> list[Any]:
        allowed = terms["support"].notna() & ~terms.index.isin(self._discretion.hidden_terms())
        return terms[allowed].head(_N_RULES).reset_index().to_dict("records")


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
