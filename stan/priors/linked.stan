// Linked shrinkage: van de Wiel, Amestoy and Hoogland (2024), Epidemiologic Methods 13(1), 20230039.
// A program is a prior and a family, joined block by block. The family supplies sigma, and gives
// the likelihood of the coefficients beta.
functions {
  #include ../include/linked_prior_sd.stan
  #include ../include/coef_jacobian.stan
}
data {
  int<lower=1> n_terms;                       // the intercept included
  int<lower=0> n_tau;                         // predictors that have a shrunk term
  array[n_terms] int<lower=0, upper=3> kind;  // see linked_prior_sd.stan
  array[n_terms] int<lower=1> first;          // the tau of a term's first predictor
  array[n_terms] int<lower=1> second;         // that of its second, or of the first again
  int<lower=0, upper=1> additive;             // the link between two taus
  int<lower=0, upper=1> free_tau_curve;       // 0 if there are no shrunk curves
  int<lower=0, upper=1> free_tau_int;         // 0 if interaction_scale takes its place
  real<lower=0> interaction_scale;            // a fixed tau_int

  // From a rough fit. Any values give the same posterior; good ones make z nearly N(0, 1).
  vector<lower=0>[n_terms] information;       // the precision that the data give a coefficient
  vector[n_terms] score;                      // that precision times the data's estimate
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
                                             free_tau_int ? tau_int[1] : interaction_scale,
                                             square(sigma));
  vector[n_terms] coef = coef_jacobian(z, prior_sd, information, score);
}
model {
  tau ~ cauchy(0, 1);
  coef ~ normal(0, prior_sd);
  vector[n_terms] beta = coef;
}
