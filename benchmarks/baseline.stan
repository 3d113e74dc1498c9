// The baseline: the published model transcribed directly, centred, with a pass over all rows for
// each gradient.
data {
  int<lower=1, upper=6> family;  // gaussian, binomial, poisson, negative_binomial, gamma, survival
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
  vector[n_rows] eta_offset;
  int<lower=0> n_pieces;              // of a piecewise constant baseline hazard
  matrix[n_rows, n_pieces] exposure;  // each row's time at risk in each
  vector[n_pieces] events;
  int<lower=0> n_clusters;
  array[n_clusters ? n_rows : 0] int cluster;
}
transformed data {
  int n_counts = (family > 1 && family < 5) * n_rows;
  array[n_counts] int counts = to_int(to_array_1d(head(y, n_counts)));
}
parameters {
  real alpha;
  vector[n_main] b_main;
  vector[n_int] b_int;
  vector<lower=0>[n_tau] tau;
  real<lower=0.01, upper=1> tau_int;
  array[family == 1] real<lower=0> sigma_squared;
  array[family == 4 || family == 5] real<lower=0> dispersion;
  array[family == 6] simplex[max(n_pieces, 1)] baseline;
  vector[n_clusters] intercept;
  array[n_clusters > 0] real<lower=0> cluster_sd;
}
model {
  real sigma = family == 1 ? sqrt(sigma_squared[1]) : 1;
  vector[n_rows] eta = alpha + x_main * b_main + x_int * b_int;
  if (n_clusters) {
    eta += intercept[cluster];
    intercept ~ normal(0, cluster_sd[1]);
    cluster_sd ~ cauchy(0, sigma);
  }
  alpha ~ normal(0, 10);
  tau ~ cauchy(0, 1);
  sigma_squared ~ inv_gamma(1, 0.001);
  dispersion ~ exponential(1);
  b_main ~ normal(0, sigma * tau[owner]);
  b_int ~ normal(0, sigma * sqrt(tau_int * tau[first] .* tau[second]));
  if (family == 1) {
    y ~ normal(eta, sigma);
  } else if (family == 2) {
    counts ~ bernoulli_logit(eta);
  } else if (family == 3) {
    counts ~ poisson_log(eta_offset + eta);
  } else if (family == 4) {
    counts ~ neg_binomial_2_log(eta_offset + eta, inv_square(dispersion[1]));
  } else if (family == 6) {
    target += dot_product(y, eta) + dot_product(events, log(baseline[1]))
              - dot_product(exp(eta), exposure * baseline[1]);
  } else {
    y ~ gamma(inv_square(dispersion[1]), inv_square(dispersion[1]) * exp(-eta_offset - eta));
  }
}
