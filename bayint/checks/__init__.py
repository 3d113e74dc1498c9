"""What the left-out rows say of a fit: `Fit.check` and `bayint.compare`."""
