# Rscript atlas_mgcv.R FOLDER FAMILY DISCRETE [CATEGORY...]
# Fits train.csv, and writes found.json: the Shapley values of test.csv against itself, with their
# standard errors, and a p-value for each feature (the diagonal) and pair.

suppressPackageStartupMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
family <- switch(arguments[2],
  gaussian = gaussian(), binomial = binomial(), poisson = poisson(),
  negative_binomial = nb(), gamma = Gamma("log")
)
train <- read.csv("train.csv")
test <- read.csv("test.csv")
features <- names(test)
for (name in arguments[-(1:3)]) {
  # With an ordered factor, `by` gives a curve for each level's difference from the first.
  train[[name]] <- ordered(train[[name]])
  test[[name]] <- ordered(test[[name]], levels(train[[name]]))
}

term_of <- function(names) {
  numbers <- Filter(function(name) is.numeric(train[[name]]), names)
  if (!length(numbers)) return(paste(names, collapse = ":"))
  # mgcv's default sizes, unless a column has fewer values. Knots at quantiles suit long tails.
  sizes <- pmin(if (length(names) == 1) 10 else 5, lengths(lapply(train[numbers], unique)))
  sprintf(
    "%s(%s, bs = 'cr', k = c(%s)%s)", if (length(names) == 1) "s" else "ti", toString(numbers),
    toString(sizes), paste(sprintf(", by = %s", setdiff(names, numbers)), collapse = "")
  )
}
model <- reformulate(c(sapply(features, term_of), combn(features, 2, term_of)), "y")
# With this many bins, the discrete method rounds no value.
bins <- if (as.logical(arguments[3])) max(lengths(lapply(train[features], unique))) else FALSE
seconds <- system.time(fit <- bam(model, family, train, select = TRUE, discrete = bins))
uses <- lapply(fit$smooth, function(smooth) c(smooth$term, setdiff(smooth$by, "NA")))

# With at most two predictors in a term, a Shapley value is the mean of two gains: from joining
# nobody, and from joining all the others. Both are means over the mixes of two test rows.
whole <- predict(fit, test, type = "lpmatrix", discrete = FALSE)
weights_of <- function(feature) {
  own <- unique(test[[feature]])
  position <- match(test[[feature]], own)
  giver <- rep(seq_along(own), each = nrow(test))
  taker <- rep(seq_len(nrow(test)), length(own))
  mixed <- as.data.frame(lapply(test, `[`, taker))
  mixed[[feature]] <- own[giver]
  shares <- tabulate(position)[giver] / nrow(test)
  gains <- function(basis, columns) {
    alone <- rowsum(basis, giver)[position, , drop = FALSE] / nrow(test)
    without <- rowsum(basis * shares, taker)
    both <- whole[, columns, drop = FALSE]
    sweep(alone + both - without, 2, colMeans(both)) / 2
  }
  weights <- 0 * whole
  parametric <- seq_len(fit$nsdf)
  basis <- model.matrix(delete.response(fit$pterms), mixed, contrasts.arg = fit$contrasts)
  weights[, parametric] <- gains(basis, parametric)
  for (smooth in fit$smooth[sapply(uses, is.element, el = feature)]) {
    columns <- smooth$first.para:smooth$last.para
    weights[, columns] <- gains(PredictMat(smooth, mixed), columns)
  }
  weights
}
weights <- lapply(features, weights_of)
eta <- drop(whole %*% coef(fit))
shapley <- sapply(weights, `%*%`, coef(fit))
stopifnot(all.equal(rowSums(shapley) + mean(eta), eta, check.attributes = FALSE))
se <- sapply(weights, function(each) sqrt(pmax(rowSums(each %*% vcov(fit) * each), 0)))

# A feature or pair may have several terms, whose smallest p-value gets Bonferroni's correction.
tests <- summary(fit)
term_p <- c(tests$s.pv, tests$pTerms.pv)
term_p[is.na(term_p)] <- 1
term_uses <- c(uses, strsplit(attr(fit$pterms, "term.labels"), ":"))
p_values <- outer(features, features, Vectorize(function(feature, other) {
  its <- term_p[sapply(term_uses, function(used) all(c(feature, other) %in% used))]
  min(1, length(its) * its)
}))

found <- list(
  shapley = shapley, se = se, eta = eta, p_values = p_values, seconds = seconds[["elapsed"]],
  converged = !isFALSE(fit$converged)
)
arrays <- sapply(found, function(values) toString(sprintf("%.17g", as.numeric(values))))
writeLines(sprintf("{%s}", toString(sprintf('"%s": [%s]', names(found), arrays))), "found.json")
