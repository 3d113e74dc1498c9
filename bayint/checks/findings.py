"""The evidence in words: what each check found, and what to do about it.

Whatever rests on single rows is said in Python only, and never in the command line's report.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayint._support.arguments import listing
from bayint._support.errors import Message, Remedy, Wording
from bayint.checks.accuracy import Accuracy
from bayint.checks.evidence import Evidence
from bayint.checks.groups import LEVEL, Misfit
from bayint.checks.left_out import LARGEST_PARETO_K
from bayint.data.columns import Numeric
from bayint.models.linked import LinkedShrinkage
from bayint.models.model import Model
from bayint.models.rules.ensemble import RuleEnsemble
from bayint.privacy import outlying

_MOST_NAMED = 3
# Smaller departures change an interval's width by under a tenth or so.
_NOTABLE_SD_RATIO, _NOTABLE_VARIANCE_RATIO = 1.25, 1.2
_MEASURES = {"rmse": "RMSE", "r2": "R²"}
_RULES = Wording("model=RuleEnsemble()", "--model rules")
_LINKED = Wording("model=LinkedShrinkage()", "--model linked")


class Finding(NamedTuple):
    check: str
    text: Message
    advice: Message = ""  # given only if something is amiss
    p_value: float = np.nan
    is_caveat: bool = False  # about the check's own figures, and not against the fit

    @property
    def flagged(self) -> bool:
        return bool(self.advice) and not self.is_caveat

    @property
    def status(self) -> str:
        return "LOOK" if self.flagged else "note" if self.advice else "ok"


def findings_of(copies: Sequence[Evidence], model: Model, accuracy: Accuracy) -> list[Finding]:
    """Of several imputations, each check gives the finding of the median one."""
    found = []
    for check in _CHECKS:
        each = [finding for evidence in copies if (finding := check(evidence, model))]
        each.sort(key=lambda one: (one.flagged, -np.nan_to_num(one.p_value)))
        found += each[len(each) // 2 :][:1]
    return [*found, _accuracy(accuracy, copies)]


def _calibration(evidence: Evidence, model: Model) -> Finding:
    misfit, grouping, outcomes = evidence.calibration, evidence.by_prediction, "outcomes"
    if evidence.over_time:
        grouping = evidence.over_time.calibration.groups
        outcomes = f"events by {time_label(evidence)} = {evidence.over_time.calibration.at:.12g}"
    groups = f"In {len(grouping.counts)} groups from low to high predictions, {outcomes}"
    if misfit.p_value >= LEVEL:
        return Finding("calibration", f"{groups} are as predicted.", "", misfit.p_value)
    advice = (
        "Mend any finding below first. Then compare with ",
        "" if evidence.over_time else "another family, or ",
        _other_model(model),
        ". Until then, do not rely on the highest and lowest predictions.",
    )
    text = f"{groups} miss their predictions by about {_size(evidence, misfit)}."
    return Finding("calibration", text, advice, misfit.p_value)


def _curve(evidence: Evidence, model: Model) -> Finding | None:
    if not (evidence.over_time and (curve := evidence.over_time.curve)):
        return None
    estimate, gap = observed_curve_name(evidence), curve.among_all or curve.among_at_risk
    subject = "The mean predicted risk"
    if curve.since is not None:
        subject = "The predicted curve of the rows at risk"
    distance, p_value = _rounded(gap.largest, 2), curve.among_at_risk.p_value
    if curve.is_missed:
        advice = (
            "Do not rely on absolute risks. Mend any finding below; and look for times at which "
            "events heap up, which a smooth baseline cannot follow."
        )
        return Finding("curve", f"{subject} is up to {distance} from {estimate}.", advice, p_value)
    if gap.p_value < LEVEL:
        advice = (
            "The rows still at risk do agree with it. If nothing else is flagged, censoring "
            f"depends on the predictors, which biases {estimate} and not the fit."
        )
        text = f"{subject} is up to {distance} from {estimate}."
        return Finding("curve", text, advice, p_value, is_caveat=True)
    return Finding("curve", f"{subject} stays within {distance} of {estimate}.", "", p_value)


def _hazards(evidence: Evidence, model: Model) -> Finding | None:
    if not evidence.over_time:
        return None
    misfits = evidence.over_time.hazards
    if not (clear := _clear(misfits)):
        text = "No sign that a predictor's hazard ratio changes over time."
        return Finding("hazards", text, "", misfits[0].p_value)
    column = evidence.posterior.columns[clear[0].predictors[0]]
    remedy = Remedy("Pass {baseline_strata}", baseline_strata=[column.name])
    if isinstance(column, Numeric):
        remedy = Remedy("Cut it into a few groups for {baseline_strata}")
    advice = remedy, ", or fit periods apart. Until then, its ratio is an average over time."
    text = f"Not proportional: the effect changes over time for {_named(evidence, clear)}."
    return Finding("hazards", text, advice, clear[0].p_value)


def _predictors(evidence: Evidence, model: Model) -> Finding:
    misfits = evidence.predictors
    if not (clear := _clear(misfits)):
        text = "The residuals show no pattern along any predictor."
        return Finding("predictors", text, "", misfits[0].p_value)
    advice = _allow_curves(model) or (
        "Look for a spike or a special code in that column, and give it a column of its own; or "
        "try ",
        _other_model(model),
        ".",
    )
    text = f"The residuals follow {_named(evidence, clear)}."
    return Finding("predictors", text, advice, clear[0].p_value)


def _pairs(evidence: Evidence, model: Model) -> Finding | None:
    if not evidence.pairs:
        return None
    if not (clear := _clear(evidence.pairs)):
        text = "No sign of a missed interaction of two predictors."
        return Finding("pairs", text, "", evidence.pairs[0].p_value)
    is_absent = not evidence.posterior.design.terms.involving_all([clear[0].predictors]).any()
    advice: Message
    if is_absent and isinstance(model, LinkedShrinkage):
        advice = Remedy("The model leaves that pair out: add it to {interactions}, or allow all.")
    else:
        advice = _allow_curves(model) or ("Try ", _other_model(model), ", and compare the fits.")
    text = f"The model misses {_named(evidence, clear)}."
    return Finding("pairs", text, advice, clear[0].p_value)


def _triples(evidence: Evidence, model: Model) -> Finding | None:
    if not evidence.triples:
        return None
    if not (clear := _clear(evidence.triples)):
        text = "No sign of a missed interaction of three predictors."
        return Finding("triples", text, "", evidence.triples[0].p_value)
    advice: Message = "Add their product as a column, or fit within strata of one of them."
    if isinstance(model, LinkedShrinkage):
        advice = advice, " If the effect is that of a subgroup, ", _RULES, " may find it."
    text = f"The model misses {_named(evidence, clear)}."
    return Finding("triples", text, advice, clear[0].p_value)


def _noise(evidence: Evidence, model: Model) -> Finding | None:
    if (noise := evidence.noise) is None:
        return None
    departures, p_value = [], min(1.0, 2 * noise.unequal.p_value, 2 * noise.ratio_p_value)
    if 2 * noise.ratio_p_value < LEVEL and noise.ratio > _NOTABLE_VARIANCE_RATIO:
        departures.append(f"has {_rounded(noise.ratio, 2)} times the family's variance")
    if 2 * noise.unequal.p_value < LEVEL and noise.unequal.size > _NOTABLE_SD_RATIO:
        along = _product(evidence, noise.unequal) or "the prediction"
        factor = _rounded(noise.unequal.size, 2)
        departures.append(f"changes with {along}, by a factor of {factor} in sd")
    if not departures:
        return Finding("noise", "Its variance is about what the family says.", "", p_value)
    text = f"It {', and '.join(departures)}."
    if evidence.posterior.robust is not None:
        return Finding("noise", f"{text} The robust draws allow for that.", "", p_value)
    advice = Remedy("Some intervals are too narrow. Fit with {robust}.", robust=True)
    return Finding("noise", text, advice, p_value)


def _influence(evidence: Evidence, model: Model) -> Finding:
    rows, left_out = evidence.influential, evidence.left_out
    if not rows.size:
        return Finding("influence", "No unusual row pulls the fit along.")
    labels = listing(left_out.training.rows.index[rows].tolist(), 5)
    subject = f"Row {labels} stands" if len(rows) == 1 else f"Rows {labels} stand"
    pull = "pulls" if len(rows) == 1 else "pull"
    text = Wording(
        f"{subject} apart from the rest, and {pull} the fit along.",
        "At least one row stands apart from the rest, and pulls the fit along.",
    )
    advice = (
        Wording("", "In Python, fit.check() names such rows. "),
        "Look for errors or missing codes there. If the values are right, fit without those rows "
        "too, and report both fits.",
    )
    return Finding("influence", text, advice)


def _accuracy(accuracy: Accuracy, copies: Sequence[Evidence]) -> Finding:
    measures = ", ".join(
        f"{_MEASURES.get(name, name)} {_rounded(value, 3)}"
        for name, value in accuracy.measures.items()
    )
    elpd = f"{accuracy.elpd:,.0f} ± {accuracy.se:,.0f}"
    unit = accuracy.units.grouping.unit_name if accuracy.units else "row"
    figures: Message = f"For left-out {unit}s: {measures}, elpd {elpd}. "
    if any(outlying(each.left_out.residual).any() for each in copies):
        figures = Wording(figures, "The figures are not shown, as a few rows dominate them. ")
    doubtful = Wording(
        f"{accuracy.n_unreliable:,} of {len(accuracy.pointwise):,} rows", "some rows"
    )
    if accuracy.is_reliable:
        caveat = (", though not for ", doubtful) if accuracy.n_unreliable else ""
        return Finding("accuracy", (figures, "The approximation is reliable", caveat, "."))
    text = (
        figures,
        "The approximation fails for ",
        doubtful,
        f" (Pareto k > {LARGEST_PARETO_K})" * (not accuracy.units),
        ".",
    )
    advice = "The figures may be too good. Compare models on held-out rows, or use fewer terms."
    return Finding("accuracy", text, advice, is_caveat=True)


_CHECKS: tuple[Callable[[Evidence, Model], Finding | None], ...] = (
    _calibration,
    _curve,
    _hazards,
    _predictors,
    _pairs,
    _triples,
    _noise,
    _influence,
)


def observed_curve_name(evidence: Evidence) -> str:
    return "Aalen-Johansen" if len(evidence.causes) > 1 else "Kaplan-Meier"


def time_label(evidence: Evidence) -> str:
    timing = evidence.posterior.family.timing
    return str(timing.time) if timing else ""


def _clear(misfits: Sequence[Misfit]) -> list[Misfit]:
    return [misfit for misfit in misfits if misfit.p_value < LEVEL]


def _product(evidence: Evidence, misfit: Misfit) -> str:
    return " × ".join(str(evidence.posterior.columns[j].name) for j in misfit.predictors)


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):,g}"


def _size(evidence: Evidence, misfit: Misfit) -> str:
    return f"{_rounded(misfit.size, 2)} {evidence.posterior.family.link_scale.brief}"


def _named(evidence: Evidence, misfits: Sequence[Misfit]) -> str:
    """The clearest with its size, and then a few others."""
    first, *others = (_product(evidence, misfit) for misfit in misfits[:_MOST_NAMED])
    more = " and more" if len(misfits) > _MOST_NAMED else ""
    also = f"; less clearly, {', '.join(others)}{more}" if others else ""
    return f"{first}, by about {_size(evidence, misfits[0])}{also}"


def _other_model(model: Model) -> Message:
    return _RULES if isinstance(model, LinkedShrinkage) else _LINKED


def _allow_curves(model: Model) -> Message:
    """Nothing, if the model has them already."""
    if isinstance(model, LinkedShrinkage) and not model.curvature:
        return Remedy("The model has only straight lines. Use {curvature}.", curvature=True)
    if isinstance(model, RuleEnsemble) and (model.rules is not None or not model.smooth):
        return "The model has no curves. Use the default ", _RULES, ", or add rules of your own."
    return ""
