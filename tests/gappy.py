"""Tables with gaps, and fits of them with few imputations."""

import numpy as np
import pytest
from helpers import quick_fit

from bayint.imputation import chain, record
from bayint.posterior import imputing


def with_gaps(table, columns=("bmi", "sex"), share=0.25, seed=0):
    rng = np.random.default_rng([seed, 7])
    return table.assign(**{c: table[c].mask(rng.random(len(table)) < share) for c in columns})


def brief_fit(table, outcome="y", imputations=3, **options):
    """Every step of a real fit, each cut short: for what holds without convergence."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (record, imputing):
            patch.setattr(module, "LEAST_IMPUTATIONS", imputations)
        patch.setattr(record, "MOST_IMPUTATIONS", imputations)
        for name, value in {"_FIRST_FEW": 2, "_MOST_THINNING": 1, "_LEAST_DRAWS": 60}.items():
            patch.setattr(imputing, name, value)
        for name, value in {"_MOST_STAGES": 1, "_STAGE_ITERATIONS": 2, "_MOST_SPACING": 2}.items():
            patch.setattr(chain, name, value)
        return quick_fit(table, outcome, missing="impute", **options)
