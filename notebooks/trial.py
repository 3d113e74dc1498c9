"""A multi-centre trial with subgroups. trial.ipynb explains each step."""

import bayint

data = bayint.read_table("data/trial.csv")
fit = bayint.fit(data, "readmitted", cluster="hospital", seed=1, progress=False)

cohort = fit.cohort_table("arm")
cohort.to_word("trial-table-1.docx")
subgroups = ["sex", "age", "diabetes"]
fit.plot_effect_forest("arm", subgroups).figure.savefig("trial-subgroups.pdf")
print(fit.effects("arm", by="diabetes", measure="odds_ratio", conditional=True, compare=True))
effects = fit.effect_table("arm", subgroups, measure="risk_difference")
effects.to_word("trial-table-2.docx")
print(fit.check())
