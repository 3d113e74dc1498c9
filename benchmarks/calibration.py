"""Simulation-based calibration of linked shrinkage (Talts et al. 2018, arXiv 1804.06788).

If parameters come from the prior and an outcome from those, their ranks among independent posterior
draws are uniform. Exits with 1 if they are not. Try `--engine stan --replicates 100`, and
`--prior squared-link` or `--prior wide-tau`, which simulate from a wrong prior and should fail.
"""

import sys
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import options, show
from scipy import stats
from scipy.special import log_expit

from bayint import LinkedShrinkage
from bayint._support.parallel import single_threaded_blas
from bayint.data.columns import Categorical, Numeric
from bayint.data.training import read_training
from bayint.engines.records import Draws, Settings
from bayint.families.family import Binomial, Gaussian
from bayint.posterior.convergence import diagnoser

N_ROWS = 40  # few, so that the prior matters
N_DRAWS, N_RANKED = 1000, 19  # a run is thinned to far fewer draws than its ESS
FALSE_ALARM = 0.01  # for all the tests together
# Whether a replicate is kept depends on its outcome alone, so the ranks stay exactly uniform.
LEAST_EVENTS = 3  # and non-events: under the wide intercept, many outcomes are constant
LARGEST_OUTCOME = 1000  # bounds the rounding in the cross products, as the noise may be tiny


class Prior(NamedTuple):
    """The defaults are those of docs/linked-shrinkage.md."""

    tau_scale: float = 1.0
    link_exponent: float = 1.0


PRIORS = {
    "documented": Prior(),
    "squared-link": Prior(link_exponent=2.0),
    "wide-tau": Prior(tau_scale=1.5),
}


class Simulation:
    """A fixed design: two correlated numbers with their curves, a category, and every pair."""

    def __init__(self, binomial, prior):
        rng = np.random.default_rng(0)
        age, bmi, y = rng.normal(size=(3, N_ROWS)) + 0.7 * rng.normal(size=N_ROWS)
        region = rng.choice(["north", "east", "west"], N_ROWS, p=[0.5, 0.3, 0.2])
        data = pd.DataFrame({"age": age, "bmi": bmi, "region": region, "y": y})
        self.binomial, self.prior, self.table = binomial, prior, read_training(data, "y")
        design, _ = self.plan(1.0 * (y > 0), "gibbs")
        self.columns = design.terms.evaluate(self.table.x)
        self.predictors = [row[row >= 0] for row in design.terms.predictors]
        self.kinds = [
            "curve" if "(curve" in label else ("intercept", "main", "interaction")[len(predictors)]
            for label, predictors in zip(design.table.labels, self.predictors, strict=True)
        ]

    def plan(self, y, engine):
        """A Gaussian outcome is declared standard, so that it reaches the engine as it is."""
        if self.binomial:
            family = Binomial(Categorical("y", (0, 1), tuple(np.bincount(y.astype(int)))))
        else:
            family = Gaussian(Numeric("y", mean=0.0, sd=1.0))
        table = replace(self.table, outcome=family.outcome, y=y)
        return LinkedShrinkage().plan(table, family, engine, np.random.SeedSequence(0))

    def draw_parameters(self, rng):
        """Shaped as one chain of one posterior draw."""
        tau = self.prior.tau_scale * np.abs(rng.standard_cauchy(len(self.table.columns)))
        tau_curve, tau_int = rng.uniform(0.01, 1, 2)
        sigma = 1.0 if self.binomial else np.sqrt(0.001 / rng.gamma(1))

        def variance(kind, taus):
            return {
                "intercept": 10.0**2,
                "main": sigma**2 * taus.prod() ** 2,
                "curve": sigma**2 * taus.prod() ** 2 * tau_curve,
                "interaction": sigma**2 * taus.prod() ** self.prior.link_exponent * tau_int,
            }[kind]

        variances = list(map(variance, self.kinds, (tau[each] for each in self.predictors)))
        scales = {"tau": tau, "tau_curve": tau_curve, "tau_int": tau_int}
        scales |= {} if self.binomial else {"sigma": sigma}
        coef = rng.normal(0, np.sqrt(variances))
        return Draws(coef[None, None], {name: np.array([[v]]) for name, v in scales.items()}, {})

    def draw_replicate(self, rng):
        """Parameters, an outcome, and how many were discarded before them."""
        discarded = 0
        while True:
            truth = self.draw_parameters(rng)
            eta = truth.coef[0, 0] @ self.columns
            if self.binomial:
                y = 1.0 * (rng.logistic(size=N_ROWS) < eta)
                kept = LEAST_EVENTS <= y.sum() <= N_ROWS - LEAST_EVENTS
            else:
                y = rng.normal(eta, truth.scales["sigma"].item())
                kept = np.abs(y).max() < LARGEST_OUTCOME
            if kept:
                return truth, y, discarded
            discarded += 1

    def quantities(self, draws, y):
        """For each group of quantities, an array of shape (draws, its members)."""
        coef = draws.coef[0]
        eta = coef @ self.columns
        if self.binomial:
            pointwise = log_expit((2 * y - 1) * eta)
        else:
            pointwise = stats.norm.logpdf(y, eta, draws.scales["sigma"].T)
        found = {kind: coef[:, np.equal(self.kinds, kind)] for kind in dict.fromkeys(self.kinds)}
        found |= {name: values.reshape(len(coef), -1) for name, values in draws.scales.items()}
        return found | {"log-likelihood": pointwise.sum(axis=1, keepdims=True)}


