"""A mixture of correlated, skewed exposures. mixture.ipynb explains each step."""

import bayint

data = bayint.read_table("data/mixture.csv")
metals = ["lead", "cadmium", "mercury", "arsenic", "manganese"]
fit = bayint.fit(data, "sbp", seed=1, progress=False)

cohort = fit.cohort_table("sex")
cohort.to_word("mixture-table-1.docx")
fit.plot_effect(metals, simultaneous=True).figure.savefig("mixture-overall.pdf")
effects = fit.effect_table([metals, *metals])
effects.to_word("mixture-table-2.docx")
fit.plot_effect("lead").figure.savefig("mixture-lead.pdf")
values = fit.shapley()
values.plot_interactions().figure.savefig("mixture-pairs.pdf")
fit.plot_effect_forest("cadmium", subgroups="mercury").figure.savefig("mixture-cadmium.pdf")
print(fit.check())
