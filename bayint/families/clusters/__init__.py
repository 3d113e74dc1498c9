"""Any family's likelihood, with a normal intercept for each cluster integrated out."""
