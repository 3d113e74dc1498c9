# Writes the estimates of tests/units/test_against_lme4_and_survey.py, which builds the same design.
# Run from the repository's root; needs lme4 and survey.
library(lme4)
library(survey)

rows <- read.csv("bayint/datasets/nhefs.csv.gz", stringsAsFactors = TRUE)
rows$weight <- (1 + 2 * (rows$sex == "male") + rows$died) * rows$age / 40
rows$stratum <- rows$age %% 12
rows$psu <- rows$cigarettes %% 3 + 3 * (rows$age > 45)
formula_of <- function(outcome, ...) reformulate(c("smoking_years", "sex", ...), outcome)
lines <- function(case, family, outcome, estimate, covariance, other) {
  kept <- names(estimate) != "(Intercept)"
  data.frame(case, family, outcome, term = names(estimate)[kept], estimate = signif(estimate[kept], 6),
             se = signif(sqrt(diag(as.matrix(covariance)))[kept], 6), other = signif(other, 6))
}

# `other` is the sd of the intercepts of the years of age.
mixed <- function(family, outcome) {
  formula <- formula_of(outcome, "(1 | age)")
  fit <- if (family == "gaussian") lmer(formula, rows) else glmer(formula, rows, family, nAGQ = 25)
  lines("cluster", family, outcome, fixef(fit), vcov(fit), attr(VarCorr(fit)$age, "stddev")[[1]])
}

# `other` is the design's degrees of freedom.
weighted <- function(case, design) {
  glm_lines <- function(family, outcome, as) {
    fit <- svyglm(formula_of(outcome), design, family = as)
    lines(case, family, outcome, coef(fit), vcov(fit), degf(design))
  }
  cox <- svycoxph(formula_of("Surv(months, died)"), design)
  rbind(
    glm_lines("gaussian", "bmi", gaussian()), glm_lines("binomial", "died", quasibinomial()),
    glm_lines("poisson", "cigarettes", quasipoisson()), glm_lines("gamma", "bmi", Gamma("log")),
    lines(case, "survival", "died", coef(cox), vcov(cox), degf(design))
  )
}

design <- svydesign(~psu, strata = ~stratum, weights = ~weight, nest = TRUE, data = rows)
write.csv(rbind(
  mixed("gaussian", "bmi"), mixed("binomial", "died"), mixed("poisson", "cigarettes"),
  weighted("design", design), weighted("subset", subset(design, exercise == "moderate")),
  weighted("weights", svydesign(~1, weights = ~weight, data = rows))
), "tests/reference/units.csv", row.names = FALSE, quote = FALSE)
