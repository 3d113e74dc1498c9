"""What a printed fit says."""

from collections.abc import Sequence

import numpy as np

from bayint._support.arguments import listing
from bayint._support.arrays import Floats
from bayint.data.columns import Categorical, Constant, Numeric
from bayint.engines.diagnostics import Diagnostics
from bayint.models.model import Model
from bayint.posterior.posterior import Posterior, family_parameters


def fit_facts(
    posteriors: Sequence[Posterior], diagnostics: Diagnostics, model: Model, engine: str, seed: int
) -> dict[str, str]:
    first, columns = posteriors[0], posteriors[0].columns
    chains, draws, n_terms = first.draws.coef.shape
    unusable = "rows without the outcome" if first.imputation else "incomplete rows"
    dropped = f" ({first.n_dropped:,} {unusable} dropped)" if first.n_dropped else ""
    each = " for each imputation" * (len(posteriors) > 1)
    (simple, part), (further, _) = first.design.parts.items()
    n_simple, n_further = len(part.terms), n_terms - 1 - len(part.terms)
    parameters = {
        first.family.parameters[name]: f"{first.family.typical(values):.4g}"
        for name, values in family_parameters(posteriors).items()
    }
    read = first.family.outcome, *columns
    far = [column.name for column in read if isinstance(column, Numeric) and column.has_far_values]
    findings = diagnostics.problems() or [
        f"R-hat at most {diagnostics.r_hat:.3f}",
        f"ESS at least {diagnostics.ess:,.0f}",
    ]
    facts = {
        "Outcome": first.family.description,
        "Scale": first.family.link_scale.full,
        "Rows": f"{first.n_rows:,}{dropped}" + (", not saved" if first.training is None else ""),
        **_imputing(posteriors),
        "Numeric": ", ".join(str(c.name) for c in columns if isinstance(c, Numeric)),
        "Categorical": "; ".join(
            f"{c.name} ({listing(c.levels, 6)})" for c in columns if isinstance(c, Categorical)
        ),
        "Constant": ", ".join(str(c.name) for c in columns if isinstance(c, Constant)),
        "Far values": f"in {listing(far)}, a few rows stand far apart from the rest; check that "
        "those are no missing codes"
        if far
        else "",
        "Model": repr(model),
        "Terms": f"an intercept, {n_simple:,} {simple} and {n_further:,} {further} terms",
        **parameters,
        **_units(posteriors),
        "Intervals": _intervals(posteriors),
        "Sampling": f"{engine}, {chains} × {draws:,} draws{each}, seed {seed}",
        "Diagnostics": ("converged: " if diagnostics.converged else "NOT CONVERGED: ")
        + "; ".join(findings),
    }
    return {label: text for label, text in facts.items() if text}


def _imputing(posteriors: Sequence[Posterior]) -> dict[str, str]:
    first, record = posteriors[0], posteriors[0].imputation
    if len(posteriors) == 1:
        return {}
    if record is None:
        return {
            "Imputations": f"{len(posteriors)}, each sampled and diagnosed apart; counts of events "
            "and terms are the first's"
        }
    names = [column.name for column in first.columns]
    counts = sorted(zip(names, record.n_missing, strict=True), key=lambda pair: -pair[1])
    lost = sorted(zip(names, record.missing_information, strict=True), key=lambda pair: -pair[1])
    helped = f", helped by {', '.join(map(str, record.auxiliary))}" if record.auxiliary else ""
    return {
        "Missing": f"in {record.n_incomplete:,} rows: "
        + ", ".join(f"{name} {percent(n / first.n_rows)}" for name, n in counts if n),
        "Imputations": f"{record.total}, within the model{helped}; "
        + ("converged: " if record.converged else "NOT CONVERGED: ")
        + record.findings,
        "Missing information": ", ".join(f"{name} {share:.0%}" for name, share in lost if share),
    }


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _units(posteriors: Sequence[Posterior]) -> dict[str, str]:
    first = posteriors[0]
    if (grouping := first.grouping) is None:
        return {}
    if survey := grouping.survey:
        parts = [
            f"weights in {survey.weights}, worth {grouping.effective_rows:,} equal rows",
            f"{len(grouping.sizes):,} strata in {survey.strata}" * (survey.strata is not None),
            f"{grouping.n_units:,} PSUs in {survey.psu}" * (survey.psu is not None),
            f"{grouping.n_outside:,} rows outside the subset or of weight 0"
            * (grouping.n_outside > 0),
        ]
        return {"Survey": "; ".join(filter(None, parts))}
    sds = np.concatenate([each.cluster_sd for each in posteriors])
    within = first.family.latent_variance(family_parameters(posteriors))
    return {
        "Clusters": f"{grouping.n_units:,} in {grouping.cluster}, each with a random intercept",
        "Cluster sd": _median_and_interval(sds, ".3g"),
        "Intraclass correlation": _median_and_interval(sds**2 / (sds**2 + within), ".2f"),
    }


def _median_and_interval(draws: Floats, form: str) -> str:
    median, lower, upper = np.quantile(draws, [0.5, 0.025, 0.975])
    return f"{median:{form}} (95% interval {lower:{form}} to {upper:{form}})"


def _intervals(posteriors: Sequence[Posterior]) -> str:
    family, grouping = posteriors[0].family, posteriors[0].grouping
    if grouping and not posteriors[0].robust_by_units:
        return "not robust: they rest on the model" + (
            ", not the design" if grouping.survey else ""
        )
    if grouping:
        basis = "design-based" if grouping.survey else "robust to any dependence within clusters"
        return f"{basis}, with {grouping.degrees_of_freedom:,} degrees of freedom"
    if not family.free_variance:
        return ""
    if not (ratios := [each.robust.mean_ratio for each in posteriors if each.robust]):
        return f"not robust: they rest on the {family.title} family's variance"
    if not family.counts_events:
        return "robust to unequal variance"
    ratio = sum(ratios) / len(ratios)
    return f"robust to overdispersion (about {ratio:.1f} times the family's variance)"
