"""The table of predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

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
from bayint.posterior.posterior import (
    Posterior,
    count_draws,
    family_parameters,
    read_each,
    with_person_time,
)


def prediction_table(
    posteriors: Sequence[Posterior], new: Frames | None, prob: float, scale: str, interval: str
) -> pd.DataFrame:
    family = posteriors[0].family
    if (scale, interval) == ("link", "observation") and not family.link.is_identity:
        raise InputError(
            f"An observation of {family.outcome.name!r} has no value on the link scale. ",
            Remedy("Use {scale}, or {interval}.", scale="response", interval="mean"),
        )
    copies = read_each(posteriors, "new", new)

    def etas(block: slice) -> list[Floats]:
        return [each.eta(rows.x[:, block]) for each, rows in zip(posteriors, copies, strict=True)]

    if interval == "observation":
        units = family.observation_scale
        frames = per_imputation("new", new, len(posteriors))
        times = [p.person_time("new", frame) for p, frame in zip(posteriors, frames, strict=True)]

        def of_block(block: slice) -> Intervals:
            pairs = zip(etas(block), times, strict=True)
            each = [with_person_time(eta, time, block) for eta, time in pairs]
            return _for_observations(posteriors, [rows.x[:, block] for rows in copies], each, prob)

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


def _for_observations(
    posteriors: Sequence[Posterior], copies: Sequence[Floats], etas: Sequence[Floats], prob: float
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
            each.error(share, ratio, sd**2) for each, ratio in zip(shapes, ratios, strict=True)
        ]
        least = min(each.least for each in shapes)
        return np.maximum(family.link.mean(centre + np.mean(errors, axis=0)), least)

    return Intervals(mean.mean(axis=1), end((1 - prob) / 2), end((1 + prob) / 2))
