"""Simulation-based calibration of linked shrinkage (Talts et al. 2018, arXiv 1804.06788).

If parameters come from the prior and an outcome from those, their ranks among independent posterior
draws are uniform. Exits with 1 if they are not. `--only` takes a pattern for "family, route". Try
`--engine stan --replicates 100`, and `--prior squared-link` or `--prior wide-tau`, which simulate
from a wrong prior and should fail.

`--model curves` calibrates the default model in place of the published one. Its terms and floors
depend on the outcome, so they are chosen once, on an outcome that bends, and then held.
"""

import re
import sys
from collections import Counter
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import FAMILIES, options, published_plan, show
from scipy import special, stats

from bayint import LinkedShrinkage
from bayint._support.parallel import single_threaded_blas
from bayint.data.training import read_training
from bayint.engines.gibbs import driver
from bayint.engines.records import Draws, Problem, Settings
from bayint.families.family import SampledOutcome
from bayint.families.likelihood import Likelihood
from bayint.fitting import ENGINES
from bayint.models.linked_prior import BEND
from bayint.posterior.convergence import diagnoser

# Few, so that the prior matters; but enough for resampling to be tried within its widest limits.
N_ROWS = {"condensed": 40, "exact": 40, "stan": 40, "resampled": driver.FEW_ROWS}
N_DRAWS, N_RANKED = 1000, 19  # a run is thinned to far fewer draws than its ESS
FALSE_ALARM = 0.01  # for all the tests together
# Whether a replicate is kept depends on its outcome alone, so the ranks stay exactly uniform.
LEAST_VARYING = 3  # rows that differ from the median: under the wide intercept, often none does
OUTCOME_SIZES = 1e-12, 1000  # bound the rounding error, as the noise may be tiny
SIGMA_POWER = 1  # for the default's 3, whose flat prior on sigma cannot be drawn from


class Prior(NamedTuple):
    """The defaults are those of docs/methods/linked-shrinkage.md."""

    tau_scale: float = 1.0
    link_exponent: float = 1.0


PRIORS = {
    "documented": Prior(),
    "squared-link": Prior(link_exponent=2.0),
    "wide-tau": Prior(tau_scale=1.5),
}


class NotResampledError(Exception):
    """The driver turned to its exact route."""


def law(family, eta, sigma=None, shape=None, **_):
    """The outcome's distribution, by SciPy."""
    mean = np.exp(np.clip(eta, -100, 100))
    return {
        "gaussian": lambda: stats.norm(eta, sigma),
        "binomial": lambda: stats.bernoulli(special.expit(eta)),
        "poisson": lambda: stats.poisson(mean),
        "negative_binomial": lambda: stats.nbinom(shape, shape / (shape + mean)),
        "gamma": lambda: stats.gamma(shape, scale=mean / shape),
    }[family]()


def plan_with_curves(table):
    plan = LinkedShrinkage().plan(table, table.likelihood, np.random.SeedSequence(0))
    return plan._replace(prior=plan.prior._replace(sigma_power=SIGMA_POWER), rough_eta=None)


