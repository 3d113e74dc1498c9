"""The atlas's predictors and truths.

They are held out: tune a model on other truths, so that the atlas stays a fair test of it.

A truth is written once for every table, in terms of roles that each table gives to its columns.
The other columns have no effect, and in each table one of them is strongly correlated with one
that does.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from bayint import studies

R_SQUARED = 0.35  # of a Gaussian outcome, and of the latent one behind a binary outcome
RISK = 0.2
LOG_MEAN_SD = 0.4  # for the families with a log link
MISSING_CODE = 999


class Role:
    """A column, and ways to measure it that do not depend on its units."""

    def __init__(self, column):
        self.name, self._event = column.name, column.max()
        self._is_number = pd.api.types.is_numeric_dtype(column)
        values = self._values = self._numbers(column.to_numpy())
        self._offset = 0.0 if values.min() > 0 else np.median(values[values > 0]) / 4
        self._mean, self._sd = values.mean(), values.std()
        logs = np.log(values + self._offset)
        self._log_mean, self._log_sd = logs.mean(), logs.std()

    def _numbers(self, x):
        return np.asarray(x if self._is_number else x == self._event, dtype=float)

    def z(self, x):
        return (self._numbers(x) - self._mean) / self._sd

    def log_z(self, x):
        return (np.log(x + self._offset) - self._log_mean) / self._log_sd

    def above(self, x, share):
        """In sds, from the value that this share of the rows lies under."""
        return (self._numbers(x) - np.quantile(self._values, share)) / self._sd


class Roles(NamedTuple):
    age: Role  # bounded, and fairly even
    sex: Role  # two groups
    size: Role  # a little skewed
    marker: Role  # skewed
    tail: Role  # the longest tail


def nhanes_6(folder):
    table = pd.read_csv(folder / "nhanes_mortality.csv.gz").dropna()
    return table[["age", "sex", "bmi", "hba1c", "albumin_creatinine", "egfr"]]


def nhanes_30(folder):
    """Eight more real columns, eight noisy copies, and eight columns in random order."""
    whole, rng = pd.read_csv(folder / "nhanes_mortality.csv.gz").dropna(), np.random.default_rng(0)
    real = ["sbp", "drinks_week", "race", "education", "smoking", "heart_disease", "cancer"]
    table = nhanes_6(folder).join(whole[real]).assign(diabetes=whole["diabetes"] == "yes")
    numbers = table.select_dtypes("number").columns.tolist()
    for at, name in enumerate([*numbers, "bmi"]):
        score = special.ndtri(stats.rankdata(table[name]) / (len(table) + 1))
        ranks = (score + rng.normal(size=len(table))).argsort().argsort()
        table[f"{name}_noisy{at}"] = np.sort(table[name])[ranks]
    for name in [*numbers, "sex"]:
        table[f"{name}_permuted"] = rng.permutation(table[name])
    return table


def concrete(folder):
    columns = ["cement", "fly_ash", "blast_furnace_slag", "superplasticizer", "age"]
    table = pd.read_csv(folder / "concrete.csv.gz")
    return table[[*columns, "water", "coarse_aggregate", "fine_aggregate"]]


# The first columns of each table take the roles, in order.
PREDICTORS = {"nhanes6": nhanes_6, "nhanes30": nhanes_30, "concrete": concrete}


# Each truth lists (weight, roles, function). A weight is the sd of its function over the table.
def straight(age, sex, size, marker, tail):
    return [
        (1.0, [age], age.z),
        (-0.4, [sex], sex.z),
        (0.6, [size], size.z),
        (0.5, [marker], marker.z),
        (-0.35, [age, size], lambda a, b: age.z(a) * size.z(b)),
    ]


def logged(age, sex, size, marker, tail):
    return [
        (0.6, [age], age.log_z),
        (0.3, [sex], sex.z),
        (-0.4, [size], size.log_z),
        (0.6, [marker], marker.log_z),
        (0.9, [tail], tail.log_z),
    ]


def j_shaped(age, sex, size, marker, tail):
    def j(score, lowest):
        """Steep below the lowest point, and straight far above it."""
        return np.hypot(score - lowest, 0.7) - 0.25 * (score - lowest)

    return [
        (0.8, [age], lambda x: np.exp(0.75 * age.z(x))),
        (0.3, [sex], sex.z),
        (0.7, [size], lambda x: j(size.log_z(x), -0.4)),
        (0.5, [marker], lambda x: j(marker.log_z(x), -0.6)),
        (0.3, [tail], lambda x: np.tanh(tail.log_z(x) / 2)),
    ]


def threshold(age, sex, size, marker, tail):
    return [
        (0.9, [age], lambda x: np.maximum(age.above(x, 0.55), 0)),
        (0.3, [sex], sex.z),
        (0.6, [size], lambda x: np.maximum(size.above(x, 0.7), 0)),
        (0.5, [tail], lambda x: np.maximum(tail.log_z(x) - 0.4, 0)),
    ]


def bent(age, sex, size, marker, tail):
    def late_rise(a, s):
        return special.expit(3.5 * (age.z(a) - 0.25)) * special.expit(-4 * sex.z(s))

    def product(b, t):
        return np.logaddexp(0, 2 * size.log_z(b)) ** 0.75 * np.tanh(0.9 * tail.log_z(t))

    return [
        (0.6, [age], lambda x: age.z(x) - 0.35 * age.z(x) ** 2),
        (0.7, [age, sex], late_rise),
        (0.4, [marker], marker.log_z),
        (0.7, [size, tail], product),
    ]


def steps(age, sex, size, marker, tail):
    return [
        (0.9, [age], lambda x: age.above(x, 0.72) > 0),
        (0.6, [marker], lambda x: marker.above(x, 0.85) > 0),
        (0.5, [tail], lambda x: tail.above(x, 0.4) > 0),
        (0.6, [sex, size], lambda s, b: (sex.z(s) > 0) & (size.above(b, 0.62) > 0)),
    ]


def null(age, sex, size, marker, tail):
    return []


class Miscoded(studies.Plasmode):
    """One training row has a missing code for its size. Its outcome came from the real value."""

    def sample(self, n_rows, seed=None):
        rows = super().sample(n_rows, seed)
        rows.iloc[0, Roles._fields.index("size")] = MISSING_CODE
        return rows


class Recipe(NamedTuple):
    """For another kind of noise, clusters or missing values, subclass `Plasmode` as above."""

    function: Callable
    source: type = studies.Plasmode


TRUTHS = {
    "straight": Recipe(straight),
    "logged": Recipe(logged),
    "j-shaped": Recipe(j_shaped),
    "threshold": Recipe(threshold),
    "bent": Recipe(bent),
    "steps": Recipe(steps),
    "null": Recipe(null),
    "999": Recipe(straight, Miscoded),
}


def make_truth(name, table, family):
    """Its function has sd 1 over the table, and the noise gives a realistic signal."""
    recipe, n_roles = TRUTHS[name], len(Roles._fields)
    pieces = recipe.function(*Roles(*(Role(table[column]) for column in table.columns[:n_roles])))
    keys = [tuple(role.name for role in roles) for _, roles, _ in pieces]
    weights, total = [], np.zeros(len(table))
    for key, (weight, _, function) in zip(keys, pieces, strict=True):
        values = function(*(table[column].to_numpy() for column in key))
        weights.append(weight / values.std())
        total += weights[-1] * values
    spread = total.std() or 1.0
    components = {
        key: lambda *x, function=function, size=weight / spread: size * function(*x)
        for key, weight, (_, _, function) in zip(keys, weights, pieces, strict=True)
    }
    sd = np.sqrt(1 / R_SQUARED - 1) if family in ("gaussian", "binomial") else 1 / LOG_MEAN_SD
    truth = recipe.source(components, table, name=name, family=family, sd=round(float(sd), 6))
    origin = total.mean() / spread
    if family == "binomial":

        def excess_risk(origin):
            return special.expit(replace(truth, threshold=origin).eta(table)).mean() - RISK

        origin = optimize.brentq(excess_risk, origin - 10, origin + 10, xtol=1e-4)
    return replace(truth, threshold=round(float(origin), 3))
