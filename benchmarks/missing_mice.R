# Twenty copies of a table by mice's defaults, stacked. Arguments: the table, the output, a seed.
suppressMessages(library(mice))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1], na.strings = "", stringsAsFactors = TRUE)
imputed <- mice(table, m = 20, seed = as.integer(arguments[3]), printFlag = FALSE)
write.csv(complete(imputed, "long"), arguments[2], row.names = FALSE)
