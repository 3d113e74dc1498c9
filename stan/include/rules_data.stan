  int<lower=1> n_linear;                 // the intercept included
  int<lower=0> n_rules;
  real<lower=0> tau_power;               // keeps tau away from 0; 0 is the published prior
  real<lower=0> tau_knee;                // above this, that push fades

  // A change of variables for speed. In x, each rule has been divided by rule_length, and has then
  // had (the linear terms) * projection taken out. Ones and zeros would give the same posterior.
  vector<lower=0>[n_rules] rule_length;
  matrix[n_linear, n_rules] projection;
  vector<lower=0>[n_rules] rule_scale;   // A_k * rule_length

  vector<lower=0>[n_rules] information;  // 0 is the non-centred form; see coef_jacobian.stan
