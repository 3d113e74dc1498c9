// The rule ensemble: unshrunk linear terms, and a horseshoe on the rules. Spadaccini, Fokkema and
// van de Wiel, arXiv 2505.00571.
// A program is a prior and a family, joined block by block. The family supplies sigma, and gives
// the likelihood of the coefficients beta.
functions {
  #include ../include/coef_jacobian.stan
}
data {
  int<lower=1> n_linear;                 // the intercept included
  int<lower=0> n_rules;
  int<lower=1> n_terms;                  // the linear terms, then the rules
  vector<lower=0>[n_linear] linear_precision;  // of their normal priors; 0 makes one flat
  real<lower=0> tau_power;               // keeps tau away from 0; 0 is the published prior
  real<lower=0> tau_knee;                // above this, that push fades
  real<lower=0> largest_sd;              // no prior_sd may pass this; it may be infinite

  // A change of variables for speed. In x, each rule has been divided by rule_length, and has then
  // had (the linear terms) * projection taken out. Ones and zeros would give the same posterior.
  vector<lower=0>[n_rules] rule_length;
  matrix[n_linear, n_rules] projection;
  vector<lower=0>[n_rules] rule_scale;   // A_k * rule_length

  vector<lower=0>[n_rules] information;  // 0 is the non-centred form; see coef_jacobian.stan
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

  vector[n_rules] prior_sd = sigma * tau * (rule_scale .* lambda);
  vector[n_rules] changed_rules = coef_jacobian(z, prior_sd, information, score);
  vector[n_linear] linear = changed_linear - projection * changed_rules;
}
model {
  lambda ~ cauchy(0, 1);
  tau ~ cauchy(0, 1);
  target += tau_power * log(tau / hypot(tau_knee, tau));
  target += -dot_product(linear_precision, square(linear)) / 2;
  changed_rules ~ normal(0, prior_sd);
  vector[n_terms] beta = append_row(changed_linear, changed_rules);
}
generated quantities {
  vector[n_terms] coef = append_row(linear, changed_rules ./ rule_length);
}
