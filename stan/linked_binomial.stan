// Linked shrinkage for a binary outcome, with a logit link and sigma = 1.
// van de Wiel, Amestoy and Hoogland (2024), Epidemiologic Methods 13(1), 20230039.
functions {
  #include include/linked_prior_sd.stan
  #include include/coef_jacobian.stan
}
data {
  #include include/linked_data.stan

  int<lower=1> n_rows;
  matrix[n_rows, n_terms] x;              // the value of each term
  array[n_rows] int<lower=0, upper=1> y;  // 1 for the event
}
parameters {
  vector[n_terms] z;                                          // the coefficients, standardised
  vector<lower=0>[n_tau] tau;                                 // a scale for each predictor
  array[free_tau_curve] real<lower=0.01, upper=1> tau_curve;  // shared by curves; uniform
  array[free_tau_int] real<lower=0.01, upper=1> tau_int;      // shared by interactions; uniform
}
transformed parameters {
  vector[n_terms] prior_sd = linked_prior_sd(kind, first, second, additive, tau,
                                             free_tau_curve ? tau_curve[1] : 1,
                                             free_tau_int ? tau_int[1] : interaction_scale, 1);
  vector[n_terms] coef = coef_jacobian(z, prior_sd, information, score);
}
model {
  tau ~ cauchy(0, 1);
  coef ~ normal(0, prior_sd);
  y ~ bernoulli_logit_glm(x, 0, coef);
}
