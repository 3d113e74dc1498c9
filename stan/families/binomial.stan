// A binary outcome, with a logit link.
data {
  #include ../include/rows.stan
  vector<lower=0, upper=1>[n_rows] y;  // 1 for the event
}
transformed data {
  real sigma = 1;
  array[n_rows] int event = to_int(to_array_1d(y));
}
model {
  event ~ bernoulli_logit_glm(x, eta_offset, beta);
}
