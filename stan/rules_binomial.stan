// The rule ensemble for a binary outcome, with a logit link: N(0, 10^2) on the linear terms, and a
// horseshoe on the rules. Spadaccini, Fokkema and van de Wiel, arXiv 2505.00571.
functions {
  #include include/coef_jacobian.stan
}
data {
  #include include/rules_data.stan

  real<lower=0> largest_sd;  // the prior is cut off where a prior_sd passes this; may be infinite

  int<lower=1> n_rows;
  matrix[n_rows, n_linear + n_rules] x;   // the linear terms, then the rules
  array[n_rows] int<lower=0, upper=1> y;  // 1 for the event
}
transformed data {
  vector[n_rules] score = zeros_vector(n_rules);
}
parameters {
  vector[n_linear] changed_linear;       // the coefficients of the linear terms in x
  vector[n_rules] z;                     // those of the rules, standardised
  vector<lower=0>[n_rules] free_lambda;  // a scale for each rule, before it is bounded
  real<lower=0> tau;                     // the scale that they share
}
transformed parameters {
  // An upper bound in lambda's declaration would tie it to tau, and mix slowly.
  vector[n_rules] squeeze = hypot(1, tau / largest_sd * (rule_scale .* free_lambda));
  vector[n_rules] lambda = free_lambda ./ squeeze;
  jacobian += -3 * sum(log(squeeze));

  vector[n_rules] prior_sd = tau * (rule_scale .* lambda);
  vector[n_rules] changed_rules = coef_jacobian(z, prior_sd, information, score);
  vector[n_linear] linear = changed_linear - projection * changed_rules;
}
model {
  lambda ~ cauchy(0, 1);
  tau ~ cauchy(0, 1);
  target += tau_power * log(tau / hypot(tau_knee, tau));
  linear ~ normal(0, 10);
  changed_rules ~ normal(0, prior_sd);
  y ~ bernoulli_logit_glm(x, 0, append_row(changed_linear, changed_rules));
}
generated quantities {
  vector[n_linear + n_rules] coef = append_row(linear, changed_rules ./ rule_length);
}
