# Writes the reference trees of tests/test_ctree.py. Run from the repository's root; needs partykit.
library(partykit)

nhanes <- read.csv("bayint/datasets/nhanes.csv.gz", na.strings = "", stringsAsFactors = TRUE)
nhanes <- head(na.omit(nhanes), 1000)
set.seed(1)
group <- sample(8, 600, replace = TRUE)
a <- rnorm(600) + group %% 3
simulated <- data.frame(
  group = factor(letters[group]), a = round(a, 3), b = round(sin(2 * a) + rnorm(600) / 2, 3),
  count = rpois(600, 1 + group %% 4), band = cut(a + rnorm(600), 4, labels = LETTERS[1:4])
)
write.csv(simulated, gzfile("tests/reference/ctree_simulated.csv.gz"), row.names = FALSE)

one_tree <- function(name, data) {
  known <- seq_along(data) %in% sample(ncol(data), sample(ncol(data) - 2, 1))
  sides <- c(paste(names(data)[!known], collapse = "+"), paste(names(data)[known], collapse = "+"))
  control <- ctree_control(splitstat = "maximum")
  tree <- ctree(as.formula(paste(sides, collapse = "~")), data, control = control)
  inner <- setdiff(nodeids(tree), nodeids(tree, terminal = TRUE))
  splits <- nodeapply(tree, inner, function(node) {
    split <- split_node(node)
    paste(c(names(tree$data)[varid_split(split)], breaks_split(split)), collapse = ":")
  })
  data.frame(
    data = name, known = sides[2], splits = paste(splits, collapse = " "),
    leaves = paste(predict(tree, type = "node"), collapse = " ")
  )
}

trees <- c(
  replicate(16, one_tree("nhanes", nhanes), simplify = FALSE),
  replicate(12, one_tree("simulated", simulated), simplify = FALSE)
)
trees <- unique(do.call(rbind, trees))
write.csv(trees, gzfile("tests/reference/ctree_partykit.csv.gz"), row.names = FALSE)
