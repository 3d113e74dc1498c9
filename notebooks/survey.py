"""Mortality in a survey with missing values. survey.ipynb explains each step."""

import bayint

data = bayint.read_table("data/survey.csv")
design = bayint.Survey(weights="weight", strata="stratum", psu="psu")
fit = bayint.fit(
    data, "died", time="years", survey=design, missing="impute", seed=1, progress=False
)

cohort = fit.cohort_table("smoker")
cohort.to_word("survey-table-1.docx")
effects = fit.effect_table(["smoker", "age", "sex", "low_income"])
effects.to_word("survey-table-2.docx")
fit.plot_effect("bmi", reference=25).figure.savefig("survey-bmi.pdf")
fit.plot_risk_curves("smoker").figure.savefig("survey-risks.pdf")
print(fit.effects("smoker", at=10))
print(fit.check())
