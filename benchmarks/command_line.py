"""The start-up of the command line, and its commands beside the same library calls."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import python, show, timed

import bayint

LIBRARY = """
import bayint
fit = bayint.fit(bayint.read_table("cohort.csv"), "total_chol", seed=1)
values = fit.shapley()
fit.save("fit.nc")
fit.summary().to_csv("terms.csv")
values.importance().to_csv("importance.csv")
values.summary().to_csv("shapley.csv")
"""
FIT = "-m bayint fit cohort.csv --outcome total_chol --seed 1 --out out --force"
LOADED = "import bayint; fit, new = bayint.load('fit.nc'), bayint.read_table('cohort.csv'); "
NEW_ROWS = {
    "predict": LOADED + "print(fit.predict(new).to_csv())",
    "explain": LOADED + "print(fit.shapley(new).summary().to_csv())",
}


def side_by_side(ours, baseline, folder, repeats):
    """Median seconds, in turns, after one run of each to warm the caches."""

    def seconds(arguments):
        return timed(lambda: python(*arguments, cwd=folder))[0]

    runs = [[seconds(ours), seconds(baseline)] for _ in range(1 + repeats)]
    own, other = np.median(runs[1:], axis=0)
    return {"seconds": own, "baseline": other, "ratio": own / other}


if __name__ == "__main__":
    nhanes = bayint.datasets.load_nhanes()
    with TemporaryDirectory() as folder:
        table = {
            "--help": side_by_side(["-m", "bayint", "--help"], ["-c", "import numpy"], folder, 15)
        }
        for n_rows in (300, len(nhanes), 100_000):
            rows = nhanes.sample(n_rows, replace=n_rows > len(nhanes), random_state=0)
            rows.to_csv(Path(folder) / "cohort.csv", index=False)
            repeats = 2 if n_rows > len(nhanes) else 5
            table[f"fit, {n_rows:,} rows"] = side_by_side(
                FIT.split(), ["-c", LIBRARY], folder, repeats
            )
            for name, library in NEW_ROWS.items() if n_rows == len(nhanes) else ():
                command = ["-m", "bayint", name, "out", "cohort.csv"]
                table[name] = side_by_side(command, ["-c", library], folder, repeats)
    show("The command line beside `import numpy`, and beside the library without a report", table)
