"""Multiple imputation that is compatible with the fitted model: docs/methods/missing-values.md."""