def rank_replicates(simulation, engine, replicates, seed):
    """Each group's ranks, of shape (replicates, its members), and what became of the replicates."""
    ranks, counts = [], Counter(ranked=replicates)
    thinned = np.linspace(0, N_DRAWS - 1, N_RANKED).astype(int)
    for replicate in seed.spawn(replicates):
        data_seed, sampler_seed = replicate.spawn(2)
        truth, y, discarded = simulation.draw_replicate(np.random.default_rng(data_seed))
        design, sample = simulation.plan(y, engine)
        settings = Settings(chains=1, draws=N_DRAWS, warmup=None, seed=sampler_seed, progress=False)
        draws, diagnostics = sample(settings, diagnoser(design, simulation.table.x))
        true, drawn = simulation.quantities(truth, y), simulation.quantities(draws, y)
        ranks.append({group: (drawn[group][thinned] < true[group]).sum(axis=0) for group in true})
        counts["discarded"] += discarded
        # These stay in: dropping a replicate because of its draws would bias the ranks.
        counts["ranked with a high R-hat or low ESS"] += not diagnostics.mixed
        counts["ranked with divergences"] += diagnostics.divergences > 0
    return {group: np.array([each[group] for each in ranks]) for group in ranks[0]}, counts


def judge(ranks):
    """The worst of a group's members by three tests, with a p-value that is not yet corrected.

    The chi-squared test sees any shape. The ranks' mean and spread see the usual faults sooner: a
    positive shift is a posterior that lies too low, and a positive spread one that is too narrow.
    """
    centred = np.arange(N_RANKED + 1) - N_RANKED / 2
    shift, spread = (
        stats.zscore(centred**power)[ranks].sum(axis=0) / np.sqrt(len(ranks)) for power in (1, 2)
    )
    histograms = [np.bincount(member, minlength=N_RANKED + 1) for member in ranks.T]
    p_values = [
        *2 * stats.norm.sf(np.abs([*shift, *spread])),
        *stats.chisquare(histograms, axis=1)[1],
    ]
    return {
        "tests": len(p_values),
        "90% coverage": np.mean((ranks > 0) & (ranks < N_RANKED)),
        "shift z": max(shift, key=abs),
        "spread z": max(spread, key=abs),
        "p": min(p_values),
    }


if __name__ == "__main__":
    chosen = options(
        __doc__, tables=False, engine="gibbs", prior="documented", replicates=2500, seed=1
    )
    if chosen.engine not in ("gibbs", "stan") or chosen.prior not in PRIORS:
        sys.exit(f"--engine takes gibbs or stan, and --prior one of {', '.join(PRIORS)}.")
    verdicts, counts = {}, {}
    seeds = np.random.SeedSequence(chosen.seed).spawn(2)
    for family, seed in zip(("gaussian", "binomial"), seeds, strict=True):
        simulation = Simulation(family == "binomial", PRIORS[chosen.prior])
        with single_threaded_blas():
            ranks, counts[family] = rank_replicates(
                simulation, chosen.engine, chosen.replicates, seed
            )
        verdicts |= {(family, group): judge(values) for group, values in ranks.items()}

    table = pd.DataFrame.from_dict(verdicts, orient="index")
    n_tests = table.pop("tests").sum()
    table["p"] = np.minimum(1, n_tests * table["p"])
    show("Replicates", counts)
    show(f"Ranks among {N_RANKED} draws; p is Bonferroni-corrected for {n_tests} tests", table)
    uniform = table["p"].min() >= FALSE_ALARM
    print(f"\n{'Calibrated' if uniform else 'NOT calibrated'}: least p = {table['p'].min():.2g}")
    sys.exit(not uniform)
