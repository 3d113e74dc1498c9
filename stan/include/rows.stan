// The rows of any family but the Gaussian one, with a survey's weights or clusters' intercepts.
data {
  int<lower=1> n_rows;
  matrix[n_rows, n_terms] x;          // the value of each term
  vector[n_rows] eta_offset;          // with a log link: log(person-time), plus the log of the overall rate
  int<lower=0> n_weights;             // n_rows, or 0 if the rows count equally
  vector<lower=0>[n_weights] weight;  // multiplies a row's log density
  int<lower=0> n_clusters;
  array[n_clusters ? n_rows : 0] int<lower=1, upper=n_clusters> cluster;
  real<lower=0> cluster_sd;           // of their intercepts; it is estimated outside Stan
  vector<lower=0>[n_clusters] intercept_sd;  // roughly, given the rows. Any gives the same posterior
}
parameters {
  vector[n_clusters] intercept_z;     // the clusters' intercepts, standardised
}
model {
  vector[n_clusters] intercept = intercept_sd .* intercept_z;
  intercept ~ normal(0, cluster_sd);
  vector[n_rows] row_offset = n_clusters ? eta_offset + intercept[cluster] : eta_offset;
}
