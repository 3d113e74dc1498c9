// A positive amount with a log link, and variance mean^2 / shape.
data {
  #include ../include/rows.stan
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
  y ~ gamma(shape, shape * exp(-(eta_offset + x * beta)));
}
