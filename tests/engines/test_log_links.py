"""Tables that trouble a log link. A `ConvergenceWarning` fails any test."""

import numpy as np
import pandas as pd
import pytest
from helpers import eta_draws, fit

from bayint import LinkedShrinkage, RuleEnsemble

N_ROWS = 1200
# The family, the intercept, the effect of a small subgroup, and the shape.
TABLES = {
    "a subgroup at 50 times the rate": ("poisson", 0, np.log(50), None),
    "counts near a million": ("poisson", np.log(1e6), 1, None),
    "overdispersed counts near a million": ("negative_binomial", np.log(1e6), 1, 3),
    "1% of counts above 0": ("poisson", -4.6, 1, None),
    "a level with only zeros": ("poisson", 0, -30, None),
    "no overdispersion": ("negative_binomial", 1, 1, None),
    "shape 0.1": ("gamma", 5, 1, 0.1),
    "a subgroup at a millionth of the mean": ("gamma", 0, np.log(1e-6), 12),
    "shape 1e6": ("gamma", 5, 1, 1e6),
    "a predictor value of 999": ("poisson", 0, 1, None),
    "a predictor value of 999, gamma": ("gamma", 0, 1, 2),
}
MODELS = {"linked": LinkedShrinkage(curvature=False), "rules": RuleEnsemble(max_rules=60)}


def hard_table(name):
    """And each row's true eta."""
    (family, intercept, effect, shape), rng = TABLES[name], np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(N_ROWS, 2)), columns=["a", "null"])
    data["site"] = rng.choice(["x", "y", "small"], N_ROWS, p=[0.5, 0.45, 0.05])
    if "999" in name:
        data.loc[0, "null"] = 999
    eta = (intercept + 0.4 * data.a + effect * (data.site == "small")).to_numpy()
    mean = np.exp(eta) * (rng.gamma(shape, 1 / shape, N_ROWS) if shape else 1)
    return data.assign(y=mean if family == "gamma" else rng.poisson(mean)), eta


@pytest.mark.filterwarnings("ignore:Every count is 0", "ignore:.*999")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", TABLES)
def test_it_converges_around_the_truth(name, model):
    data, truth = hard_table(name)
    fitted = fit(data, "y", model=MODELS[model], family=TABLES[name][0])
    eta = eta_draws(fitted, data)
    z = (eta.mean(axis=(0, 1)) - truth) / eta.std(axis=(0, 1))
    assert np.abs(z[truth > -20]).max() < 5
    if name == "a level with only zeros":
        assert fitted.diagnostics.route == "exact"
        assert np.quantile(eta[..., truth < -20], 0.95) < -2  # 60 rows at e^-2 would give 8 events
