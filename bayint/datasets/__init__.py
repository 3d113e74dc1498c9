"""Example data."""

from pathlib import Path

import pandas as pd

NHANES_FILE = Path(__file__).with_name("nhanes.csv.gz")
NHEFS_FILE = Path(__file__).with_name("nhefs.csv.gz")
_LEVELS = {  # the first of each is the reference in tables
    "diabetes": ["no", "yes"],
    "sex": ["female", "male"],
    "race": ["White", "Black", "Asian", "Mexican American", "Other Hispanic", "Other"],
    "smoking": ["never", "former", "current"],
    "phys_active": ["no", "yes"],
    "education": ["less than high school", "high school", "some college", "college degree"],
}
_NHEFS_LEVELS = {name: _LEVELS[name] for name in ("sex", "education")} | {
    "quit_smoking": ["no", "yes"],
    "race": ["White", "Black or other"],
    "exercise": ["much", "moderate", "little or none"],
}


def load_nhanes(complete_cases: bool = True) -> pd.DataFrame:
    """Adults of 20 and over in the US National Health and Nutrition Examination Survey 2017-2018.

    Collected by the National Center for Health Statistics (NCHS), Centers for Disease Control and
    Prevention; US public domain. Taken from the Python package nhanes 0.5.1 by Russ Poldrack.
    There are no survey weights, so results describe this sample, not the US population.

    ====================  ================================================================
    total_chol            total cholesterol, mg/dL
    sbp                   systolic blood pressure, mmHg: the mean of up to three readings
    diabetes              ever told so by a doctor: no (borderline included), yes
    age                   years; 80 stands for 80 and over
    sex                   female, male
    race                  White, Black, Asian, Mexican American, Other Hispanic, Other
    bmi                   body mass index, kg/m²
    smoking               never (under 100 cigarettes), former, current
    phys_active           moderate or vigorous recreation: no, yes
    education             less than high school, high school, some college, college degree
    income_poverty_ratio  family income over the poverty line, capped at 5
    ====================  ================================================================

    Parameters
    ----------
    complete_cases
        False keeps the rows with missing values.

    Examples
    --------
    >>> data = bayint.datasets.load_nhanes()
    """
    types = {name: pd.CategoricalDtype(levels) for name, levels in _LEVELS.items()}
    table = pd.read_csv(NHANES_FILE, dtype=types)
    return table.dropna().reset_index(drop=True) if complete_cases else table


def load_nhefs() -> pd.DataFrame:
    """1,629 smokers in the NHANES I Epidemiologic Follow-up Study, followed for death, 1983-1992.

    They were examined in 1971-1975 and seen again in 1982. Collected by the National Center for
    Health Statistics with the National Institute on Aging; US public domain. This is the extract
    of Hernán and Robins, Causal Inference: What If (2020), taken from the Python package
    causaldata 0.1.5 by Nick Huntington-Klein (MIT licence).

    =============  ================================================================
    died           1 if by the end of 1992, else 0
    months         the month of death, from 1 for January 1983; 120 for survivors
    age            years, at the examination, as is all below but quit_smoking
    quit_smoking   between the examination and 1982: no, yes
    sex            female, male
    race           White, Black or other
    education      less than high school, high school, some college, college degree
    exercise       in recreation: much, moderate, little or none
    cigarettes     a day
    smoking_years  years of smoking
    bmi            body mass index, kg/m²
    =============  ================================================================

    Examples
    --------
    >>> cohort = bayint.datasets.load_nhefs()
    >>> fit = bayint.fit(cohort, "died", ["age", "sex"], time="months")
    """
    types = {name: pd.CategoricalDtype(levels) for name, levels in _NHEFS_LEVELS.items()}
    return pd.read_csv(NHEFS_FILE, dtype=types)
