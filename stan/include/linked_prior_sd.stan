  /**
   * The prior sd of every coefficient under linked shrinkage. The variances are
   *
   *   kind 0, the intercept and unpenalised terms:  10^2
   *   kind 1, a main effect of predictor j:         sigma^2 tau_j^2
   *   kind 2, a curve in predictor j:               sigma^2 tau_j^2 tau_curve
   *   kind 3, an interaction of j and k:            sigma^2 tau_j tau_k tau_int
   *
   * The additive link has (tau_j^2 + tau_k^2) / 2 in place of tau_j tau_k. A term of one
   * predictor has first = second, so that either link gives tau_j^2.
   */
  vector linked_prior_sd(array[] int kind, array[] int first, array[] int second, int additive,
                         vector tau, real tau_curve, real tau_int, real sigma_squared) {
    vector[size(kind)] variance = rep_vector(100, size(kind));
    vector[3] shared = sigma_squared * [1, tau_curve, tau_int]';
    for (t in 1 : size(kind)) {
      if (kind[t] > 0) {
        variance[t] = shared[kind[t]]
                      * (additive ? (square(tau[first[t]]) + square(tau[second[t]])) / 2
                                  : tau[first[t]] * tau[second[t]]);
      }
    }
    return sqrt(variance);
  }
