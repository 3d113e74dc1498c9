// A positive amount with a log link, and variance mean^2 / shape.
#include ../include/rows.stan
data {
  vector<lower=0>[n_rows] y;
}
transformed data {
  real sigma = 1;
}
parameters {
  real<lower=0> dispersion;  // the coefficient of variation
}
transformed parameters {
  real shape = inv_square(dispersion);
}
model {
  dispersion ~ exponential(1);
  if (n_weights) {
    vector[n_rows] eta = row_offset + x * beta;
    for (i in 1 : n_rows) {
      target += weight[i] * gamma_lpdf(y[i] | shape, shape * exp(-eta[i]));
    }
  } else {
    y ~ gamma(shape, shape * exp(-(row_offset + x * beta)));
  }
}
