// A count with a log link, and variance mean + mean^2 / shape.
#include ../include/rows.stan
data {
  vector<lower=0>[n_rows] y;
}
transformed data {
  real sigma = 1;
  array[n_rows] int count = to_int(to_array_1d(y));
}
parameters {
  // Below this bound the counts are Poisson to eight digits, and rounding can trap a chain.
  real<lower=1e-4> dispersion;  // the coefficient of variation of the rows' rates
}
transformed parameters {
  real shape = inv_square(dispersion);
}
model {
  dispersion ~ exponential(1);
  if (n_weights) {
    vector[n_rows] eta = row_offset + x * beta;
    for (i in 1 : n_rows) {
      target += weight[i] * neg_binomial_2_log_lpmf(count[i] | eta[i], shape);
    }
  } else {
    count ~ neg_binomial_2_log_glm(x, row_offset, beta, shape);
  }
}
