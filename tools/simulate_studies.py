"""Simulate the three studies in notebooks/data. They hold no real people."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

TARGET = Path(__file__).parents[1] / "notebooks" / "data"


def yes_or_no(chosen: np.ndarray) -> np.ndarray:
    return np.where(chosen, "yes", "no")


def survey(rng: np.random.Generator) -> pd.DataFrame:
    """Two districts in each of 30 strata, with the old and the poor oversampled."""
    district = np.repeat(np.arange(60), 75)
    deprivation = rng.normal(size=60)[district]
    age, male = rng.uniform(30, 80, len(district)), rng.random(len(district)) < 0.5
    poor = rng.logistic(size=len(age)) < 0.7 * deprivation - 1.3
    smoker = rng.logistic(size=len(age)) < 0.8 * poor + 0.3 * male - 0.02 * (age - 50) - 1.3
    bmi = 27 * np.exp(rng.normal(0.03 * deprivation - 0.06 * smoker, 0.17))
    log_hazard = 0.08 * (age - 60) + np.log(2) * smoker + 0.4 * male + 0.4 * poor
    log_hazard += 4 * np.log(bmi / 25) ** 2 + 0.1 * deprivation
    years = rng.exponential(size=len(age)) / (0.012 * np.exp(log_hazard))
    end = rng.uniform(9, 12, len(age))
    chance = np.where(age > 60, 0.45, 0.25) * np.where(poor, 2, 1)
    table = pd.DataFrame(
        {
            "stratum": district // 2 + 1,
            "psu": district % 2 + 1,
            "weight": np.round(2000 / chance),
            "age": age.round(),
            "sex": np.where(male, "male", "female"),
            "low_income": yes_or_no(poor),
            "smoker": yes_or_no(smoker),
            "bmi": np.where(rng.random(len(age)) < expit(0.04 * age - 4), np.nan, bmi.round(1)),
            "years": np.minimum(years, end).round(1) + 0.1,
            "died": yes_or_no(years < end),
        }
    )
    return table[rng.random(len(age)) < chance].round(1)


def trial(rng: np.random.Generator, n_rows: int = 2400) -> pd.DataFrame:
    """Patients are randomised within 24 hospitals. The treatment does more in diabetes."""
    hospital = rng.choice(24, n_rows, p=rng.dirichlet(np.full(24, 4)))
    age, treated = rng.normal(68, 10, n_rows).round(), rng.random(n_rows) < 0.5
    male, diabetes = rng.random((2, n_rows)) < [[0.6], [0.35]]
    log_odds = rng.normal(-1, 0.5, 24)[hospital] + 0.03 * (age - 68) + 0.7 * diabetes
    log_odds += treated * np.log(np.where(diabetes, 0.45, 0.9))
    return pd.DataFrame(
        {
            "hospital": hospital + 1,
            "arm": np.where(treated, "treatment", "control"),
            "age": age,
            "sex": np.where(male, "male", "female"),
            "diabetes": yes_or_no(diabetes),
            "readmitted": yes_or_no(rng.logistic(size=n_rows) < log_odds),
        }
    )


def mixture(rng: np.random.Generator, n_rows: int = 2000) -> pd.DataFrame:
    """Five log-normal metals with correlations of 0.6, of which three raise blood pressure."""
    age, male = rng.uniform(20, 80, n_rows).round(), rng.random(n_rows) < 0.5
    shared = rng.normal(size=n_rows) + 0.015 * (age - 50)
    logs = np.sqrt(0.6) * shared + np.sqrt(0.4) * rng.normal(size=(5, n_rows))
    names = "lead", "cadmium", "mercury", "arsenic", "manganese"
    metals = dict(zip(names, np.exp(0.8 * logs), strict=True))
    sbp = 100 + 0.4 * age + 3 * male + 3 * np.log(metals["lead"]) + rng.normal(0, 10, n_rows)
    sbp += 16 * expit(2 * logs[1]) * expit(2 * logs[2])
    table = pd.DataFrame(metals).round(2)
    return table.assign(age=age, sex=np.where(male, "male", "female"), sbp=sbp.round())


if __name__ == "__main__":
    for study in (survey, trial, mixture):
        table, target = study(np.random.default_rng(1)), TARGET / f"{study.__name__}.csv"
        table.to_csv(target, index=False, float_format="%g", lineterminator="\n")
