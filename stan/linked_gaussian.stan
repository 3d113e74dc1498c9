// Linked shrinkage for a standardised Gaussian outcome.
// van de Wiel, Amestoy and Hoogland (2024), Epidemiologic Methods 13(1), 20230039.
functions {
  #include include/linked_prior_sd.stan
  #include include/coef_jacobian.stan
}
data {
  #include include/linked_data.stan

  // The rows of the data, or fewer made-up rows with the same cross products [x y]'[x y].
  int<lower=1> n_rows;        // in the data
  int<lower=1> n_held;        // in x and y
  matrix[n_held, n_terms] x;  // the value of each term
  vector[n_held] y;           // the outcome
}
parameters {
  vector[n_terms] z;                                          // the coefficients, standardised
  vector<lower=0>[n_tau] tau;                                 // a scale for each predictor
  array[free_tau_curve] real<lower=0.01, upper=1> tau_curve;  // shared by curves; uniform
  array[free_tau_int] real<lower=0.01, upper=1> tau_int;      // shared by interactions; uniform
  real<lower=0> sigma_squared;                                // the variance of the noise
}
transformed parameters {
  real sigma = sqrt(sigma_squared);
  vector[n_terms] prior_sd = linked_prior_sd(kind, first, second, additive, tau,
                                             free_tau_curve ? tau_curve[1] : 1,
                                             free_tau_int ? tau_int[1] : interaction_scale,
                                             sigma_squared);
  vector[n_terms] coef = coef_jacobian(z, prior_sd, information, score);
}
model {
  tau ~ cauchy(0, 1);
  sigma_squared ~ inv_gamma(1, 0.001);
  coef ~ normal(0, prior_sd);
  y ~ normal_id_glm(x, 0, coef, sigma);
  target += (n_held - n_rows) * log(sigma);  // the normalising constant of the rows not held
}
