// A count, with a log link.
#include ../include/rows.stan
data {
  vector<lower=0>[n_rows] y;
}
transformed data {
  real sigma = 1;
  array[n_rows] int count = to_int(to_array_1d(y));
}
model {
  if (n_weights) {
    vector[n_rows] eta = row_offset + x * beta;
    target += dot_product(weight, y .* eta - exp(eta));
  } else {
    count ~ poisson_log_glm(x, row_offset, beta);
  }
}
