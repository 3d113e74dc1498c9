"""What a fit made with missing="impute" says of its gaps, and how it takes new rows with gaps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayint._support.labels import name_index
from bayint._support.tables import Table
from bayint.data.frames import gaps_of
from bayint.imputation.record import LEAST_IMPUTATIONS, Imputation
from bayint.posterior.posterior import Posterior


def missing_table(posterior: Posterior) -> pd.DataFrame:
    record = posterior.imputation or Imputation.of_complete_rows(len(posterior.columns), 0)
    figures = {
        "rows": record.n_missing,
        "share": np.divide(record.n_missing, posterior.n_rows),
        "missing_information": record.missing_information,
    }
    return Table(figures, index=name_index([c.name for c in posterior.columns], "predictor"))


def ready_for_gaps(posteriors: Sequence[Posterior], *frames: Any) -> Sequence[Posterior]:
    """A fit that had nothing to impute is repeated, if some of these new rows have gaps."""
    first, record = posteriors[0], posteriors[0].imputation
    names = {column.name for column in first.columns}
    tables = (frame for frame in frames if isinstance(frame, pd.DataFrame))
    gaps = (gaps_of(values) for table in tables for name, values in table.items() if name in names)
    if record is None or record.total > 1 or not any(map(np.any, gaps)):
        return posteriors
    records = (record._replace(number=k, total=LEAST_IMPUTATIONS) for k in range(LEAST_IMPUTATIONS))
    return [replace(first, imputation=each) for each in records]
