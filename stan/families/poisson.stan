// A count, with a log link.
data {
  #include ../include/rows.stan
  vector<lower=0>[n_rows] y;
}
transformed data {
  real sigma = 1;
  array[n_rows] int count = to_int(to_array_1d(y));
}
model {
  count ~ poisson_log_glm(x, eta_offset, beta);
}
