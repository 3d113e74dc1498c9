// A binary outcome, with a logit link.
#include ../include/rows.stan
data {
  vector<lower=0, upper=1>[n_rows] y;  // 1 for the event
}
transformed data {
  real sigma = 1;
  array[n_rows] int event = to_int(to_array_1d(y));
}
model {
  if (n_weights) {
    vector[n_rows] eta = row_offset + x * beta;
    target += dot_product(weight, y .* eta - log1p_exp(eta));
  } else {
    event ~ bernoulli_logit_glm(x, row_offset, beta);
  }
}
