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
