"""`Check`: the table that `Fit.check` gives."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayint._support.errors import Interface
from bayint._support.tables import Table
from bayint.checks.accuracy import Accuracy
from bayint.checks.evidence import Evidence
from bayint.checks.findings import Finding, findings_of
from bayint.checks.imputed import imputed_panels
from bayint.checks.panels import panels_of
from bayint.models.model import Model
from bayint.plots.panel import Panel
from bayint.posterior.posterior import Posterior
from bayint.posterior.risks import check_follow_up, read_time, row_strata

_WIDTH = 96


class Check(Table):
    """A row for each check, with the columns `flagged`, `p_value`, `finding` and `advice`.

    Attributes
    ----------
    accuracy
        The leave-one-out figures, as a Series.
    rows
        For each training row, its `observed` outcome; its `expected` one and `elpd` when it is left
        out; its `leverage` and `influence`; and any `pareto_k`. Treat it like the data.
    """

    _metadata: ClassVar[list[str]] = ["accuracy", "rows", "_findings", "_panels"]
    accuracy: "pd.Series[Any]"
    rows: pd.DataFrame
    _findings: list[Finding]
    _panels: list[Panel]

    def plot(self, *, max_predictors: int | None = 10, ax: Any = None) -> Any:  # type: ignore[override]
        """Calibration, each row's influence, and the residuals along each predictor.

        Those with the clearest pattern come first. Of imputed copies, the first is shown.
        With missing="impute", it ends with each column's imputed values beside its observed ones.
        """
        from bayint.plots.checks import check_panels

        return check_panels(self._panels, max_predictors, ax)

    def text(self, interface: Interface) -> str:
        """The printout, in that interface's words."""
        margin = max(len(finding.check) for finding in self._findings) + 10
        lines = []
        for finding in self._findings:
            start = f"  {finding.check}".ljust(margin - 6) + finding.status.ljust(6)
            for indent, paragraph in ((start, finding.text), (" " * margin, finding.advice)):
                lines += textwrap.wrap(
                    interface.say(paragraph),
                    _WIDTH,
                    initial_indent=indent,
                    subsequent_indent=" " * margin,
                    break_on_hyphens=False,
                )
        return "\n".join([self._heading(), *lines])

    def _heading(self) -> str:
        count = sum(finding.flagged for finding in self._findings)
        return f"Check: {count or 'none'} of {len(self._findings)} findings to look into"

    def __repr__(self) -> str:
        return self.text(Interface())

    def _repr_html_(self) -> str:
        left, say = 'style="text-align: left; vertical-align: top"', Interface().say
        rows = "".join(
            f"<tr><th {left}>{each.check}</th><td {left}>{each.status}</td>"
            f"<td {left}>{html.escape(say(each.text))} "
            f"<b>{html.escape(say(each.advice))}</b></td></tr>"
            for each in self._findings
        )
        # The classes stop Jupyter from reading a $ in a column's name as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption {left}>{self._heading()}</caption>{rows}</table>"
        )


def check_fit(posteriors: Sequence[Posterior], model: Model, at: Any) -> Check:
    first, time = posteriors[0], None
    if at is not None:
        time = read_time(first.family, "at", at)
        if first.training:
            check_follow_up(first, row_strata(first, "data", None), np.array([time]), None)
    copies = [Evidence.of(posterior, time) for posterior in posteriors]
    accuracy = Accuracy.of([each.causes for each in copies])
    findings, say = findings_of(copies, model, accuracy), Interface().say
    check = Check(
        [(each.flagged, each.p_value, say(each.text), say(each.advice)) for each in findings],
        index=pd.Index([each.check for each in findings], name="check"),
        columns=["flagged", "p_value", "finding", "advice"],
    )
    check.accuracy = pd.Series(accuracy.figures | accuracy.measures, name="accuracy")
    check.rows, check._findings = _rows(copies, accuracy), findings
    check._panels = panels_of(copies[0]) + imputed_panels(posteriors)
    return check


def _rows(copies: Sequence[Evidence], accuracy: Accuracy) -> pd.DataFrame:
    """Of imputed copies the means, and the largest Pareto k."""
    each = [evidence.left_out for evidence in copies]
    columns = {
        "observed": np.mean([one.training.y for one in each], axis=0),
        "expected": np.mean([one.expected for one in each], axis=0),
        "elpd": accuracy.pointwise,
        "leverage": np.mean([one.leverage for one in each], axis=0),
        "influence": np.mean([one.influence for one in each], axis=0),
        "pareto_k": np.fmax.reduce([one.pareto_k for one in each]),
    }
    return Table(columns, index=each[0].training.rows.index)
