# Called by clusters.py: a table, a formula, a kind of fit, and where to write its figures.
suppressMessages({library(lme4); library(survey)})
arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
formula <- as.formula(arguments[2])
design <- function() subset(svydesign(~psu, strata = ~stratum, weights = ~weight, nest = TRUE, data = rows), used == 1)
began <- proc.time()
fit <- switch(arguments[3],
  lmer = lmer(formula, rows),
  glmer = glmer(formula, rows, binomial, nAGQ = 15),
  laplace = glmer(formula, rows, binomial, control = glmerControl(calc.derivs = FALSE)),
  gaussian = svyglm(formula, design()),
  binomial = svyglm(formula, design(), family = quasibinomial()),
  survival = svycoxph(formula, design())
)
seconds <- sum((proc.time() - began)[1:2])
is_mixed <- inherits(fit, "merMod")
estimate <- if (is_mixed) fixef(fit) else coef(fit)
figures <- data.frame(estimate, se = sqrt(diag(as.matrix(vcov(fit)))), df = if (is_mixed) Inf else degf(design()), seconds)
write.csv(figures[names(estimate) != "(Intercept)", ], arguments[4])
