"""The table of predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayint._support.errors import InputError, Remedy
from bayint._support.intervals import Intervals, draw_blocks, intervals_of, side_by_side
from bayint._support.labels import with_scale
from bayint._support.parallel import in_threads
from bayint.data.imputations import Frames
from bayint.posterior.posterior import Posterior, count_draws, read_each


def prediction_table(
    posteriors: Sequence[Posterior], new: Frames | None, prob: float, scale: str, interval: str
) -> pd.DataFrame:
    family = posteriors[0].family
    if (scale, interval) == ("link", "observation") and not family.identity_link:
        raise InputError(
            f"An observation of {family.outcome.name!r} has no value on the link scale. ",
            Remedy("Use {scale}, or {interval}.", scale="response", interval="mean"),
        )
    copies = read_each(posteriors, "new", new)

    def of_block(block: slice) -> Intervals:
        pairs = zip(posteriors, copies, strict=True)
        eta = side_by_side([posterior.eta(rows.x[:, block]) for posterior, rows in pairs])
        if interval == "observation":
            draws = [posterior.draws for posterior in posteriors]
            return family.observation_intervals(family.mean(eta), draws, prob)
        return intervals_of(eta if scale == "link" else family.mean(eta), prob)

    index = copies[0].given.index
    figures = np.hstack(
        list(in_threads(of_block, draw_blocks(len(index), count_draws(posteriors))))
    )
    table = pd.DataFrame(figures.T, index=index, columns=list(Intervals._fields))
    return with_scale(table, family.link_scale if scale == "link" else family.response_scale)
