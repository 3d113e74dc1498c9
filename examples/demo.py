"""The main job: what goes with total cholesterol in NHANES, for whom, and how surely."""

import pandas as pd

import bayint

pd.set_option("display.width", 120, "display.max_columns", None, "display.precision", 2)

data = bayint.datasets.load_nhanes()
fit = bayint.fit(data, "total_chol", seed=1)
values = fit.shapley()

print(fit, end="\n\n")
print("Importance", values.importance(), sep="\n", end="\n\n")
print("The first participant", values.summary().query("row == 0"), sep="\n")
