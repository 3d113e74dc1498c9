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
  int<lower=0, upper=1> free_tau_curve;       // 0 if there are no groups
  int<lower=0, upper=1> free_tau_int;         // 0 if interaction_scale takes its place
  real<lower=0> interaction_scale;            // a fixed tau_int

  // Terms that bend come in groups. The published model has none, and a main_floor of 0.
  int<lower=0> n_groups;
  array[n_terms] int<lower=1> group;          // unused unless the term bends
  vector<lower=0>[n_terms] relative_variance; // within its group; or the whole, if unpenalised
  array[n_groups, 2] int<lower=1> group_taus; // the first and second of a group's terms
  real<lower=0> group_link;                   // what multiplies the link of those taus
  real<lower=0> main_floor;                   // added to a main effect's linked variance
  real<lower=0> group_floor;                  // and to a group's
  real<lower=0> tau_median;                   // 1 in the published model
  int<lower=0> sigma_power;                   // 0 there; 3 makes a Gaussian sigma's prior flat
  real<lower=0> tail_precision;               // 0 there; thins the tails of the scales

  // From a rough fit. Any values give the same posterior; good ones make z nearly N(0, 1).
  vector<lower=0>[n_terms] information;       // the precision that the data give a coefficient
  vector[n_terms] score;                      // that precision times the data's estimate
}
parameters {
  vector[n_terms] z;                                          // the coefficients, standardised
  vector<lower=0>[n_tau] tau;                                 // a scale for each predictor
  vector<lower=0>[n_groups] lambda;                           // a scale for each group
  array[free_tau_curve] real<lower=0.01, upper=1> tau_curve;  // shared by groups; uniform
  array[free_tau_int] real<lower=0.01, upper=1> tau_int;      // shared by interactions; uniform
}
transformed parameters {
  vector[n_groups] group_variance = (free_tau_curve ? tau_curve[1] : 1) * square(lambda)
      .* (group_link * link(group_taus[ : , 1], group_taus[ : , 2], additive, tau) + group_floor);
  vector[n_terms] prior_sd = linked_prior_sd(kind, link(first, second, additive, tau), main_floor,
                                             free_tau_int ? tau_int[1] : interaction_scale,
                                             group, group_variance, relative_variance, sigma);
  vector[n_terms] coef = coef_jacobian(z, prior_sd, information, score);
}
model {
  tau ~ cauchy(0, tau_median);
  lambda ~ cauchy(0, 1);
  target += -tail_precision * (dot_self(tau) + sum(group_variance)) / 2;
  target += sigma_power * log(sigma);
  coef ~ normal(0, prior_sd);
  vector[n_terms] beta = coef;
}
