"""Derive the example cohort from the NHEFS table in the PyPI package causaldata 0.1.5.

pip download --no-deps causaldata==0.1.5
python tools/derive_nhefs.py causaldata-0.1.5.tar.gz
"""

import argparse
import tarfile
from pathlib import Path

import pandas as pd

SOURCE = "causaldata-0.1.5/causaldata/nhefs/nhefs.dta"
TARGET = Path(__file__).parents[1] / "bayint" / "datasets" / "nhefs.csv.gz"
FIRST_YEAR, MONTHS = 83, 120  # deaths were traced from January 1983 to December 1992

LABELS = {  # by the source's column: ours, and the label of each code
    "qsmk": ("quit_smoking", {0: "no", 1: "yes"}),
    "sex": ("sex", {0: "male", 1: "female"}),
    "race": ("race", {0: "White", 1: "Black or other"}),
    "education": (
        "education",
        {1: "less than high school", 2: "less than high school", 3: "high school"}
        | {4: "some college", 5: "college degree"},
    ),
    "exercise": ("exercise", {0: "much", 1: "moderate", 2: "little or none"}),
}


def derive(source: pd.DataFrame) -> pd.DataFrame:
    month_of_death = 12 * (source["yrdth"] - FIRST_YEAR) + source["modth"]
    labelled = {
        name: source[column].astype(int).map(labels) for column, (name, labels) in LABELS.items()
    }
    return pd.DataFrame(
        {
            "died": source["death"],
            "months": month_of_death.where(source["death"] == 1, MONTHS),
            "age": source["age"],
            **labelled,
            "cigarettes": source["smokeintensity"],
            "smoking_years": source["smokeyrs"],
            "bmi": (source["wt71"] / (source["ht"] / 100) ** 2).round(1),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("archive", type=Path)
    with tarfile.open(parser.parse_args().archive) as archive:
        extract = derive(pd.read_stata(archive.extractfile(SOURCE)))
    compression = {"method": "gzip", "mtime": 0}  # the same bytes on every run
    extract.to_csv(TARGET, index=False, float_format="%g", compression=compression)
