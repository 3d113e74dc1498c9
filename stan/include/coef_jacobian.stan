  /**
   * Coefficients from standardised ones, adding the log Jacobian to the target.
   *
   * z is a coefficient less its approximate conditional mean, over its approximate conditional
   * sd. That is the centred form where the data outweigh the prior and the non-centred form where
   * they do not, so that there is a funnel in neither case.
   */
  vector coef_jacobian(vector z, vector prior_sd, data vector information, data vector score) {
    vector[rows(z)] spread = inv_sqrt(inv_square(prior_sd) + information);
    jacobian += sum(log(spread));
    return spread .* (z + spread .* score);
  }
