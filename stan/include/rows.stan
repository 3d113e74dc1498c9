  int<lower=1> n_rows;
  matrix[n_rows, n_terms] x;  // the value of each term
  vector[n_rows] eta_offset;  // with a log link: log(person-time), plus the log of the overall rate
