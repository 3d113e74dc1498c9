"""Two exposures, as Knol and VanderWeele (2012, Int J Epidemiol 41, 514-520) present them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arrays import Floats, check_size
from bayint._support.labels import with_scale
from bayint._support.parallel import single_threaded_blas
from bayint._support.scales import Scale
from bayint.data.columns import Categorical
from bayint.effects.cohort import Cohort, kind, marginal
from bayint.effects.exposures import Exposure
from bayint.effects.measures import effect_scale
from bayint.effects.summaries import Summary
from bayint.posterior.posterior import count_draws


@single_threaded_blas()
def joint_table(
    cohort: Cohort,
    conditional: bool,
    summary: Summary,
    own_rows: bool,
) -> pd.DataFrame:
    """`own_rows` says that the cohort is the training table, whose events can be counted."""
    (first, second), measure = cohort.exposures, cohort.measure
    conditional |= measure.only_conditional
    shape = len(first.settings), len(second.settings)
    n_draws = count_draws(cohort.posteriors)
    remedy = "Choose fewer values with levels=."
    check_size("This table", remedy, cells=shape[0] * shape[1], contrasts=10, draws=n_draws)
    scenarios = cohort.scenarios
    means = cohort.means(scenarios).reshape(*shape, -1)
    outcomes = marginal(means, measure)
    if conditional and measure.is_ratio:
        outcomes = cohort.on_scale(scenarios, conditional).reshape(*shape, -1)
    cells = list(np.ndindex(shape))
    both = [(i, k) for i, k in cells if i and k]
    family = cohort.family

    def section(
        quantity: str,
        labels: list[str],
        name: str,
        draws: Floats,
        logs: bool = False,
        how: bool = conditional,
        **more: Any,
    ) -> pd.DataFrame:
        described = {"quantity": quantity, "contrast": labels, "measure": name, "kind": kind(how)}
        return summary.lines(described, draws.reshape(len(labels), -1), logs, **more)

    def effects(quantity: str, labels: list[str], differences: Floats, **more: Any) -> pd.DataFrame:
        return section(quantity, labels, measure.name, differences, measure.is_ratio, **more)

    def interactions() -> Iterator[pd.DataFrame]:
        labels = [f"({first.contrast(i)}) × ({second.contrast(k)})" for i, k in both]
        if not measure.is_ratio:
            excess = _interaction(outcomes)
            yield section("additive interaction", labels, "difference in differences", excess)
        if of_means := family.ratio_beside(measure):
            ratio, logs, how = (measure, outcomes, conditional)
            if not measure.is_ratio:
                ratio, logs, how = of_means, marginal(means, of_means), False
            reri = _interaction(np.exp(logs - logs[0, 0]))
            name = f"RERI, from {ratio.name}s"
            yield section("additive interaction", labels, name, reri, how=how)
            name, excess = f"ratio of {ratio.name}s", _interaction(logs)
            yield section("multiplicative interaction", labels, name, excess, logs=True, how=how)

    names = [f"{first.at(i)}, {second.at(k)}" for i, k in cells]
    counts = _counts(cohort, first, second, events=family.counts_events and own_rows)
    if measure.only_conditional:
        sections = [effects("joint effect", names, outcomes - outcomes[0, 0], **counts)]
    else:
        name = measure.mean_name or family.mean_name
        sections = [
            section("standardised outcome", names, name, means, how=False, **counts),
            effects("joint effect", names, outcomes - outcomes[0, 0]),
        ]
    sections += [
        effects(
            "effect within stratum",
            [f"{first.contrast(i)}, at {second.at(k)}" for i, k in cells if i],
            outcomes[1:] - outcomes[:1],
        ),
        effects(
            "effect within stratum",
            [f"{second.contrast(k)}, at {first.at(i)}" for i, k in cells if k],
            outcomes[:, 1:] - outcomes[:, :1],
        ),
        *interactions(),
    ]
    table = pd.concat(sections, ignore_index=True)
    return with_scale(
        table, Scale("see measure", effect_scale(measure, family, cohort.period).full)
    )


def _interaction(cells: Floats) -> Floats:
    """v11 - v10 - v01 + v00, for each pair of values other than the references."""
    excess = cells[1:, 1:] - cells[1:, :1] - cells[:1, 1:] + cells[0, 0]
    return np.asarray(excess.reshape(-1, cells.shape[2]))


def _counts(cohort: Cohort, first: Exposure, second: Exposure, events: bool) -> dict[str, Any]:
    """What was observed in each cell of two categories, on average over the imputations."""
    if not all(isinstance(exposure.column, Categorical) for exposure in (first, second)):
        return {}
    totals = defaultdict(list)
    for posterior, rows in zip(cohort.posteriors, cohort.rows, strict=True):
        left, right = first.coded(rows.x), second.coded(rows.x)
        totals["rows"].append(left @ right.T)
        if events and (training := posterior.training):
            totals["events"].append((left * training.y) @ right.T)
            if training.person_time is not None:
                totals["person_time"].append((left * training.person_time) @ right.T)
    means = {name: np.mean(each, axis=0).ravel() for name, each in totals.items()}
    return {
        name: mean if name == "person_time" else pd.array(mean.round(), dtype="Int64")
        for name, mean in means.items()
    }
