"""What a `Fit` reports of its posteriors, pooled over imputations."""
