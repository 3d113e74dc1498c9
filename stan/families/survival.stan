// A time to event: Cox's partial likelihood, with nearby event times grouped into pieces.
// bayint/families/survival/ explains the pieces, their bins and the anchor, and draws the baseline.
#include ../include/rows.stan
data {
  vector<lower=0>[n_rows] y;                         // 1 for an event, or its weight
  int<lower=1> n_pieces;
  vector<lower=0>[n_pieces] events;                  // their number in each piece
  array[n_pieces] int<lower=0, upper=1> continues;   // 1 if the next piece is in the same stratum

  // What each row adds to each bin, as a matrix in compressed sparse rows.
  int<lower=0> n_shares;
  vector[n_shares] shares;
  array[n_shares] int<lower=1, upper=n_rows> share_rows;
  array[2 * n_pieces + 1] int<lower=1> bin_starts;
}
transformed data {
  real sigma = 1;
  real n_events = sum(y);
  row_vector[n_terms] term_sums = y' * x;            // over the events
  real offset_sum = dot_product(y, eta_offset);
}
model {
  vector[2 * n_pieces] binned = csr_matrix_times_vector(2 * n_pieces, n_rows, shares, share_rows,
                                                        bin_starts, exp(x * beta + row_offset));
  real later = 0;                                    // at risk throughout a piece
  for (back in 1 : n_pieces) {
    int piece = n_pieces + 1 - back;
    later *= continues[piece];
    if (events[piece] > 0) {
      target += -events[piece] * log(binned[piece] + later);
    }
    later += binned[n_pieces + piece];
  }
  target += dot_product(y, row_offset - eta_offset);
  real eta_sum = term_sums * beta + offset_sum;
  target += eta_sum - square(eta_sum) / (2 * n_events);  // the second part is the anchor
}
