"""An outcome that hardly varies within a cluster, as does an adult's height over visits."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit
from scipy import stats

import bayint


@pytest.mark.parametrize("ratio", [15, 50])
def test_both_sds_and_the_accuracy_match_the_analysis_of_variance(ratio):
    rng, person = np.random.default_rng(0), np.repeat(np.arange(300), 4)
    (x, noise), own = rng.normal(size=(2, len(person))), ratio * rng.normal(size=300)
    table = pd.DataFrame({"x": x, "person": person, "y": x + own[person] + noise})
    model = bayint.LinkedShrinkage(curvature=False)
    fitted = quick_fit(table, "y", model=model, cluster="person", draws=1000)
    draws, within = fitted.to_arviz().posterior, np.sqrt(noise.reshape(-1, 4).var(1, ddof=1).mean())
    for name, expected in (("cluster_sd", own.std()), ("sigma", within)):
        assert abs(draws[name].mean() - expected) < draws[name].std()
    best = stats.norm(x + own.mean(), np.hypot(own.std(), within)).logpdf(table.y).mean()
    assert abs(fitted.check().accuracy["elpd"] / len(table) - best) < 0.05
