"""The table of predictions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.arguments import is_several
from bayint._support.arrays import Floats
from bayint._support.errors import InputError, Remedy
from bayint._support.intervals import (
    Intervals,
    draw_blocks,
    intervals_of,
    mean_and_sd,
    side_by_side,
)
from bayint._support.labels import with_scale
from bayint._support.parallel import in_threads
from bayint.data.imputations import Frames, per_imputation
from bayint.posterior.intercepts import KnownIntercepts, new_intercepts
from bayint.posterior.posterior import (
    Posterior,
    count_draws,
    family_parameters,
    read_each,
    with_person_time,
)
from bayint.posterior.risks import Risks, read_period, risk_scale, time_needed


def prediction_table(
    posteriors: Sequence[Posterior],
    new: Frames | None,
    prob: float,
    scale: str,
    interval: str,
    cluster: str,
) -> pd.DataFrame:
    family = posteriors[0].family
    if family.takes_time and (scale, interval) != ("link", "mean"):
        raise time_needed(family) if interval == "mean" else _no_observation()
    if (scale, interval) == ("link", "observation") and not family.link.is_identity:
        raise InputError(
            f"An observation of {family.outcome.name!r} has no value on the link scale. ",
            Remedy("Use {scale}, or {interval}.", scale="response", interval="mean"),
        )
    copies = read_each(posteriors, "new", new)
    frames = per_imputation("new", new, len(posteriors))
    is_new = (interval, cluster) == ("observation", "typical")
    intercepts = [
        _intercepts(*pair, cluster, is_new) for pair in zip(posteriors, frames, strict=True)
    ]
    between = is_new * float(np.mean([each.cluster_sd**2 for each in posteriors]))

    def etas(block: slice) -> list[Floats]:
        each = zip(posteriors, copies, intercepts, strict=True)
        return [shift(posterior.eta(rows.x[:, block]), block) for posterior, rows, shift in each]

    if interval == "observation":
        units = family.observation_scale
        times = [p.person_time("new", frame) for p, frame in zip(posteriors, frames, strict=True)]

        def of_block(block: slice) -> Intervals:
            pairs = zip(etas(block), times, strict=True)
            each = [with_person_time(eta, time, block) for eta, time in pairs]
            return _for_observations(
                posteriors, [rows.x[:, block] for rows in copies], each, between, prob
            )

    else:
        units = family.link_scale if scale == "link" else family.response_scale

        def of_block(block: slice) -> Intervals:
            eta = side_by_side(etas(block))
            return intervals_of(eta if scale == "link" else family.link.mean(eta), prob)

    index = copies[0].given.index
    figures = np.hstack(
        list(in_threads(of_block, draw_blocks(len(index), count_draws(posteriors))))
    )
    table = pd.DataFrame(figures.T, index=index, columns=list(Intervals._fields))
    return with_scale(table, units)


def _intercepts(
    posterior: Posterior, frame: pd.DataFrame | None, cluster: str, is_new: bool = False
) -> Callable[[Floats, slice], Floats]:
    """Adds the clusters' intercepts to the eta of some rows."""
    if cluster == "known":
        known = KnownIntercepts(posterior, "new", frame)
        return lambda eta, rows: eta + known.of(rows)
    new = new_intercepts(posterior)
    return lambda eta, _: eta + new if is_new else eta


def _for_observations(
    posteriors: Sequence[Posterior],
    copies: Sequence[Floats],
    etas: Sequence[Floats],
    between: float,
    prob: float,
) -> Intervals:
    """From each imputation's encoded rows, and their draws of eta with the person-time."""
    family, parameters, eta = (
        posteriors[0].family,
        family_parameters(posteriors),
        side_by_side(etas),
    )
    mean = family.link.mean(eta)
    ratios, shapes = [], []
    for posterior, x, own in zip(posteriors, copies, etas, strict=True):
        if robust := posterior.robust:
            ratios.append(robust.variance.ratio(posterior.design.terms, x, own.mean(axis=1)))
            shapes += [robust.shape] if robust.shape else []
    if not shapes:
        found = {"variance_ratio": np.mean(ratios, axis=0)[:, None]} if ratios else {}
        return family.observation_intervals(mean, {**parameters, **found}, prob)
    centre, sd = mean_and_sd(eta)

    def end(share: float) -> Floats:
        errors = [
            each.error(share, ratio, sd**2, between)
            for each, ratio in zip(shapes, ratios, strict=True)
        ]
        least = min(each.least for each in shapes)
        return np.maximum(family.link.mean(centre + np.mean(errors, axis=0)), least)

    return Intervals(mean.mean(axis=1), end((1 - prob) / 2), end((1 + prob) / 2))


def risk_table(
    posteriors: Sequence[Posterior],
    new: Frames | None,
    prob: float,
    scale: str,
    interval: str,
    at: Any,
    since: Any,
    cluster: str,
) -> pd.DataFrame:
    """For a list of times, the index gains a last level of those."""
    family = posteriors[0].family
    times, start = read_period(family, at, since, scale)
    if interval != "mean":
        raise _no_observation()
    copies, frames = read_each(posteriors, "new", new), per_imputation("new", new, len(posteriors))
    risks = [Risks(p, "new", f, times, start) for p, f in zip(posteriors, frames, strict=True)]
    pairs = zip(posteriors, frames, strict=True)
    frailties = [[_intercepts(cause, frame, cluster) for cause in p.causes] for p, frame in pairs]

    def of_block(block: slice) -> Intervals:
        each = []
        for risk, rows, shifts in zip(risks, copies, frailties, strict=True):
            causes = zip(risk.posterior.causes, shifts, strict=True)
            etas = [shift(cause.eta(rows.x[:, block]), block) for cause, shift in causes]
            each.append(risk.incidence(etas, risk.strata[block]))
        by_row = [draws.swapaxes(0, 1).reshape(-1, draws.shape[2]) for draws in each]
        return intervals_of(side_by_side(by_row), prob)

    index = copies[0].given.index
    blocks = draw_blocks(len(index), count_draws(posteriors) * len(times))
    figures = np.hstack(list(in_threads(of_block, blocks)))
    table = pd.DataFrame(figures.T, index=index.repeat(len(times)), columns=list(Intervals._fields))
    if is_several(at):
        table = table.set_index(pd.Index(np.tile(times, len(index)), name="at"), append=True)
    return with_scale(table, risk_scale(family, times, start))


def _no_observation() -> InputError:
    return InputError(
        Remedy("A time to event has no {interval}. ", interval="observation"),
        Remedy("Pass a list of times as {at} for the distribution of a new row's time."),
    )
