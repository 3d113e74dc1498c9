# Writes the tables and estimates of tests/families/test_against_r.py.
# Run from the repository's root; needs MASS and survival.
library(MASS)
library(survival)

keep <- function(table, name) {
  write.csv(table, file.path("tests/reference", name), row.names = FALSE, quote = FALSE)
  read.csv(file.path("tests/reference", name), stringsAsFactors = TRUE)
}

# A row for each patient, with the exacerbations that began after enrolment.
first <- rhDNase[!duplicated(rhDNase$id), ]
begun <- tapply(!is.na(rhDNase$ivstart) & rhDNase$ivstart > 0, rhDNase$id, sum)
rhdnase <- keep(data.frame(
  exacerbations = as.vector(begun[as.character(first$id)]),
  days = as.numeric(first$end.dt - first$entry.dt),
  treatment = c("placebo", "rhDNase")[first$trt + 1],
  fev = first$fev
), "rhdnase.csv")

followed <- subset(flchain, futime > 0)
chains <- keep(
  followed[seq(1, nrow(followed), by = 8), c("death", "futime", "age", "sex", "kappa")],
  "flchain.csv"
)
nhanes <- read.csv("bayint/datasets/nhanes.csv.gz", na.strings = "", stringsAsFactors = TRUE)
nhanes <- head(na.omit(nhanes), 2000)

estimates <- function(table, family, outcome, predictors, person_time = "") {
  offset <- if (nzchar(person_time)) sprintf("offset(log(%s))", person_time)
  formula <- reformulate(c(predictors, offset), outcome)
  data <- list(rhdnase = rhdnase, flchain = chains, nhanes = nhanes)[[table]]
  model <- switch(family,
    binomial = glm(formula, binomial, data),
    poisson = glm(formula, poisson, data),
    negative_binomial = glm.nb(formula, data),
    gamma = glm(formula, Gamma(link = "log"), data)
  )
  dispersion <- if (family == "gamma") gamma.dispersion(model) else 1
  found <- coef(summary(model, dispersion = dispersion))[-1, 1:2]
  shape <- switch(family,
    negative_binomial = c(model$theta, model$SE.theta),
    gamma = unlist(gamma.shape(model))
  )
  # The first row's linear predictor, for one unit of person-time, stands in for the intercept.
  row <- data[1, ]
  if (nzchar(person_time)) row[[person_time]] <- 1
  at_row <- predict(model, row, se.fit = TRUE, dispersion = dispersion)
  found <- signif(rbind(found, "first row" = c(at_row$fit, at_row$se.fit), shape = shape), 7)
  data.frame(
    table, family, outcome, person_time, predictors = paste(predictors, collapse = " "),
    term = rownames(found), estimate = found[, 1], se = found[, 2]
  )
}

invisible(keep(rbind(
  estimates("nhanes", "binomial", "diabetes", c("age", "bmi", "sex")),
  estimates("flchain", "binomial", "death", c("age", "sex", "kappa")),
  estimates("flchain", "poisson", "death", c("age", "sex", "kappa"), "futime"),
  estimates("rhdnase", "poisson", "exacerbations", c("treatment", "fev"), "days"),
  estimates("rhdnase", "negative_binomial", "exacerbations", c("treatment", "fev"), "days"),
  estimates("flchain", "gamma", "kappa", c("age", "sex")),
  estimates("nhanes", "gamma", "bmi", c("age", "sex", "sbp"))
), "glm.csv"))
