"""Example data."""

from pathlib import Path

import pandas as pd

NHANES_FILE = Path(__file__).with_name("nhanes.csv.gz")
_LEVELS = {  # the first of each is the reference in tables
    "diabetes": ["no", "yes"],
    "sex": ["female", "male"],
    "race": ["White", "Black", "Asian", "Mexican American", "Other Hispanic", "Other"],
    "smoking": ["never", "former", "current"],
    "phys_active": ["no", "yes"],
    "education": ["less than high school", "high school", "some college", "college degree"],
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
    """
    types = {name: pd.CategoricalDtype(levels) for name, levels in _LEVELS.items()}
    table = pd.read_csv(NHANES_FILE, dtype=types)
    return table.dropna().reset_index(drop=True) if complete_cases else table
