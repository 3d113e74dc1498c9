// A standardised Gaussian outcome.
data {
  // The rows of the data, or fewer pseudo-observations with the same cross products [x y]'[x y].
  int<lower=1> n_rows;        // in the data
  int<lower=1> n_held;        // in x and y
  matrix[n_held, n_terms] x;  // the value of each term
  vector[n_held] y;           // the outcome
}
parameters {
  real<lower=0> sigma;  // the sd of the noise
}
model {
  square(sigma) ~ inv_gamma(1, 0.001);
  target += log(sigma);  // the Jacobian of that square
  y ~ normal_id_glm(x, 0, beta, sigma);
  target += (n_held - n_rows) * log(sigma);  // the normalising constant of the rows not held
}
