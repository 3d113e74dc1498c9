  /**
   * tau_j tau_k for each pair of positions, or (tau_j^2 + tau_k^2) / 2 under the additive link.
   * A term of one predictor has j = k, so that either gives tau_j^2.
   */
  vector link(array[] int j, array[] int k, int additive, vector tau) {
    if (rows(tau) == 0) {
      return zeros_vector(size(j));
    }
    return additive ? (square(tau[j]) + square(tau[k])) / 2 : tau[j] .* tau[k];
  }

  /**
   * The prior sd of every coefficient under linked shrinkage. The variances are
   *
   *   kind 0, the intercept and unpenalised terms:  relative_variance
   *   kind 1, a main effect of predictor j:         sigma^2 (tau_j^2 + main_floor)
   *   kind 2, a term that bends:                    sigma^2 group_variance relative_variance
   *   kind 3, an interaction of j and k:            sigma^2 tau_j tau_k tau_int
   */
  vector linked_prior_sd(array[] int kind, vector linked, real main_floor, real tau_int,
                         array[] int group, vector group_variance, vector relative_variance,
                         real sigma) {
    vector[size(kind)] sd_of = sqrt(relative_variance);
    for (t in 1 : size(kind)) {
      if (kind[t] == 1) {
        sd_of[t] = sigma * sqrt(linked[t] + main_floor);
      } else if (kind[t] == 2) {
        sd_of[t] = sigma * sqrt(group_variance[group[t]] * relative_variance[t]);
      } else if (kind[t] == 3) {
        sd_of[t] = sigma * sqrt(linked[t] * tau_int);
      }
    }
    return sd_of;
  }
