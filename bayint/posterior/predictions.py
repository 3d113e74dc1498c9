"""The table of predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayint._support.arrays import Floats
from bayint._support.errors import InputError, Remedy
from bayint._support.intervals import Intervals, draw_blocks, intervals_of, side_by_side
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
        units, parameters = family.observation_scale, family_parameters(posteriors)
        frames = per_imputation("new", new, len(posteriors))
        times = [p.person_time("new", frame) for p, frame in zip(posteriors, frames, strict=True)]

        def of_block(block: slice) -> Intervals:
            pairs = zip(etas(block), times, strict=True)
            eta = side_by_side([with_person_time(eta, time, block) for eta, time in pairs])
            return family.observation_intervals(family.link.mean(eta), parameters, prob)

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
