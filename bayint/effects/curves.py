"""Standardised risk over time, with everyone set to each value of an exposure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.labels import with_scale
from bayint._support.parallel import single_threaded_blas
from bayint.effects.by_time import Period
from bayint.effects.cohort import Cohort
from bayint.effects.summaries import Summary
from bayint.posterior.posterior import Posterior
from bayint.posterior.risks import follow_up_range, read_time, read_times, risk_scale

_TIMES = 40


def curve_period(posteriors: Sequence[Posterior], at: Any, since: Any) -> Period:
    """By default, even steps through the time in which every baseline stratum was followed."""
    family = posteriors[0].family
    start = None if since is None else read_time(family, "since", since)
    if at is not None or family.timing is None:
        return Period(read_times(family, "at", at), start)
    strata = range(len(family.timing.levels))
    firsts, lasts = zip(*(follow_up_range(each, strata) for each in posteriors), strict=True)
    return Period(
        np.linspace(max(firsts) if start is None else start, min(lasts), 1 + _TIMES)[1:], start
    )


@single_threaded_blas()
def risk_table(cohort: Cohort, summary: Summary) -> pd.DataFrame:
    """A row for each value and time."""
    (exposure,), period = cohort.exposures, cohort.period
    assert period is not None
    risks = cohort.means(cohort.scenarios)[:, 0]
    columns = {
        "value": np.repeat(exposure.values, len(period.times)),
        "time": np.tile(period.times, len(exposure.values)),
    }
    return with_scale(summary.lines(columns, risks, logs=False), risk_scale(cohort.family, *period))
