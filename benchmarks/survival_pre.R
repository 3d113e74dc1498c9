# Prints the seconds that pre takes for a Cox rule ensemble, under its defaults.
# Rscript survival_pre.R table.csv, which has the columns died and months.
suppressMessages({
  library(pre)
  library(survival)
})
table <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
table$y <- Surv(table$months, table$died)
set.seed(1)
rows <- table[setdiff(names(table), c("died", "months"))]
cat(system.time(pre(y ~ ., data = rows, family = "cox"))[["elapsed"]])
