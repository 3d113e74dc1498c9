# Writes the tables and estimates of tests/survival/test_against_r.py.
# Run from the repository's root, after glm_reference.R; needs survival.
library(survival)

keep <- function(table, name) {
  write.csv(table, file.path("tests/reference", name), row.names = FALSE, quote = FALSE)
  read.csv(file.path("tests/reference", name), stringsAsFactors = TRUE)
}

gammopathy <- with(mgus2, data.frame(
  cause = ifelse(pstat == 1, "progression", ifelse(death == 1, "death", "none")),
  months = ifelse(pstat == 1, ptime, futime), age, sex, hgb, mspike
))
tables <- list(
  nhefs = read.csv("bayint/datasets/nhefs.csv.gz", stringsAsFactors = TRUE),
  flchain = read.csv("tests/reference/flchain.csv", stringsAsFactors = TRUE),
  mgus2 = keep(na.omit(gammopathy), "mgus2.csv"),
  heart = keep(with(heart, data.frame(
    event, start, stop, age = round(age, 2), year = round(year, 2), transplant
  )), "heart.csv")
)
# The tests derive these columns in the same way.
tables$flchain <- transform(tables$flchain, exit_age = age + futime / 365.25)
tables$nhefs <- transform(tables$nhefs, years = ceiling(months / 12))
tables$mgus2 <- transform(tables$mgus2, lustra = floor(months / 60))

cases <- read.csv(colClasses = "character", text = "
case,table,outcome,event,time,entry,strata,predictors
plain,flchain,death,1,futime,,,age sex kappa
entry,flchain,death,1,exit_age,age,,age sex kappa
strata,flchain,death,1,futime,,sex,age kappa
entry and strata,flchain,death,1,exit_age,age,sex,kappa
monthly ties,nhefs,died,1,months,,,quit_smoking age sex cigarettes bmi
yearly ties,nhefs,died,1,years,,,quit_smoking age sex cigarettes bmi
many strata,nhefs,died,1,months,,sex education,quit_smoking age cigarettes
split rows,heart,event,1,stop,start,,age year transplant
rare cause,mgus2,cause,progression,months,,,age sex hgb mspike
common cause,mgus2,cause,death,months,,,age sex hgb mspike
heavy ties at 0,mgus2,cause,death,lustra,,,age sex hgb mspike
")
words <- function(text) strsplit(text, " ")[[1]]
outcome_of <- function(case, status) {
  data <- tables[[case$table]]
  if (nzchar(case$entry)) Surv(data[[case$entry]], data[[case$time]], status)
  else Surv(data[[case$time]], status)
}

cox <- function(case) {
  data <- tables[[case$table]]
  data$y <- outcome_of(case, data[[case$outcome]] == case$event)
  layers <- if (nzchar(case$strata)) sprintf("strata(%s)", toString(words(case$strata)))
  found <- coef(summary(coxph(reformulate(c(words(case$predictors), layers), "y"), data)))
  data.frame(case, term = rownames(found), estimate = signif(found[, "coef"], 6),
             se = signif(found[, "se(coef)"], 6), row.names = NULL)
}

# Kaplan-Meier or Aalen-Johansen, at up to 20 of the times that occur.
risks <- function(case) {
  data <- tables[[case$table]]
  status <- as.character(data[[case$outcome]])
  status <- relevel(factor(status), intersect(c("0", "none"), status))
  curve <- survfit(outcome_of(case, status) ~ 1, id = seq_along(status))
  at <- unique(quantile(data[[case$time]][status == case$event], 1:20 / 21, type = 1))
  found <- summary(curve, times = at)
  column <- match(case$event, curve$states)
  data.frame(case = case$case, at, risk = signif(found$pstate[, column], 5),
             lower = signif(found$lower[, column], 5), upper = signif(found$upper[, column], 5))
}

each <- function(cases, of) do.call(rbind, lapply(seq_len(nrow(cases)), \(i) of(cases[i, ])))
invisible(keep(each(cases, cox), "coxph.csv"))
invisible(keep(each(subset(cases, !nzchar(entry)), risks), "survfit.csv"))