class Simulation:
    """A fixed design: two correlated numbers, a category, and every pair."""

    def __init__(self, family, route, prior, curves):
        rng, n_rows = np.random.default_rng(0), N_ROWS[route]
        age, bmi = rng.normal(size=(2, n_rows)) + 0.7 * rng.normal(size=n_rows)
        region = rng.choice(["north", "east", "west"], n_rows, p=[0.5, 0.3, 0.2])
        y = np.arange(n_rows) % 2 if family == "binomial" else np.arange(n_rows) + 1
        if curves:
            eta = np.cos(2 * age) * (1 + bmi) + rng.normal(size=n_rows)
            y = np.sort(y)[stats.rankdata(eta, "ordinal").astype(int) - 1]
        data = pd.DataFrame({"age": age, "bmi": bmi, "region": region, "y": y})
        self.route, self.prior, self.table = route, prior, read_training(data, "y", family=family)
        self.family = self.table.family
        self.plan = (plan_with_curves if curves else published_plan)(self.table)
        self.columns = self.plan.design.terms.evaluate(self.table.x)
        self.predictors = [row[row >= 0] for row in self.plan.design.terms.predictors]
        kinds = ("intercept", "main", "interaction"), ("", "curve", "curved product")
        bends = (self.plan.prior.kind == BEND).tolist()
        self.kinds = [kinds[b][len(each)] for b, each in zip(bends, self.predictors, strict=True)]
        self.diagnose = diagnoser(self.plan.design, self.table.x)

    def sample(self, y, seed):
        """The outcome reaches the engine as it is, so that the prior does not depend on it."""
        likelihood = Likelihood(self.family, SampledOutcome(y, np.zeros(len(y))))
        settings = Settings(chains=1, draws=N_DRAWS, warmup=None, seed=seed, progress=False)
        engine = ENGINES["stan" if self.route == "stan" else "gibbs"]
        with (
            patch.object(driver, "ExactSampler", side_effect=NotResampledError)
            if self.route == "resampled"
            else patch.object(driver, "UNEVEN_ON_FEW_ROWS", -np.inf)
        ):
            return engine(Problem(self.plan, self.table.x, likelihood), settings, self.diagnose)

    def draw_linked_scales(self, rng):
        """The taus, tau_curve and each group's variance. Rejection thins their tails."""
        held = self.plan.prior
        while True:
            tau = self.prior.tau_scale * held.tau_median * np.abs(rng.standard_cauchy(held.n_tau))
            tau_curve, link = rng.uniform(0.01, 1), tau[held.group_taus].prod(axis=1)
            median_squared = tau_curve * (held.group_link * link + held.group_floor)
            variance = median_squared * rng.standard_cauchy(len(link)) ** 2
            if rng.exponential() >= held.tail_precision * (tau @ tau + variance.sum()) / 2:
                return tau, tau_curve, variance

    def draw_parameters(self, rng):
        """Shaped as one chain of one posterior draw."""
        held = self.plan.prior
        tau, tau_curve, group_variance = self.draw_linked_scales(rng)
        tau_int, dispersion = rng.uniform(0.01, 1), rng.exponential()
        noise = 0.001 / rng.gamma(1 - held.sigma_power / 2)
        sigma = np.sqrt(noise) if self.family.quadratic else 1.0
        own = {"sigma": sigma, "shape": dispersion**-2}

        def variance(term, kind):
            if kind == "intercept":
                return 10.0**2
            taus, group = tau[self.predictors[term]], held.group[term]
            link = taus.prod() ** (2 if len(taus) == 1 else self.prior.link_exponent)
            if kind == "main":
                return sigma**2 * (link + held.main_floor)
            if kind == "interaction":
                return sigma**2 * link * tau_int
            return sigma**2 * group_variance[group] * held.relative_variance[term]

        variances = [variance(*each) for each in enumerate(self.kinds)]
        scales = {"tau": tau, "tau_int": tau_int}
        scales |= {"tau_curve": tau_curve} if len(group_variance) else {}
        scales |= {name: own[name] for name in self.family.parameters}
        coef = rng.normal(0, np.sqrt(variances))
        return Draws(coef[None, None], {name: np.array([[v]]) for name, v in scales.items()}, {})

    def draw_replicate(self, rng):
        """Parameters and an outcome."""
        while True:
            truth = self.draw_parameters(rng)
            eta = truth.coef[0, 0] @ self.columns
            try:
                its_law = law(self.family.name, eta, **{k: v[0] for k, v in truth.scales.items()})
                y = its_law.rvs(len(eta), random_state=rng).astype(float)
            except ValueError:  # a count too large for NumPy
                continue
            sizes = np.abs(y if self.family.name == "gamma" else y[y != 0])
            in_range = np.array_equal(sizes, sizes.clip(*OUTCOME_SIZES))
            if in_range and np.count_nonzero(y != np.median(y)) >= LEAST_VARYING:
                return truth, y

    def quantities(self, draws, y, chosen):
        """For each group of quantities, an array of shape (chosen draws, its members)."""
        coef = draws.coef[0, chosen]
        found = {name: v[0, chosen].reshape(len(coef), -1) for name, v in draws.scales.items()}
        its_law = law(self.family.name, coef @ self.columns, **found)
        pointwise = its_law.logpmf(y) if self.family.counts_events else its_law.logpdf(y)
        found |= {kind: coef[:, np.equal(self.kinds, kind)] for kind in dict.fromkeys(self.kinds)}
        return found | {"log-likelihood": pointwise.sum(axis=1, keepdims=True)}


def rank_replicates(simulation, replicates, seed):
    """Each group's ranks, of shape (replicates, its members), and what became of the replicates."""
    ranks, counts = [], Counter(ranked=replicates)
    thinned = np.linspace(0, N_DRAWS - 1, N_RANKED).astype(int)
    while len(ranks) < replicates:
        data_seed, sampler_seed = seed.spawn(2)
        truth, y = simulation.draw_replicate(np.random.default_rng(data_seed))
        try:
            draws, diagnostics = simulation.sample(y, sampler_seed)
        except NotResampledError:  # the truth plays no part in that choice
            counts["left to the exact route"] += 1
            continue
        true = simulation.quantities(truth, y, [0])
        drawn = simulation.quantities(draws, y, thinned)
        ranks.append({group: (drawn[group] < true[group]).sum(axis=0) for group in true})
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
        __doc__,
        tables=False,
        engine="gibbs",
        model="published",
        prior="documented",
        replicates=1000,
        seed=1,
        only="",
    )
    if chosen.engine not in ("gibbs", "stan") or chosen.prior not in PRIORS:
        sys.exit(f"--engine takes gibbs or stan, and --prior one of {', '.join(PRIORS)}.")
    if chosen.model not in ("published", "curves"):
        sys.exit("--model takes published or curves.")
    verdicts, counts = {}, {}
    for family in FAMILIES:
        routes = ["condensed"] if family == "gaussian" else ["resampled", "exact"]
        for route in routes if chosen.engine == "gibbs" else ["stan"]:
            if re.search(chosen.only, title := f"{family}, {route}"):
                simulation = Simulation(
                    family, route, PRIORS[chosen.prior], chosen.model == "curves"
                )
                seed = np.random.SeedSequence([chosen.seed, *title.encode()])
                with single_threaded_blas():
                    ranks, counts[title] = rank_replicates(simulation, chosen.replicates, seed)
                verdicts |= {(title, group): judge(values) for group, values in ranks.items()}

    table = pd.DataFrame.from_dict(verdicts, orient="index")
    n_tests = table.pop("tests").sum()
    table["p"] = np.minimum(1, n_tests * table["p"])
    show("Replicates", pd.DataFrame(counts).T.fillna(0).astype(int))
    show(f"Ranks among {N_RANKED} draws; p is Bonferroni-corrected for {n_tests} tests", table)
    uniform = table["p"].min() >= FALSE_ALARM
    print(f"\n{'Calibrated' if uniform else 'NOT calibrated'}: least p = {table['p'].min():.2g}")
    sys.exit(not uniform)
