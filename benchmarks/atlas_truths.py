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
        (0.85, [age], age.z),
        (0.45, [sex], sex.z),
        (-0.55, [size], size.z),
        (0.65, [marker], marker.z),
        (0.35, [sex, marker], lambda s, m: sex.z(s) * marker.z(m)),
    ]


def logged(age, sex, size, marker, tail):
    return [
        (0.8, [age], age.log_z),
        (-0.35, [sex], sex.z),
        (0.65, [size], size.log_z),
        (-0.45, [marker], marker.log_z),
        (0.7, [tail], tail.log_z),
    ]


def j_shaped(age, sex, size, marker, tail):
    def j(score, turn, fall, rise):
        """Two straight arms with these slopes, joined by a round turn."""
        return (fall + rise) * np.logaddexp(0, 2 * (score - turn)) / 2 - fall * score

    return [
        (0.75, [age], lambda x: j(age.z(x), -0.7, 0.7, 1.2)),
        (-0.35, [sex], sex.z),
        (0.55, [size], lambda x: np.log1p((size.log_z(x) + 0.2) ** 2 / 2)),
        (0.45, [marker], lambda x: np.arcsinh(marker.z(x))),
        (0.6, [tail], lambda x: j(tail.log_z(x), -0.3, 0.8, 1.0)),
    ]


def threshold(age, sex, size, marker, tail):
    return [
        (0.75, [age], lambda x: np.maximum(age.above(x, 0.35), 0)),
        (-0.35, [sex], sex.z),
        (-0.5, [size], lambda x: np.minimum(size.above(x, 0.6), 0)),
        (0.7, [marker], lambda x: np.clip(marker.above(x, 0.65), 0, 2.5)),
    ]


def bent(age, sex, size, marker, tail):
    def fades_with_age(a, m):
        return special.expit(-1.8 * (age.z(a) - 0.3)) * np.arcsinh(1.5 * marker.log_z(m))

    def dip_in_one_group(s, b):
        return special.expit(3 * sex.z(s)) * (1 - np.exp(-((size.log_z(b) + 0.35) ** 2) / 2.2))

    return [
        (0.7, [age], lambda x: np.logaddexp(0, 1.6 * age.z(x) + 0.5)),
        (0.45, [tail], lambda x: special.expit(1.2 * (tail.log_z(x) - 0.5))),
        (0.7, [age, marker], fades_with_age),
        (0.65, [sex, size], dip_in_one_group),
    ]


def steps(age, sex, size, marker, tail):
    return [
        (0.75, [age], lambda x: age.above(x, 0.42) > 0),
        (-0.55, [size], lambda x: size.above(x, 0.78) > 0),
        (0.7, [tail], lambda x: tail.above(x, 0.83) > 0),
        (0.6, [sex, marker], lambda s, m: (sex.z(s) < 0) & (marker.above(m, 0.57) > 0)),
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
