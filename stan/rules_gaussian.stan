// The rule ensemble for a standardised Gaussian outcome: flat priors on the linear terms, and a
// horseshoe on the rules. Spadaccini, Fokkema and van de Wiel, arXiv 2505.00571.
functions {
  #include include/coef_jacobian.stan
}
data {
  #include include/rules_data.stan

  // The rows of the data, or fewer made-up rows with the same cross products [x y]'[x y].
  int<lower=1> n_rows;                   // in the data
  int<lower=1> n_held;                   // in x and y
  matrix[n_held, n_linear + n_rules] x;  // the linear terms, then the rules
  vector[n_held] y;                      // the outcome
}
transformed data {
  vector[n_rules] score = zeros_vector(n_rules);
}
parameters {
  vector[n_linear] changed_linear;  // the coefficients of the linear terms in x
  vector[n_rules] z;                // those of the rules, standardised
  vector<lower=0>[n_rules] lambda;  // a scale for each rule
  real<lower=0> tau;                // the scale that they share
  real<lower=0> sigma_squared;      // the variance of the noise
}
transformed parameters {
  real sigma = sqrt(sigma_squared);
  vector[n_rules] prior_sd = sigma * tau * (rule_scale .* lambda);
  vector[n_rules] changed_rules = coef_jacobian(z, prior_sd, information, score);
}
model {
  lambda ~ cauchy(0, 1);
  tau ~ cauchy(0, 1);
  target += tau_power * log(tau / hypot(tau_knee, tau));
  sigma_squared ~ inv_gamma(1, 0.001);
  changed_rules ~ normal(0, prior_sd);
  y ~ normal_id_glm(x, 0, append_row(changed_linear, changed_rules), sigma);
  target += (n_held - n_rows) * log(sigma);  // the normalising constant of the rows not held
}
generated quantities {
  vector[n_linear + n_rules] coef = append_row(changed_linear - projection * changed_rules,
                                               changed_rules ./ rule_length);
}
