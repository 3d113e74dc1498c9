// The baseline: the published model transcribed directly, centred, with a pass over all rows for
// each gradient.
data {
  int<lower=0, upper=1> binomial;
  int<lower=1> n_rows;
  int<lower=1> n_main;
  int<lower=1> n_int;
  int<lower=1> n_tau;
  matrix[n_rows, n_main] x_main;
  matrix[n_rows, n_int] x_int;
  array[n_main] int owner;
  array[n_int] int first;
  array[n_int] int second;
  vector[n_rows] y;
}
transformed data {
  array[binomial * n_rows] int events = to_int(to_array_1d(head(y, binomial * n_rows)));
}
parameters {
  real alpha;
  vector[n_main] b_main;
  vector[n_int] b_int;
  vector<lower=0>[n_tau] tau;
  real<lower=0.01, upper=1> tau_int;
  array[1 - binomial] real<lower=0> sigma_squared;
}
model {
  real sigma = binomial ? 1 : sqrt(sigma_squared[1]);
  vector[n_rows] eta = alpha + x_main * b_main + x_int * b_int;
  alpha ~ normal(0, 10);
  tau ~ cauchy(0, 1);
  sigma_squared ~ inv_gamma(1, 0.001);
  b_main ~ normal(0, sigma * tau[owner]);
  b_int ~ normal(0, sigma * sqrt(tau_int * tau[first] .* tau[second]));
  if (binomial) {
    events ~ bernoulli_logit(eta);
  } else {
    y ~ normal(eta, sigma);
  }
}
